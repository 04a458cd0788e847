//! As much of a JSON-RPC message as the bridge must know. The rest is passed on unread, for the server to judge.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INTERNAL_ERROR: i32 = -32603;

/// One line of input. What cannot be sent on is there as the error to answer with.
pub enum Line {
    Blank,
    /// The client no longer wants the answer to this request.
    Cancel(Value),
    One(Result<Message, Value>),
    /// Revision 2025-03-26 has batches. The endpoint takes their messages one by one.
    Batch(Vec<Result<Message, Value>>),
}

pub struct Message {
    pub text: String,
    /// `None` unless it is a request, since nothing else is answered.
    pub id: Option<Value>,
    pub method: Option<String>,
    params: Box<Params>,
}

#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    name: Value,
    uri: Value,
    request_id: Value,
    #[serde(rename = "_meta")]
    meta: Value,
}

impl Line {
    pub fn read(line: &[u8]) -> Self {
        if line.trim_ascii().is_empty() {
            return Self::Blank;
        }
        let Ok(json) = serde_json::from_slice::<&RawValue>(line) else {
            return Self::One(Err(error(&Value::Null, PARSE_ERROR, "The line is not JSON.")));
        };
        match serde_json::from_str::<Vec<&RawValue>>(json.get()) {
            Ok(batch) if !batch.is_empty() => Self::Batch(batch.into_iter().map(Message::read).collect()),
            _ => match Message::read(json) {
                Ok(message) if message.id.is_none() && message.method.as_deref() == Some("notifications/cancelled") => {
                    Self::Cancel(message.params.request_id)
                }
                message => Self::One(message),
            },
        }
    }

    pub fn id(&self) -> Option<&Value> {
        match self {
            Self::One(Ok(message)) => message.id.as_ref(),
            _ => None,
        }
    }
}

impl Message {
    fn read(json: &RawValue) -> Result<Self, Value> {
        let invalid =
            |id: Option<Value>| error(&id.unwrap_or_default(), INVALID_REQUEST, "This is not a JSON-RPC message.");
        let Envelope { id, method, params, result, error } =
            serde_json::from_str(json.get()).map_err(|_| invalid(None))?;
        if method.is_none() && result.is_none() && error.is_none() {
            return Err(invalid(id));
        }
        let params = params.and_then(|params| serde_json::from_str(params.get()).ok()).unwrap_or_default();
        Ok(Self { text: json.get().to_owned(), id: id.filter(|_| method.is_some()), method, params })
    }

    pub fn is_handshake(&self) -> bool {
        self.method.as_deref() == Some("initialize")
    }

    /// The revision that it names for itself, as every request does from 2026-07-28 on.
    pub fn version(&self) -> Option<&str> {
        self.params.meta["io.modelcontextprotocol/protocolVersion"].as_str()
    }

    /// The tool, prompt or resource that it is about.
    pub fn name(&self) -> Option<&str> {
        self.params.name.as_str().or(self.params.uri.as_str())
    }
}

pub fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
