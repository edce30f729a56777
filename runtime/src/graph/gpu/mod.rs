//! Graphs on a CUDA stream.

mod build;
mod calls;
mod capture;
mod executable;
mod foreign;
mod raw;
mod storage;
#[cfg(test)]
mod tests;
mod versions;

use std::iter::once;
use std::sync::Arc;

pub(crate) use calls::fill_shape;
pub use capture::Capture;
pub(crate) use executable::Executable;
pub(crate) use foreign::{Obstacle, kernels_of, record};

use super::backend::{Backend, Change, Engine};
use super::buffers::{Allocator, Buffers};
use super::handle::Handles;
use super::launch::{Code, Launch};
use super::op::{Direction, Op};
use super::program::Program;
use crate::declare::Overlap;
use crate::driver::{self, Context, Release, relax_capture};
use crate::error::{Result, bail};
use crate::guard::{Lease, Watches, pass_faults_on};
use crate::interop::{CudaSlice, CudaStream, DevicePtr};
use crate::launch::{Accesses, Call};
use crate::order::events::has_deferred_failure;
use crate::order::{Order, Owned, wait_for_replays};
use crate::stream::write_table;

impl Backend for Arc<CudaStream> {}

impl Engine for Arc<CudaStream> {
    type Executable = Executable;

    #[inline]
    fn bind(&self) -> Result<()> {
        Context::of(self.context()).bind()
    }

    #[inline(always)]
    fn record(
        &self,
        buffers: &mut Buffers<Self>,
        mut call: Call<'_, '_, Handles>,
        accesses: &mut Accesses,
    ) -> Result<Launch> {
        let function = call.entry.function(Context::of(self.context()), Overlap::AsDeclared)?;
        let geometry =
            buffers.prepare(self, &mut call, &**function, &function.footprint, accesses)?;
        let mut launch = Launch::new(Code::Gpu(function.clone()), geometry, &call);
        call.store_tables(function, |addresses| {
            let (table, address) = store_table(self, addresses)?;
            launch.tables.push(table);
            Ok(address)
        })?;
        launch.words = call.words(function, &geometry);
        if function.recovers() && buffers.lease.is_none() {
            buffers.lease = Some(Lease::for_graph(&Order::for_queue(self)?)?);
        }
        let lease = buffers.lease.as_ref().filter(|_| function.recovers());
        match call.write_bytes_for(function, lease, &mut launch.bytes) {
            // A node with no blocks never runs, so its tensor maps need not be valid.
            Err(error) if !geometry.is_empty() => Err(error),
            _ => Ok(launch),
        }
    }

    fn wait(&self, buffers: &Buffers<Self>) -> Result<()> {
        let order = Order::for_queue(self)?;
        let watches = Watches::of(&order)?;
        if buffers.lease.is_some() || !watches.is_empty() {
            order.synchronize()?;
        }
        // Another thread's per-thread stream may be the one that watches the graph's own record.
        buffers.lease.iter().try_for_each(Lease::check)?;
        watches.check()
    }

    fn check_conditions(&self) -> Result<()> {
        const NEEDED: Release = Release(12040);
        match driver::release()? {
            release if release >= NEEDED => Ok(()),
            release => bail!(
                Unsupported,
                "`if` and `while` nodes need a driver for {NEEDED}, but this one is for {release}: update it"
            ),
        }
    }

    fn instantiate(&self, program: &mut Program, buffers: &Buffers<Self>) -> Result<Executable> {
        Executable::new(self, &Order::for_queue(self)?, program, buffers.lease.as_ref())
    }

    fn replay(
        &self,
        executable: &mut Executable,
        program: &Program,
        buffers: &mut Buffers<Self>,
    ) -> Result<()> {
        let order = Order::uncaptured(self, "a graph cannot be launched")?;
        buffers.lease.iter().try_for_each(|lease| lease.watch(&order))?;
        buffers.all()?.try_for_each(|storage| storage.before_replay(&order))?;
        executable.choose_versions(program);
        let variables = executable.variables.clone();
        pass_faults_on(&order, variables.iter().copied())?;
        // SAFETY: the nodes were checked when they were recorded, and all their memory is still
        // owned and is ordered on this stream.
        let launched = order.sharing(&variables, || unsafe { executable.launch(&order) });
        let marked = launched
            .and_then(|()| buffers.all()?.try_for_each(|storage| storage.after_replay(&order)))
            .and_then(|()| buffers.lease.iter().try_for_each(|lease| lease.extend(&order)));
        // A buffer that does not know of the launch is only safe once that has ended.
        if marked.is_err() || executable.synchronous {
            order.synchronize()?;
        }
        marked
    }

    fn release(&self, buffers: &Buffers<Self>) {
        let record = || {
            let order = Order::for_borrower(self)?;
            order.record_replays(|| buffers.remaining().try_for_each(|one| one.before_drop(&order)))
        };
        // While it has a failure to report, cudarc frees a buffer without waiting for its events.
        let homes = buffers.remaining().filter_map(|one| one.home());
        if once(&**self).chain(homes).any(has_deferred_failure) || record().is_err() {
            // If this fails too, the context is ruined and runs nothing more.
            _ = wait_for_replays(self);
        }
    }

    fn change(
        &self,
        executable: &mut Executable,
        buffers: &mut Buffers<Self>,
        Change { step, op, runs }: Change<'_>,
    ) -> Result<()> {
        executable.versions.reset(step, op);
        match op {
            _ if runs => executable.set(step, op),
            // As one of the graph's buffers, the sink outlives the replays that write it.
            Op::Copy(copy) => executable.turn_off_copy(step, copy, |size| {
                Order::uncaptured(self, "a copy cannot be turned off")?;
                let mut sink = match copy.direction {
                    Direction::OnDevice | Direction::Upload => self.zeros::<u8>(size)?,
                    Direction::Download => self.pinned::<u8>(size)?,
                };
                let address = self.locate("sink", &mut sink)?;
                buffers.add::<u8>(sink, size);
                Ok(address)
            }),
            _ => executable.turn_off_kernel(step, op),
        }
    }
}

/// A table in memory of its own, and its address. Only replays on `stream` use it, so it needs no event.
fn store_table(
    stream: &Arc<CudaStream>,
    addresses: &[u64],
) -> Result<(Owned<CudaSlice<u64>>, u64)> {
    let order = Order::uncaptured(stream, "a table cannot be recorded")?;
    // SAFETY: it is written before anything reads it.
    let table = Owned::new(relax_capture(|| unsafe { stream.alloc(addresses.len()) })?, stream);
    let address = table.device_ptr(stream).0;
    // SAFETY: it has room for them.
    unsafe { write_table(&order, address, addresses) }?;
    Ok((table, address))
}
