//! A parameter that is a table of buffers, as C's `const float**` is.

use std::marker::PhantomData;
use std::ops::Range;

use super::parameter::Placement;
use super::{Fill, ParamKind, Parameter, Trust};
use crate::error::{Result, bail};

/// The most buffers in one launch's tables.
pub(crate) const MAX_BUFFERS: usize = 1024;

/// The `#[max_len]` of a guarded kernel's table that states none.
const GUARDED_MAX_LEN: usize = 16;

/// Stands for a declared `&[&[T]]` or `&mut [&mut [T]]`, whose buffers are each a `P`.
pub struct Table<P>(PhantomData<P>);

impl Parameter {
    /// What each buffer of this table is.
    pub(crate) const fn table_buffer(&self) -> Self {
        let mutable = matches!(self.kind, ParamKind::Table { mutable: true });
        Self { kind: ParamKind::Buffer { mutable, optional: false }, fill: Fill::Passed, ..*self }
    }

    /// How many buffers this table may have, if that is fixed. Guards are compiled for that many.
    pub(crate) fn capacity(&self, trust: Trust) -> Option<usize> {
        match (self.max_len, trust) {
            (0, Trust::Unsafe | Trust::Trusted) => None,
            (0, Trust::Guarded | Trust::Recovering) => Some(GUARDED_MAX_LEN),
            (stated, _) => Some(stated),
        }
    }
}

/// The declared parameters, and then one for each buffer of the tables, which have these lengths.
pub(crate) fn with_buffers(
    declared: &[Parameter],
    lens: &[usize],
    trust: Trust,
) -> Result<Vec<Parameter>> {
    let count = lens.iter().sum::<usize>();
    if count > MAX_BUFFERS {
        bail!(Argument, "the tables of one launch may have at most {MAX_BUFFERS} buffers");
    }
    let mut params = Vec::with_capacity(declared.len() + count);
    params.extend_from_slice(declared);
    for ((table, param), &len) in tables(declared).zip(lens) {
        if let Some(limit) = param.capacity(trust).filter(|&limit| len > limit) {
            let name = param.name;
            bail!(Argument, "`{name}` has {len} buffers, but its `#[max_len]` is {limit}");
        }
        let placement = |index| Placement::InTable { table, index };
        let first = param.table_buffer().placed(placement(0));
        params.extend((0..len).map(|index| Parameter { placement: placement(index), ..first }));
    }
    Ok(params)
}

/// The tables among the parameters, with their positions.
pub(crate) fn tables(params: &[Parameter]) -> impl Iterator<Item = (usize, &Parameter)> {
    params.iter().enumerate().filter(|(_, param)| matches!(param.kind, ParamKind::Table { .. }))
}

/// The positions of the buffers that a launch has put in the table at `position`.
pub(crate) fn buffers(params: &[Parameter], position: usize) -> Range<usize> {
    let table_of = |param: &Parameter| match param.placement {
        Placement::InTable { table, .. } => Some(table),
        _ => None,
    };
    let start = params.partition_point(|param| table_of(param) < Some(position));
    let end = params.partition_point(|param| table_of(param) <= Some(position));
    start..end
}
