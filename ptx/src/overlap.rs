//! Gives kernels that were not written for it programmatic dependent launch.

use std::borrow::Cow;
use std::ops::Range;

use crate::lex::{Kind, Lexer};
use crate::{Entry, Module, Target, Version};

/// The first version and target with `griddepcontrol`.
const VERSION: Version = Version { major: 7, minor: 8 };
const TARGET: Target = Target::new(9, 0);

/// A range of the text, and what replaces it.
type Edit<'a> = (Range<usize>, Cow<'a, str>);

impl Entry {
    /// Whether its body uses `griddepcontrol`. `text` is what its module was parsed from.
    pub fn manages_overlap(&self, text: &str) -> bool {
        const OPCODE: &str = "griddepcontrol";
        text.get(self.body.clone()).is_some_and(|body| body.contains(OPCODE))
            && instructions(text, self.body.clone()).any(|(opcode, _)| &text[opcode] == OPCODE)
    }
}

/// Rewrites a module so that each kernel may start while the one before it still runs.
///
/// Every entry waits for its predecessor's results before it touches memory, unless it
/// [manages that itself](Entry::manages_overlap). `module` was parsed from `text`, and
/// `multiprocessors` is the device's count. Lines keep their numbers, and the text is as
/// [`clean`](crate::clean) as it was.
///
/// Returns `None` if the module might behave differently afterwards: it reads textures, or it was
/// written for warps that run in lockstep, which they stopped doing with sm_70.
pub fn overlap(text: &str, module: &Module, multiprocessors: u32) -> Option<String> {
    if module.target.removed().is_some() {
        return None;
    }
    let (version, target, trigger) =
        (VERSION.to_string(), TARGET.to_string(), trigger(multiprocessors));
    let mut edits: Vec<Edit<'_>> = Vec::new();
    if module.version < VERSION {
        edits.push((module.version_range.clone(), version.into()));
    }
    let older = module.target_ranges.iter().filter(|(target, _)| *target < TARGET);
    edits.extend(older.map(|(_, range)| (range.clone(), target.as_str().into())));

    let lockstep = module.target < Target::new(7, 0);
    for entry in module.entries.iter().filter(|entry| !entry.manages_overlap(text)) {
        synchronise(text, entry.body.clone(), &trigger, &mut edits);
        make_loads_coherent(text, entry.body.clone(), lockstep, &mut edits)?;
    }
    for body in module.functions.iter().filter_map(|function| function.body.clone()) {
        make_loads_coherent(text, body, lockstep, &mut edits)?;
    }

    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut rewritten = String::with_capacity(text.len() + module.entries.len() * trigger.len());
    let mut copied = 0;
    for (range, replacement) in edits {
        rewritten.push_str(text.get(copied..range.start)?);
        rewritten.push_str(&replacement);
        copied = range.end;
    }
    rewritten.push_str(text.get(copied..)?);
    Some(rewritten)
}

/// One line that lets the next kernel start. Its registers have a scope of their own, so they clash with none.
///
/// Only a grid of at most two blocks a multiprocessor lets its successor start early: behind a
/// larger one the waiting blocks take the room of working ones, which can double the time. No result
/// depends on this choice, so the count may wrap.
fn trigger(multiprocessors: u32) -> String {
    format!(
        "{{ .reg .b32 %x, %y, %z; .reg .pred %few; \
         mov.u32 %x, %nctaid.x; mov.u32 %y, %nctaid.y; mov.u32 %z, %nctaid.z; \
         mul.lo.u32 %y, %y, %z; mul.lo.u32 %x, %x, %y; setp.le.u32 %few, %x, {}; \
         @%few griddepcontrol.launch_dependents; }} ",
        multiprocessors.saturating_mul(2)
    )
}

/// Makes each thread wait once, as late as is plainly safe: after the arithmetic that a body starts
/// with, which then runs beside the predecessor. A thread that branches away earlier waits there.
///
/// The trigger follows the first loads, whose latency hides its cost.
fn synchronise<'a>(text: &str, body: Range<usize>, trigger: &'a str, edits: &mut Vec<Edit<'a>>) {
    const WAIT: &str = "griddepcontrol.wait; ";
    let mut tokens = Lexer::over(text, body);
    let mut last = Statement::next(&mut tokens);
    loop {
        match last {
            (_, Statement::Private) => {}
            (at, Statement::Branch(guard)) => edits.push((at..at, (guard + WAIT).into())),
            _ => break,
        }
        last = Statement::next(&mut tokens);
    }
    let mut at = last.0;
    edits.push((at..at, WAIT.into()));
    while let (_, statement @ (Statement::Private | Statement::Load)) = last {
        last = Statement::next(&mut tokens);
        at = if matches!(statement, Statement::Load) { last.0 } else { at };
    }
    edits.push((at..at, trigger.into()));
}

enum Statement {
    /// A declaration, or an instruction that sees nothing of another kernel.
    Private,
    Load,
    /// A branch with a guard, such as `@!p `.
    Branch(String),
    Other,
}

impl Statement {
    /// Reads one, and gives its offset too.
    fn next(tokens: &mut Lexer<'_>) -> (usize, Self) {
        const PRIVATE: [&str; 21] = [
            ".reg", ".local", ".shared", "add", "and", "cvt", "cvta", "div", "mad", "max", "min",
            "mov", "mul", "neg", "or", "rem", "selp", "setp", "shl", "shr", "sub",
        ];
        let start = tokens.peek().map_or(tokens.offset(), |token| token.start);
        let guard = tokens.eat("@").then(|| {
            let not = if tokens.eat("!") { "!" } else { "" };
            format!("@{not}{} ", tokens.word().unwrap_or_default())
        });
        let words = [(); 2].map(|()| tokens.next().map_or("", |token| token.text));
        tokens.find(|token| token.text == ";");
        let statement = match words {
            // A label may be named like an instruction.
            [_, ":"] => Self::Other,
            ["bra", _] => guard.map_or(Self::Other, Self::Branch),
            ["ld", ".param"] => Self::Private,
            ["ld", _] => Self::Load,
            [word, _] if PRIVATE.contains(&word) => Self::Private,
            _ => Self::Other,
        };
        (start, statement)
    }
}

/// `ld.global.nc` and `ldu` promise that the memory stays the same for as long as the kernel lives,
/// which now includes the end of its predecessor. A texture fetch has no form without that promise.
fn make_loads_coherent(
    text: &str,
    body: Range<usize>,
    lockstep: bool,
    edits: &mut Vec<Edit<'_>>,
) -> Option<()> {
    for (opcode, modifiers) in instructions(text, body) {
        let modifier = |name| Lexer::over(text, modifiers.clone()).find(|token| token.text == name);
        match &text[opcode.clone()] {
            "tex" | "tld4" => return None,
            "shfl" | "vote" if modifier(".sync").is_none() => return None,
            // This is how threads of a warp exchanged values without a barrier.
            "ld" | "st" if lockstep && modifier(".volatile").is_some() => return None,
            "ld" => edits.extend(modifier(".nc").map(|nc| (nc.start..nc.end(), "".into()))),
            "ldu" => edits.push((opcode, "ld".into())),
            _ => {}
        }
    }
    Some(())
}

/// The ranges of each word that has modifiers, and of those modifiers.
fn instructions(
    text: &str,
    body: Range<usize>,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut tokens = Lexer::over(text, body).peekable();
    std::iter::from_fn(move || {
        loop {
            let word = tokens.find(|token| token.kind == Kind::Word)?;
            let mut end = word.end();
            while let Some(modifier) = tokens.next_if(|token| token.kind == Kind::Directive) {
                end = modifier.end();
            }
            if end > word.end() {
                return Some((word.start..word.end(), word.end()..end));
            }
        }
    })
}
