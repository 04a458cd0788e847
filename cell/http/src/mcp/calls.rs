//! What each tool does: it reads its arguments and runs the use case of the HTTP route.

use base64::prelude::*;
use futures::{StreamExt, stream};
use oml_api::{
    memories::{NewMemory, WorkQuery, Written},
    passages::PassageQuery,
    recall::Recall,
    server::from_json,
};
use oml_app::{Result, Session};
use oml_domain::{
    MemoryId, MemoryState, Name, Refusal, Tier,
    attachment::FileDigest,
    can, ontology,
    proposal::{Act, Relation},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::tools::Tool;

/// An answer's size where the caller sets none, since it goes straight into a model's context.
const MAX_TOKENS: usize = 4000;
const WORK_ITEMS: usize = 20;
const WORK_ITEM_TOKENS: usize = 150;

pub async fn call(session: &Session<can::Read>, tool: Tool, mut arguments: Map<String, Value>) -> Result<Value> {
    match tool {
        Tool::Recall => {
            let request: Recall = read(arguments)?;
            Ok(json!(session.recall(Recall { max_tokens: request.max_tokens.or(Some(MAX_TOKENS)), ..request }).await?))
        }
        Tool::Get => get(session, read(arguments)?).await,
        Tool::Brief => Ok(json!(session.brief(read(arguments)?).await?)),
        Tool::Trace => Ok(json!(session.trace(read(arguments)?).await?)),
        Tool::Remember | Tool::Learn => {
            let session = writer(session, &mut arguments)?;
            let mut memory: NewMemory = read(arguments)?;
            if tool == Tool::Learn && *memory.kind.get_or_insert_with(ontology::steering) != ontology::steering() {
                return Err(Refusal::invalid("`learn` writes steering. Use `remember` for another `kind`.").into());
            }
            let is_working = memory.tier == Some(Tier::Working);
            Ok(explained(&session.remember(memory).await?, is_working))
        }
        Tool::Attach => attach(&writer(session, &mut arguments)?, read(arguments)?).await,
        Tool::Relate => {
            let (session, Relate { source, relation, target }) = (writer(session, &mut arguments)?, read(arguments)?);
            Ok(json!(session.propose(Act::Edge { source, relation, target }, None).await?))
        }
        Tool::Dispute => {
            let (session, Dispute { id, reason }) = (writer(session, &mut arguments)?, read(arguments)?);
            Ok(json!(session.propose(Act::Dispute { memory: id }, Some(reason)).await?))
        }
        Tool::MyWork => {
            let (session, query) = (session.for_action::<can::Write>()?, read::<WorkQuery>(arguments)?);
            let mut page = session.my_work(WorkQuery { limit: query.limit.or(Some(WORK_ITEMS)), ..query }).await?;
            page.items.iter_mut().for_each(|memory| memory.shorten(WORK_ITEM_TOKENS));
            Ok(json!(page))
        }
    }
}

/// The session of a tool that writes. Its idempotency key is an argument, since a model sets no headers.
fn writer(session: &Session<can::Read>, arguments: &mut Map<String, Value>) -> Result<Session<can::Write>> {
    let key = arguments.remove("idempotency_key").filter(|key| !key.is_null());
    let key = key.map(|key| key.as_str().map_or_else(|| key.to_string(), str::to_owned));
    session.for_action::<can::Write>()?.with_idempotency_key(key)
}

/// The arguments that are not text. Some clients send those as JSON in a string.
const STRUCTURED: [&str; 14] = [
    "around",
    "depth",
    "deadline_ms",
    "rerank",
    "tags",
    "attachments",
    "entities",
    "derives_from",
    "metadata",
    "filter",
    "limit",
    "max_tokens",
    "passage",
    "confidence",
];

fn read<T: DeserializeOwned>(mut arguments: Map<String, Value>) -> Result<T> {
    for (_, value) in arguments.iter_mut().filter(|(name, _)| STRUCTURED.contains(&name.as_str())) {
        if let Some(parsed) = value.as_str().and_then(|json| serde_json::from_str(json).ok()) {
            *value = parsed;
        }
    }
    Ok(from_json(&serde_json::to_vec(&arguments)?)?)
}

fn explained(written: &Written, is_working: bool) -> Value {
    let mut answer = json!(written);
    answer["message"] = match (written.duplicate, written.state) {
        _ if is_working => "Noted. Only you can read it, with `get` or `my_work`, until it expires.",
        (false, MemoryState::Held) => {
            "Held for review. Nobody can recall it until someone else approves it; do not write it again."
        }
        (true, MemoryState::Held) => "You wrote this before, and it still awaits review.",
        (false, _) => "Stored. It can be recalled now.",
        (true, _) => "This is known already, and can be recalled.",
    }
    .into();
    answer
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Relate {
    source: MemoryId,
    relation: Relation,
    target: MemoryId,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dispute {
    id: MemoryId,
    reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Attach {
    text: Option<String>,
    base64: Option<String>,
    media_type: Option<String>,
}

async fn attach(session: &Session<can::Write>, Attach { text, base64, media_type }: Attach) -> Result<Value> {
    let (file, media_type) = match (text, base64) {
        (Some(text), None) => (text.into_bytes(), media_type.or_else(|| Some("text/plain".to_owned()))),
        (None, Some(mut encoded)) => {
            encoded.retain(|c| !c.is_ascii_whitespace());
            (
                BASE64_STANDARD
                    .decode(encoded)
                    .map_err(|_| Refusal::invalid("`base64` must be standard base64, with padding."))?,
                media_type,
            )
        }
        _ => return Err(Refusal::invalid("Give either `text` or `base64`.").into()),
    };
    Ok(json!(session.upload(media_type, Some(file.len() as u64), stream::iter([Ok(file.into())]).boxed()).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Get {
    attachment: Option<FileDigest>,
    id: Option<MemoryId>,
    key: Option<String>,
    workarea: Option<Name>,
    subject: Option<String>,
    passage: Option<usize>,
    around: Option<usize>,
    max_tokens: Option<usize>,
}

async fn get(session: &Session<can::Read>, request: Get) -> Result<Value> {
    let Get { attachment, id, key, workarea, subject, passage, around, max_tokens } = request;
    let memory = match (id, key) {
        (Some(id), None) => session.memory(id, workarea.as_ref()).await?,
        (None, Some(key)) => {
            let current = session.memory_by_key(workarea.as_ref(), subject, key).await?;
            current.ok_or_else(|| Refusal::not_found("memory under that key"))?
        }
        _ => return Err(Refusal::invalid("Give either `id` or `key`.").into()),
    };
    let excerpt = session.excerpt(&memory, PassageQuery { attachment, passage, around, max_tokens, workarea }).await?;
    let mut answer = if excerpt.attachment.is_some() { Map::new() } else { rmcp::model::object(json!(memory)) };
    answer.extend(rmcp::model::object(json!(excerpt)));
    Ok(answer.into())
}
