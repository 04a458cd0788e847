//! The turns of a transcript: chat messages as JSON, lines that name their speakers, or else one summary.

use oml_domain::{limits, text};
use serde_json::Value;

/// Each is short enough to be a claim.
pub fn turns(input: &str) -> Vec<String> {
    let input = input.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut turns = Vec::new();
    for turn in messages(&input).unwrap_or_else(|| spoken(&input)) {
        let mut rest = turn.trim();
        while !rest.is_empty() {
            let head = &rest[..rest.floor_char_boundary(limits::TEXT.most)];
            let space = head.rfind(char::is_whitespace).filter(|_| head.len() < rest.len());
            let (part, later) = rest.split_at(space.unwrap_or(head.len()));
            turns.push(part.to_owned());
            rest = later.trim_start();
        }
    }
    turns
}

/// From a list of messages, one under `messages`, or one message to a line. Only what was said is kept, not tool calls.
fn messages(input: &str) -> Option<Vec<String>> {
    let values: Vec<Value> = serde_json::Deserializer::from_str(input).into_iter().collect::<Result<_, _>>().ok()?;
    let all = values.iter().flat_map(|value| match value.get("messages").unwrap_or(value) {
        Value::Array(messages) => &messages[..],
        one => std::slice::from_ref(one),
    });
    let messages: Vec<_> =
        all.map(|one| one.get("message").unwrap_or(one)).filter(|message| message["role"].is_string()).collect();
    let turn = |message: &&Value| {
        let said = match &message["content"] {
            Value::Array(parts) => Vec::from_iter(parts.iter().filter_map(|part| part["text"].as_str())).join("\n"),
            content => content.as_str()?.to_owned(),
        };
        let role = message["role"].as_str().filter(|role| !["tool", "system", "developer"].contains(role))?;
        (!said.trim().is_empty()).then(|| format!("{}: {said}", message["name"].as_str().unwrap_or(role)))
    };
    (!messages.is_empty()).then(|| messages.iter().filter_map(turn).collect())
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
    use super::*;

    #[test]
    fn transcripts_are_split_into_turns_and_a_summary_is_not() {
        for input in [
            "\u{feff}user: Why?\r\n\r\nassistant: The disk.\r\nIt was full.\r\n",
            r#"{"messages": [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "The disk.\nIt was full."}]}"#,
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
            turns(&long).join(" ") == long.trim() && turns(&long).iter().all(|turn| turn.len() <= limits::TEXT.most)
        );
    }
}
