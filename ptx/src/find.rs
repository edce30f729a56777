//! Finds kernels and variables by symbol or by C++ name.

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use crate::cpp::{self, CppName};
use crate::text::excerpt;
use crate::{CppParam, Entry, Module, Space, Variable};

/// Tables that are built on first use, so a module whose names are exact is never demangled.
#[derive(Debug, Clone, Default)]
pub(crate) struct Index {
    entries: Names,
    variables: Names,
    signatures: OnceLock<HashMap<String, Vec<CppParam>>>,
}

impl Module {
    /// Finds a kernel by its symbol, or else by its C++ name.
    ///
    /// A C++ name needs only as much as makes it unique: `clear`, `image::clear`, `fill<float>` or
    /// `scale(float*, float)`. White space and the side that `const` is on do not matter.
    pub fn find(&self, name: &str) -> Result<&Entry, NotFound> {
        let symbols = self
            .entries
            .iter()
            .map(|entry| entry.name.as_str())
            .enumerate();
        self.index
            .entries
            .find("entry", symbols, name)
            .map(|at| &self.entries[at])
    }

    /// Finds a `.global` or `.const` variable that the module defines, as [`find`](Self::find) does.
    pub fn find_variable(&self, name: &str) -> Result<&Variable, NotFound> {
        let on_host =
            |v: &Variable| !v.is_extern && matches!(v.space, Space::Global | Space::Const);
        let variables = self
            .variables
            .iter()
            .enumerate()
            .filter(|(_, v)| on_host(v));
        let symbols = variables.map(|(at, v)| (at, v.name.as_str()));
        self.index
            .variables
            .find("variable", symbols, name)
            .map(|at| &self.variables[at])
    }

    /// The C++ types of a kernel's parameters, one for each of [`Entry::params`].
    ///
    /// They come from its mangled symbol or, for an `extern "C"` kernel, from
    /// `TRIPLE_CHEVRON_SIGNATURE`. `None` if there is neither, or the counts differ.
    pub fn cpp_params(&self, entry: &Entry) -> Option<Vec<CppParam>> {
        let params = CppParam::of(&entry.name).or_else(|| {
            let read = || {
                self.markers
                    .iter()
                    .filter_map(|symbol| cpp::marker(symbol))
                    .collect()
            };
            self.index
                .signatures
                .get_or_init(read)
                .get(&entry.name)
                .cloned()
        })?;
        (params.len() == entry.params.len()).then_some(params)
    }
}

impl Entry {
    /// Its demangled name, such as `fill<float>(float*, float, int)`; `None` if it is not mangled.
    pub fn cpp_name(&self) -> Option<String> {
        CppName::new(&self.name).map(|name| name.to_string())
    }
}

#[derive(Debug, Clone, Default)]
struct Names {
    exact: OnceLock<HashMap<String, usize>>,
    /// For each spelling the items that it fits, with the number of namespaces that it leaves out.
    spelled: OnceLock<HashMap<String, Vec<(usize, usize)>>>,
}

impl Names {
    fn find<'a>(
        &self,
        what: &'static str,
        symbols: impl Iterator<Item = (usize, &'a str)> + Clone,
        name: &str,
    ) -> Result<usize, NotFound> {
        let exact = self
            .exact
            .get_or_init(|| symbols.clone().map(|(at, s)| (s.to_owned(), at)).collect());
        if let Some(&at) = exact.get(name) {
            return Ok(at);
        }
        let spelled = self.spelled.get_or_init(|| spellings(symbols.clone()));
        let fits = |key: &str| -> Vec<usize> {
            let all = spelled.get(key).map_or(&[][..], Vec::as_slice);
            // As in C++, `clear` is the global one if there is one.
            let in_full = all.iter().any(|&(_, left_out)| left_out == 0);
            all.iter()
                .filter(|&&(_, left_out)| left_out == 0 || !in_full)
                .map(|&(at, _)| at)
                .collect()
        };
        let key = cpp::canonical(name);
        let found = fits(&key);
        if let [at] = found[..] {
            return Ok(at);
        }
        let ambiguous = !found.is_empty();
        let listed = if ambiguous {
            found
        } else {
            fits(key.split(['<', '(']).next().unwrap_or_default())
        };
        let hint = if listed.is_empty() {
            nearest(symbols.map(|(_, symbol)| symbol), name)
        } else {
            Hint::list(
                symbols
                    .filter(|(at, _)| listed.binary_search(at).is_ok())
                    .map(|(_, symbol)| symbol),
            )
        };
        Err(NotFound {
            what,
            name: excerpt(name),
            ambiguous,
            hint,
        })
    }
}

fn spellings<'a>(
    symbols: impl Iterator<Item = (usize, &'a str)>,
) -> HashMap<String, Vec<(usize, usize)>> {
    let mut table: HashMap<_, Vec<_>> = HashMap::new();
    for (at, symbol) in symbols {
        for (spelling, left_out) in CppName::new(symbol).iter().flat_map(CppName::spellings) {
            table.entry(spelling).or_default().push((at, left_out));
        }
    }
    table
}

/// Suggests the name that is fewest edits away, if a slip could explain them; else lists what there is.
fn nearest<'a>(symbols: impl Iterator<Item = &'a str> + Clone, name: &str) -> Hint {
    let wanted = excerpt(name.split(['<', '(']).next().unwrap_or_default()).to_lowercase();
    let limit = wanted.len().div_ceil(3);
    let distances = symbols.clone().filter_map(|symbol| {
        let cpp = CppName::new(symbol).filter(|_| !name.starts_with("_Z"));
        let known = cpp.as_ref().map_or(symbol, CppName::path);
        let compared = if name.contains("::") {
            known
        } else {
            known.rsplit("::").next()?
        };
        let distance = (compared.len().abs_diff(wanted.len()) <= limit)
            .then(|| strsim::osa_distance(&compared.to_lowercase(), &wanted))?;
        (distance <= limit).then(|| (distance, excerpt(known)))
    });
    match distances.min_by_key(|&(distance, _)| distance) {
        Some((_, known)) => Hint::Nearest(known),
        None => Hint::list(symbols),
    }
}

/// A name that fits nothing in a module, or several things.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NotFound {
    what: &'static str,
    name: String,
    ambiguous: bool,
    hint: Hint,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Hint {
    Nearest(String),
    List { shown: Vec<String>, more: usize },
}

impl Hint {
    fn list<'a>(mut symbols: impl Iterator<Item = &'a str>) -> Self {
        let readable = |symbol| {
            CppName::new(symbol).map_or_else(|| excerpt(symbol), |name| excerpt(&name.to_string()))
        };
        let shown = symbols.by_ref().take(5).map(readable).collect();
        Self::List {
            shown,
            more: symbols.count(),
        }
    }
}

impl NotFound {
    /// Whether the name fits several, rather than none.
    pub fn is_ambiguous(&self) -> bool {
        self.ambiguous
    }
}

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            what,
            name,
            ambiguous,
            hint,
        } = self;
        let (shown, more) = match hint {
            Hint::Nearest(nearest) => {
                return write!(f, "no {what} `{name}`; did you mean `{nearest}`?");
            }
            Hint::List { shown, more } => (shown.join("`, `"), *more),
        };
        if *ambiguous {
            write!(f, "`{name}` is ambiguous; name one of `{shown}`")?;
        } else if shown.is_empty() {
            write!(f, "no {what} `{name}`; the PTX defines none")?;
        } else {
            write!(f, "no {what} `{name}`; the PTX has `{shown}`")?;
        }
        if more > 0 {
            write!(f, " and {more} more")?;
        }
        Ok(())
    }
}

impl std::error::Error for NotFound {}
