//! Making visible the characters that would steer a terminal or hide from a reader.

use std::fmt::{Display, Write};

/// Control codes, line separators, and Unicode's default-ignorable characters, which include the bidi controls.
pub fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') || oml_domain::text::is_invisible(c)
}

/// Text that is safe to write. Only this module makes any, and only this is ever written.
pub struct Visible(String);

impl Visible {
    /// One line: a line break is spelled out too, so that stored text cannot pose as a line of ours.
    pub fn line(text: impl Display) -> Self {
        let mut line = String::new();
        for c in text.to_string().chars() {
            if is_hidden(c) { line.extend(c.escape_default()) } else { line.push(c) }
        }
        Self(line)
    }

    /// JSON with the same value. Serializers escape only the C0 codes, so a raw line break here is layout.
    pub fn json(json: &str) -> Self {
        let mut escaped = String::with_capacity(json.len());
        for c in json.chars() {
            if c == '\n' || !is_hidden(c) {
                escaped.push(c);
                continue;
            }
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        }
        Self(escaped)
    }

    pub fn bold(self) -> Self {
        Self(format!("\x1b[1m{}\x1b[0m", self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b[2J\r\n\u{7f}\u{9b}\u{202e}\u{200b}\u{e0041}";

    #[test]
    fn hidden_characters_are_spelled_out_and_others_kept() {
        assert_eq!(Visible::line(HOSTILE).as_str(), r"a\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}\u{200b}\u{e0041}");
        let plain = r#"naïve "हिन्दी" 東京 שלום 🙂 C:\dir"#;
        assert_eq!(Visible::line(plain).as_str(), plain);
    }

    #[test]
    fn json_keeps_its_value() {
        let json = Visible::json(&serde_json::to_string(HOSTILE).unwrap());
        assert!(json.as_str().chars().all(|c| c.is_ascii_graphic()));
        assert_eq!(serde_json::from_str::<String>(json.as_str()).unwrap(), HOSTILE);
    }
}
