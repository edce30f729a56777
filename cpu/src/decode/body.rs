//! The statements of a function: scopes, declarations, labels and source lines.

use std::collections::HashMap;
use std::ops::Range;

use triple_chevron_ptx::lex::{Kind, Lexer};
use triple_chevron_ptx::{self as ptx, Space, Variable};

use super::{Decoder, hoist::hoist};
use crate::address::{self, class};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::lanes::Reg;
use crate::limits;
use crate::link::File;
use crate::program::{Control, Function, Input, Instruction, Op, Slot};

/// A function in the making.
pub struct Body<'d, 'a> {
    pub(super) decoder: &'d mut Decoder<'a>,
    pub file: usize,
    pub lexer: Lexer<'a>,
    pub function: Function,
    pub scopes: Vec<Scope<'a>>,
    /// The rows that hold constants and special registers, each made once.
    pub constants: HashMap<u64, Reg>,
    pub specials: HashMap<&'a str, Reg>,
    /// How many instructions name each register as their result.
    pub writers: HashMap<Reg, u32>,
    /// Of the statement being decoded.
    pub guard: Option<Reg>,
    place: Place,
    /// What errors say for each location that has been named.
    shown_as: HashMap<Location, Location>,
}

/// A source file's number, a line and a column.
type Location = [u32; 3];

#[derive(Default)]
pub struct Scope<'a> {
    pub names: HashMap<String, Binding>,
    /// `%r<100>`. Such registers get their rows when they are first used.
    pub families: HashMap<&'a str, usize>,
    pub branch_targets: HashMap<&'a str, Vec<&'a str>>,
    labels: HashMap<&'a str, usize>,
    /// Branches whose label has yet to be found.
    pub branches: Vec<(usize, &'a str)>,
}

#[derive(Clone)]
pub enum Binding {
    Register(Reg),
    /// A constant, or an address outside shared and local memory.
    Constant(u64),
    Shared(u64),
    /// The row that holds its address, and its place in the frame.
    Local(Reg, Range<usize>),
}

/// Every frame starts with these rows, for the steps that one instruction is made of.
pub mod scratch {
    use crate::lanes::Reg;

    pub const GUARD: Reg = 0;
    pub const OPERAND: Reg = 1;
    pub const RESULT: Reg = 2;
    pub const MEMBERS: Reg = 3;
    pub const CARRY: Reg = 4;
    /// Where `_` goes.
    pub const SINK: Reg = 5;
    pub const COUNT: usize = 6;
}

impl<'d, 'a> Body<'d, 'a> {
    pub(super) fn new(decoder: &'d mut Decoder<'a>, file: usize, body: Range<usize>) -> Self {
        let (start, text) = (decoder.program.code.len(), &decoder.image.files[file]);
        Self {
            decoder,
            file,
            place: Place { line: text.line(body.start), source: None },
            lexer: Lexer::over(&text.text, body),
            function: Function { start, rows: scratch::COUNT, align: 1, ..Function::default() },
            scopes: vec![Scope::default()],
            constants: HashMap::new(),
            specials: HashMap::new(),
            writers: HashMap::new(),
            guard: None,
            shown_as: HashMap::new(),
        }
    }

    pub fn kernel(mut self, entry: &ptx::Entry) -> Result<()> {
        for (index, param) in entry.params.iter().enumerate() {
            self.bind(&param.name, Binding::Constant(address::of(class::PARAM, index)));
        }
        self.finish()?;
        self.decoder.program.entry = self.function;
        let written_once = |row| row >= scratch::COUNT && self.writers.get(&row) == Some(&1);
        hoist(&mut self.decoder.program, written_once);
        Ok(())
    }

    pub fn function(mut self, function: &ptx::Function) -> Result<Function> {
        let mut slots = |params: &[ptx::Param]| {
            let slot = |param: &ptx::Param| {
                let binding = match param.register {
                    true => Binding::Register(self.new_row()),
                    false => self.new_local(param.size, param.align),
                };
                self.bind(&param.name, binding.clone());
                binding.slot()
            };
            params.iter().filter_map(slot).collect()
        };
        (self.function.params, self.function.results) =
            (slots(&function.params), slots(&function.returns));
        self.finish().map(|()| self.function)
    }

    fn finish(&mut self) -> Result<()> {
        self.statements().map_err(|error| error.at(&self.place))?;
        self.guard = None;
        self.emit(Op::Control(Control::Return));
        self.close_scope()
    }

    fn text(&self) -> &'a File {
        &self.decoder.image.files[self.file]
    }

    fn statements(&mut self) -> Result<()> {
        loop {
            if self.function.bytes() > limits::STACK {
                let message = format!(
                    "registers and local memory take more than {} bytes a thread",
                    limits::STACK
                );
                return Err(ErrorKind::Limit.because(message));
            }
            if self.decoder.program.code.len() > limits::INSTRUCTIONS {
                let message =
                    format!("the kernel has more than {} instructions", limits::INSTRUCTIONS);
                return Err(ErrorKind::Limit.because(message));
            }
            let Some(token) = self.lexer.peek() else {
                return Ok(());
            };
            self.place.line = self.text().line(token.start);
            if Space::parse(token.text).is_some() {
                self.variables()?;
                continue;
            }
            let mut after = self.lexer.clone();
            after.next();
            if token.text == "@" || token.kind == Kind::Word && !after.eat(":") {
                self.instruction()?;
                continue;
            }
            let before = std::mem::replace(&mut self.lexer, after);
            match token.text {
                "{" if self.scopes.len() > limits::NESTING => {
                    let message = format!("braces are nested more than {} deep", limits::NESTING);
                    return Err(ErrorKind::Limit.because(message));
                }
                "{" => self.scopes.push(Scope::default()),
                "}" if self.scopes.len() > 1 => self.close_scope()?,
                ";" | ".extern" => {}
                ".reg" => self.registers()?,
                ".loc" => self.source_line()?,
                ".pragma" | ".callprototype" | ".calltargets" => self.skip_statement(),
                label if token.kind == Kind::Word => self.label(label)?,
                _ if token.kind == Kind::Directive => return Err(unsupported(token.text)),
                _ => return Err(before.expected("a statement").into()),
            }
        }
    }

    pub fn skip_statement(&mut self) {
        while self.lexer.next_if(|token| token.text != ";").is_some() {}
    }

    fn label(&mut self, label: &'a str) -> Result<()> {
        if self.lexer.eat(".branchtargets") {
            let targets = self.list(|body| Ok(body.lexer.word()?))?;
            self.scope().branch_targets.insert(label, targets);
        } else {
            let pc = self.decoder.program.code.len();
            self.scope().labels.insert(label, pc);
        }
        Ok(())
    }

    /// Resolves the scope's branches, or leaves them to the one around it.
    fn close_scope(&mut self) -> Result<()> {
        let scope = self.scopes.pop().unwrap_or_default();
        for (pc, label) in scope.branches {
            let branch = &mut self.decoder.program.code[pc];
            match (scope.labels.get(label), self.scopes.last_mut()) {
                (Some(&target), _) => branch.op = Op::Control(Control::Branch(target)),
                (None, Some(outer)) => outer.branches.push((pc, label)),
                (None, None) => {
                    let error =
                        ErrorKind::InvalidPtx.because(format_args!("there is no label `{label}`"));
                    return Err(error.at(&branch.place));
                }
            }
        }
        Ok(())
    }

    fn registers(&mut self) -> Result<()> {
        while let Some(token) = self.lexer.next_if(|token| token.kind == Kind::Directive) {
            if token.text.starts_with(".v") {
                return Err(unsupported(&format!(".reg {}", token.text)));
            }
        }
        self.list(|body| {
            let name = body.lexer.word()?;
            if body.lexer.eat("<") {
                let count = body.lexer.integer()?;
                body.scope().families.insert(name, count);
                body.lexer.expect(">")?;
            } else {
                let row = body.new_row();
                body.bind(name, Binding::Register(row));
            }
            Ok(())
        })?;
        Ok(self.lexer.expect(";")?)
    }

    fn variables(&mut self) -> Result<()> {
        for variable in Variable::parse(&mut self.lexer, false)? {
            let binding = match variable.space {
                Space::Local | Space::Param => self.new_local(variable.size, variable.align),
                Space::Shared => Binding::Shared(self.decoder.place_shared(&variable)?),
                _ => return Err(ErrorKind::Unsupported.because(
                    "the CPU target needs global and constant variables declared outside functions",
                )),
            };
            self.bind(&variable.name, binding);
        }
        Ok(())
    }

    /// `.loc file line column`, perhaps followed by where that was inlined.
    ///
    /// Code that was inlined from another file, such as one of CUDA's headers, counts as its call.
    fn source_line(&mut self) -> Result<()> {
        let own = self.location()?;
        let mut shown = own;
        while self.lexer.eat(",") {
            if self.lexer.eat("inlined_at") {
                let call = self.location()?;
                let call = *self.shown_as.get(&call).unwrap_or(&call);
                shown = if call[0] == own[0] { own } else { call };
            } else {
                self.lexer.expect("function_name")?;
                self.lexer.next();
                if self.lexer.eat("+") {
                    self.lexer.next();
                }
            }
        }
        self.shown_as.insert(own, shown);
        if let [file, line @ (1..), _] = shown {
            self.place.source = self.text().sources.get(&file).map(|name| (name.clone(), line));
        }
        Ok(())
    }

    fn location(&mut self) -> Result<Location> {
        Ok([self.lexer.integer()?, self.lexer.integer()?, self.lexer.integer()?])
    }

    /// One or more items, with commas between.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.lexer.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn emit(&mut self, op: Op) {
        self.decoder.program.code.push(Instruction {
            guard: self.guard,
            op,
            place: self.place.clone(),
        });
    }

    pub fn scope(&mut self) -> &mut Scope<'a> {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }

    fn bind(&mut self, name: &str, binding: Binding) {
        self.scope().names.insert(name.into(), binding);
    }

    pub fn new_row(&mut self) -> Reg {
        self.function.rows += 1;
        self.function.rows - 1
    }

    pub fn new_input(&mut self, input: Input) -> Reg {
        let row = self.new_row();
        self.function.inputs.push((row, input));
        row
    }

    fn new_local(&mut self, size: usize, align: usize) -> Binding {
        // The cap is past the limit, so it changes no frame that is accepted.
        let start = self.function.local.min(2 * limits::STACK).next_multiple_of(align);
        self.function.local = start + size;
        self.function.align = self.function.align.max(align);
        Binding::Local(self.new_input(Input::Local(start)), start..start + size)
    }
}

impl Binding {
    /// Where it is as an argument or a result.
    pub fn slot(self) -> Option<Slot> {
        match self {
            Self::Register(row) => Some(Slot::Row(row)),
            Self::Local(_, bytes) => Some(Slot::Local(bytes)),
            Self::Constant(_) | Self::Shared(_) => None,
        }
    }
}

pub fn unsupported(what: &str) -> Error {
    ErrorKind::Unsupported.because(format_args!("the CPU target does not support `{what}`"))
}
