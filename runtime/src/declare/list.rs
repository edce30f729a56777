//! The parameters that a launch brings along, for a kernel that declares none.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::Entry;
use super::signature::Parameter;

/// Gives an argument's parameter, always the same one. So equal pointers stand for equal parameters.
pub type Describe = fn() -> Parameter;

macro_rules! names {
    ($($position:literal)*) => { &[$(concat!("argument ", $position)),*] };
}

/// What messages call the arguments, as far as lists usually go.
const NAMES: &[&str] =
    names!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

/// The parameters of an [`Args`](crate::Args). A kernel keeps its last list, so that it checks that once.
pub(crate) struct List {
    /// No other list has it, and it is not 0.
    pub id: u64,
    pub described: Vec<Describe>,
    pub params: Vec<Parameter>,
    /// What is launched in the kernel's place, if the list has `#[host]` arrays.
    pub with_arrays: Option<Arc<Entry>>,
}

impl List {
    pub fn new(entry: &Entry, described: &[Describe]) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let params = Vec::from_iter(described.iter().enumerate().map(|(position, describe)| {
            let name = NAMES.get(position).unwrap_or(&"_");
            Parameter { name, listed: true, ..describe() }
        }));
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            described: described.to_vec(),
            with_arrays: entry.with_arrays(&params),
            params,
        }
    }
}
