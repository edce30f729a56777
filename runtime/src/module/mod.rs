//! Modules: code and options that are loaded into each context on first use.

mod choice;
mod compile;
mod embedded;
mod function;
mod interface;
mod loaded;
mod per_context;
mod report;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::CudaContext;
pub use embedded::{Embedded, File, Text, Variant};
pub(crate) use function::Function;
pub(crate) use interface::Interface;
use loaded::Loaded;
pub(crate) use per_context::PerContext;
pub use report::{Report, Spills};
use triple_chevron_ptx as ptx;

use crate::error::{Error, ErrorKind, Result, bail};
use crate::{JitOptions, Target};

/// PTX, a cubin or a fatbin that the program gets at run time, with its JIT options.
///
/// [Bind](Self::bind) declarations to it to launch its kernels. Clones share the loaded code and its
/// variables. A module keeps alive each context that it has been loaded into; dropping the last
/// clone and binding waits for those contexts' work, so do not do that during a stream capture.
///
/// ```
/// use triple_chevron::{JitOptions, Module, kernel};
///
/// #[kernel]
/// unsafe fn fill(#[len(y)] n: u32, value: f32, y: &mut [f32]);
///
/// let ptx = ".version 7.0 .target sm_75 .address_size 64
///     .entry fill(.param .u32 n, .param .f64 value, .param .u64 y) { ret; }";
/// let module = Module::from_ptx(ptx, JitOptions::new())?;
/// let error = unsafe { module.bind(fill) }.unwrap_err();
/// assert!(error.to_string().ends_with("is a 32-bit float, but parameter 2 of `fill` is `.f64`"));
/// # Ok::<(), triple_chevron::Error>(())
/// ```
#[derive(Clone)]
pub struct Module(Arc<Shared>);

struct Shared {
    code: Arc<Code>,
    options: JitOptions,
    overlap: bool,
    /// Whether it is in the registry of embedded modules, and so is never dropped.
    embedded: bool,
    loaded: Mutex<Vec<Arc<Loaded>>>,
}

enum Code {
    Ptx(Vec<Build>),
    /// The image is held as words, since the driver reads its headers in place.
    Binary {
        image: Vec<u64>,
        context: Arc<CudaContext>,
    },
}

/// The PTX for one target: one file, or several to link.
pub(crate) struct Build {
    /// The target that the declaration names.
    target: Option<Target>,
    pub units: Vec<Unit>,
}

/// One PTX file.
pub(crate) struct Unit {
    path: &'static str,
    pub text: Cow<'static, str>,
    ptx: ptx::Module,
}

impl Unit {
    fn parse(path: &'static str, text: Cow<'static, str>) -> Result<Self> {
        if text.trim_end_matches('\0').trim().is_empty() {
            bail!(
                Load,
                "{path} is empty; if a build script writes it, build again where nvcc is installed"
            );
        }
        match ptx::Module::parse(&text) {
            Ok(ptx) => Ok(Self { path, text, ptx }),
            Err(error) => bail!(Load, "{path}: {error}"),
        }
    }
}

impl Build {
    /// Looks in each file, and on failure reports the first file's miss.
    fn find<'a, T>(
        &'a self,
        find: impl Fn(&'a ptx::Module) -> Result<T, ptx::NotFound>,
    ) -> Result<(&'a Unit, T)> {
        let mut miss = None;
        for unit in &self.units {
            match find(&unit.ptx) {
                Ok(found) => return Ok((unit, found)),
                Err(error) => miss.get_or_insert(format!(
                    "{}, built for {}: {error}",
                    unit.path, unit.ptx.target
                )),
            };
        }
        Err(Error::new(ErrorKind::NotFound, miss.unwrap_or_default()))
    }

    /// Whether it has `__device__` variables, through which its kernels could affect each other.
    fn has_state(&self) -> bool {
        self.units
            .iter()
            .flat_map(|unit| &unit.ptx.variables)
            .any(|variable| variable.space == ptx::Space::Global && !variable.is_generated())
    }

    pub(crate) fn variable(&self, name: &str) -> Result<&ptx::Variable> {
        Ok(self.find(|ptx| ptx.find_variable(name))?.1)
    }
}

impl Module {
    /// Reads PTX text, such as NVRTC's output. This needs no driver: compiling waits for first use.
    pub fn from_ptx(text: impl Into<Cow<'static, str>>, options: JitOptions) -> Result<Self> {
        Self::link([text], options)
    }

    /// Reads several PTX files that were compiled with `-rdc`, to be linked on first use.
    pub fn link<T: Into<Cow<'static, str>>>(
        texts: impl IntoIterator<Item = T>,
        options: JitOptions,
    ) -> Result<Self> {
        let parse = |text: T| Unit::parse("the PTX", text.into());
        let units = texts.into_iter().map(parse).collect::<Result<Vec<_>>>()?;
        if units.is_empty() {
            bail!(Load, "there is no PTX to link");
        }
        Self::new(Arc::new(Code::Ptx(vec![Build { target: None, units }])), options, false, false)
    }

    /// Loads a cubin or a fatbin into `context`. Other contexts load it on first use.
    ///
    /// # Safety
    /// `image` must be a whole cubin or fatbin: the driver believes the sizes in its headers.
    pub unsafe fn from_binary(
        context: &Arc<CudaContext>,
        image: &[u8],
        options: JitOptions,
    ) -> Result<Self> {
        const MAGIC: [&[u8]; 2] = [b"\x7fELF", &0xba55_ed50_u32.to_le_bytes()];
        if !MAGIC.iter().any(|magic| image.starts_with(magic)) {
            bail!(
                Load,
                "the image is neither a cubin nor a fatbin; for PTX, use `Module::from_ptx`"
            );
        }
        let mut words = vec![0; image.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let code = Code::Binary { image: words, context: context.clone() };
        let module = Self::new(Arc::new(code), options, false, false)?;
        module.load(context)?;
        Ok(module)
    }

    fn new(code: Arc<Code>, options: JitOptions, overlap: bool, embedded: bool) -> Result<Self> {
        let module =
            Self(Arc::new(Shared { code, options, overlap, embedded, loaded: Mutex::default() }));
        match options.problem(module.builds().iter().any(|build| build.units.len() > 1)) {
            Some(problem) => bail!(Load, "{problem}"),
            None => Ok(module),
        }
    }

    /// A module of its own with the same code and other options.
    pub(crate) fn with_options(&self, options: JitOptions) -> Result<Self> {
        Self::new(self.0.code.clone(), options, self.0.overlap, false)
    }

    /// None for a binary.
    pub(crate) fn builds(&self) -> &[Build] {
        match &*self.0.code {
            Code::Ptx(builds) => builds,
            Code::Binary { .. } => &[],
        }
    }

    /// The context that a binary was first loaded into.
    pub(crate) fn home(&self) -> Option<&Arc<CudaContext>> {
        match &*self.0.code {
            Code::Ptx(_) => None,
            Code::Binary { context, .. } => Some(context),
        }
    }

    /// The build that needs the least of a device.
    #[cfg(feature = "cpu")]
    pub(crate) fn plainest_build(&self) -> Result<&Build> {
        match self.builds().iter().min_by_key(|build| build.target) {
            Some(build) => Ok(build),
            None => bail!(Unsupported, "the CPU target runs PTX, not a cubin or a fatbin"),
        }
    }

    /// Tells it from every other living module.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files: Vec<_> =
            self.builds().iter().flat_map(|build| &build.units).map(|unit| unit.path).collect();
        f.debug_struct("Module").field("files", &files).field("options", &self.0.options).finish()
    }
}

/// Where a kernel or a variable finds its module.
#[derive(Clone)]
pub(crate) enum Origin {
    Embedded(&'static Embedded),
    Bound(Module),
    Unbound,
}

impl Origin {
    pub const fn of(embedded: Option<&'static Embedded>) -> Self {
        match embedded {
            Some(embedded) => Self::Embedded(embedded),
            None => Self::Unbound,
        }
    }

    pub fn module(&self) -> Result<&Module> {
        match self {
            Self::Embedded(embedded) => embedded.module(),
            Self::Bound(module) => Ok(module),
            Self::Unbound => {
                bail!(NotFound, "the declaration has no `ptx`; bind it to a `Module` first")
            }
        }
    }
}

/// Locks data that a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
