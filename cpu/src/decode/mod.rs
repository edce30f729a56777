//! Turns a kernel, and the functions that it can reach, into a [`Program`].

mod arithmetic;
mod arrays;
mod builder;
mod compact;
mod control;
mod copy;
mod hoist;
mod instruction;
mod liveness;
mod matrix;
mod mbarrier;
mod memory;
mod operand;
mod rows;
mod special;
mod sync;
mod warpgroup;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use triple_chevron_ptx::analysis::{CallGraph, File};
use triple_chevron_ptx::{Entry, Param, Variable, excerpt, guard};

use crate::address;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::limits;
use crate::link::{Image, Symbol};
use crate::program::{Program, SharedVariable};
use crate::roles;
use builder::Builder;

/// The bytes of shared memory that a GPU keeps for itself in each block.
const RESERVED_SHARED: usize = 1024;
/// On a GPU dynamic shared memory often follows those, and kernels count on that for their swizzles.
const DYNAMIC_ALIGN: usize = 1024;

/// A program in the making.
struct Decoder<'a> {
    image: &'a Image,
    program: Program,
    /// From the file and index of a shared variable outside a body to its index in the program.
    shared: HashMap<(usize, usize), usize>,
    /// The index of the variable that stands for the shared memory which a GPU keeps for itself.
    reserved: Option<usize>,
    /// Where the last static shared variable ends, and how dynamic shared memory is aligned.
    static_end: usize,
    dynamic_align: usize,
    blockers: Vec<Error>,
    /// The messages of the blockers.
    reported: HashSet<String>,
}

/// The error holds each distinct reason why the kernel cannot run, where it is first met.
pub fn kernel(image: &Image, symbol: &str) -> Result<Program, Vec<Error>> {
    let files = image.files.iter().map(|file| File { text: &file.text, module: &file.module });
    let Some(graph) = CallGraph::new(&Vec::from_iter(files), symbol) else {
        return Err(vec![ErrorKind::InvalidLaunch.because("the module has no such entry")]);
    };
    let params = named_params(symbol, graph.nodes[0].routine.params);
    let entries = &image.files[graph.nodes[0].file].module.entries;
    let entry = entries.iter().find(|entry| entry.name == symbol);
    let grid_unit = entry.map_or([1; 3], Entry::grid_unit);
    let program = Program { params, grid_unit, ..Program::default() };
    let mut decoder = Decoder {
        image,
        program,
        shared: HashMap::new(),
        reserved: None,
        static_end: 0,
        dynamic_align: DYNAMIC_ALIGN,
        blockers: Vec::new(),
        reported: HashSet::new(),
    };
    if let Err(limit) = decoder.decode(&graph) {
        decoder.blockers.push(limit);
    }
    if decoder.blockers.is_empty() { Ok(decoder.program) } else { Err(decoder.blockers) }
}

fn unsupported(what: &str) -> Error {
    let message = format!("the CPU target does not support `{}`", excerpt(what));
    ErrorKind::Unsupported.because(message)
}

impl<'a> Decoder<'a> {
    /// Stops early only at a limit. What else is wrong goes to the blockers.
    fn decode(&mut self, graph: &'a CallGraph<'a>) -> Result<()> {
        for node in &graph.nodes {
            if let Some(error) = self.image.files[node.file].module.illegal_instruction(&node.body)
            {
                self.blockers.push(error.into());
            }
        }
        let kernel = &graph.nodes[0];
        self.program.entry = Builder::new(self, kernel).kernel()?;
        hoist::hoist(&mut self.program, &kernel.body);
        for node in &graph.nodes[1..] {
            let routine = &node.routine;
            let function = Builder::new(self, node).function(routine.params, routine.returns)?;
            if let Some(&Symbol::Address(address)) = self.image.symbol(node.file, routine.name) {
                self.program.functions.insert(address, function);
            } else {
                // Its name means something else, so no call can reach it.
                self.program.code.truncate(function.start);
            }
        }
        let align = self.dynamic_align.min(limits::BLOCK_SHARED as usize);
        self.program.dynamic_start = self.static_end.next_multiple_of(align);
        if self.blockers.is_empty() {
            self.program.roles = roles::assign(&self.program);
            compact::compact(&mut self.program);
        }
        Ok(())
    }

    fn report(&mut self, blocker: Error, place: &Place) {
        if self.reported.insert(blocker.to_string()) {
            self.blockers.push(blocker.at(place));
        }
    }

    /// The index of a shared variable from outside a body, which is placed when first named.
    fn shared(&mut self, file: usize, index: usize) -> Result<usize> {
        if !self.shared.contains_key(&(file, index)) {
            let placed = self.place_shared(&self.image.files[file].module.variables[index])?;
            self.shared.insert((file, index), placed);
        }
        Ok(self.shared[&(file, index)])
    }

    /// The index of the reserved memory, where cooperative groups keep tiles wider than a warp.
    fn reserved_shared(&mut self) -> Result<usize> {
        if let Some(index) = self.reserved {
            return Ok(index);
        }
        let start = self.static_end.next_multiple_of(size_of::<u64>());
        self.static_end = start + RESERVED_SHARED;
        self.program.reserved_shared = start..self.static_end;
        let index = self.add_shared("reserved shared memory", Some(start..self.static_end))?;
        Ok(*self.reserved.insert(index))
    }

    /// Finds room for a shared variable, and gives its index.
    fn place_shared(&mut self, variable: &Variable) -> Result<usize> {
        let name = source_name(&variable.name).unwrap_or(&variable.name);
        if variable.size == 0 {
            self.dynamic_align = self.dynamic_align.max(variable.align);
            // Dynamic arrays are all one object, so that pointers into them can be compared.
            let dynamic = self.program.shared.iter().position(|other| other.bytes.is_none());
            return dynamic.map_or_else(|| self.add_shared(name, None), Ok);
        }
        let own_start = self.program.static_shared.next_multiple_of(variable.align);
        self.program.static_shared = own_start + variable.size;
        let start = self.static_end.next_multiple_of(variable.align);
        self.static_end = start + variable.size;
        self.add_shared(name, Some(start..self.static_end))
    }

    fn add_shared(&mut self, name: &str, bytes: Option<Range<usize>>) -> Result<usize> {
        let Program { shared, static_shared, .. } = &mut self.program;
        if *static_shared > limits::STATIC_SHARED || shared.len() == address::SHARED_OBJECTS {
            return Err(ErrorKind::Limit.because(format_args!(
                "static shared memory is limited to {} bytes in {} variables",
                limits::STATIC_SHARED,
                address::SHARED_OBJECTS
            )));
        }
        shared.push(SharedVariable { name: name.into(), bytes });
        Ok(shared.len() - 1)
    }
}

/// What errors call each parameter, and its size. Guards rename them all, so those get nvcc's names back.
fn named_params(symbol: &str, params: &[Param]) -> Vec<(String, usize)> {
    let is_guarded = params.last().is_some_and(|last| last.name == guard::PARAM);
    let name = |index, param: &Param| match is_guarded {
        true => format!("{symbol}_param_{index}"),
        false => param.name.clone(),
    };
    params.iter().enumerate().map(|(index, param)| (name(index, param), param.size)).collect()
}

/// The `tile` of `_ZZ6matmulE4tile`, which is how C++ names a variable inside a function.
fn source_name(symbol: &str) -> Option<&str> {
    symbol.strip_prefix("_ZZ")?.rmatch_indices('E').find_map(|(at, _)| {
        let tail = &symbol["_ZZE".len() + at..];
        let name = tail.trim_start_matches(|c: char| c.is_ascii_digit());
        name.get(..tail[..tail.len() - name.len()].parse().ok()?)
    })
}
