//! Times cases side by side.

use std::sync::Arc;
use std::time::Instant;

use triple_chevron::cudarc::driver::{CudaContext, CudaStream};
use triple_chevron::{Result, devices};

/// A name, and work on some state that is done when it returns.
pub type Case<'a, S> = (&'a str, &'a dyn Fn(&mut S) -> Result<()>);

/// Prints the time of each case, divided by `units`, and its ratio to the first.
///
/// The cases take turns, so that drift hits all alike, and a ratio is the median over the rounds of
/// that round's own ratio.
pub fn compare<S>(
    title: &str,
    (rounds, units): (usize, usize),
    state: &mut S,
    cases: &[Case<'_, S>],
) -> Result<()> {
    let mut times = vec![Vec::new(); cases.len()];
    for round in 0..rounds {
        for turn in 0..cases.len() {
            let case = (round + turn) % cases.len();
            let start = Instant::now();
            cases[case].1(state)?;
            times[case].push(start.elapsed().as_secs_f64() * 1e9 / units as f64);
        }
    }
    println!("\n{title}");
    for ((name, _), own) in cases.iter().zip(&times) {
        let ratio = median(own.iter().zip(&times[0]).map(|(own, first)| own / first));
        println!("  {name:<48}{:6.0} ns  {ratio:.3}x", median(own.iter().copied()));
    }
    Ok(())
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Names the GPU, or says that there is none.
pub fn has_gpu() -> bool {
    let device = devices().unwrap_or_default().into_iter().next();
    println!(
        "{}",
        device.as_ref().map_or("this benchmark needs a GPU".into(), ToString::to_string)
    );
    device.is_some()
}

/// A created stream, on which cudarc tracks no events.
///
/// # Safety
/// Its buffers are used on no other.
pub unsafe fn untracked_stream() -> Result<Arc<CudaStream>> {
    let context = CudaContext::new(0)?;
    // SAFETY: the caller's promise.
    unsafe { context.disable_event_tracking() };
    Ok(context.new_stream()?)
}
