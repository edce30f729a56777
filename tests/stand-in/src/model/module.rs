//! Loading and linking.

use std::collections::HashMap;

use triple_chevron_ptx::{Space, Target};

use super::function::Function;
use super::jit::{self, CUBIN_MAGIC, CUBIN_SEPARATOR, Options};
use super::{Model, Object, Status, code, object, require};
use crate::Load;
use crate::abi::Ptr;

#[derive(Default)]
pub(super) struct Module {
    functions: HashMap<String, u64>,
    /// The address and size of each.
    variables: HashMap<String, (u64, usize)>,
}

pub(super) struct Link {
    options: Options,
    target: Target,
    inputs: Vec<String>,
    /// The result, which lives as long as the link does.
    image: Vec<u8>,
}

impl Model {
    pub fn load_module(
        &mut self,
        module: Ptr<u64>,
        image: Ptr<u8>,
        count: u32,
        numbers: Ptr<u32>,
        slots: Ptr<u64>,
    ) -> Status {
        let (text, options) = (image.string(), Options::read(count, numbers, slots));
        self.note_load(&text, &options)?;
        let (device, asked) = (self.current()?.target, self.check_options(&options)?);
        let (target, inputs) = if let Some(cubin) = text.strip_prefix(CUBIN_MAGIC) {
            let mut parts = cubin.split(CUBIN_SEPARATOR);
            let target: Target =
                parts.next().and_then(|name| name.parse().ok()).ok_or(code::INVALID_IMAGE)?;
            require(target.runs_on(device), code::NO_BINARY_FOR_GPU)?;
            (target, parts.collect())
        } else {
            self.compile(&text, asked, &options)?;
            require(asked.runs_on(device), code::INVALID_SOURCE)?;
            (asked, vec![text.as_str()])
        };
        resolve(&inputs, &options)?;
        let mut loaded = Module::default();
        for input in inputs {
            self.define(&mut loaded, input, target, &options)?;
        }
        module.set(self.create(Object::Module(loaded))?)
    }

    pub fn unload_module(&mut self, handle: u64) -> Status {
        self.check_context(handle)?;
        let module = std::mem::take(object!(self, handle, Module));
        let addresses = module.variables.into_values().map(|(address, _)| address);
        module
            .functions
            .into_values()
            .chain(addresses)
            .chain([handle])
            .try_for_each(|handle| self.destroy(handle))
    }

    pub fn get_function(&mut self, function: Ptr<u64>, module: u64, name: Ptr<u8>) -> Status {
        function.set(
            *object!(self, module, Module).functions.get(&name.string()).ok_or(code::NOT_FOUND)?,
        )
    }

    pub fn get_global(
        &mut self,
        address: Ptr<u64>,
        size: Ptr<usize>,
        module: u64,
        name: Ptr<u8>,
    ) -> Status {
        let variable =
            *object!(self, module, Module).variables.get(&name.string()).ok_or(code::NOT_FOUND)?;
        address.set(variable.0).and(size.set(variable.1))
    }

    pub fn create_link(
        &mut self,
        count: u32,
        numbers: Ptr<u32>,
        slots: Ptr<u64>,
        link: Ptr<u64>,
    ) -> Status {
        let options = Options::read(count, numbers, slots);
        require(options.get(jit::FALLBACK_STRATEGY).is_none(), code::INVALID_VALUE)?;
        let target = self.check_options(&options)?;
        link.set(self.create(Object::Link(Link {
            options,
            target,
            inputs: Vec::new(),
            image: Vec::new(),
        }))?)
    }

    #[allow(clippy::too_many_arguments)]
    pub fn add_to_link(
        &mut self,
        link: u64,
        kind: u32,
        data: Ptr<u8>,
        size: usize,
        _name: Ptr<u8>,
        count: u32,
        numbers: Ptr<u32>,
        slots: Ptr<u64>,
    ) -> Status {
        const PTX: u32 = 1;
        require(kind == PTX && data.read(size).contains(&0), code::INVALID_VALUE)?;
        let Link { options, target, .. } = object!(self, link, Link);
        let (mut options, target, text) = (options.clone(), *target, data.string());
        options.passed.extend(Options::read(count, numbers, slots).passed);
        self.note_load(&text, &options)?;
        self.compile(&text, target, &options)?;
        object!(self, link, Link).inputs.push(text);
        Ok(())
    }

    pub fn complete_link(&mut self, link: u64, image: Ptr<*const u8>, size: Ptr<usize>) -> Status {
        let link = object!(self, link, Link);
        let inputs: Vec<_> = link.inputs.iter().map(String::as_str).collect();
        resolve(&inputs, &link.options)?;
        link.image = jit::cubin(&link.target.to_string(), &inputs);
        image.set(link.image.as_ptr()).and(size.set(link.image.len()))
    }

    fn note_load(&mut self, text: &str, options: &Options) -> Status {
        let device = self.current()?.device;
        self.loads.push(Load { device, text: text.to_owned(), options: options.passed.clone() });
        Ok(())
    }

    /// Makes the functions and variables of one input. Variables start as zeros.
    fn define(
        &mut self,
        module: &mut Module,
        text: &str,
        target: Target,
        options: &Options,
    ) -> Status {
        let parsed = parse(text)?;
        for entry in parsed.entries {
            let function =
                Function::new(entry, text, target, self.loads.len() - 1, self.registers, options);
            options.set(jit::THREADS_PER_BLOCK, function.max_threads());
            module
                .functions
                .insert(function.entry.name.clone(), self.create(Object::Function(function))?);
        }
        for variable in
            parsed.variables.into_iter().filter(|v| !v.is_extern && v.space != Space::Shared)
        {
            let address = self.create(Object::Memory(vec![0; variable.size]))?;
            module.variables.insert(variable.name, (address, variable.size));
        }
        Ok(())
    }
}

fn parse(text: &str) -> Status<triple_chevron_ptx::Module> {
    triple_chevron_ptx::Module::parse(text).map_err(|_| code::INVALID_IMAGE)
}

/// Checks that every function is defined by an input or by the driver.
fn resolve(inputs: &[&str], options: &Options) -> Status {
    let mut functions = Vec::new();
    for input in inputs {
        functions.extend(parse(input)?.functions);
    }
    let defined = |name: &str| {
        ["vprintf", "__assertfail", "malloc", "free"].contains(&name)
            || functions.iter().any(|function| function.name == name && function.body.is_some())
    };
    let Some(missing) = functions.iter().find(|function| !defined(&function.name)) else {
        return Ok(());
    };
    options.log(jit::ERROR_LOG, &format!("error   : Undefined reference to '{}'", missing.name));
    Err(code::INVALID_PTX)
}
