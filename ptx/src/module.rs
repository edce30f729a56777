//! What a module holds.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::find::Index;
use crate::{Param, Target, Variable, Version};

/// The declarations of a PTX file. Ranges are byte offsets in the text that was parsed.
#[derive(Debug, Clone)]
pub struct Module {
    /// The `.version`.
    pub version: Version,
    /// The architecture of the `.target`.
    pub target: Target,
    /// The kernels that it defines, in the order of the text.
    pub entries: Vec<Entry>,
    /// Its functions, each once: the definition if there is one, else the declaration.
    pub functions: Vec<Function>,
    /// The variables declared outside bodies, each once.
    pub variables: Vec<Variable>,
    /// The source files that `.loc` refers to, by number.
    pub files: BTreeMap<u32, String>,
    pub(crate) version_range: Range<usize>,
    pub(crate) target_ranges: Vec<(Target, Range<usize>)>,
    /// The symbols of the kernels that `TRIPLE_CHEVRON_SIGNATURE` made.
    pub(crate) markers: Vec<String>,
    pub(crate) index: Index,
}

/// A kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its symbol.
    pub name: String,
    /// Its parameters.
    pub params: Vec<Param>,
    /// `.maxntid`: the product of the three bounds the threads of a block.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`: the only block that it can be launched with.
    pub required_threads: Option<[u32; 3]>,
    /// `.reqnctapercluster`: the only cluster that it can be launched with.
    pub required_cluster: Option<[u32; 3]>,
    /// `.explicitcluster`: it must be launched in clusters.
    pub explicit_cluster: bool,
    /// `.maxclusterrank`: the most blocks in a cluster.
    pub max_cluster_rank: Option<u32>,
    /// The text between its braces.
    pub body: Range<usize>,
}

/// A device function.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// What it returns.
    pub returns: Vec<Param>,
    /// Its parameters.
    pub params: Vec<Param>,
    /// The text between its braces; `None` if it is only declared here.
    pub body: Option<Range<usize>>,
}
