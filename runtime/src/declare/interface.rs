//! What a module shows of one entry, to check declarations against at run time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use triple_chevron_ptx::{Class, CppParam, NotFound};

use super::limits::Directives;
use super::list::List;
use super::signature::{Cpp, Declaration, Formal, Parameter, Placement, by_formal, check};
use crate::driver;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::guard::Plan;
use crate::module::{Build, Source};

pub(crate) struct Interface {
    pub symbol: String,
    pub directives: Directives,
    /// Whether the entry itself decides when it may overlap with its neighbours.
    pub manages_overlap: bool,
    /// The name that the entry was asked for by.
    name: String,
    /// `None` for a binary, if the driver is too old to tell.
    params: Option<Vec<Shown>>,
    cpp: Option<Vec<CppParam>>,
    /// The id of the last [`List`] that has passed the check, or 0.
    accepted_list: AtomicU64,
}

struct Shown {
    text: String,
    size: usize,
    align: Option<usize>,
    class: Class,
    pointer: bool,
}

impl Shown {
    fn of_size(size: usize) -> Self {
        let (text, class) = match size {
            1 | 2 | 4 | 8 => (format!(".b{}", size * 8), Class::Bits),
            _ => (format!(".b8[{size}]"), Class::Array),
        };
        Self { text, size, align: None, class, pointer: false }
    }
}

impl Interface {
    pub fn of_ptx(build: &Build, declaration: &Declaration) -> Result<Self> {
        let name = &*declaration.entry;
        let explain =
            |miss: NotFound| if declaration.is_instance() { miss.of_instance() } else { miss };
        let (unit, entry) = build.find(|ptx| ptx.find(name).map_err(explain))?;
        let params = entry.params.iter().map(|param| Shown {
            text: param.to_string(),
            size: param.size,
            align: Some(param.align),
            class: param.class,
            pointer: param.pointer,
        });
        Ok(Self {
            symbol: entry.name.clone(),
            directives: entry.into(),
            manages_overlap: entry.manages_overlap(&unit.text),
            name: name.to_owned(),
            params: Some(params.collect()),
            cpp: unit.ptx.cpp_params_in(&unit.text, entry),
            accepted_list: AtomicU64::new(0),
        })
    }

    /// A binary shows only its parameters' sizes and its symbol.
    pub fn of_binary(function: driver::Function, symbol: &str) -> Result<Self> {
        let sizes = match function.param_sizes() {
            Ok(sizes) => Some(sizes),
            Err(error) if error.is(ErrorKind::Unsupported) => None,
            Err(error) => return Err(error),
        };
        Ok(Self {
            symbol: symbol.to_owned(),
            directives: Directives::default(),
            manages_overlap: false,
            name: symbol.to_owned(),
            cpp: sizes.as_ref().and_then(|sizes| CppParam::of_compiled(symbol, sizes)),
            params: sizes.map(|sizes| sizes.into_iter().map(Shown::of_size).collect()),
            accepted_list: AtomicU64::new(0),
        })
    }

    /// Checks that the entry, which is in `build`, can have the guards that it is declared with.
    pub fn check_guards(&self, build: &Build, declaration: &Declaration) -> Result<()> {
        let Some(plan) = Plan::declared(declaration) else { return Ok(()) };
        Source::whole(build).guard(&self.symbol, &plan, build.needs().ptx, None)
    }

    /// Like [`check`](Self::check), for the arguments of one launch.
    pub fn check_list(&self, list: &List) -> Result<()> {
        if self.accepted_list.load(Relaxed) == list.id {
            return Ok(());
        }
        let given = list.params.len();
        if let Some(takes) = self.params.as_ref().map(Vec::len).filter(|&takes| takes != given) {
            bail!(Signature, "it takes {takes} argument(s), but the list has {given}");
        }
        self.check(&list.params)?;
        self.accepted_list.store(list.id, Relaxed);
        Ok(())
    }

    /// Reports every way in which `declared` disagrees, as `#[kernel]` would.
    pub fn check(&self, declared: &[Parameter]) -> Result<()> {
        let Some(params) = &self.params else { return Ok(()) };
        let formals = params.iter().enumerate().map(|(index, shown)| self.formal(index, shown));
        let formals: Vec<_> = formals.collect();
        let count = by_formal(declared).count();
        let agrees = |(group, formal): (&[Parameter], &Formal<'_>)| match group[0].placement {
            Placement::Member { .. } => check::aggregate_agrees(&group[0], group.last()?, formal),
            _ => check::agrees(&group[0], *formal),
        };
        let complaints: Vec<_> = match check::count(&self.name, count, &formals) {
            Some(complaint) => vec![complaint],
            None => by_formal(declared).zip(&formals).filter_map(agrees).collect(),
        };
        if complaints.is_empty() {
            return Ok(());
        }
        let lines: Vec<_> = complaints.iter().map(|complaint| complaint.as_str()).collect();
        Err(Error::new(ErrorKind::Signature, lines.join("\n")))
    }

    fn formal<'i>(&'i self, index: usize, shown: &'i Shown) -> Formal<'i> {
        let &Shown { ref text, size, align, class, pointer } = shown;
        let cpp = self.cpp.as_ref().map(|cpp| &cpp[index]).map(|cpp| Cpp {
            text: &cpp.text,
            pointer: cpp.pointer,
            ty: cpp.ty,
            pointee: cpp.pointee,
            indirect: cpp.indirect(),
        });
        Formal { entry: &self.name, position: index + 1, text, size, align, class, pointer, cpp }
    }
}
