//! A loaded module.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;

use crate::address::{self, class};
use crate::error::{ErrorKind, Result};
use crate::launch::{Buffer, Launch, Memory};
use crate::link::{Image, Variable};
use crate::program::Program;
use crate::{decode, limits, run::Grid};

/// PTX that is ready to run, with the memory of its variables.
pub struct Module {
    image: Image,
    variables: Vec<Variable>,
    programs: HashMap<String, Program>,
    output: String,
}

impl Module {
    /// Loads PTX files and links them, as separate compilation needs.
    ///
    /// Bodies are not read yet, so a kernel that cannot run here does not stop the others.
    pub fn new(files: &[&str]) -> Result<Self> {
        let (image, variables) = Image::link(files)?;
        Ok(Self { image, variables, programs: HashMap::new(), output: String::new() })
    }

    /// Runs a kernel to its end, or to its first fault. What it wrote before a fault stays written.
    ///
    /// It returns how many instructions ran, counted once per warp.
    pub fn launch(&mut self, symbol: &str, launch: &Launch<'_>) -> Result<u64> {
        self.decode(symbol)?;
        let program = &self.programs[symbol];
        let params = program.params.iter().zip(launch.params).enumerate();
        let params = params.map(|(index, ((name, _), bytes))| Buffer {
            name,
            address: address::of(class::PARAM, index),
            memory: Memory::ReadOnly(bytes),
        });
        let variables = self.variables.iter_mut().map(|Variable { name, address, bytes }| Buffer {
            name,
            address: *address,
            memory: match address::split(*address) {
                (class::CONST, _) => Memory::ReadOnly(bytes),
                _ => Memory::Writable(Cell::from_mut(&mut bytes[..]).as_slice_of_cells()),
            },
        });
        let mut grid = Grid {
            program,
            buffers: launch.buffers,
            params: &params.collect::<Vec<_>>(),
            variables: &variables.collect::<Vec<_>>(),
            output: &mut self.output,
            check_shared: launch.check_shared,
            clock: 0,
            stacks: 0,
        };
        check(program, launch)?;
        grid.run(launch).map(|()| grid.clock)
    }

    /// The bytes of static shared memory that a kernel uses; an error if it cannot run here.
    pub fn static_shared(&mut self, symbol: &str) -> Result<u32> {
        self.decode(symbol)?;
        Ok(self.programs[symbol].static_shared as u32)
    }

    /// The memory of a `__device__` or `__constant__` variable.
    pub fn variable(&mut self, symbol: &str) -> Option<&mut [u8]> {
        let variable = self.variables.iter_mut().find(|variable| variable.name == symbol)?;
        Some(&mut variable.bytes)
    }

    /// What `printf` has written since the last call, also in launches that failed.
    pub fn take_output(&mut self) -> String {
        std::mem::take(&mut self.output)
    }

    fn decode(&mut self, symbol: &str) -> Result<()> {
        if !self.programs.contains_key(symbol) {
            let program = decode::kernel(&self.image, symbol)?;
            self.programs.insert(symbol.into(), program);
        }
        Ok(())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("decoded", &self.programs.keys()).finish_non_exhaustive()
    }
}

fn check(program: &Program, launch: &Launch<'_>) -> Result<()> {
    let threads: u128 = launch.block.iter().map(|&n| u128::from(n)).product();
    let shared = program.static_shared as u64 + u64::from(launch.shared);
    let expected: Vec<_> = program.params.iter().map(|(_, size)| *size).collect();
    let given: Vec<_> = launch.params.iter().map(|bytes| bytes.len()).collect();
    let misplaced = |(index, buffer): &(usize, &Buffer<'_>)| {
        *index >= address::OBJECTS
            || buffer.address.wrapping_sub(address::buffer_address(*index)) >= 256
    };
    let problem = if !(1..=limits::BLOCK_THREADS.into()).contains(&threads) {
        format!("a block has {threads} threads, and must have 1 to {}", limits::BLOCK_THREADS)
    } else if shared > limits::BLOCK_SHARED as u64 {
        format!(
            "a block needs {shared} bytes of shared memory; the limit is {}",
            limits::BLOCK_SHARED
        )
    } else if given != expected {
        format!("the parameters have {expected:?} bytes, but the arguments have {given:?}")
    } else if let Some((index, buffer)) = launch.buffers.iter().enumerate().find(misplaced) {
        format!("`{}` is not at the address of buffer {index}", buffer.name)
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidLaunch.because(problem))
}
