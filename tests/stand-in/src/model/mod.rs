//! The driver's state. Each public method in the files below is one function of `cuda.h`.

mod code;
mod context;
mod device;
mod function;
mod graph;
mod jit;
mod memory;
mod module;
mod stream;

use std::collections::{BTreeMap, HashSet};

pub use jit::cubin;
use triple_chevron_ptx::Target;

use crate::record::Clock;
use crate::{Edge, Launch, Live, Load, Machine};

/// A value, or a `CUresult`.
pub(crate) type Status<T = ()> = Result<T, u32>;

#[derive(Default)]
pub(crate) struct Model {
    pub calling: &'static str,
    pub launches: Vec<Launch>,
    pub edges: Vec<Edge>,
    pub loads: Vec<Load>,
    pub misuses: Vec<String>,
    pub faulty: Option<(&'static str, u32)>,
    pub registers: u32,
    cuda: u32,
    devices: Vec<Target>,
    initialized: bool,
    last_handle: u64,
    /// How many graph nodes have been made.
    nodes: usize,
    /// By handle.
    contexts: BTreeMap<u64, context::Context>,
    /// By handle, each with the id of its context.
    objects: BTreeMap<u64, (u64, Object)>,
    /// By the id of the context and the handle, because every context has a stream 0.
    streams: BTreeMap<(u64, u64), stream::Stream>,
    /// The captures under way, and whether each is still valid.
    captures: BTreeMap<u64, bool>,
    /// The launches that the host has waited for.
    finished: Clock,
    /// What the driver's disk cache would hold.
    compiled: HashSet<String>,
}

enum Object {
    Stream,
    Event(Option<stream::Stream>),
    Memory(Vec<u8>),
    Module(module::Module),
    Function(function::Function),
    Link(module::Link),
    Graph,
}

/// Looks up a handle that must be of one kind.
macro_rules! object {
    ($model:expr, $handle:expr, $kind:ident) => {
        match $model.object($handle)? {
            $crate::model::Object::$kind(object) => object,
            _ => panic!("handle {:#x} is no {}", $handle, stringify!($kind)),
        }
    };
}
use object;

impl Model {
    pub fn new(machine: &Machine) -> Self {
        Self {
            cuda: machine.cuda,
            devices: machine.devices.clone(),
            registers: 32,
            last_handle: 1 << 40,
            ..Self::default()
        }
    }

    pub fn live(&self) -> Live {
        let mut live = Live { contexts: self.contexts.len(), ..Live::default() };
        for (_, object) in self.objects.values() {
            match object {
                Object::Stream => live.streams += 1,
                Object::Event(_) => live.events += 1,
                Object::Memory(_) => live.allocations += 1,
                Object::Module(_) => live.modules += 1,
                Object::Link(_) => live.links += 1,
                Object::Graph => live.graphs += 1,
                Object::Function(_) => {}
            }
        }
        live
    }

    pub fn destroy(&mut self, handle: u64) -> Status {
        self.object(handle)?;
        self.objects.remove(&handle);
        Ok(())
    }

    /// Handles are never used again, and are far enough apart to be the addresses of allocations.
    fn new_handle(&mut self) -> u64 {
        self.last_handle += 1 << 32;
        self.last_handle
    }

    fn create(&mut self, object: Object) -> Status<u64> {
        let (context, handle) = (self.current()?.id, self.new_handle());
        self.objects.insert(handle, (context, object));
        Ok(handle)
    }

    fn object(&mut self, handle: u64) -> Status<&mut Object> {
        if !self.objects.contains_key(&handle) {
            return self.misuse(code::INVALID_HANDLE, "a handle that does not exist, or no longer");
        }
        Ok(&mut self.objects.get_mut(&handle).unwrap().1)
    }

    /// Refuses a handle from another context than the current one.
    fn check_context(&mut self, handle: u64) -> Status {
        self.object(handle)?;
        if self.current()?.id != self.objects[&handle].0 {
            return self.misuse(code::INVALID_HANDLE, "a handle of another context");
        }
        Ok(())
    }

    /// Fails a call that the real driver may not survive, in a way that the caller cannot hide.
    fn misuse<T>(&mut self, code: u32, what: &str) -> Status<T> {
        self.misuses.push(format!("{} with {what}", self.calling));
        Err(code)
    }
}

fn require(condition: bool, code: u32) -> Status {
    if condition { Ok(()) } else { Err(code) }
}
