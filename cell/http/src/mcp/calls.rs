//! What each tool does: it reads its arguments and runs the use case of the HTTP route.

use oml_api::{
    memories::{NewMemory, WorkQuery, Written},
    recall::Recall,
    server::from_json,
};
use oml_app::{Result, Session};
use oml_domain::{MemoryId, MemoryState, Name, Refusal, can, claim, recall::Budget, text};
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
        Tool::Remember | Tool::Learn => {
            let key = arguments.remove("idempotency_key").filter(|key| !key.is_null());
            let key = key.map(|key| key.as_str().map_or_else(|| key.to_string(), str::to_owned));
            let session = session.for_action::<can::Write>()?.with_idempotency_key(key)?;
            let mut memory: NewMemory = read(arguments)?;
            if tool == Tool::Learn && *memory.kind.get_or_insert_with(claim::steering_kind) != claim::steering_kind() {
                return Err(Refusal::invalid("`learn` writes steering. Use `remember` for another `kind`.").into());
            }
            Ok(explained(&session.remember(memory).await?))
        }
        Tool::MyWork => {
            let (session, query) = (session.for_action::<can::Write>()?, read::<WorkQuery>(arguments)?);
            let mut page = session.my_work(WorkQuery { limit: query.limit.or(Some(WORK_ITEMS)), ..query }).await?;
            page.items.iter_mut().for_each(|memory| memory.shorten(WORK_ITEM_TOKENS));
            Ok(json!(page))
        }
    }
}

/// The arguments that are not text. Some clients send those as JSON in a string.
const STRUCTURED: [&str; 9] =
    ["tags", "entities", "derives_from", "metadata", "filter", "limit", "max_tokens", "passage", "confidence"];

fn read<T: DeserializeOwned>(mut arguments: Map<String, Value>) -> Result<T> {
    for (_, value) in arguments.iter_mut().filter(|(name, _)| STRUCTURED.contains(&name.as_str())) {
        if let Some(parsed) = value.as_str().and_then(|json| serde_json::from_str(json).ok()) {
            *value = parsed;
        }
    }
    Ok(from_json(&serde_json::to_vec(&arguments)?)?)
}

fn explained(written: &Written) -> Value {
    let mut answer = json!(written);
    answer["message"] = match (written.duplicate, written.state) {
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
struct Get {
    id: Option<MemoryId>,
    key: Option<String>,
    workarea: Option<Name>,
    subject: Option<String>,
    passage: Option<usize>,
    max_tokens: Option<usize>,
}

async fn get(session: &Session<can::Read>, request: Get) -> Result<Value> {
    let mut budget = Budget::new(request.max_tokens.unwrap_or(MAX_TOKENS))?;
    let mut memory = match (request.id, request.key) {
        (Some(id), None) => session.memory(id).await?,
        (None, Some(key)) => {
            let current = session.memory_by_key(request.workarea.as_ref(), request.subject, key).await?;
            current.ok_or_else(|| Refusal::not_found("memory under that key"))?
        }
        _ => return Err(Refusal::invalid("Give either `id` or `key`.").into()),
    };
    let (whole, first) = (std::mem::take(&mut memory.claim.text), request.passage.unwrap_or(0));
    let (part, next) = budget.take_passages(&whole, &text::passages(&whole), first)?;
    (memory.claim.text, memory.truncated) = (part.to_owned(), part.len() < whole.len());
    let mut answer = json!(memory);
    if let Some(next) = next {
        answer["next_passage"] = next.into();
    }
    Ok(answer)
}
