//! `oml mcp`: a bridge from MCP on standard input and output to the server's stateless HTTP endpoint.

mod message;
mod upstream;

use std::collections::HashMap;

use anyhow::Result;
use futures::{
    StreamExt,
    future::{AbortHandle, abortable, join_all},
    stream::FuturesUnordered,
};
use serde_json::Value;

use self::{
    message::{Line, Message},
    upstream::Upstream,
};
use crate::{app::App, connect::Role, dev, input, out};

pub async fn run(app: &App) -> Result<()> {
    dev::revive(&app.connection).await?;
    let upstream = &Upstream::new(app.client(Role::Writer)?);
    if input::is_terminal() {
        out::note("Waiting for JSON-RPC messages, one a line. An MCP client is meant to start this command.");
    }
    let (mut lines, mut in_flight) = (input::lines(), FuturesUnordered::new());
    let mut cancellable = HashMap::<Value, AbortHandle>::new();
    loop {
        tokio::select! {
            Some(line) = lines.recv() => match Line::read(&line) {
                Line::Blank => {}
                // Over HTTP, a request is cancelled by hanging up on it.
                Line::Cancel(id) => cancellable.remove(&id).iter().for_each(AbortHandle::abort),
                // What follows the handshake needs the version that it agrees.
                Line::One(Ok(message)) if message.is_handshake() => reply(upstream.send(message).await)?,
                line => {
                    let id = line.id().cloned();
                    let (answer, handle) = abortable(answer(upstream, line));
                    cancellable.extend(id.clone().map(|id| (id, handle)));
                    in_flight.push(async move { (id, answer.await) });
                }
            },
            Some((id, answer)) = in_flight.next() => {
                if let Ok(answer) = answer {
                    id.and_then(|id| cancellable.remove(&id));
                    reply(answer)?;
                }
            }
            else => return Ok(()),
        }
    }
}

async fn answer(upstream: &Upstream, line: Line) -> Option<Value> {
    let one = async |message: Result<Message, Value>| match message {
        Ok(message) => upstream.send(message).await,
        Err(error) => Some(error),
    };
    match line {
        Line::Blank | Line::Cancel(_) => None,
        Line::One(message) => one(message).await,
        Line::Batch(messages) => {
            let answers: Vec<_> = join_all(messages.into_iter().map(one)).await.into_iter().flatten().collect();
            (!answers.is_empty()).then(|| answers.into())
        }
    }
}

fn reply(answer: Option<Value>) -> Result<()> {
    answer.iter().try_for_each(out::json_line)
}
