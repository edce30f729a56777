//! Sorting as a part of a graph.

use triple_chevron::graph::{Backend, Graph, Handle, Node};

use crate::plan::{Plan, launch_sort, paired};
use crate::{Key, Result};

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
pub fn record_sort<K: Key>(graph: &mut Graph<impl Backend>, keys: Handle<K>) -> Result<Node> {
    let plan = Plan::new::<K, ()>(keys.len());
    let (spare, ledger) =
        (allocate::<K>(graph, keys.len())?, allocate(graph, plan.ledger_words())?);
    // SAFETY: the plan is for these keys, and the scratch space is for the plan and nothing else.
    graph
        .child(|graph| unsafe { launch_sort!(keys::<K>, plan, &mut *graph, ledger, [keys, spare]) })
}

/// Like [`record_sort`], for keys that each carry a value. Equal keys keep their order.
pub fn record_sort_pairs<K: Key, V: Key>(
    graph: &mut Graph<impl Backend>,
    keys: Handle<K>,
    values: Handle<V>,
) -> Result<Node> {
    let len = paired(keys.len(), values.len())?;
    let plan = Plan::new::<K, V>(len);
    let (spare, carry) = (allocate::<K>(graph, len)?, allocate::<V>(graph, len)?);
    let ledger = allocate(graph, plan.ledger_words())?;
    // SAFETY: the plan is for these pairs, and the scratch space is for the plan and nothing else.
    graph.child(|graph| unsafe {
        launch_sort!(pairs::<K, V>, plan, &mut *graph, ledger, [keys, spare], [values, carry])
    })
}

fn allocate<T: Key>(graph: &mut Graph<impl Backend>, len: usize) -> Result<Handle<T>> {
    // Some drivers refuse zero bytes.
    Ok(graph.zeros(len.max(1))?)
}
