//! Graphs on the CPU target, whose nodes run one by one in recording order.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut, try_cast_slice, try_cast_slice_mut};
use triple_chevron_cpu::{Memory, buffer_address};

use super::backend::{Backend, Engine};
use super::buffers::{Allocator, Buffers, spans};
use super::handle::{Handle, Handles, Region, Span};
use super::launch::{Code, CpuCode, Launch};
use super::op::{Fill, Memcpy, Op};
use super::program::Program;
use super::record::Graph;
use super::replay::Replay;
use crate::cpu::{Arguments, Cpu, Placed};
use crate::declare::Footprint;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::launch::{Accesses, Call};

/// How many instructions of the target's budget one turn of a loop counts as, besides its kernels'.
const TURN_COST: u64 = 256;

/// What the driver aligns each allocation to.
const ALLOCATION_ALIGNMENT: u64 = 256;

/// A `Vec` of any element type.
pub(super) trait Storage: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

impl<T: Pod + Send + Sync> Storage for Vec<T> {
    fn bytes(&self) -> &[u8] {
        cast_slice(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        cast_slice_mut(self)
    }
}

impl Graph<Cpu> {
    /// Takes a buffer, until [`Replay::take`] gives it back.
    pub fn add<T: Pod + Send + Sync>(&mut self, buffer: Vec<T>) -> Handle<T> {
        let len = buffer.len();
        self.buffers.add(Box::new(buffer), len)
    }

    /// Takes a buffer that may only be read, as a graph on a stream does. This graph keeps a copy.
    pub fn share<T: Pod + Send + Sync>(&mut self, buffer: Arc<Vec<T>>) -> Handle<T> {
        let len = buffer.len();
        self.buffers.share(Box::new(Arc::unwrap_or_clone(buffer)), len)
    }
}

impl Replay<Cpu> {
    /// Lends a range to read.
    pub fn view<T: Pod>(&self, Handle { span, .. }: Handle<T>) -> Result<&[T]> {
        match &self.graph.buffers.get(span)?.bytes()[span.range()] {
            [] => Ok(&[]),
            bytes => try_cast_slice(bytes).map_err(|_| misaligned::<T>()),
        }
    }

    /// Lends a range to write.
    pub fn view_mut<T: Pod>(&mut self, Handle { span, .. }: Handle<T>) -> Result<&mut [T]> {
        match &mut self.graph.buffers.get_mut(span)?.bytes_mut()[span.range()] {
            [] => Ok(&mut []),
            bytes => try_cast_slice_mut(bytes).map_err(|_| misaligned::<T>()),
        }
    }

    /// Gives a buffer back. The graph cannot be launched afterwards.
    pub fn take<T: Pod>(&mut self, buffer: Handle<T>) -> Result<Vec<T>> {
        self.graph.buffers.take(buffer.span, |mut storage| {
            let vec = (&mut *storage as &mut dyn Any).downcast_mut().map(std::mem::take);
            vec.ok_or(storage)
        })
    }
}

fn misaligned<T>() -> Error {
    let message = format!(
        "the range is not aligned to {} bytes on the host; `read` and `write` copy it",
        align_of::<T>()
    );
    Error::new(ErrorKind::Argument, message)
}

impl Backend for Cpu {}

impl Allocator for Cpu {
    type Storage = Box<dyn Storage>;

    fn zeros<T: Pod + Send + Sync>(&self, len: usize) -> Result<Self::Storage> {
        self.pinned::<T>(len)
    }

    fn pinned<T: Pod + Send + Sync>(&self, len: usize) -> Result<Self::Storage> {
        let mut values = Vec::new();
        if let Err(error) = values.try_reserve_exact(len) {
            bail!(OutOfMemory, "cannot allocate {len} elements: {error}");
        }
        values.resize(len, T::zeroed());
        Ok(Box::new(values))
    }

    fn read(&self, storage: &Self::Storage, start: usize, into: &mut [u8]) -> Result<()> {
        into.copy_from_slice(&storage.bytes()[start..][..into.len()]);
        Ok(())
    }

    fn write(&self, storage: &mut Self::Storage, start: usize, from: &[u8]) -> Result<()> {
        storage.bytes_mut()[start..][..from.len()].copy_from_slice(from);
        Ok(())
    }

    fn host(storage: &mut Self::Storage, range: Range<usize>) -> Result<&mut [u8]> {
        Ok(&mut storage.bytes_mut()[range])
    }

    /// Each argument gets an address of its own when it runs, so until then an offset will do.
    fn locate(&self, _: &str, _: &mut Self::Storage) -> Result<u64> {
        Ok(0)
    }
}

impl Engine for Cpu {
    type Executable = ();

    fn record(
        &self,
        buffers: &mut Buffers<Self>,
        mut call: Call<'_, '_, Handles>,
        accesses: &mut Accesses,
    ) -> Result<Launch> {
        let declaration = &call.entry.declaration;
        let module = call.entry.origin.module()?;
        let code = self.load(call.entry)?;
        let build = self.build(module)?;
        let footprint =
            Footprint::new(declaration, Some(build), &code.interface.symbol, module.id());
        let geometry = buffers.prepare(self, &mut call, &code, &footprint, accesses)?;
        let code = Code::Cpu(Box::new(CpuCode {
            name: declaration.name.to_string(),
            symbol: code.interface.symbol,
            tensor_maps: call.tensor_maps().collect(),
            spans: spans(&call).collect(),
        }));
        let mut launch = Launch::new(code, geometry, &call);
        call.write_bytes(&mut launch.bytes);
        Ok(launch)
    }

    fn instantiate(&self, _: &mut Program, _: &Buffers<Self>) -> Result<()> {
        Ok(())
    }

    fn replay(&self, (): &mut (), program: &Program, buffers: &mut Buffers<Self>) -> Result<()> {
        let cells =
            buffers.all()?.map(|storage| Cell::from_mut(storage.bytes_mut()).as_slice_of_cells());
        Run { cpu: self, program, buffers: cells.collect(), spent: Cell::new(0) }
            .body(program.all())
    }
}

/// One replay.
struct Run<'r> {
    cpu: &'r Cpu,
    program: &'r Program,
    buffers: Vec<&'r [Cell<u8>]>,
    /// Instructions so far.
    spent: Cell<u64>,
}

impl Run<'_> {
    fn body(&self, body: Range<usize>) -> Result<()> {
        let mut steps = self.program.members(body).filter(|&step| self.program.steps[step].runs());
        steps.try_for_each(|step| self.step(step))
    }

    fn step(&self, step: usize) -> Result<()> {
        let body = || self.body(self.program.body(step));
        let is_set = |flag: &Region| self.cells(flag.span).iter().any(|byte| byte.get() != 0);
        match &self.program.steps[step].op {
            Op::Kernel(launch) => {
                let blame = |error: Error| error.in_kernel(launch.name()).in_node(step);
                let cost = self.kernel(launch).map_err(blame)?;
                self.spent.update(|spent| spent + cost);
            }
            Op::Copy(Memcpy { from, to, .. }) => {
                self.store(to, self.cells(from.span).iter().map(Cell::get))
            }
            Op::Fill(Fill { to, element }) => self.store(to, element.iter().copied().cycle()),
            Op::If(flag) if !is_set(flag) => {}
            Op::Child | Op::If(_) => body()?,
            Op::While(flag) => {
                let start = self.spent.get();
                let budget = self.cpu.budget;
                while is_set(flag) {
                    if self.spent.get() - start > budget {
                        bail!(
                            Fault,
                            "a `while_nonzero` has not ended after {budget} instructions; `Cpu::with_budget` allows more"
                        );
                    }
                    self.spent.update(|spent| spent + TURN_COST);
                    body()?;
                }
            }
            Op::Raw(_) | Op::Captured(_) => {
                bail!(Unsupported, "the CPU target cannot run the driver's work")
            }
        }
        Ok(())
    }

    #[expect(unsafe_code, reason = "no safe cast takes cells")]
    fn kernel(&self, launch: &Launch) -> Result<u64> {
        let Launch { code: Code::Cpu(code), module: Some(module), params, .. } = launch else {
            unreachable!("the launch was recorded for the CPU target")
        };
        let CpuCode { spans, tensor_maps, .. } = &**code;
        let mut buffers = Vec::new();
        for &(position, span) in spans {
            // A range is as aligned as it would be on a GPU.
            let address = buffer_address(buffers.len()) + span.start as u64 % ALLOCATION_ALIGNMENT;
            let cells = self.cells(span);
            let is_written =
                spans.iter().any(|&(at, other)| params[at].is_mutable() && other.overlaps(span));
            let memory = if is_written {
                Memory::Writable(cells)
            } else {
                // SAFETY: `Cell<u8>` has the layout of `u8`, and no writable argument has these bytes.
                Memory::ReadOnly(unsafe {
                    std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len())
                })
            };
            buffers.push(Placed { position, address, memory });
        }
        let arguments = Arguments { params, bytes: launch.bytes.clone(), tensor_maps, buffers };
        self.cpu.run(module, launch.symbol(), &launch.geometry, arguments)
    }

    fn cells(&self, span: Span) -> &[Cell<u8>] {
        &self.buffers[span.buffer][span.range()]
    }

    fn store(&self, to: &Region, bytes: impl Iterator<Item = u8>) {
        self.cells(to.span).iter().zip(bytes).for_each(|(cell, byte)| cell.set(byte));
    }
}
