//! Short lists on the stack.

use smallvec::{Array, SmallVec};

/// `Iterator::collect`, for the path of a launch. smallvec's own is slower, since it reserves first.
#[inline(always)]
pub(crate) fn collect<A: Array>(items: impl IntoIterator<Item = A::Item>) -> SmallVec<A> {
    let mut list = SmallVec::new();
    items.into_iter().for_each(|item| list.push(item));
    list
}
