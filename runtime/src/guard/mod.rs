//! The host's side of guards: which checks a kernel gets, the bounds that each launch passes, and
//! the records in which faults come back.

mod plan;
mod records;

use std::sync::Arc;

use plan::Source;
pub(crate) use plan::{Plan, warn};
use records::Records;
pub(crate) use records::{Explainer, Witness, ruinous_fault};
use smallvec::SmallVec;
use triple_chevron_ptx::guard::{Bounds, Header, Mode};

use crate::call::Call;
use crate::context::Context;
use crate::error::Result;
use crate::interop::CudaStream;
use crate::signature::{ParamKind, Parameter, table};
use crate::slot::{Memory, Slot};
use crate::stream::events::raw;
use crate::stream::order::Order;

/// Bounds for an address whose buffer is not known. They leave out only the null page.
const ANYWHERE: Bounds = Bounds { start: 4096, size: 1 << 61 };

/// A guarded kernel's last argument: a [`Header`], and the [`Bounds`] of each buffer.
pub(crate) type Hidden = SmallVec<[[u64; 2]; 8]>;

/// Waits for a stream's work, with what waits in its queues, and reports a fault of its guarded kernels.
///
/// This is where the fault of a kernel with `guard(recover)` is collected, which
/// `CudaStream::synchronize` does not see. Each such fault is reported once, and the stream can be
/// used again afterwards.
///
/// ```
/// # use triple_chevron::{kernel, launch, synchronize};
/// #[kernel(ptx = "../examples/kernels/saxpy.ptx", guard(recover))]
/// fn saxpy(n: usize, a: f32, x: &[f32], y: &mut [f32]);
///
/// # if !cfg!(target_os = "linux") { return Ok(()); }
/// # triple_chevron::emulate()?;
/// # let stream = triple_chevron::cudarc::driver::CudaContext::new(0)?.default_stream();
/// let too_short = stream.alloc_zeros(3)?;
/// let mut y = stream.alloc_zeros(4)?;
/// launch!(saxpy<<<1, 4>>>(4, 2.0, &too_short, &mut y))?;
/// let error = synchronize(&stream).unwrap_err();
/// assert_eq!(error.guard_fault().and_then(|fault| fault.argument()), Some("x"));
/// synchronize(&stream)?;
/// # Ok::<(), triple_chevron::Error>(())
/// ```
pub fn synchronize(stream: &CudaStream) -> Result<()> {
    let context = Context::of(stream.context());
    context.bind()?;
    let _turn = Order::begin(stream)?;
    raw(stream).synchronize()?;
    collect(stream)
}

/// Reports a fault that a kernel on `stream` has recovered from. The context is current.
pub(crate) fn collect(stream: &CudaStream) -> Result<()> {
    match Records::find(Context::of(stream.context()))? {
        Some(records) => records.collect(stream),
        None => Ok(()),
    }
}

/// What the launches of one guarded kernel need.
#[derive(Clone)]
pub(crate) struct Guard {
    explainer: Arc<Explainer>,
    records: Arc<Records>,
    recovers: bool,
    /// For each buffer of the [`Plan`], where its bounds are.
    sources: Vec<Source>,
}

impl Guard {
    pub fn new(plan: &Plan, explainer: Arc<Explainer>, context: &Context) -> Result<Self> {
        let records = Records::of(context)?;
        records.register(&explainer, context);
        let recovers = plan.mode == Mode::Recover;
        Ok(Self { explainer, records, recovers, sources: plan.sources.clone() })
    }

    /// The last argument of a launch on `stream`, once its buffers have their addresses.
    #[inline(always)]
    pub fn hidden<M: Memory>(&self, stream: &CudaStream, call: &Call<'_, '_, M>) -> Result<Hidden> {
        let mut hidden = Hidden::new();
        self.write_hidden(stream, call, &mut hidden)?;
        Ok(hidden)
    }

    /// The same into an empty list, which spares a plain launch two copies of it.
    #[inline(always)]
    pub fn write_hidden<M: Memory>(
        &self,
        stream: &CudaStream,
        call: &Call<'_, '_, M>,
        hidden: &mut Hidden,
    ) -> Result<()> {
        let header = Header {
            record: self.records.address(self.recovers.then_some(stream))?,
            kernel: self.explainer.tag(),
        };
        hidden.push([header.record, header.kernel]);
        for &source in &self.sources {
            let bounds = match source {
                Source::Argument(at) => bounds(&call.params[at], &call.slots[at]),
                Source::InTable { table, index } => bounds_in_table(call, table, index),
                Source::Anywhere => ANYWHERE,
            };
            hidden.push([bounds.start, bounds.size]);
        }
        Ok(())
    }

    /// Reports a fault that an earlier kernel on `stream` has recovered from, if this one recovers too.
    ///
    /// It must come before each launch, since a kernel gives up when it sees a fault on record.
    #[inline]
    pub fn collect(&self, stream: &CudaStream) -> Result<()> {
        if self.recovers { self.records.collect(stream) } else { Ok(()) }
    }

    pub fn recovers(&self) -> bool {
        self.recovers
    }
}

#[inline]
fn bounds<M: Memory>(param: &Parameter, slot: &Slot<'_, M>) -> Bounds {
    match (slot.len(), param.kind) {
        (Some(len), ParamKind::Table { .. }) => {
            Bounds { start: slot.words[0], size: (len * size_of::<u64>()) as u64 }
        }
        (Some(len), _) => Bounds { start: slot.words[0], size: (len * param.size) as u64 },
        (None, ParamKind::Pointer { .. } | ParamKind::Value(_)) => ANYWHERE,
        (None, _) => Bounds::default(),
    }
}

#[inline(never)]
fn bounds_in_table<M: Memory>(call: &Call<'_, '_, M>, table: usize, index: usize) -> Bounds {
    let position = table::buffers(call.params, table).nth(index);
    position.map(|at| bounds(&call.params[at], &call.slots[at])).unwrap_or_default()
}
