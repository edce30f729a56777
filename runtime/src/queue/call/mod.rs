//! Other libraries' calls among a queue's launches.
//!
//! A call is made as it is the first time that it comes. The second time it is also captured, and from
//! then on its kernels are deferred in its place.
//!
//! The work always runs plainly after a capture. It may have recorded the event of a `CudaSlice` there,
//! as cudarc's cuBLASLt does for its workspace, and any wait for that fails until it is recorded again.

mod audit;

use std::any::TypeId;
use std::hash::Hash;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::handle::Queue;
use super::known::{Kernels, Known, State};
use super::shared::Shared;
use super::statistics::Reason;
use crate::driver::status::is_synchronous;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::graph::{Foreign, Obstacle, kernels_of, record};
use crate::guard::pass_faults_on;
use crate::order::deferred::Flush;
use crate::order::events::{check_waits, is_legacy};
use crate::order::{Access, Holds, Order, Resource, Usage};
use crate::stream::allocation::Place;
use crate::stream::{Holdable, hold};

type Use<'a> = (Place<'a>, Usage);
type Work<'w> = &'w mut dyn FnMut() -> Result<()>;

/// All that tells one call from another.
#[derive(Hash, PartialEq, Eq)]
struct Id<K> {
    /// The closure's type, so that two places in a program can use the same keys.
    work: TypeId,
    key: K,
    /// The address and the size of each buffer.
    buffers: SmallVec<[(u64, usize); 4]>,
}

impl Queue {
    /// Makes another library's call, such as one to cuBLAS, so that it can be replayed among the launches.
    ///
    /// `work` gets stand-ins for `buffers`, as in [`hold`], and enqueues the call on the queue's stream.
    /// `key` stands for all else that the call depends on, such as its shape and its scalars. Once a
    /// call has come twice with the same key and addresses, its kernels are deferred like any
    /// launch, and `work` is not run again. The queue keeps the key, which therefore should not own
    /// the queue or one of its buffers.
    ///
    /// Debug builds now and then capture a call again, and fail if its key leaves something out.
    /// Other threads that come to the queue wait for `work`, so that must not wait for them.
    ///
    /// A call is captured if the driver is for CUDA 12.4 or later, it consists of at most 128
    /// kernels and memsets, and this thread has had the queue to itself for half a second. It then
    /// replays for all threads. List each of the queue's buffers that the work uses, and launch
    /// your own kernels outside it, or it may not be deferred. Calls keep their order, since they
    /// may share a workspace. The queue remembers at least the last 4,096 different calls, and at
    /// most twice as many. Two closures may use the same keys.
    ///
    /// An error from `work` is returned as [`ErrorKind::Foreign`], with the original as its source.
    /// To capture a call, `work` runs twice, and what it enqueues the first time does not run. An
    /// error is then ignored, so return errors rather than panic.
    ///
    /// # Safety
    /// - The work uses the buffers only as they are borrowed, and enqueues only on the queue's stream.
    /// - With the same key and addresses, it enqueues the same work. What a run enqueues may be
    ///   thrown away, so no later run relies on that, as on memory that it has allocated.
    /// - All other code and memory that it uses, such as a handle and its workspace, stays until
    ///   [`forget_calls`](Self::forget_calls), or until the queue's last work has run. Only other
    ///   calls on this stream use that memory too.
    /// - Meanwhile other threads use the stream only in functions that take the queue, a `QueueSlice`
    ///   or a view of one. They do not wait for the whole context, nor use the default stream beside a
    ///   queue on the per-thread one.
    #[track_caller]
    #[expect(unsafe_code, reason = "the caller answers for the work")]
    pub unsafe fn capture<K, B, T, W>(&self, key: K, buffers: B, mut work: W) -> Result<()>
    where
        K: Hash + Eq + Send + 'static,
        B: Holdable<T>,
        W: for<'h> FnMut(B::Held<'h>) -> Result<(), Box<dyn std::error::Error + Send + Sync>>,
    {
        let Self(queue) = self;
        let caller = Location::caller();
        let mut turn = queue.gate.take_turn();
        let mut uses = SmallVec::<[Use<'_>; 4]>::new();
        let obstacle = match buffers.list_places(&mut |place, usage| uses.push((place, usage))) {
            true => queue.obstacle_to_call(&uses)?,
            false => Some(Reason::ForeignBuffer),
        };
        let (Some(turn), None) = (&mut turn, obstacle) else {
            drop(uses);
            queue.order_after(Flush::Call)?;
            queue.count_plain(obstacle.unwrap_or(Reason::Captured));
            let held = hold(queue.stream(), buffers, |held| work(held).map_err(Error::foreign));
            return held.map_err(|error| queue.explain(error));
        };
        let ranges = uses.iter().map(|(place, _)| (place.address(), place.size()));
        let id = Id { work: typeid::of::<W>(), key, buffers: ranges.collect() };
        // SAFETY: all are the queue's, and the call orders them on its stream.
        let mut work =
            || work(unsafe { buffers.stand_ins(queue.stream()) }).map_err(Error::foreign);
        let call = Call { queue, uses: &uses, work: &mut work, is_alone: turn.is_alone(), caller };
        call.make(turn.known().state_of(id))
    }

    /// Waits for the work so far, and forgets all calls and graphs.
    ///
    /// The handles, workspaces and modules of earlier calls may then go, and their keys be used anew.
    pub fn forget_calls(&self) -> Result<()> {
        let Some(mut turn) = self.0.gate.take_turn() else {
            bail!(Unsupported, "a queue cannot forget its calls from inside one");
        };
        let order = self.0.order_after(Flush::Wait)?;
        order.refuse_capture("a queue cannot forget its calls")?.synchronize()?;
        self.0.pending.lock().cache.clear();
        *turn.known() = Known::default();
        Ok(())
    }
}

impl Shared {
    fn obstacle_to_call(&self, uses: &[Use<'_>]) -> Result<Option<Reason>> {
        let in_buffers = uses.iter().find_map(|(place, _)| self.obstacle_in(place.allocation));
        Ok(in_buffers.or(self.order()?.is_capturing()?.then_some(Reason::Captured)))
    }
}

/// A call whose buffers are the queue's.
struct Call<'c> {
    queue: &'c Shared,
    uses: &'c [Use<'c>],
    work: Work<'c>,
    /// Whether no other thread can be enqueuing work, which a capture would take for the call's own.
    is_alone: bool,
    caller: &'static Location<'static>,
}

impl Call<'_> {
    fn make(mut self, state: &mut State) -> Result<()> {
        match state {
            State::New => self.run(Reason::NewCall).map(|()| *state = State::Seen),
            State::Seen if !self.is_alone => self.run(Reason::OtherThread),
            State::Seen => {
                // It stays so if the work panics.
                *state = State::Plain(Reason::Uncapturable);
                match self.capture()? {
                    // The work has done nothing, or has broken its promise and run elsewhere.
                    Ok(kernels) if kernels.is_empty() => Ok(()),
                    Ok(kernels) => {
                        self.queue.pending.lock().statistics.calls_captured += 1;
                        *state = State::Captured { kernels, repeats: 0 };
                        self.run(Reason::NewCall)
                    }
                    Err(reason) => {
                        *state = State::Plain(reason);
                        self.run(reason)
                    }
                }
            }
            State::Captured { kernels, repeats } => {
                *repeats += 1;
                if !(audit::is_due(*repeats) && self.is_alone) {
                    return self.defer(kernels);
                }
                if self.has_changed(kernels)? {
                    *state = State::Plain(Reason::Uncapturable);
                    return Err(self.incomplete_key());
                }
                self.run(Reason::KeyChecked)
            }
            State::Plain(reason) => self.run(*reason),
        }
    }

    /// Makes the call at once, after the pending launches.
    fn run(&mut self, reason: Reason) -> Result<()> {
        let order = self.queue.order_after(Flush::Call)?;
        self.claim_buffers(&order)?;
        self.queue.count_plain(reason);
        let outcome = (self.work)();
        order.resume()?;
        let marked = self.queue.pending.mark(&order);
        outcome.and(check_waits(order.stream)).and(marked)
    }

    fn defer(&self, kernels: &[Arc<Foreign>]) -> Result<()> {
        let order = self.queue.order()?;
        self.claim_buffers(&order)?;
        let buffers = self.uses.iter().map(|(place, usage)| place.access(*usage));
        let accesses = buffers.chain([Access::exclusive(Resource::Libraries)]).collect();
        self.queue.pending.push_call(&order, kernels, accesses)
    }

    /// It fails if a buffer lacks the result of a launch that has been submitted and refused.
    fn claim_buffers(&self, order: &Order<'_>) -> Result<()> {
        self.uses.iter().try_for_each(|(place, _)| self.queue.pending.check(place.allocation))?;
        let memory =
            |(place, usage): &Use<'_>| Access::memory(place.address(), place.size(), *usage);
        pass_faults_on(order, self.uses.iter().map(memory))?;
        self.uses.iter().try_for_each(|&(place, usage)| self.queue.claim(order, place, usage))
    }

    /// The call's kernels, or why it has to be made as it is. Nothing runs.
    fn capture(&mut self) -> Result<Result<Kernels, Reason>> {
        let stream = self.queue.stream();
        if is_legacy(stream) {
            return Ok(Err(Reason::DefaultStream));
        }
        if is_synchronous() {
            return Ok(Err(Reason::Synchronous));
        }
        // Another thread that writes a variable submits all pending launches, so none may be left.
        let order = self.queue.order_after(Flush::Call)?;
        let holds_before = Holds::given_to_captures();
        let captured = record(&order, stream, &mut *self.work);
        // A failure that cudarc has deferred may be the capture's doing. If not, it comes again.
        let (Ok((Ok(()), Ok(recording))), Ok(())) = (captured, check_waits(stream)) else {
            return Ok(Err(Reason::Uncapturable));
        };
        // A replay would order nothing but the listed buffers.
        if Holds::given_to_captures() != holds_before {
            return Ok(Err(Reason::UnlistedUse));
        }
        Ok(kernels_of(recording, &order).map(Kernels::from).map_err(|obstacle| match obstacle {
            Obstacle::Allocation => Reason::CallAllocates,
            Obstacle::CooperativeOrPriority => Reason::CooperativeOrPriority,
            Obstacle::Other => Reason::Uncapturable,
        }))
    }

    #[cold]
    fn incomplete_key(&self) -> Error {
        let message = format!(
            "the call at {} does other work than it did before with the same key and buffers, so \
             replays of it may have been wrong; add to its key all that it depends on",
            self.caller
        );
        Error::new(ErrorKind::Argument, message)
    }
}
