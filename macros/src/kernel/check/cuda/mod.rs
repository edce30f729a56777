//! Gets the PTX of the files that `cuda = ..` names.
//!
//! Kernels share a file's variables only if they share its PTX. So a file is compiled with the
//! [`templates`] that any of its declarations want, which [`neighbours`] finds.

mod neighbours;
mod templates;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs};

use neighbours::Neighbours;
use syn::Expr;
pub use templates::{Instantiation, instantiation};
use triple_chevron_nvcc::{self as nvcc, Compiled, Recipe, Template};
use triple_chevron_ptx::{Space, Variable};

use super::file::{Ptx, evaluate, is_in_compiler, manifest_folder};
use crate::errors::{Errors, refuse};
use crate::kernel::ast::{Files, Item, Unit};

/// What this compiler has built and reported. An editor's server outlives edits, and keeps nothing.
static BUILDS: Mutex<Option<Builds>> = Mutex::new(None);

#[derive(Default)]
pub struct Builds {
    neighbours: Neighbours,
    done: Vec<Build>,
    /// The causes of the errors that have been given. A missing nvcc is one for all files.
    reported: Vec<String>,
}

struct Build {
    request: Request,
    result: Result<Arc<Ptx>, nvcc::Error>,
    /// Whether it has been left for `cargo chevron prepare`, if that wants it.
    is_staged: bool,
}

/// What one attribute wants of one file.
#[derive(Clone)]
struct Request {
    /// With the attribute's own templates.
    recipe: Recipe,
    /// The templates of the file's declarations in the whole crate.
    seen: Arc<BTreeSet<Template>>,
    /// Its own that are not among those, because a macro has written them.
    unseen: BTreeSet<Template>,
}

/// Calls `check` once all files of the unit and of its blocks are built.
pub fn with_builds<T>(unit: &Unit, check: impl FnOnce(&mut Built<'_>) -> T) -> T {
    let mut shared =
        is_in_compiler().then(|| BUILDS.lock().unwrap_or_else(PoisonError::into_inner));
    let mut own = None;
    let builds = shared.as_deref_mut().unwrap_or(&mut own).get_or_insert_default();
    let request = |recipe| Request::new(recipe, &mut builds.neighbours);
    let requests = Vec::from_iter(by_file(recipes(unit)).into_iter().map(request));
    builds.build(&requests);
    check(&mut Built { builds, requests })
}

impl Request {
    fn new(recipe: Recipe, neighbours: &mut Neighbours) -> Self {
        let seen = neighbours.templates(&recipe);
        let own = recipe.templates.iter().map(Template::optional);
        let unseen = own.filter(|template| !seen.contains(template)).collect();
        Self { recipe, seen, unseen }
    }

    fn has_result_of(&self, other: &Self) -> bool {
        self.recipe.is_same_file(&other.recipe)
            && Arc::ptr_eq(&self.seen, &other.seen)
            && self.unseen == other.unseen
    }

    fn with_all_templates(&self) -> Recipe {
        let mut recipe = self.recipe.clone();
        recipe.templates.extend(self.seen.iter().cloned());
        recipe
    }
}

impl Builds {
    fn position(&self, request: &Request) -> Option<usize> {
        self.done.iter().position(|build| build.request.has_result_of(request))
    }

    fn build(&mut self, requests: &[Request]) {
        let new = Vec::from_iter(requests.iter().filter(|one| self.position(one).is_none()));
        if new.is_empty() {
            return;
        }
        let recipes = Vec::from_iter(new.iter().map(|request| request.with_all_templates()));
        let results = nvcc::build_all(&recipes, &nvcc::cache_folder(&manifest_folder()));
        for (request, result) in new.into_iter().zip(results) {
            let result = result.map(|compiled| Arc::new(compiled.into()));
            self.done.push(Build { request: request.clone(), result, is_staged: false });
        }
    }

    /// Whether another result of the same file would have a copy of its own of a variable.
    fn splits_variables(&self, recipe: &Recipe, ptx: &Arc<Ptx>) -> bool {
        let is_state = |variable: &Variable| {
            matches!(variable.space, Space::Global | Space::Const) && !variable.is_generated()
        };
        let same_file = self.done.iter().filter(|other| other.request.recipe.is_same_file(recipe));
        let mut others = same_file.filter_map(|other| other.result.as_ref().ok());
        others.any(|other| !Arc::ptr_eq(other, ptx) && other.text != ptx.text)
            && ptx.module.variables.iter().any(is_state)
    }
}

/// The results for one attribute.
pub struct Built<'a> {
    builds: &'a mut Builds,
    requests: Vec<Request>,
}

impl Built<'_> {
    /// The PTX of one of the unit's paths. `None` once its error has been given, here or before.
    pub fn ptx(
        &mut self,
        unit: &Unit,
        files: &Files,
        path: &Expr,
        errors: &mut Errors,
    ) -> Option<Arc<Ptx>> {
        let recipe = errors.keep(recipe(unit, files, path))?;
        let request = self.requests.iter().find(|one| one.recipe.is_same_file(&recipe))?;
        let position = self.builds.position(request)?;
        let ptx = match self.builds.done[position].result.clone() {
            Ok(ptx) => ptx,
            Err(error) => {
                let cause = error.cause().to_owned();
                if !self.builds.reported.contains(&cause) {
                    errors.at(path, &error);
                    // A `#[cfg]` may yet remove this error.
                    self.builds.reported.extend((!unit.is_conditional).then_some(cause));
                }
                return None;
            }
        };
        if self.builds.splits_variables(&recipe, &ptx) {
            let message = format!(
                "another declaration compiles {} with other templates, so the two would not share \
                 its variables; put both in one `#[kernel] mod`",
                recipe.source()
            );
            errors.at(path, message);
        }
        let is_staged = &mut self.builds.done[position].is_staged;
        if !*is_staged {
            *is_staged = stage(&recipe, &ptx).map_err(|error| errors.at(path, error)).is_ok();
        }
        Some(ptx)
    }
}

impl From<Compiled> for Ptx {
    fn from(Compiled { text, module, origin }: Compiled) -> Self {
        Self { text, module, origin: Some(origin) }
    }
}

/// Leaves a result for `cargo chevron prepare`, if that is running and has asked for this crate's.
fn stage(recipe: &Recipe, ptx: &Ptx) -> Result<(), Box<dyn std::error::Error>> {
    let Some(parent) = env::var_os(nvcc::PREPARE_VARIABLE) else { return Ok(()) };
    let folder = nvcc::staging_folder(Path::new(&parent), &manifest_folder());
    if folder.is_dir() {
        let (name, text) = recipe.prepare(&ptx.text)?;
        let path = folder.join(name);
        if !path.exists() {
            fs::write(path, text)?;
        }
    }
    Ok(())
}

/// Whether nvcc compiles this path of the unit. Among linked sources, a `.ptx` file is taken as it is.
pub fn is_source(unit: &Unit, path: &Expr) -> bool {
    unit.options.keys.has("cuda") && !evaluate(path).is_ok_and(|path| path.ends_with(".ptx"))
}

/// A recipe for each source of the unit and of its blocks, with their own templates.
fn recipes(unit: &Unit) -> Vec<Recipe> {
    let mut all = Vec::new();
    for files in &unit.options.files {
        let sources = files.paths.iter().filter(|path| is_source(unit, path));
        for mut recipe in sources.filter_map(|path| recipe(unit, files, path).ok()) {
            recipe.templates = templates::of_unit(unit);
            all.push(recipe);
        }
    }
    for item in &unit.items {
        if let Item::Block(block) = item {
            all.extend(recipes(block));
        }
    }
    all
}

/// The recipe without templates.
fn recipe(unit: &Unit, files: &Files, path: &Expr) -> syn::Result<Recipe> {
    let options = &unit.options;
    let target = files.target.as_ref().or(options.target.as_ref());
    let target = target.map_or(nvcc::DEFAULT_TARGET, |name| name.target);
    let source = PathBuf::from(evaluate(path)?);
    let mut recipe = Recipe::new(&manifest_folder(), &source, target)
        .or_else(|error| refuse!(path, "{error}"))?;
    for flag in &options.nvcc {
        recipe.add_flag(&evaluate(flag)?).or_else(|error| refuse!(flag, "{error}"))?;
    }
    if files.paths.len() > 1 {
        recipe.make_relocatable();
    }
    Ok(recipe)
}

/// One recipe for each file, with the templates of all of these that name it.
fn by_file(recipes: Vec<Recipe>) -> Vec<Recipe> {
    let mut merged: Vec<Recipe> = Vec::new();
    for recipe in recipes {
        match merged.iter_mut().find(|earlier| earlier.is_same_file(&recipe)) {
            Some(earlier) => earlier.templates.extend(recipe.templates),
            None => merged.push(recipe),
        }
    }
    merged
}
