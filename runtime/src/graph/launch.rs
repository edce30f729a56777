//! A launch that is kept for later, by a graph or by a queue.

use std::borrow::Cow;
use std::sync::Arc;

use crate::declare::Function;
use crate::declare::signature::Parameter;
use crate::driver::Geometry;
use crate::driver::graph::{Recording, StoredCall};
use crate::error::{Result, bail};
use crate::interop::CudaSlice;
use crate::launch::slot::Memory;
use crate::launch::{Bytes, Call, arguments};
use crate::module::Module;
use crate::order::Owned;

/// A kernel with its dimensions and arguments.
pub(crate) struct Launch {
    pub code: Code,
    pub geometry: Geometry,
    pub params: Cow<'static, [Parameter]>,
    /// As [`Call::write_bytes_for`] gives them, or on the CPU target [`Call::write_bytes`].
    pub bytes: Bytes,
    /// What picks a version of the kernel at each replay of a graph, if it can have one.
    pub words: Option<Box<[u64]>>,
    /// A graph keeps the module loaded. A queue is told when that goes.
    pub module: Option<Module>,
    /// The memory of its tables, which is freed after the replays so far.
    pub tables: Vec<Owned<CudaSlice<u64>>>,
}

/// What a backend runs.
pub(crate) enum Code {
    Gpu(Arc<Function>),
    /// Only a queue has these. They bring their own arguments.
    Foreign(Arc<Foreign>),
    #[cfg(feature = "cpu")]
    Cpu(Box<CpuCode>),
}

/// One kernel of another library's call, with its arguments.
pub(crate) struct Foreign {
    pub call: StoredCall,
    pub geometry: Geometry,
    /// The graph that it was captured as, to which a library may have tied what the kernel needs.
    #[expect(dead_code, reason = "it is only kept")]
    pub recording: Arc<Owned<Recording>>,
}

/// What errors call a [`Foreign`] kernel.
const FOREIGN_NAME: &str = "a captured call";

/// What the CPU target needs to finish a launch's arguments, which it does each time that it runs.
#[cfg(feature = "cpu")]
pub(crate) struct CpuCode {
    pub name: String,
    pub symbol: String,
    pub tensor_maps: Vec<(usize, crate::driver::tensor_map::Layout)>,
    /// The handles that were passed, with their parameters' positions.
    pub spans: Vec<(usize, super::handle::Span)>,
}

impl Launch {
    /// Its bytes are yet to be written.
    #[inline]
    pub fn new<M: Memory>(code: Code, geometry: Geometry, call: &Call<'_, '_, M>) -> Self {
        let declared = call.entry.declaration.params.filter(|all| all.len() == call.params.len());
        let params = declared.map_or_else(|| call.params.to_vec().into(), Cow::Borrowed);
        let bytes = Bytes::new();
        Self { code, geometry, params, bytes, words: None, module: None, tables: Vec::new() }
    }

    pub fn of_foreign(kernel: &Arc<Foreign>) -> Self {
        Self {
            code: Code::Foreign(kernel.clone()),
            geometry: kernel.geometry,
            params: Cow::Borrowed(&[]),
            bytes: Bytes::new(),
            words: None,
            module: None,
            tables: Vec::new(),
        }
    }

    /// The bytes of each argument.
    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        arguments(&self.params, &self.bytes)
    }

    /// The kernel, if it is one of ours for a GPU.
    #[inline]
    pub fn function(&self) -> Option<&Arc<Function>> {
        if let Code::Gpu(function) = &self.code { Some(function) } else { None }
    }

    #[inline]
    pub fn foreign(&self) -> Option<&Arc<Foreign>> {
        if let Code::Foreign(kernel) = &self.code { Some(kernel) } else { None }
    }

    /// Whether it has the dimensions and the arguments of another launch of its kernel.
    #[inline]
    pub fn is_like(&self, other: &Self) -> bool {
        self.geometry == other.geometry
            && self.bytes == other.bytes
            && self.foreign().map(Arc::as_ptr) == other.foreign().map(Arc::as_ptr)
    }

    pub fn name(&self) -> &str {
        match &self.code {
            Code::Gpu(function) => &function.name,
            Code::Foreign(_) => FOREIGN_NAME,
            #[cfg(feature = "cpu")]
            Code::Cpu(code) => &code.name,
        }
    }

    pub fn symbol(&self) -> &str {
        match &self.code {
            Code::Gpu(function) => &function.interface.symbol,
            Code::Foreign(_) => FOREIGN_NAME,
            #[cfg(feature = "cpu")]
            Code::Cpu(code) => &code.symbol,
        }
    }

    /// Refuses an update that changes more than arguments and dimensions. `new` is from `module`.
    pub fn check_update(&self, new: &Self, module: &Module) -> Result<()> {
        if self.module.as_ref().is_some_and(|own| !own.is(module)) || self.symbol() != new.symbol()
        {
            let name = self.name();
            bail!(
                Argument,
                "the node runs another kernel, `{name}`, and an update cannot change that"
            );
        }
        // The edges into the node depend on it.
        let overlaps = |launch: &Self| launch.function().is_some_and(|function| function.overlap);
        if overlaps(self) != overlaps(new) {
            bail!(Argument, "an update cannot change whether the kernel has `overlap`");
        }
        let guards = |launch: &Self| Some(launch.function()?.guard.as_ref()?.recovers);
        if guards(self) != guards(new) {
            bail!(Argument, "an update cannot change how the kernel is guarded");
        }
        let attributes =
            |Geometry { cluster, cooperative, priority, .. }| (cluster, cooperative, priority);
        if attributes(self.geometry) != attributes(new.geometry) {
            bail!(Config, "an update cannot change `cluster`, `cooperative` or `priority`");
        }
        Ok(())
    }
}
