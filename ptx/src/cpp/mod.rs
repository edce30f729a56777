//! What a mangled C++ symbol tells.

mod name;
mod param;

pub(crate) use name::{CppName, canonical};
pub use param::{Constness, CppParam, CppType};

/// How `TRIPLE_CHEVRON_SIGNATURE(k)` starts the name of its kernel, which takes a pointer to `k`.
const MARKER: &str = "triple_chevron_signature_";

pub(crate) fn is_marker(symbol: &str) -> bool {
    symbol.starts_with("_Z") && symbol.contains(MARKER)
}

/// The name and parameters of the kernel that a marker describes.
pub(crate) fn marker(symbol: &str) -> Option<(String, Vec<CppParam>)> {
    let name = CppName::new(symbol)?;
    let (_, kernel) = name.path().split_once(MARKER)?;
    let (_, list) = split_group(name.params()?, b'(', b')')?;
    Some((kernel.to_owned(), param::list(list)))
}

impl CppParam {
    /// The parameters that a mangled symbol spells out.
    pub fn of(symbol: &str) -> Option<Vec<Self>> {
        CppName::new(symbol)?.params().map(param::list)
    }
}

/// Splits `f(a, (b))` into `f` and `a, (b)`, if the text ends with such a group.
fn split_group(text: &str, open: u8, close: u8) -> Option<(&str, &str)> {
    let inner = text.strip_suffix(char::from(close))?;
    let mut depth = 1_usize;
    let start = inner.bytes().rposition(|byte| {
        depth = depth + usize::from(byte == close) - usize::from(byte == open);
        depth == 0
    })?;
    Some((&inner[..start], &inner[start + 1..]))
}

/// Splits at each `separator` that is outside all brackets.
fn split_outside(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    text.split(move |c| {
        match c {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == separator && depth == 0
    })
}
