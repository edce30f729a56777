//! Turns a kernel, and the functions that it can reach, into a [`Program`].

mod body;
pub mod constant;
mod hoist;
mod instruction;
mod operand;
mod special;

use std::collections::{BTreeSet, HashMap};

use triple_chevron_ptx::Variable;

use crate::address::{self, class};
use crate::error::{ErrorKind, Result};
use crate::limits;
use crate::link::Image;
use crate::program::{Program, SharedVariable};
use body::Body;

/// A program in the making.
struct Decoder<'a> {
    image: &'a Image,
    program: Program,
    /// The functions that are needed, by index, and those of them not yet decoded.
    reached: BTreeSet<usize>,
    queue: Vec<usize>,
    /// How many arguments the calls through pointers pass.
    indirect: BTreeSet<usize>,
    /// The addresses given to shared variables from outside a body, by file and index.
    shared: HashMap<(usize, usize), u64>,
}

pub fn kernel(image: &Image, symbol: &str) -> Result<Program> {
    let mut entries = image
        .files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| file.module.entries.iter().map(move |entry| (index, entry)));
    let Some((file, entry)) = entries.find(|(_, entry)| entry.name == symbol) else {
        return Err(ErrorKind::InvalidLaunch.because("the module has no such entry"));
    };
    let params = entry.params.iter().map(|param| (param.name.clone(), param.size)).collect();
    let (reached, queue, indirect, shared) = Default::default();
    let program = Program { params, granule: 16, ..Program::default() };
    let mut decoder = Decoder { image, program, reached, queue, indirect, shared };

    Body::new(&mut decoder, file, entry.body.clone()).kernel(entry)?;
    while let Some(index) = decoder.queue.pop() {
        let (file, at) = image.functions[index];
        let function = &image.files[file].module.functions[at];
        let body = Body::new(&mut decoder, file, function.body.clone().unwrap_or_default());
        let decoded = body.function(function)?;
        decoder.program.functions.insert(address::of(class::FUNCTION, index), decoded);
    }
    Ok(decoder.program)
}

impl Decoder<'_> {
    fn reach(&mut self, function: usize) {
        if self.reached.insert(function) {
            self.queue.push(function);
        }
    }

    /// A pointer may come from anywhere, so every function that fits the call is needed.
    fn reach_all_with(&mut self, params: usize) {
        if self.indirect.insert(params) {
            for (index, &(file, at)) in self.image.functions.iter().enumerate() {
                if self.image.files[file].module.functions[at].params.len() == params {
                    self.reach(index);
                }
            }
        }
    }

    /// The address of a shared variable from outside a body, which is placed when first named.
    fn shared(&mut self, file: usize, index: usize) -> Result<u64> {
        if !self.shared.contains_key(&(file, index)) {
            let address = self.place_shared(&self.image.files[file].module.variables[index])?;
            self.shared.insert((file, index), address);
        }
        Ok(self.shared[&(file, index)])
    }

    /// Finds room for a shared variable, and gives its address.
    fn place_shared(&mut self, variable: &Variable) -> Result<u64> {
        let program = &mut self.program;
        let start = program.static_shared.next_multiple_of(variable.align);
        let bytes = (variable.size > 0).then_some(start..start + variable.size);
        program.static_shared = bytes.as_ref().map_or(program.static_shared, |bytes| bytes.end);
        if program.static_shared > limits::STATIC_SHARED
            || program.shared.len() == address::SHARED_OBJECTS
        {
            return Err(ErrorKind::Limit.because(format_args!(
                "static shared memory is limited to {} bytes in {} variables",
                limits::STATIC_SHARED,
                address::SHARED_OBJECTS
            )));
        }
        // Dynamic arrays are all one object, so that pointers into them can be compared.
        let dynamic = || program.shared.iter().position(|other| other.bytes.is_none());
        let index = bytes.is_none().then(dynamic).flatten().unwrap_or(program.shared.len());
        let address = address::of_shared(index, bytes.as_ref().map_or(0, |bytes| bytes.start));
        if index == program.shared.len() {
            let name = source_name(&variable.name).unwrap_or(&variable.name).into();
            program.shared.push(SharedVariable { name, bytes });
        }
        Ok(address)
    }
}

/// The `tile` of `_ZZ6matmulE4tile`, which is how C++ names a variable inside a function.
fn source_name(symbol: &str) -> Option<&str> {
    symbol.strip_prefix("_ZZ")?.rmatch_indices('E').find_map(|(at, _)| {
        let tail = &symbol["_ZZE".len() + at..];
        let name = tail.trim_start_matches(|c: char| c.is_ascii_digit());
        name.get(..tail[..tail.len() - name.len()].parse().ok()?)
    })
}
