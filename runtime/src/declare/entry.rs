//! What a kernel's handle points at.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use super::function::{Function, Overlap};
use super::list::{Describe, List};
use super::signature::requires::Requirement;
use super::signature::{Declaration, Parameter, Trust, host_arrays};
use crate::driver::{self, Context, PerContext};
use crate::error::Result;
use crate::module::{Embedded, Origin, Report, no_instance};
use crate::sync::lock;

/// A declaration, its module, and the kernel that they make in each context.
pub struct Entry {
    pub(crate) declaration: Declaration,
    pub(crate) origin: Origin,
    /// By [`Overlap`].
    functions: [PerContext<Arc<Function>>; 2],
    /// If each launch brings its own parameters: an entry for each way that those have had arrays.
    with_arrays: Mutex<Vec<Arc<Entry>>>,
    last_list: Mutex<Option<Arc<List>>>,
}

impl Entry {
    /// What `#[kernel]` keeps in a `static`.
    pub const fn new(
        name: &'static str,
        entry: &'static str,
        params: &'static [Parameter],
        requires: &'static [Requirement],
        trust: Trust,
        embedded: Option<&'static Embedded>,
    ) -> Self {
        let declaration = Declaration {
            name: Cow::Borrowed(name),
            entry: Cow::Borrowed(entry),
            params: Some(params),
            listed_arrays: Vec::new(),
            requires,
            trust,
            specializes: false,
        };
        Self::of(declaration, Origin::of(embedded))
    }

    /// `specialize`.
    pub const fn specialized(mut self) -> Self {
        self.declaration.specializes = true;
        self
    }

    pub(crate) const fn of(declaration: Declaration, origin: Origin) -> Self {
        Self {
            declaration,
            origin,
            functions: [PerContext::new(), PerContext::new()],
            with_arrays: Mutex::new(Vec::new()),
            last_list: Mutex::new(None),
        }
    }

    /// The list of a launch that brings these parameters.
    pub(crate) fn list(&self, described: &[Describe]) -> Arc<List> {
        let mut last = lock(&self.last_list);
        last.take_if(|last| last.described != described);
        last.get_or_insert_with(|| Arc::new(List::new(self, described))).clone()
    }

    /// The entry for a list that has `#[host]` arrays, since a kernel is compiled for those.
    pub(super) fn with_arrays(&self, list: &[Parameter]) -> Option<Arc<Self>> {
        let listed_arrays = Vec::from_iter(host_arrays(list));
        if listed_arrays.is_empty() {
            return None;
        }
        let mut entries = lock(&self.with_arrays);
        if let Some(entry) =
            entries.iter().find(|one| one.declaration.listed_arrays == listed_arrays)
        {
            return Some(entry.clone());
        }
        let declaration = Declaration { listed_arrays, ..self.declaration.clone() };
        entries.push(Arc::new(Self::of(declaration, self.origin.clone())));
        entries.last().cloned()
    }

    /// Makes `context` current, and loads the kernel into it unless it is there already.
    pub(crate) fn load<'a>(&'a self, context: &'a Context) -> Result<&'a Arc<Function>> {
        context.bind()?;
        self.function(context, Overlap::AsDeclared)
    }

    /// The same for a context that is current.
    #[inline]
    pub(crate) fn function<'a>(
        &'a self,
        context: &'a Context,
        overlap: Overlap,
    ) -> Result<&'a Arc<Function>> {
        self.cached(context, overlap, || {
            Function::load(self.origin.module()?, &self.declaration, context, overlap)
        })
    }

    /// The same for a kernel of this crate, which is launched by its handle and so is never guarded.
    pub(crate) fn bare_function(&self, context: &Context) -> Result<driver::Function> {
        let overlap = Overlap::AsDeclared;
        let load = || {
            Function::load_with(None, self.origin.module()?, &self.declaration, context, overlap)
        };
        Ok(self.cached(context, overlap, load)?.raw)
    }

    #[inline]
    fn cached<'a>(
        &'a self,
        context: &'a Context,
        overlap: Overlap,
        load: impl FnOnce() -> Result<Function>,
    ) -> Result<&'a Arc<Function>> {
        let functions = &self.functions[overlap as usize];
        match functions.get(context) {
            Some(function) => Ok(function),
            None => Ok(functions.insert(context, Arc::new(load()?))),
        }
    }

    /// Loads the kernel, and reports on it and on the versions that streams and queues have asked for.
    pub(crate) fn report(&self, context: &Context) -> Result<Report> {
        let general = self.load(context)?;
        let mut report = general.report()?;
        if self.declaration.specializes && general.versions.is_none() {
            report.notes.push("it gets no versions, since its code cannot be rewritten".into());
        }
        let functions = self.functions.iter().filter_map(|functions| functions.get(context));
        for versions in functions.filter_map(|function| function.versions.as_ref()) {
            report.versions.extend(versions.report());
        }
        Ok(report)
    }

    /// The declaration, unless this is a hole in a family, which has none to bind or launch.
    #[inline]
    pub(crate) fn declared(&self) -> Result<&Declaration> {
        match self.origin {
            Origin::Hole { types } => Err(no_instance(types).in_kernel(&self.declaration.name)),
            _ => Ok(&self.declaration),
        }
    }

    /// Runs `work`, and names this kernel in its error.
    #[inline]
    pub(crate) fn blame<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| error.in_kernel(&self.declaration.name))
    }
}
