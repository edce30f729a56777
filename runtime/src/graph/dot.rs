//! Draws a graph in Graphviz's DOT language.

use std::fmt;
use std::ops::Range;

use super::backend::Engine;
use super::buffers::{Buffers, Region};
use super::edges::{Access, Resource, merge};
use super::program::{Control, Op, Program};

pub(super) struct Dot<'g, B: Engine> {
    pub program: &'g Program,
    pub buffers: &'g Buffers<B>,
}

impl<B: Engine> fmt::Display for Dot<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph {{")?;
        writeln!(
            f,
            "  graph [compound=true, fontname=Helvetica, labeljust=l, ranksep=0.3, style=rounded];"
        )?;
        writeln!(f, "  node [fontname=Helvetica, height=0.3, shape=box, style=rounded];")?;
        writeln!(f, "  edge [fontname=Helvetica, fontsize=11];")?;
        self.body(f, self.program.all(), 2)?;
        writeln!(f, "}}")
    }
}

impl<B: Engine> Dot<'_, B> {
    fn body(&self, f: &mut fmt::Formatter<'_>, body: Range<usize>, indent: usize) -> fmt::Result {
        let pad = " ".repeat(indent);
        for (step, earlier) in self.program.schedule(body) {
            let (label, body) = (quoted(&self.label(step)), self.program.body(step));
            if body.is_empty() {
                let style = if self.program.steps[step].runs() { "" } else { ", style=dashed" };
                writeln!(f, "{pad}n{step} [label={label}{style}];")?;
            } else {
                writeln!(f, "{pad}subgraph cluster{step} {{\n{pad}  label={label};")?;
                self.body(f, body, indent + 2)?;
                writeln!(f, "{pad}}}")?;
            }
            for from in earlier {
                // An edge joins two nodes, so that of a body is clipped on its way to one inside.
                let tail = self.program.steps[from].end - 1;
                let head =
                    (step..).find(|&step| self.program.body(step).is_empty()).unwrap_or(step);
                write!(f, "{pad}n{tail} -> n{head} [label={}", quoted(&self.reasons(from, step)))?;
                for (end, step, inner) in [("ltail", from, tail), ("lhead", step, head)] {
                    if inner != step {
                        write!(f, ", {end}=cluster{step}, minlen=2")?;
                    }
                }
                writeln!(f, "];")?;
            }
        }
        Ok(())
    }

    fn label(&self, step: usize) -> String {
        let step = &self.program.steps[step];
        let region = |Region { span, .. }: &Region| {
            self.buffers.describe(span.buffer, span.start, span.range().end)
        };
        match &step.op {
            Op::Copy { word, from, to } => format!("{word} {} to {}", region(from), region(to)),
            Op::Fill { to: subject, .. }
            | Op::Body(Control::If(subject) | Control::While(subject)) => {
                format!("{} {}", step.name(), region(subject))
            }
            _ => step.name().to_owned(),
        }
    }

    /// Why one step waits for another.
    fn reasons(&self, from: usize, to: usize) -> String {
        let (earlier, later) = (&self.program.steps[from], &self.program.steps[to]);
        let mut conflicts: Vec<_> = earlier
            .accesses
            .iter()
            .flat_map(|a| later.accesses.iter().filter_map(|b| a.conflict(*b)))
            .chain(
                earlier
                    .accesses
                    .iter()
                    .chain(&later.accesses)
                    .copied()
                    .filter(|access| access.resource == Resource::Everything),
            )
            .collect();
        merge(&mut conflicts);
        let reason = |Access { resource, start, end, .. }| match resource {
            Resource::Buffer(buffer) => self.buffers.describe(buffer, start, end),
            Resource::Variables(_) => "module variables".to_owned(),
            Resource::Libraries => "library state".to_owned(),
            Resource::Everything => "any memory".to_owned(),
        };
        let told = later.after.contains(&from).then(|| "order".to_owned());
        Vec::from_iter(conflicts.into_iter().map(reason).chain(told)).join(", ")
    }
}

/// A string that Graphviz shows as it is. It reads entities such as `&lt;` even between quotes.
fn quoted(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", text.replace(char::is_control, " "))
}
