//! `oml memory graph`.

use std::collections::BTreeMap;

use anyhow::Result;
use oml_api::graph::{Arrow, NewTrace, Node, Trace};
use oml_domain::{MemoryId, MemoryState, Name, text};

use crate::{app::App, connect::Role, out};

#[derive(clap::Args)]
pub struct Args {
    /// The memory to start from
    #[arg(required_unless_present = "entity", conflicts_with = "entity")]
    id: Option<MemoryId>,
    /// Instead, the memories that name this entity
    #[arg(long)]
    entity: Option<String>,
    /// Stay within this workarea and those below it [default: all that the key reads]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// How many steps to take, up to 6 [default: 2]
    #[arg(long)]
    depth: Option<usize>,
    /// The most memories, up to 500 [default: 30]
    #[arg(short = 'n', long)]
    limit: Option<usize>,
    #[arg(long, value_enum, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

impl Format {
    fn node(self, name: &str, label: &str, is_entity: bool) -> String {
        match (self, is_entity) {
            (Self::Mermaid, false) => format!("  {name}[\"{}\"]", out::mermaid(label)),
            (Self::Mermaid, true) => format!("  {name}([\"{}\"])", out::mermaid(label)),
            (Self::Dot, _) => format!(
                "  {name} [label=\"{}\", shape={}];",
                out::dot(label),
                if is_entity { "ellipse" } else { "box" }
            ),
        }
    }

    fn arrow(self, from: &str, label: &str, to: &str) -> String {
        match self {
            Self::Mermaid => format!("  {from} -->|{label}| {to}"),
            Self::Dot => format!("  {from} -> {to} [label=\"{label}\"];"),
        }
    }
}

pub async fn run(app: &App, Args { id, entity, workarea, depth, limit, format }: Args) -> Result<()> {
    app.show(&app.client(Role::Reader)?.trace(&NewTrace { id, entity, workarea, depth, limit }).await?, |trace| {
        if trace.truncated {
            out::note("There is more than the limit. Raise it with -n.");
        }
        draw(trace, format).iter().try_for_each(out::line)
    })
}

fn draw(Trace { memories, edges, .. }: &Trace, format: Format) -> Vec<String> {
    let (mut lines, mut numbers) = (Vec::new(), BTreeMap::new());
    for Node { id, state, kind, title, entities, .. } in memories {
        let old = if *state == MemoryState::Superseded { "superseded " } else { "" };
        lines.push(format.node(&format!("m{id}"), &format!("{old}{kind} - {title}"), false));
        for entity in entities {
            let next = format!("e{}", numbers.len());
            let name = numbers.entry(text::folded(entity)).or_insert_with(|| {
                lines.push(format.node(&next, entity, true));
                next
            });
            lines.push(format.arrow(&format!("m{id}"), "names", name));
        }
    }
    for Arrow { source, relation, target } in edges {
        lines.push(format.arrow(&format!("m{source}"), &out::word(relation), &format!("m{target}")));
    }
    match format {
        Format::Mermaid => [vec!["flowchart LR".to_owned()], lines].concat(),
        Format::Dot => [vec!["digraph memories {".to_owned()], lines, vec!["}".to_owned()]].concat(),
    }
}
