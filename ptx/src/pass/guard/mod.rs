//! Adds checks to a kernel, so that no launch can leave the memory that it was given.
//!
//! Every access is compared with the bounds of the *regions* that it may use: the launch's buffers,
//! and the variables of the module and of the running functions. The kernel gains one last
//! parameter, which [`Header`] describes. An access whose check fails does not happen. Its thread
//! fills in a [`Record`], and [`Sites::explain`] puts that into words.
//!
//! # What soundness rests on
//!
//! Each item names its tests, which are in `tests/guards` unless they are this crate's.
//!
//! 1. Whatever is not on a list of what is understood is a [`Blocker`] (this crate's `guard`).
//! 2. The driver reads what we read. It gets one file, which is written from the model that was
//!    checked: no text is copied, no linker chooses among definitions, and no pass follows but
//!    a lower `.version` (`soundness::printed`, and this crate's `differential`).
//! 3. All that a body declares is renamed, so nothing can hide a name that a check uses
//!    (`soundness::named`).
//! 4. No value is undefined, so a check and its access see the same one (`soundness::defined`).
//! 5. The compiler gets no promise that the kernel could break (`soundness::unpromised`).
//! 6. A check passes only inside a region that allows its access. That holds for every region, so
//!    the analysis that picks among them decides only speed and wording (`random`, `kinds`).
//! 7. A check that stands for a whole loop covers each of its turns (`loops`).
//! 8. A variable has all the room that it declares, and nothing forges its address (this crate's
//!    `guard`, and `soundness::lent`).
//! 9. A version of a kernel lacks only the checks that no thread can fail, given its block, its grid
//!    and the sizes of its buffers. That is found from its own text, and trusts the compiler to
//!    compute integers as the ISA says, but for the shifts and signs that ptxas is known to get
//!    wrong (`versions`). It does not allow for the loop that ptxas runs too often (`integers`).
//!
//! ```
//! use triple_chevron_ptx::Module;
//! use triple_chevron_ptx::analysis::File;
//! use triple_chevron_ptx::guard::{self, Buffer, Mode};
//!
//! let text = ".version 7.8 .target sm_75 .address_size 64
//!     .entry clear(.param .u64 x) { .reg .b64 a; ld.param.u64 a, [x]; st.global.u32 [a+8], 0; }";
//! let module = &Module::parse(text)?;
//! let x = Buffer { name: "x".into(), pointer: Some((0, 0)), is_writable: true, table: None };
//! let guarded = guard::apply(&[File { text, module }], "clear", &[x], Mode::Trap, module.target)?;
//! assert_eq!(Module::parse(&guarded.text)?.entries[0].params.len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// What is learnt of the kernel.
mod blockers;
mod demands;
mod external;
mod format;
mod linear;
mod link;
mod objects;
mod opcodes;
mod plan;
mod regions;
mod sequences;
mod shapes;
mod tables;

// What is written in its place.
mod body;
mod bounds;
mod calls;
mod checks;
mod code;
mod failures;
mod file;
mod loops;
mod names;
mod products;
mod prologue;
mod recovery;
mod search;
mod statements;
mod values;

// What it and the host tell each other.
mod explain;
mod loans;
mod record;

use std::collections::HashMap;

use super::host::GENERIC_PARAMS;
use super::overlap::needs_lockstep;
use super::specialize::Known;
use super::{Refusal, check_params};
use crate::analysis::ranges::inside_buffers;
use crate::analysis::{CallGraph, File, Origin, Origins};
use crate::body::{Instruction, Operand};
use crate::isa::Opcode;
use crate::text::excerpt;
use crate::{Space, Target};
pub use blockers::{Blocker, blockers};
use body::Shared;
use code::Width;
pub use explain::{Fault, FaultKind, Sites};
use link::Linker;
pub use loans::{Lender, Loans};
use objects::{Objects, Place};
use plan::Plan;
pub use record::{Bounds, Header, PARAM, Record};
use recovery::{Aftermath, Barriers};
use regions::{Passed, Regions, Rights};
use sequences::Sequence;

/// The guarded text may have this many bytes for each of the input, and [`FREE_TEXT`] more.
const MAX_GROWTH: usize = 512;
const FREE_TEXT: usize = 1 << 22;

/// How much is checked, and what a failure does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Leaves shared memory and alignment to the hardware. A failure ends in a trap.
    Trap,
    /// Checks shared memory and alignment too. A failure ends in a trap.
    Full,
    /// Makes the full checks, and never traps. The kernel ends, with meaningless results.
    Recover,
}

/// Memory whose [`Bounds`] each launch passes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// What errors call it.
    pub name: String,
    /// The index of the parameter that holds its address, and the offset in that, if one does.
    pub pointer: Option<(usize, usize)>,
    /// Whether the kernel may write through it.
    pub is_writable: bool,
    /// It is there if the buffer holds the addresses of others.
    pub table: Option<Table>,
}

/// The buffers of a table. Their bounds follow its own, and are empty beyond its length.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Table {
    /// How many there may be.
    pub capacity: usize,
    /// Whether the kernel may write through them.
    pub is_writable: bool,
}

/// A guarded kernel.
#[derive(Debug)]
pub struct Guarded {
    /// One file with the kernel and all that it uses. It must reach the driver as it is.
    pub text: String,
    /// What is needed to explain its faults.
    pub sites: Sites,
    /// The `.const` variables that it has a copy of. A write to one must go to every copy.
    pub constants: Vec<String>,
    /// What it needs from the home of its files' variables.
    pub loans: Loans,
}

/// What is known of the whole kernel while its bodies are rewritten.
struct Kernel<'k, 'a> {
    files: &'k [File<'a>],
    graph: &'k CallGraph<'a>,
    linker: &'k Linker<'k, 'a>,
    origins: Origins<'a>,
    regions: Regions<'a>,
    /// By statement of the kernel itself, the buffer that its access is known to stay inside.
    decided: HashMap<usize, (usize, usize)>,
    mode: Mode,
    aftermath: Aftermath,
    /// It is empty unless the kernel recovers.
    barriers: Barriers,
    /// Whether it makes generic addresses of other blocks' shared memory.
    maps_shared: bool,
    /// Whether it makes generic addresses of any but global memory.
    has_windows: bool,
}

/// Guards the kernel with the symbol `entry`, in files that are linked together, for a device.
pub fn apply(
    files: &[File<'_>],
    entry: &str,
    buffers: &[Buffer],
    mode: Mode,
    device: Target,
) -> Result<Guarded, Refusal> {
    apply_to_version(files, entry, buffers, mode, device, &Known::default())
}

/// The same for a kernel that is launched only with the block, the grid and the buffers' sizes that
/// are `known`. The checks that those decide are left out.
pub fn apply_to_version(
    files: &[File<'_>],
    entry: &str,
    buffers: &[Buffer],
    mode: Mode,
    device: Target,
    known: &Known,
) -> Result<Guarded, Refusal> {
    let graph = &CallGraph::new(files, entry)
        .ok_or_else(|| Refusal(format!("there is no kernel `{}`", excerpt(entry))))?;
    if let Some(blocker) = blockers(files, graph, mode).first() {
        return Err(Refusal(blocker.to_string()));
    }
    let linker = &Linker::new(files);
    let is_buffer = |param, offset: i64| {
        buffers
            .iter()
            .any(|buffer| buffer.pointer == usize::try_from(offset).ok().map(|at| (param, at)))
    };
    let own = &graph.nodes[0];
    let entry = files[own.file].module.entries.iter().find(|one| one.body == own.routine.body);
    let kernel = Kernel {
        decided: inside_buffers(entry.expect("node 0 is the kernel"), &own.body, known),
        files,
        graph,
        linker,
        origins: Origins::with_fields(graph, &is_buffer),
        regions: Regions::new(Objects::new(files, graph, linker, buffers), graph, mode),
        mode,
        aftermath: Aftermath::of(graph, mode),
        barriers: if mode == Mode::Recover { Barriers::of(graph) } else { Barriers::default() },
        maps_shared: instructions(graph).any(|one| one.opcode == Opcode::Mapa),
        has_windows: instructions(graph)
            .any(|one| one.opcode == Opcode::Cvta && !one.mnemonic.has(".global")),
    };
    kernel.check_room()?;
    kernel.rewrite(device)
}

fn instructions<'g, 'a>(graph: &'g CallGraph<'a>) -> impl Iterator<Item = &'g Instruction<'a>> {
    graph.nodes.iter().flat_map(|node| node.body.instructions()).map(|(_, instruction)| instruction)
}

impl<'k, 'a> Kernel<'k, 'a> {
    fn rewrite(&'k self, device: Target) -> Result<Guarded, Refusal> {
        let objects = &self.regions.objects;
        let mut passed = Passed::default();
        let plans = (0..self.graph.nodes.len()).map(|node| Plan::new(self, node, &mut passed));
        let plans = plans.collect::<Result<Vec<_>, _>>()?;
        let searched = plans.iter().fold(Rights::NONE, |all, plan| all | plan.searched());
        let input: usize = self.graph.nodes.iter().map(|node| node.routine.body.len()).sum();
        let mut shared = Shared {
            sites: Sites::new(&objects.list),
            imports: vec![Vec::new(); plans.len()],
            formats: Vec::new(),
            has_drafts: false,
            searched,
            target: self.target(searched != Rights::NONE, device),
            budget: input.saturating_mul(MAX_GROWTH).saturating_add(FREE_TEXT),
        };
        let mut bodies = Vec::new();
        for node in self.graph.callees_first().expect("recursion is a blocker") {
            bodies.push((node, body::rewrite(self, node, &plans[node], &mut shared)?));
        }
        bodies.sort_by_key(|&(node, _)| node);
        let bodies: Vec<_> = bodies.into_iter().map(|(_, body)| body).collect();

        let finds_loans =
            searched.shares_a_space(Rights::space(Space::Generic) | Rights::space(Space::Global));
        let loan_count = if finds_loans { objects.loans.len() } else { objects.named_loans };
        let loans = Loans::new(self, loan_count, self.constants(true));
        let mut support = loans.declaration() + &shared.formats.concat();
        if shared.has_drafts {
            support += &record::function(self.aftermath);
        }
        if searched != Rights::NONE {
            support += &search::function(self, searched, loan_count);
        }
        if self.barriers.has_counts {
            support += &Barriers::declarations();
        }
        let text = file::write(self, shared.target, &support, &bodies)?;
        Ok(Guarded { text, sites: shared.sites, constants: self.constants(false), loans })
    }

    /// The constants that the host knows by name, or only those that start as copies of the home's.
    fn constants(&self, only_copies: bool) -> Vec<String> {
        let names = self.regions.objects.list.iter().filter_map(|object| match &object.place {
            Place::Module { symbol, variable, is_copied, .. }
                if object.space == Space::Const
                    && *symbol == variable.name
                    && (*is_copied || !only_copies) =>
            {
                Some(symbol.clone())
            }
            _ => None,
        });
        names.collect()
    }

    /// Checks that the kernel can take one more parameter, with the bounds of its buffers.
    fn check_room(&self) -> Result<(), Refusal> {
        let own = self.graph.nodes[0].routine.params.iter().map(|one| (one.size, one.align));
        let added = (record::bounds_offset(self.regions.objects.buffers()), align_of::<Header>());
        check_params("its parameters and their bounds", self.file(0).module, own.chain([added]))
    }

    /// The file that defines a node.
    fn file(&self, node: usize) -> File<'a> {
        self.files[self.graph.nodes[node].file]
    }

    /// The target of the guarded file. A search needs the generic address of a parameter, or else a
    /// copy of that in every thread, so it is worth a newer target if that changes nothing else.
    fn target(&self, has_search: bool, device: Target) -> Target {
        let own = self.files.iter().map(|file| file.module.target).max();
        let own = own.expect("a file has the kernel");
        let is_raised = has_search
            && device >= GENERIC_PARAMS
            && !instructions(self.graph).any(|one| needs_lockstep(one.mnemonic, true));
        if is_raised { own.max(GENERIC_PARAMS) } else { own }
    }

    /// The object that the access of a statement is known to stay inside.
    fn decided_object(&self, node: usize, statement: usize) -> Option<usize> {
        let &(index, offset) = self.decided.get(&statement).filter(|_| node == 0)?;
        self.regions.objects.find(Origin::Argument { index, offset: offset as i64 })
    }

    /// The bytes that are needed of a widened load, if the others can be cleared.
    fn used_bytes(&self, node: usize, statement: usize) -> Option<u32> {
        let body = &self.graph.nodes[node].body;
        let used = body.used_bytes(self.file(node).text, statement)?;
        let load = body.statements[statement].instruction()?;
        let is_scalar = |result: &Operand<'_>| match result {
            Operand::Name(name) => name
                .register()
                .map(|index| body.registers[index])
                .is_some_and(|one| one.lanes == 1 && Width::of(one.ty.bits).is_some()),
            other => *other == Operand::Sink,
        };
        let results = load.operands[0].parts();
        let is_small = load.mnemonic.types().all(|ty| ty.bits <= u64::BITS);
        (is_small && results.len() == load.mnemonic.lanes() && results.iter().all(is_scalar))
            .then_some(used)
    }

    fn external<'c>(
        &'c self,
        node: usize,
        statement: usize,
        sequence: &'c Sequence,
    ) -> external::Call<'c, 'k, 'a> {
        let Self { linker, graph, ref origins, .. } = *self;
        external::Call { linker, graph, origins, node, statement, sequence }
    }
}

impl Mode {
    /// Whether shared memory and alignment are checked.
    fn is_full(self) -> bool {
        self != Self::Trap
    }
}
