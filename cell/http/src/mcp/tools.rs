//! The closed list of tools. R1: none promotes, signs, demotes or deletes.
//!
//! The schemas are flat, and leave out what agents rarely need. A call takes every field of its HTTP route.

use std::sync::LazyLock;

use rmcp::model::{self, ToolAnnotations};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Recall,
    Get,
    Brief,
    Trace,
    Remember,
    Learn,
    MyWork,
    Attach,
    Relate,
    Dispute,
}

impl Tool {
    pub const ALL: [Self; 10] = [
        Self::Recall,
        Self::Get,
        Self::Brief,
        Self::Trace,
        Self::Remember,
        Self::Learn,
        Self::MyWork,
        Self::Attach,
        Self::Relate,
        Self::Dispute,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.definition().name == name)
    }

    pub fn is_for_writers(self) -> bool {
        !matches!(self, Self::Recall | Self::Get | Self::Brief | Self::Trace)
    }

    fn is_read_only(self) -> bool {
        !self.is_for_writers() || self == Self::MyWork
    }

    pub fn definition(self) -> &'static model::Tool {
        static DEFINITIONS: LazyLock<[model::Tool; Tool::ALL.len()]> = LazyLock::new(|| Tool::ALL.map(Tool::define));
        &DEFINITIONS[self as usize]
    }

    fn define(self) -> model::Tool {
        let (name, title, description, required, properties) = self.describe();
        let schema = model::object(json!({"type": "object", "properties": properties, "required": required}));
        // A repeated write is a duplicate, so it changes nothing.
        let hints =
            ToolAnnotations::new().read_only(self.is_read_only()).destructive(false).idempotent(true).open_world(false);
        model::Tool::new(name, description, schema).with_title(title).with_annotations(hints)
    }

    fn describe(self) -> (&'static str, &'static str, &'static str, &'static [&'static str], Value) {
        let string = |description| json!({"type": "string", "description": description});
        let integer = |description| json!({"type": "integer", "description": description});
        let strings = |description| json!({"type": "array", "items": {"type": "string"}, "description": description});
        let workarea = string("Where it belongs. Leave out if your key has only one workarea.");
        let supersedes = string("The id of the memory that this corrects, or of your own held claim to withdraw.");
        let idempotency_key = string("Any unique text, to make a retry safe.");
        match self {
            Self::Recall => (
                "recall",
                "Recall",
                "Search reviewed memories by words and meaning. Returns standing rules (`steering`), then `hits`, best first. \
                 The nearest memories are returned even if none is relevant, so judge them. A hit with `conflicts` or `disputed` may be wrong.",
                &["query"],
                json!({
                    "query": string("A question, or key words."),
                    "workarea": string("Search only this workarea and those below it."),
                    "limit": integer("The most hits: 10 by default, 100 at most."),
                    "filter": {"type": "object", "description": "Every part that is given must hold.", "properties": {
                        "subject": {"type": "string"},
                        "tags": strings("A hit has all of these."),
                        "kind": {"type": "string"},
                        "entity": {"type": "string"},
                        "occurred_after": string("A date or an RFC 3339 time."),
                        "occurred_before": string("A date or an RFC 3339 time, exclusive."),
                    }},
                    "valid_at": string("What was true at this date or time, rather than now."),
                    "max_tokens": integer("The budget for the answer: 4000 by default."),
                }),
            ),
            Self::Get => (
                "get",
                "Get a memory",
                "Read one memory and its history, by `id` or by `key`, or the text of one of its files. A long text comes in parts: see `next_passage`.",
                &[],
                json!({
                    "id": string("A memory's id."),
                    "key": string("Instead of `id`: the current version under this key."),
                    "workarea": string("The workarea of `key`, or of a self-signed memory."),
                    "attachment": string("The digest of one of its files, to read that file's text."),
                    "subject": string("The subject of `key`."),
                    "passage": integer("Start reading at this passage, such as the one that a hit names."),
                    "around": integer("Instead, read this many passages on each side of `passage`."),
                    "max_tokens": integer("The budget for the text: 4000 by default."),
                }),
            ),
            Self::Brief => (
                "brief",
                "Brief",
                "Start a task: the standing rules, and a line (kind, title, id) for each of the newest memories.",
                &[],
                json!({
                    "workarea": string("Only this workarea and those below it."),
                    "max_tokens": integer("The budget for the answer: 2000 by default."),
                }),
            ),
            Self::Trace => (
                "trace",
                "Trace",
                "Walk from a memory or an entity to what it derives from, what derives from it, its edges, and the memories that name the same entities.",
                &[],
                json!({
                    "id": string("A memory's id."),
                    "entity": string("Instead of `id`: the name of an entity."),
                    "workarea": string("Stay within this workarea and those below it."),
                    "depth": integer("How many steps: 2 by default, 6 at most."),
                    "limit": integer("The most memories: 30 by default."),
                }),
            ),
            Self::Remember => (
                "remember",
                "Remember",
                "Write one self-contained claim. It is held until someone else reviews it, and cannot be recalled before then.",
                &["text"],
                json!({
                    "text": string("The claim, clear without this conversation."),
                    "workarea": workarea,
                    "subject": string("Whom or what it is about."),
                    "kind": {"type": "string", "description": "fact (the default), decision, procedure, preference, episode or diagnosis."},
                    "tags": strings("Labels to filter by."),
                    "entities": strings("The people, systems or things that it names."),
                    "tier": string("`working` for a note to yourself: nobody reviews or recalls it, `get` reads it by key, and it expires."),
                    "key": string("A name for this fact. Writing to it again corrects it."),
                    "supersedes": supersedes,
                    "derives_from": strings("The ids of the memories that you concluded this from."),
                    "attachments": {"type": "array", "description": "Files from `attach`.", "items": {
                        "type": "object",
                        "properties": {"digest": {"type": "string"}, "name": {"type": "string"}},
                        "required": ["digest", "name"],
                    }},
                    "simulation": string("The id of the simulation that this is part of, if it is not real."),
                    "occurred_at": string("When it happened: a date or an RFC 3339 time."),
                    "valid_until": string("When it stops being true."),
                    "idempotency_key": idempotency_key,
                }),
            ),
            Self::Learn => (
                "learn",
                "Learn a rule",
                "Propose a standing instruction. Once someone else has reviewed it, every recall in the workarea returns it first.",
                &["text"],
                json!({"text": string("The rule."), "workarea": workarea, "supersedes": supersedes, "idempotency_key": idempotency_key}),
            ),
            Self::Attach => (
                "attach",
                "Attach a file",
                "Upload a file, as `text` or as `base64`. Then cite the returned digest in `remember`, within 24 hours.",
                &[],
                json!({
                    "text": string("The content of a text file."),
                    "base64": string("Instead of `text`: the content of any file."),
                    "media_type": string("Such as text/markdown or application/pdf."),
                }),
            ),
            Self::Relate => (
                "relate",
                "Relate two memories",
                "Propose that one memory stands in a relation to another. A reviewer decides.",
                &["source", "relation", "target"],
                json!({
                    "source": string("A memory's id."),
                    "relation": {"type": "string", "enum": ["relates_to", "continues", "derived_from", "mirrors", "supports", "contradicts", "causes", "part_of"]},
                    "target": string("Another memory's id."),
                }),
            ),
            Self::Dispute => (
                "dispute",
                "Dispute a memory",
                "Ask that a wrong or harmful memory be taken out of service. It is served until a reviewer agrees. \
                 If you know what is right, use `remember` with `supersedes` instead.",
                &["id", "reason"],
                json!({"id": string("The memory's id."), "reason": string("What is wrong with it, and how you know.")}),
            ),
            Self::MyWork => (
                "my_work",
                "My work",
                "List your claims that await review or were turned down, newest first. The reviewers' reasons are in `history`.",
                &[],
                json!({
                    "workarea": string("Only this workarea and those below it."),
                    "state": string("Only those in this state, such as held or rejected."),
                    "tier": string("`working` to list your working notes instead."),
                    "limit": integer("20 by default."),
                    "cursor": string("The `next` of the page before."),
                }),
            ),
        }
    }
}
