//! What the compiler made of a kernel.

use std::fmt;
use std::time::Duration;

use triple_chevron_ptx::{Target, demangle};

/// What the compiler made of a kernel, from [`Kernel::load`](crate::Kernel::load). It prints as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The entry's symbol.
    pub symbol: String,
    /// The target that the machine code is for.
    pub target: Target,
    /// Registers that each thread uses.
    pub registers: u32,
    /// Bytes of local memory that each thread uses, for its stack and for spills.
    pub local_memory: u32,
    /// The spills alone. Only the log tells them, so this needs the JIT option `verbose`.
    pub spills: Option<Spills>,
    /// Bytes of shared memory that the kernel declares.
    pub static_shared_memory: u32,
    /// The most bytes of shared memory that a launch can add.
    pub max_dynamic_shared_memory: u32,
    /// The most threads that a block of this kernel can have.
    pub max_threads_per_block: u32,
    /// The compiler's answer to the JIT option `threads_per_block`, if it ran.
    pub threads_per_block_achieved: Option<u32>,
    /// How long the kernel took to compile, or `None` if the compiler did not run.
    pub jit_time: Option<Duration>,
    /// The compiler's info log, or `None` if the compiler did not run.
    ///
    /// The driver keeps compiled code on disk, but not its log. `CUDA_CACHE_DISABLE=1` makes it
    /// compile again.
    pub log: Option<String>,
    /// A sentence for each way in which the load departed from the usual, such as a lowered `.version`.
    pub notes: Vec<String>,
    /// With [`specialize`](crate::manual::tuning#specialising), the versions that launches have asked for.
    pub versions: Vec<KernelVersion>,
}

/// A version of a kernel, which runs only the launches that have its values.
///
/// `specialize` works for guarded, trusted and `unsafe` kernels, for families and for run-time
/// modules. The CPU target ignores it, and so do binaries and unguarded kernels whose file is
/// [compiled whole](crate::Kernel::load).
///
/// | | |
/// | --- | --- |
/// | What is folded in | The grid and the block; integers, `bool`s and enums; which pointers are null; the lengths of guarded buffers; `#[host]` arrays of integers. Never floats, structs or addresses |
/// | Which launches get one | Those of at least 16,384 threads, once the same values have come 8 times and with 2²³ threads in all. A kernel's second version needs 16 launches, its third 24, and so on |
/// | What stays a parameter | A value, or an array's element, that has had more than 8 different values lately. Narrower elements stay open together, eight bytes at a time |
/// | How many there are | At most 16 for a kernel in a context, of which the last leaves open all that has ever changed. A queue that adds `overlap` has 16 more. They stay until their module goes, which holds at most 1,024 |
/// | When it is compiled | On a thread of its own, one at a time. The general kernel runs until then, and for good if that fails |
/// | On a queue or in a graph | The same. Each replay counts as a launch of its nodes, and moves them to the versions that are ready. A cudarc capture keeps what it has captured |
///
/// A version lacks the branches that its values decide, divides by constants with a multiplication,
/// and has its short loops unrolled, unless they hold a barrier, a warp-wide instruction or a call.
/// Its guards leave out the checks of accesses that cannot leave their buffers. If none is left in
/// a kernel that is not linked, and blocks of at least 512 threads need no loop and no other
/// thread, just enough blocks are launched to fill the device, and they loop over the grid.
///
/// A kernel has no versions if it has a jump table or a call through a pointer, or if it or a
/// function that it calls declares a `.global` variable in its body. The report gives the reason.
///
/// The driver's compiler may fuse a multiplication with an addition, or compute an approximate
/// function of a constant exactly, and would choose differently in each version. So `specialize`
/// settles both beforehand. A fault has the same text in each version, but of several faults in one
/// launch, a version may report another.
///
/// A version costs one pause of the context's launches, as long as the work that is already under
/// way. A process that ends first waits for the compilation that is under way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelVersion {
    /// The name and value of all that is folded in, such as `("layout", "[_, 64]")`.
    pub values: Vec<(String, String)>,
    /// How often it has been launched. A graph's replay counts once for each node that is on.
    pub launches: u64,
    /// Registers that each thread uses, once it has been compiled.
    pub registers: Option<u32>,
    /// How many blocks are launched in place of the grid, if they loop over that.
    pub resident_blocks: Option<u32>,
    /// Why it could not be compiled. The general kernel then runs in its place.
    pub failure: Option<String>,
}

impl fmt::Display for KernelVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.values.iter().map(|(name, value)| format!("{name} = {value}"));
        write!(f, "{}: ", Vec::from_iter(values).join(", "))?;
        match (self.registers, &self.failure) {
            (Some(registers), _) => {
                write!(f, "{} launches, {registers} registers", self.launches)?;
                self.resident_blocks
                    .map_or(Ok(()), |blocks| write!(f, ", {blocks} resident blocks"))
            }
            (None, Some(failure)) => write!(f, "failed: {failure}"),
            (None, None) => f.write_str("being compiled"),
        }
    }
}

/// Bytes that a thread moves between registers and local memory, as the compiler counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spills {
    /// Bytes stored.
    pub stores: u32,
    /// Bytes loaded.
    pub loads: u32,
}

impl Spills {
    pub(crate) fn read(log: &str, symbol: &str) -> Option<Self> {
        let heading = format!("Function properties for {symbol}");
        let figures = log.lines().skip_while(|line| !line.ends_with(&heading)).nth(1)?;
        let before = |label| figures.split_once(label)?.0.rsplit(' ').next()?.parse().ok();
        Some(Self { stores: before(" bytes spill stores")?, loads: before(" bytes spill loads")? })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = demangle(&self.symbol);
        writeln!(f, "{} for {}", name.as_ref().unwrap_or(&self.symbol), self.target)?;
        writeln!(f, "  registers      {}", self.registers)?;
        write!(f, "  local memory   {} bytes", self.local_memory)?;
        if let Some(Spills { stores, loads }) = self.spills {
            write!(f, "; spills store {stores} and load {loads}")?;
        }
        let fixed = self.static_shared_memory;
        let dynamic = self.max_dynamic_shared_memory;
        writeln!(f, "\n  shared memory  {fixed} bytes, and up to {dynamic} more")?;
        writeln!(f, "  block          up to {} threads", self.max_threads_per_block)?;
        for note in &self.notes {
            writeln!(f, "  note           {note}")?;
        }
        for version in &self.versions {
            writeln!(f, "  version        {version}")?;
        }
        match self.jit_time {
            Some(time) => write!(f, "  JIT            {time:.1?}")?,
            None => write!(
                f,
                "  JIT            did not run (cached or precompiled), so there is no log"
            )?,
        }
        self.log.iter().flat_map(|log| log.lines()).try_for_each(|line| write!(f, "\n    {line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::Spills;

    #[test]
    fn spills_are_those_of_the_entry_asked_for() {
        let log = "ptxas info    : Function properties for k2\n\
                   ptxas         .     8 bytes stack frame, 1 bytes spill stores, 2 bytes spill loads\n\
                   ptxas info    : Function properties for k\n\
                   ptxas         .     96 bytes stack frame, 340 bytes spill stores, 412 bytes spill loads";
        assert_eq!(Spills::read(log, "k"), Some(Spills { stores: 340, loads: 412 }));
        assert_eq!(Spills::read(log, "k3"), None);
    }
}
