//! The PTX that `#[kernel]` embeds, and the registry through which declarations share it.

use std::sync::{Arc, Mutex, OnceLock};

use super::{Build, Code, Module, Unit, lock};
use crate::{JitOptions, Result, Target};

/// An embedded file: its path for messages, and its text.
#[derive(PartialEq)]
pub struct File(pub &'static str, pub &'static str);

/// The files for one target, which is given by its `CUjit_target` number.
#[derive(PartialEq)]
pub struct Variant(pub Option<u32>, pub &'static [File]);

/// All that makes two declarations mean the same module.
#[derive(PartialEq)]
struct Key {
    package: &'static str,
    options: JitOptions,
    overlap: bool,
    variants: &'static [Variant],
}

/// The module of one `#[kernel]` attribute.
pub struct Embedded {
    key: Key,
    module: OnceLock<Module>,
}

impl Embedded {
    /// Describes the module. Nothing is read until it is used.
    pub const fn new(
        package: &'static str,
        variants: &'static [Variant],
        options: JitOptions,
        overlap: bool,
    ) -> Self {
        Self { key: Key { package, options, overlap, variants }, module: OnceLock::new() }
    }

    pub(super) fn module(&'static self) -> Result<&'static Module> {
        static REGISTRY: Mutex<Vec<(&Key, Module)>> = Mutex::new(Vec::new());
        if let Some(module) = self.module.get() {
            return Ok(module);
        }
        let mut registry = lock(&REGISTRY);
        let module = match registry.iter().find(|(key, _)| **key == self.key) {
            Some((_, module)) => module.clone(),
            None => {
                let module = self.key.read()?;
                registry.push((&self.key, module.clone()));
                module
            }
        };
        Ok(self.module.get_or_init(|| module))
    }
}

impl Key {
    fn read(&self) -> Result<Module> {
        let build = |Variant(target, files): &Variant| {
            let units = files.iter().map(|&File(path, text)| Unit::parse(path, text.into()));
            Ok(Build {
                target: target.and_then(Target::from_jit_number),
                units: units.collect::<Result<_>>()?,
            })
        };
        let builds = self.variants.iter().map(build).collect::<Result<_>>()?;
        Module::new(Arc::new(Code::Ptx(builds)), self.options, self.overlap, true)
    }
}
