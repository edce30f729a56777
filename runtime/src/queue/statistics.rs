//! What a queue has done with its launches.

use std::fmt;
use std::iter::zip;

use crate::order::deferred::Flush;

/// What a [`Queue`](super::Queue) has submitted so far, and what it holds now.
///
/// It prints as a few lines, with the reason for each launch that was not replayed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Launches that ran as nodes of a graph.
    pub replayed: u64,
    /// Those of them whose node first needed new arguments or dimensions.
    pub updated: u64,
    /// How many calls [`Queue::capture`](super::Queue::capture) has taken the kernels of.
    pub calls_captured: u64,
    /// How many graphs have been built.
    pub graphs_built: u64,
    /// The nodes of the graphs that are kept.
    pub cached_nodes: usize,
    /// The bytes in the pool that no buffer is using.
    pub pooled_bytes: usize,
    pub(super) plain: [u64; REASONS.len()],
    pub(super) flushes: [u64; FLUSHES.len()],
}

/// The text of each [`Flush`], in the order of its declaration.
const FLUSHES: [&str; 6] = [
    "a wait, or a call of `flush`",
    "a buffer went to a copy, or to another library outside `Queue::capture`",
    "a call in `Queue::capture` was made at once, or captured",
    "a launch that was not deferred, or other work on the stream",
    "memory was freed that a pending launch uses, as by a pool over its limit",
    "a module's variable was read or may have been written, or a module unloaded",
];

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident: $text:literal,)*) => {
        /// Why a launch, or another library's call, went to the driver by itself, and not in a graph.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $name,)*
        }

        /// The text of each, in the order of the declaration.
        const REASONS: &[&str] = &[$($text),*];
    };
}
reasons! {
    /// It is its kernel's first, or its batch has not come often enough to pay for a graph.
    Unseen: "not seen often enough",
    /// Its batch was submitted with fewer than three launches, which gain nothing from a graph.
    PieceTooShort: "too few launches between two flushes",
    /// Updating a graph of the same kernels would have cost more than the launches. New dimensions
    /// cost more than a launch.
    Changed: "too unlike the graphs of the same kernels",
    /// The graphs that are in use leave no room for another.
    CacheFull: "no room for another graph",
    /// The driver failed to build, update or launch the graph, or a launch whose result it needs.
    Refused: "the driver refused the graph",
    /// One of its buffers is not this queue's.
    ForeignBuffer: "a buffer that is not the queue's",
    /// It names another stream than the queue's.
    OtherStream: "on another stream",
    /// It takes a table or a pointer that is not null, or is an `unsafe fn` whose addresses cannot be
    /// traced to its buffers.
    UntracedAddress: "an address that may lead anywhere",
    /// It is cooperative, or has a priority.
    CooperativeOrPriority: "cooperative, or with a priority",
    /// It prints, stores the time, or writes a module's variable.
    SideEffect: "it prints, stores the time or writes a module's variable",
    /// The stream was being captured, or a captured graph has one of its buffers or variables, or
    /// it is a call within a call.
    Captured: "in a capture, or on memory that a captured graph has",
    /// `TRIPLE_CHEVRON_SYNC` is set.
    Synchronous: "TRIPLE_CHEVRON_SYNC is set",
    /// It is a call whose key and buffers have come at most once before.
    NewCall: "a call whose key or buffers are new",
    /// It is a call whose key a debug build has checked.
    KeyChecked: "a call whose key was checked, as debug builds do",
    /// It is a call that uses a queue's buffer which it does not list, or launches a kernel that has
    /// variables, `guard(recover)` or a module that can be unloaded.
    UnlistedUse: "a call that uses a buffer that it does not list, or launches a kernel with state",
    /// It is a call that allocates or frees, as cuBLAS does if it has no workspace.
    CallAllocates: "a call that allocates; give its library a workspace, as with cublasSetWorkspace",
    /// It is a call that does more than launch kernels and set memory, or that failed while it was captured.
    Uncapturable: "a call that waits, copies or otherwise cannot be captured as kernels",
    /// It is a call on the default stream, which cannot be captured.
    DefaultStream: "a call on the default stream; make the queue on another",
    /// It is a call that was not captured, since another thread had just used the queue.
    OtherThread: "a call just after another thread had used the queue",
}

impl fmt::Display for Flush {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(FLUSHES[*self as usize])
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REASONS[*self as usize])
    }
}

impl Statistics {
    /// Launches and calls that went to the driver one by one.
    pub fn plain(&self) -> u64 {
        self.plain.iter().sum()
    }

    /// Those of them that did so for this reason.
    pub fn plain_because(&self, reason: Reason) -> u64 {
        self.plain[reason as usize]
    }

    /// How often pending launches were submitted before their batch was complete.
    pub fn flushes(&self) -> u64 {
        self.flushes.iter().sum()
    }

    /// How often that had this cause.
    pub fn flushes_because(&self, cause: Flush) -> u64 {
        self.flushes[cause as usize]
    }

    pub(super) fn count_flush(&mut self, cause: Flush) {
        self.flushes[cause as usize] += 1;
    }

    pub(super) fn count_plain(&mut self, reason: Reason, launches: usize) {
        self.plain[reason as usize] += launches as u64;
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            replayed,
            updated,
            calls_captured,
            graphs_built,
            cached_nodes,
            pooled_bytes,
            ..
        } = self;
        writeln!(f, "{replayed} launches replayed, {updated} of them after an update")?;
        writeln!(f, "{} launched plainly", self.plain())?;
        for (reason, launches) in zip(REASONS, self.plain).filter(|(_, count)| *count > 0) {
            writeln!(f, "  {launches}: {reason}")?;
        }
        writeln!(f, "{} flushes", self.flushes())?;
        for (cause, flushes) in zip(FLUSHES, self.flushes).filter(|(_, count)| *count > 0) {
            writeln!(f, "  {flushes}: {cause}")?;
        }
        write!(
            f,
            "calls captured: {calls_captured}, graphs built: {graphs_built}, nodes kept: {cached_nodes}, bytes pooled: {pooled_bytes}"
        )
    }
}
