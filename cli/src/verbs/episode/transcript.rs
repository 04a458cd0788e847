//! The turns of a transcript: chat messages as JSON, lines that name their speakers, or else one summary.

use anyhow::{Context, Result, ensure};
use oml_domain::{claim, limits, text};
use serde_json::Value;

/// Each is short enough to be a claim.
pub fn turns(input: &str) -> Result<Vec<String>> {
    let input = input.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let json = input.trim().strip_prefix("```json").map_or(input.as_str(), |fenced| fenced.trim_end_matches('`'));
    let is_json = json.trim_start_matches(|c: char| c.is_whitespace() || c == '[').starts_with('{');
    let mut turns = Vec::new();
    for turn in if is_json { messages(json)? } else { spoken(&input) } {
        let turn = claim::nfc(turn);
        let mut rest = turn.trim();
        while !rest.is_empty() {
            let head = &rest[..rest.floor_char_boundary(limits::TEXT.most)];
            let space = head.rfind(char::is_whitespace).filter(|_| head.len() < rest.len());
            let (part, later) = rest.split_at(space.unwrap_or(head.len()));
            turns.push(part.to_owned());
            rest = later.trim_start();
        }
    }
    Ok(turns)
}

/// From a list of messages, one under `messages`, or one message to a line. Only what was said is kept, not tool calls.
fn messages(input: &str) -> Result<Vec<String>> {
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(input).into_iter().collect();
    let values = values.context("The transcript is not valid JSON")?;
    let all = values.iter().flat_map(|value| match value.get("messages").unwrap_or(value) {
        Value::Array(messages) => &messages[..],
        one => std::slice::from_ref(one),
    });
    let messages: Vec<_> = all.filter_map(unwrapped).filter(|message| message["role"].is_string()).collect();
    ensure!(
        !messages.is_empty(),
        "This JSON has no messages with a `role`. If it is a hook's input, send the file that its `transcript_path` names."
    );
    let turn = |message: &&Value| {
        let said = match &message["content"] {
            Value::Array(parts) => Vec::from_iter(parts.iter().filter_map(|part| part["text"].as_str())).join("\n"),
            content => content.as_str()?.to_owned(),
        };
        let role = message["role"].as_str().filter(|role| !["tool", "system", "developer"].contains(role))?;
        // Codex tells the model where it is in a turn of the user's.
        (!said.trim().is_empty() && !said.starts_with("<environment_context>"))
            .then(|| format!("{}: {said}", message["name"].as_str().unwrap_or(role)))
    };
    Ok(messages.iter().filter_map(turn).collect())
}

/// The message in a line of Claude Code's or Codex's log. Their other lines can hold copies of what a model was sent.
fn unwrapped(line: &Value) -> Option<&Value> {
    let Some(message) = line.get("message").or(line.get("payload")).filter(|_| line.get("role").is_none()) else {
        return Some(line);
    };
    line["type"]
        .as_str()
        .is_none_or(|sort| ["user", "human", "assistant", "ai", "message", "response_item"].contains(&sort))
        .then_some(message)
}

fn spoken(input: &str) -> Vec<String> {
    let lines: Vec<_> = input.trim_start().split_inclusive('\n').collect();
    if lines.first().is_none_or(|first| text::speaker(first).is_none()) {
        return vec![input.to_owned()];
    }
    lines.chunk_by(|_, next| text::speaker(next).is_none()).map(<[_]>::concat).collect()
}

#[cfg(test)]
mod tests {
    fn turns(input: &str) -> Vec<String> {
        super::turns(input).unwrap()
    }

    #[test]
    fn json_that_is_broken_or_is_no_transcript_is_refused() {
        let failure = |input| format!("{:#}", super::turns(input).unwrap_err());
        assert!(failure("{\"role\": \"user\", \"content\": \"Why?\"}\n{\"role\": \"assis").contains("line 2"));
        assert!(failure(r#"{"transcript_path": "t.jsonl"}"#).contains("transcript_path"));
    }

    #[test]
    fn transcripts_are_split_into_turns_and_a_summary_is_not() {
        for input in [
            "\u{feff}user: Why?\r\n\r\nassistant: The disk.\r\nIt was full.\r\n",
            r#"{"messages": [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "The disk.\nIt was full."}]}"#,
            "user: Why?\rassistant: The disk.\rIt was full.",
            r#"```json
               {"type": "response_item", "payload": {"role": "user", "content": [{"text": "<environment_context>"}]}}
               {"type": "response_item", "payload": {"role": "user", "content": [{"text": "Why?"}]}}
               {"type": "api-request-blob", "message": {"role": "user", "content": "A reminder."}}
               {"type": "assistant", "message": {"role": "assistant", "content": "The disk.\nIt was full."}}
               ```"#,
            r#"{"type": "start"}
               {"message": {"role": "user", "content": "Why?"}}
               {"message": {"role": "assistant", "content": [{"type": "tool_use"}]}}
               {"message": {"role": "assistant", "content": [{"text": "The disk."}, {"text": "It was full."}]}}"#,
        ] {
            assert_eq!(turns(input), ["user: Why?", "assistant: The disk.\nIt was full."]);
        }
        assert_eq!(turns("We fixed it.\nCause: the disk.\n"), ["We fixed it.\nCause: the disk."]);
        let long = "é ".repeat(50_000);
        assert!(
            turns(&long).join(" ") == long.trim()
                && turns(&long).iter().all(|turn| turn.len() <= super::limits::TEXT.most)
        );
    }
}
