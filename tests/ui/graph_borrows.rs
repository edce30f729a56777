use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::graph::{Handle, Replay};
use triple_chevron::Result;

fn launch_under_a_view(mut ready: Replay, x: Handle<f32>) -> Result<usize> {
    let view = ready.view_mut(x)?;
    ready.launch()?;
    Ok(view.len())
}

fn free_an_added_buffer(graph: &mut triple_chevron::Graph, x: CudaSlice<f32>) {
    graph.add(x);
    drop(x);
}

fn main() {}
