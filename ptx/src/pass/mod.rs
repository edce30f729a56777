//! Passes: functions from the model to edits of the text.

mod edits;
pub mod guard;
mod host;
mod keep;
mod listing;
mod lower;
mod overlap;
mod rounding;
mod share;
pub mod specialize;
mod split;
mod stale;

use std::fmt;

use crate::{Module, Target, Version};
use edits::Edits;
pub use host::HostArray;
pub use share::{Slot, State};
use specialize::Known;

/// A change to a module. Lines keep their numbers, and the text stays as [`clean`](crate::clean)
/// as it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass<'a> {
    /// Keeps one kernel, with the functions and variables that it can reach.
    Keep {
        /// The kernel's symbol.
        entry: &'a str,
        /// Whether the file is linked with others. The kernel may then be in one of those, and the
        /// functions and variables that they can see are kept too.
        linked: bool,
    },
    /// The same, but keeps every variable too.
    KeepCode {
        /// The kernel's symbol.
        entry: &'a str,
        /// Whether the file is linked with others.
        linked: bool,
    },
    /// Adds a variable from which guarded kernels learn where the literals and constants are that
    /// initializers point to, if there are any; see [`guard::Lender::List`].
    ListAddresses {
        /// The position of the file among those that are linked.
        file: usize,
    },
    /// Keeps the variables and no kernel. That is the home of the variables which
    /// [`ShareVariables`](Self::ShareVariables) takes out of each kernel's module.
    KeepVariables,
    /// Replaces each `.global` variable that is state by a [`Slot`] that holds its address.
    ///
    /// [`Module::can_split`] says whether that is sound, and [`Module::state`] lists the slots.
    ShareVariables,
    /// Makes some pointers of a kernel take a [`HostArray`], which holds what they point to. The
    /// kernel must only read through them. It then needs sm_70.
    HostArrays {
        /// The kernel's symbol. A file without it stays as it is.
        entry: &'a str,
        /// The indices of the pointers among its parameters.
        params: &'a [usize],
        /// The bytes to leave free for a parameter that a later pass adds.
        spare: usize,
    },
    /// Says how each float is rounded, mostly as the compiler would have chosen. No later pass then
    /// changes a result.
    SettleRounding,
    /// Makes a kernel a [version](specialize) of itself. A kernel that is refused can stay as it is.
    Specialize {
        /// The kernel's symbol. A file without it stays as it is.
        entry: &'a str,
        /// What holds in each launch of the version.
        known: &'a Known,
    },
    /// Lets each kernel start while the one before it still runs.
    ///
    /// Every entry waits for its predecessor's results before it touches memory or reads a clock,
    /// unless it [manages that itself](crate::Entry::manages_overlap). A module is refused if it
    /// might behave differently afterwards: it reads textures, or it was written for warps that run
    /// in lockstep, which they stopped doing with sm_70.
    Overlap {
        /// How many the device has.
        multiprocessors: u32,
    },
    /// Lowers `.version` to this, if it is higher. The compiler then refuses what is really newer.
    LowerVersion(Version),
}

/// Why a pass cannot be applied. It displays as a clause, such as "`t` is managed memory".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal(String);

/// Applies passes in order, each to the result of the one before. `module` was parsed from `text`.
pub fn rewrite(text: &str, module: &Module, passes: &[Pass<'_>]) -> Result<String, Refusal> {
    let Some((first, rest)) = passes.split_first() else {
        return Ok(text.to_owned());
    };
    let edits = first.edits(text, module)?;
    if edits.is_empty() {
        return rewrite(text, module, rest);
    }
    let text = edits.apply(text, module);
    if rest.is_empty() {
        return Ok(text);
    }
    let module = Module::parse(&text)?;
    rewrite(&text, &module, rest)
}

/// Applies [`Pass::Overlap`] alone.
pub fn overlap(text: &str, module: &Module, multiprocessors: u32) -> Option<String> {
    rewrite(text, module, &[Pass::Overlap { multiprocessors }]).ok()
}

impl Pass<'_> {
    fn edits(self, text: &str, module: &Module) -> Result<Edits, Refusal> {
        match self {
            Self::Keep { entry, linked } => keep::entry(text, module, entry, linked),
            Self::KeepCode { entry, linked } => Ok(keep::code(text, module, entry, linked)),
            Self::ListAddresses { file } => listing::edits(text, module, file),
            Self::KeepVariables => Ok(keep::variables(text, module)),
            Self::ShareVariables => share::variables(text, module),
            Self::HostArrays { entry, params, spare } => {
                host::edits(text, module, entry, params, spare)
            }
            Self::SettleRounding => rounding::edits(text, module),
            Self::Specialize { entry, known } => specialize::edits(text, module, entry, known),
            Self::Overlap { multiprocessors } => overlap::edits(text, module, multiprocessors),
            Self::LowerVersion(version) => Ok(lower::edits(text, module, version)),
        }
    }
}

/// Refuses a text that could clash with the names that a pass makes, which all have `stem` in them.
fn reserve(text: &str, stem: &str) -> Result<(), Refusal> {
    match text.contains(stem) {
        true => Err(Refusal(format!("names with `{stem}` in them are reserved"))),
        false => Ok(()),
    }
}

/// Refuses a kernel of `module` whose parameters, each a size and an alignment, take too many bytes.
fn check_params(
    what: &str,
    module: &Module,
    params: impl Iterator<Item = (usize, usize)>,
) -> Result<(), Refusal> {
    const FIRST_WITH_LARGE_PARAMS: Version = Version { major: 8, minor: 1 };
    let (limit, remedy) = if module.version < FIRST_WITH_LARGE_PARAMS {
        (4096, " before PTX 8.1")
    } else if module.target < Target::new(7, 0) {
        (4352, " before sm_70")
    } else {
        (32_764, "")
    };
    let bytes = params.fold(0, |end: usize, (size, align)| end.next_multiple_of(align) + size);
    if bytes > limit {
        return Err(Refusal(format!(
            "{what} take {bytes} bytes, and the limit is {limit}{remedy}"
        )));
    }
    Ok(())
}

impl From<crate::Error> for Refusal {
    fn from(error: crate::Error) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}
