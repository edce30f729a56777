//! Runs a decoded kernel over a grid.
//!
//! Everything takes turns, on one host thread and in an order that depends only on the launch:
//! blocks within the grid (here), warps within a block, and divergent paths within a warp. So a
//! thread that waits for another always lets it run, and a fault shows the same way every time.

mod barrier;
mod block;
mod call;
mod memory;
mod objects;
mod order;
mod path;
mod printf;
mod shared;
mod warp;

use crate::error::{ErrorKind, Result};
use crate::lanes::WARP;
use crate::launch::{Buffer, Launch};
use crate::limits;
use crate::program::{Position, Program};
use block::Block;

/// What all the blocks of a launch have in common.
pub struct Grid<'a> {
    pub program: &'a Program,
    pub buffers: &'a [Buffer<'a>],
    pub params: &'a [Buffer<'a>],
    pub variables: &'a [Buffer<'a>],
    pub output: &'a mut String,
    pub check_shared: bool,
    /// Instructions executed, which is also what the clock registers show.
    pub clock: u64,
    /// Bytes by which calls have grown the stacks.
    pub stacks: usize,
}

impl Grid<'_> {
    pub fn run(&mut self, launch: &Launch<'_>) -> Result<()> {
        let program = self.program;
        let [nx, ny, nz] = launch.grid.map(|n| if launch.grid.contains(&0) { 0 } else { n });
        let indices =
            (0..nz).flat_map(|z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])));
        let mut positions =
            indices.zip((0..limits::SMS as u32).cycle()).map(|(block_index, sm)| Position {
                grid: launch.grid,
                block: launch.block,
                block_index,
                thread: 0,
                sm,
                static_shared: program.static_shared as u32,
                dynamic_shared: launch.shared,
            });
        let capacity = capacity(program, launch);
        let (mut resident, mut finished) = (Vec::new(), Vec::new());
        let mut last_finish = 0;

        loop {
            // Each round reverses the one before, so later blocks also get ahead of earlier ones.
            let mut waiting = std::mem::take(&mut resident);
            while let Some(mut block) = waiting.pop().or_else(|| {
                let position = (resident.len() < capacity).then(|| positions.next())??;
                Some(Block::start(finished.pop(), self, position))
            }) {
                if block.turn(self)? {
                    last_finish = self.clock;
                    finished.push(block);
                } else if self.clock - last_finish <= launch.budget {
                    resident.push(block);
                } else {
                    let error = ErrorKind::Endless.because(format_args!(
                        "no block has finished in {} instructions: the kernel is endless, or \
                         needs a larger budget",
                        launch.budget
                    ));
                    return Err(block.blame(program, error));
                }
            }
            if resident.is_empty() {
                return Ok(());
            }
        }
    }
}

/// How many blocks are resident at once.
fn capacity(program: &Program, launch: &Launch<'_>) -> usize {
    let warps = (launch.block.iter().product::<u32>() as usize).div_ceil(WARP);
    let shared = program.static_shared + launch.shared as usize;
    let per_sm =
        limits::SM_BLOCKS.min(limits::SM_WARPS / warps).min(limits::SM_SHARED / shared.max(1));
    let frames = warps * WARP * program.entry.bytes();
    (limits::SMS * per_sm).min(limits::RESIDENT / frames).max(1)
}
