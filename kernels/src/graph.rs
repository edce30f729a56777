//! Sorting as a part of a graph.

use triple_chevron::ErrorKind;
use triple_chevron::graph::{Backend, Graph, Handle, Node};

use crate::launches::{sort_keys, sort_pairs};
use crate::plan::{PORTABLE_SHARED, Plan, paired};
use crate::{Error, Key, Result};

/// Records a sort of `keys`, in place, as one node of a graph for a stream or for the CPU target.
///
/// The graph gets scratch space of the size of a [`Scratch`](crate::Scratch), which every replay
/// reuses. Each call has its own, so sorts of different keys run side by side.
///
/// ```
/// use triple_chevron::{Cpu, Graph};
///
/// let mut graph = Graph::new(&Cpu::new()); // or `&stream`
/// let keys = graph.add_copy(&[3, -1, 2])?;
/// triple_chevron_kernels::record_sort(&mut graph, keys)?;
/// let mut replay = graph.instantiate()?;
/// replay.launch()?;
/// assert_eq!(replay.read(keys)?, [-1, 2, 3]);
/// # Ok::<(), triple_chevron_kernels::Error>(())
/// ```
pub fn record_sort<K: Key>(graph: &mut Graph<impl Backend>, mut keys: Handle<K>) -> Result<Node> {
    let len = keys.len();
    let spare_keys = &mut allocate::<K>(graph, len)?;
    let ledger = &mut allocate(graph, Plan::max_ledger_words::<K, ()>(len))?;
    record::<K, ()>(len, |plan| {
        // SAFETY: the plan is for these keys, and the scratch space fits it and serves nothing else.
        graph.child(|graph| unsafe { sort_keys(graph, plan, ledger, &mut keys, spare_keys) })
    })
}

/// Like [`record_sort`], for keys that each carry a value. Equal keys keep their order.
pub fn record_sort_pairs<K: Key, V: Key>(
    graph: &mut Graph<impl Backend>,
    mut keys: Handle<K>,
    mut values: Handle<V>,
) -> Result<Node> {
    let len = paired(keys.len(), values.len())?;
    let spare_keys = &mut allocate::<K>(graph, len)?;
    let spare_values = &mut allocate::<V>(graph, len)?;
    let ledger = &mut allocate(graph, Plan::max_ledger_words::<K, V>(len))?;
    record::<K, V>(len, |plan| {
        // SAFETY: the plan is for these pairs, and the scratch space fits it and serves nothing else.
        graph.child(|graph| unsafe {
            sort_pairs(graph, plan, ledger, &mut keys, spare_keys, &mut values, spare_values)
        })
    })
}

/// Records the plan with the longest tiles, or else one that fits every device.
///
/// A graph does not name its device, but refuses a launch that asks for too much shared memory.
fn record<K, V>(len: usize, mut record_plan: impl FnMut(Plan) -> Result<Node>) -> Result<Node> {
    match record_plan(Plan::new::<K, V>(len, usize::MAX)) {
        Err(Error::Cuda(cause)) if cause.kind() == ErrorKind::Config => {
            record_plan(Plan::new::<K, V>(len, PORTABLE_SHARED))
        }
        recorded => recorded,
    }
}

fn allocate<T: Key>(graph: &mut Graph<impl Backend>, len: usize) -> Result<Handle<T>> {
    // Some drivers refuse zero bytes.
    Ok(graph.zeros(len.max(1))?)
}
