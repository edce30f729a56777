//! The grammar of a module, down to the braces of each body.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use crate::declaration::{skip_attribute, skip_past};
use crate::find::Index;
use crate::lex::{Kind, Lexer};
use crate::text::excerpt;
use crate::{Entry, Error, Function, Module, Param, Space, Target, Variable, Version, cpp};

impl Module {
    /// The longest text that is read, in bytes: 256 MiB.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Reads a module, in time and memory proportional to its length.
    ///
    /// The text need not be [`clean`](crate::clean). This is no validator: the driver may still
    /// refuse a module that is read here.
    pub fn parse(text: &str) -> Result<Self, Error> {
        check_bytes(text)?;
        let mut lexer = Lexer::new(text);
        if lexer.peek().is_none() && text.trim().contains('\r') && !text.contains('\n') {
            return Err(lexer.error("lines end in CR alone, so the first comment never ends"));
        }
        let (version, version_range) = version(&mut lexer)?;
        lexer.expect(".target")?;
        let (target, range) =
            target(&mut lexer)?.ok_or_else(|| lexer.error("`.target` names no architecture"))?;
        let module = Self {
            version,
            target,
            entries: Vec::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            files: BTreeMap::new(),
            version_range,
            target_ranges: vec![(target, range)],
            markers: Vec::new(),
            index: Index::default(),
        };
        let mut parser = Parser {
            lexer,
            module,
            entries: HashSet::new(),
            functions: HashMap::new(),
            variables: HashMap::new(),
        };
        while parser.lexer.peek().is_some() {
            parser.statement()?;
        }
        Ok(parser.module)
    }
}

fn check_bytes(text: &str) -> Result<(), Error> {
    if text.len() > Module::MAX_BYTES {
        let message = format!(
            "the text has {} bytes; the limit is {} MiB",
            text.len(),
            Module::MAX_BYTES >> 20
        );
        return Err(Error::at(text, 0, message));
    }
    // The driver would stop at the NUL, and never see kernels that were checked here.
    match text.trim_end_matches('\0').find('\0') {
        Some(at) => Err(Error::at(
            text,
            at,
            "a NUL byte inside the text; PTX is ASCII, not UTF-16 or a binary",
        )),
        None => Ok(()),
    }
}

fn version(lexer: &mut Lexer<'_>) -> Result<(Version, Range<usize>), Error> {
    lexer.expect(".version")?;
    let before = lexer.clone();
    let version = lexer.next().and_then(|token| {
        let (major, minor) = token.text.split_once('.')?;
        let version = Version { major: major.parse().ok()?, minor: minor.parse().ok()? };
        Some((version, token.start..token.end()))
    });
    version.ok_or_else(|| before.expected("a version such as `7.8`"))
}

/// Reads the list after `.target`, where options such as `debug` stand beside the architecture.
fn target(lexer: &mut Lexer<'_>) -> Result<Option<(Target, Range<usize>)>, Error> {
    let mut found = None;
    loop {
        let word = lexer.word()?;
        if let Some(target) = Target::from_directive(word) {
            found = Some((target, lexer.offset() - word.len()..lexer.offset()));
        }
        if !lexer.eat(",") {
            return Ok(found);
        }
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    module: Module,
    entries: HashSet<&'a str>,
    /// Where each name is in the module's lists, so that a definition can replace a declaration.
    functions: HashMap<&'a str, usize>,
    variables: HashMap<String, usize>,
}

impl<'a> Parser<'a> {
    fn statement(&mut self) -> Result<(), Error> {
        let linkage = |text: &str| matches!(text, ".visible" | ".extern" | ".weak" | ".common");
        let is_extern = self
            .lexer
            .next_if(|token| linkage(token.text))
            .is_some_and(|token| token.text == ".extern");
        let before = self.lexer.clone();
        match self.lexer.next().map_or("", |token| token.text) {
            ".entry" => self.entry(),
            ".func" => self.function(),
            ".file" => self.file(),
            ".target" => self.later_target(),
            ".address_size" => match self.lexer.integer::<u32>()? {
                64 => Ok(()),
                bits => Err(self
                    .lexer
                    .error(format!("addresses have {bits} bits; compile for a 64-bit host"))),
            },
            ".section" => {
                self.lexer.next();
                self.lexer.block().map(drop)
            }
            ".pragma" | ".alias" | ".tex" => skip_past(&mut self.lexer, ";"),
            space if Space::parse(space).is_some() => {
                self.lexer = before;
                self.variables(is_extern)
            }
            ".version" => {
                Err(self.lexer.error("a second `.version`; PTX files are linked, not joined"))
            }
            _ => Err(before.expected("a kernel, function or variable")),
        }
    }

    /// A later `.target` allows more features from there on, so the module needs the highest.
    fn later_target(&mut self) -> Result<(), Error> {
        if let Some((target, range)) = target(&mut self.lexer)? {
            self.module.target = self.module.target.max(target);
            self.module.target_ranges.push((target, range));
        }
        Ok(())
    }

    fn file(&mut self) -> Result<(), Error> {
        let number = self.lexer.integer()?;
        let mut parts = Vec::new();
        // LLVM can write the folder and the name as two strings.
        while let Some(token) = self.lexer.next_if(|token| token.kind == Kind::String) {
            parts.push(token.text.trim_matches('"'));
        }
        if parts.is_empty() {
            return Err(self.lexer.expected("a file name"));
        }
        while self.lexer.eat(",") {
            self.lexer.integer::<u64>()?;
        }
        self.module.files.insert(number, parts.join("/"));
        Ok(())
    }

    fn variables(&mut self, is_extern: bool) -> Result<(), Error> {
        let list = &mut self.module.variables;
        for variable in Variable::parse(&mut self.lexer, is_extern)? {
            let at = *self.variables.entry(variable.name.clone()).or_insert(list.len());
            match list.get_mut(at) {
                None => list.push(variable),
                Some(_) if is_extern => {}
                Some(declared) => *declared = variable,
            }
        }
        Ok(())
    }

    fn function(&mut self) -> Result<(), Error> {
        if self.lexer.eat(".attribute") {
            skip_attribute(&mut self.lexer)?;
        }
        let returns = self.params(false)?;
        let name = self.lexer.word()?;
        let params = self.params(false)?;
        while self.directive()?.is_some() {}
        let body = self.body()?;
        let function = Function { name: name.to_owned(), returns, params, body };
        let list = &mut self.module.functions;
        let at = *self.functions.entry(name).or_insert(list.len());
        match list.get_mut(at) {
            None => list.push(function),
            Some(_) if function.body.is_none() => {}
            Some(declared) => *declared = function,
        }
        Ok(())
    }

    fn entry(&mut self) -> Result<(), Error> {
        let name = self.lexer.word()?;
        let at_name = self.lexer.clone();
        let mut entry = Entry {
            name: name.to_owned(),
            params: self.params(true)?,
            max_threads: None,
            required_threads: None,
            required_cluster: None,
            explicit_cluster: false,
            max_cluster_rank: None,
            body: 0..0,
        };
        while let Some((directive, values)) = self.directive()? {
            match directive {
                ".maxntid" => entry.max_threads = Some(values),
                ".reqntid" => entry.required_threads = Some(values),
                ".reqnctapercluster" => entry.required_cluster = Some(values),
                ".explicitcluster" => entry.explicit_cluster = true,
                ".maxclusterrank" => entry.max_cluster_rank = Some(values[0]),
                _ => {}
            }
        }
        let Some(body) = self.body()? else {
            return Ok(());
        };
        entry.body = body;
        if self.module.version < (Version { major: 1, minor: 4 }) {
            return Err(at_name
                .error("PTX older than 1.4 declares parameters in the body, which is not read"));
        } else if !self.entries.insert(name) {
            return Err(at_name.error(format!("entry `{}` is defined twice", excerpt(name))));
        } else if cpp::is_marker(name) {
            self.module.markers.push(entry.name);
        } else {
            self.module.entries.push(entry);
        }
        Ok(())
    }

    fn params(&mut self, of_kernel: bool) -> Result<Vec<Param>, Error> {
        let mut params = Vec::new();
        if self.lexer.eat("(") && !self.lexer.eat(")") {
            params.push(Param::parse(&mut self.lexer, of_kernel)?);
            while self.lexer.eat(",") {
                params.push(Param::parse(&mut self.lexer, of_kernel)?);
            }
            self.lexer.expect(")")?;
        }
        Ok(params)
    }

    /// Reads one directive before a body, known or not, and its numbers. Those left out are 1.
    fn directive(&mut self) -> Result<Option<(&'a str, [u32; 3])>, Error> {
        let starts_statement =
            |text: &str| matches!(text, ".entry" | ".func" | ".visible" | ".extern" | ".weak");
        let lexer = &mut self.lexer;
        let Some(directive) =
            lexer.next_if(|token| token.kind == Kind::Directive && !starts_statement(token.text))
        else {
            return Ok(None);
        };
        let mut values = [1; 3];
        if directive.text == ".pragma" {
            skip_past(lexer, ";")?;
        } else if lexer.peek().is_some_and(|token| token.kind == Kind::Number) {
            values[0] = lexer.integer()?;
            for value in &mut values[1..] {
                if lexer.eat(",") {
                    *value = lexer.integer()?;
                }
            }
        }
        Ok(Some((directive.text, values)))
    }

    fn body(&mut self) -> Result<Option<Range<usize>>, Error> {
        if self.lexer.eat(";") { Ok(None) } else { self.lexer.block().map(Some) }
    }
}
