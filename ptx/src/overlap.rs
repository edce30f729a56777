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
        edits.push((entry.body.start..entry.body.start, trigger.as_str().into()));
        add_waits(text, entry.body.clone(), &mut edits);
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

/// One line for the start of a body. Its registers have a scope of their own, so they clash with none.
///
/// Only a grid of at most two blocks a multiprocessor lets its successor start early: behind a
/// larger one the waiting blocks take the room of working ones, which can double the time. No result
/// depends on this choice, so the count may wrap.
fn trigger(multiprocessors: u32) -> String {
    format!(
        " {{ .reg .b32 %x, %y, %z; .reg .pred %few; \
         mov.u32 %x, %nctaid.x; mov.u32 %y, %nctaid.y; mov.u32 %z, %nctaid.z; \
         mul.lo.u32 %y, %y, %z; mul.lo.u32 %x, %x, %y; setp.le.u32 %few, %x, {}; \
         @%few griddepcontrol.launch_dependents; }} ",
        multiprocessors.saturating_mul(2)
    )
}

/// Makes each thread wait once, as late as is plainly safe: after the arithmetic that a body starts
/// with, which then runs beside the predecessor. A thread that branches away earlier waits there.
fn add_waits(text: &str, body: Range<usize>, edits: &mut Vec<Edit<'_>>) {
    const WAIT: &str = "griddepcontrol.wait; ";
    const PRIVATE: [&str; 21] = [
        ".reg", ".local", ".shared", "add", "and", "cvt", "cvta", "div", "mad", "max", "min",
        "mov", "mul", "neg", "or", "rem", "selp", "setp", "shl", "shr", "sub",
    ];
    let mut tokens = Lexer::over(text, body);
    loop {
        let start = tokens.peek().map_or(tokens.offset(), |token| token.start);
        let guard = tokens.eat("@").then(|| {
            let not = if tokens.eat("!") { "!" } else { "" };
            format!("@{not}{} ", tokens.word().unwrap_or_default())
        });
        let mut next = || tokens.next().map_or("", |token| token.text);
        match (guard, [next(), next()]) {
            (Some(guard), ["bra", _]) => edits.push((start..start, (guard + WAIT).into())),
            (_, ["ld", ".param"]) => {}
            // A label may be named like an instruction, but has no modifier.
            (_, [word, modifier]) if PRIVATE.contains(&word) && modifier.starts_with('.') => {}
            _ => return edits.push((start..start, WAIT.into())),
        }
        tokens.find(|token| token.text == ";");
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
