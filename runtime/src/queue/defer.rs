//! Decides whether a launch can be deferred, and hands it to the pending ones.

use std::iter::zip;
use std::sync::atomic::Ordering::Relaxed;

use super::shared::Shared;
use super::statistics::Reason;
use crate::declare::signature::ParamKind;
use crate::declare::{Function, Overlap};
use crate::error::Result;
use crate::graph::{Code, Launch};
use crate::guard::{Lease, pass_faults_on};
use crate::interop::CudaStream;
use crate::launch::slot::Gpu;
use crate::launch::{Accesses, Call, Location};
use crate::order::events::is_same;
use crate::order::{Order, Usage};
use crate::stream::allocation::{Allocation, Defer, Place};
use crate::stream::launch_now;

impl Defer for Shared {
    fn submit(&self, stream: &CudaStream, call: &mut Call<'_, '_, Gpu>) -> Result<()> {
        let Some(reason) = self.defer(stream, call)? else { return Ok(()) };
        let _visit = self.gate.visit();
        self.count_plain(reason);
        launch_now(stream, call).map_err(|error| self.explain(error))
    }
}

impl Shared {
    /// Checks the launch as a stream would, and takes it. If it cannot be deferred, gives the reason.
    #[inline]
    fn defer(&self, stream: &CudaStream, call: &mut Call<'_, '_, Gpu>) -> Result<Option<Reason>> {
        if !is_same(stream, self.stream()) {
            return Ok(Some(Reason::OtherStream));
        }
        let order = self.order()?;
        let overlap =
            if self.overlap.load(Relaxed) { Overlap::WhereItGains } else { Overlap::AsDeclared };
        if let Some(reason) = self.obstacle_in_arguments(&order, call)? {
            return Ok(Some(reason));
        }
        let function = call.entry.function(order.context(), overlap)?;
        // The kernel may just have been compiled.
        self.gate.enter();
        if let Some(reason) = obstacle_in_kernel(function, call) {
            return Ok(Some(reason));
        }
        let mut accesses = Accesses::new();
        let geometry =
            call.prepare(&**function, &function.footprint, &mut accesses, |_, buffer| {
                let Place { allocation, start, end, .. } =
                    buffer.place().expect("all buffers are the queue's");
                self.pending.check(allocation)?;
                Ok(Location {
                    address: allocation.address + start as u64,
                    allocation: allocation.address as usize,
                    allocation_size: allocation.size,
                    range: start..end,
                })
            })?;
        if geometry.is_empty() {
            return Ok(None);
        }
        if geometry.cooperative || geometry.priority.is_some() {
            return Ok(Some(Reason::CooperativeOrPriority));
        }

        let function = call.version(function, &geometry).unwrap_or(function);
        let lease = function.recovers().then(|| Lease::for_stream(&order)).transpose()?;
        pass_faults_on(&order, call.memory().chain(function.footprint.variables))?;
        let mut launch = Launch::new(Code::Gpu(function.clone()), geometry, call);
        call.write_bytes_for(function, lease.as_ref(), &mut launch.bytes)?;
        for (param, slot) in zip(call.params, &*call.slots) {
            let Some(place) = slot.buffer.as_ref().and_then(|buffer| buffer.place()) else {
                continue;
            };
            self.claim(&order, place, Usage::of(param.is_mutable()))?;
        }
        self.pending.push(&order, function, launch, accesses, lease).map(|()| None)
    }

    #[inline]
    fn obstacle_in_arguments(
        &self,
        order: &Order<'_>,
        call: &Call<'_, '_, Gpu>,
    ) -> Result<Option<Reason>> {
        for (param, slot) in zip(call.params, &*call.slots) {
            // A table's array is allocated and filled for each launch.
            let is_table = matches!(param.kind, ParamKind::Table { .. });
            if is_table || slot.is_pointer_for(param) {
                return Ok(Some(Reason::UntracedAddress));
            }
            let Some(buffer) = &slot.buffer else { continue };
            let Some(place) = buffer.place() else { return Ok(Some(Reason::ForeignBuffer)) };
            if let Some(reason) = self.obstacle_in(place.allocation) {
                return Ok(Some(reason));
            }
        }
        Ok(order.is_capturing()?.then_some(Reason::Captured))
    }

    /// Why no work on this memory can be deferred.
    #[inline]
    pub(super) fn obstacle_in(&self, allocation: &Allocation) -> Option<Reason> {
        if !std::ptr::addr_eq(allocation.queue.as_ptr(), self) {
            return Some(Reason::ForeignBuffer);
        }
        // Nothing tells the queue when that graph is launched.
        allocation.captures.any().then_some(Reason::Captured)
    }

    /// Orders a buffer on the queue's stream, for work that is about to be deferred.
    #[inline]
    pub(super) fn claim(&self, order: &Order<'_>, place: Place<'_>, usage: Usage) -> Result<()> {
        if place.reclaim(order, usage)? { self.pending.mark(order) } else { Ok(()) }
    }
}

#[inline]
fn obstacle_in_kernel(function: &Function, call: &Call<'_, '_, Gpu>) -> Option<Reason> {
    let footprint = &function.footprint;
    let is_captured = || function.captures.as_ref().is_some_and(|captures| captures.any());
    if !footprint.keeps_to(call.params) || function.copies_arrays {
        Some(Reason::UntracedAddress)
    } else if footprint.has_side_effects() {
        Some(Reason::SideEffect)
    } else if footprint.variables.is_some() && is_captured() {
        Some(Reason::Captured)
    } else {
        function.synchronous.then_some(Reason::Synchronous)
    }
}
