//! A page: front matter, a block of links, and the text. Its checksum tells whether a person has changed it.

use std::path::Path;

use anyhow::{Context, Result};
use oml_api::{crypto::sha256, memories::Memory};
use oml_domain::{MemoryId, Name, Timestamp, claim::nfc};
use serde::{Deserialize, Serialize};

pub const INDEX: &str = "index.md";
/// Before the name of a page that a person has added, as the key of its memory.
pub const KEY_PREFIX: &str = "wiki:";
const FENCE: &str = "---\n";
const CHECKSUM: &str = "checksum: ";
const LINKS: [&str; 2] = ["<!-- oml:links -->\n", "<!-- /oml:links -->\n"];

/// What a person may change, besides the text. Other names are some editor's own, and are passed over.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Front {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<MemoryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entities: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_from: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Timestamp>,
}

#[derive(Default, PartialEq)]
pub struct Page {
    pub front: Front,
    pub text: String,
}

/// A Markdown file of the folder.
pub struct Saved {
    pub name: String,
    pub page: Result<Page>,
    /// Whether it is other than an export wrote it.
    pub is_edited: bool,
}

impl Page {
    pub fn of(Memory { id, claim, envelope, .. }: &Memory) -> Self {
        let some = |labels: &Vec<String>| (!labels.is_empty()).then(|| labels.clone());
        let front = Front {
            id: Some(*id),
            kind: Some(envelope.kind.clone()),
            title: claim.title.clone(),
            subject: claim.subject.clone(),
            tags: some(&claim.tags),
            entities: some(&claim.entities),
            valid_from: envelope.valid_from,
            valid_until: envelope.valid_until,
        };
        Self { front, text: plain(&claim.text).trim_matches('\n').to_owned() }
    }

    /// Whether a memory says what this does, whichever id it has.
    pub fn is_said_by(&self, memory: &Memory) -> bool {
        let mut other = Self::of(memory);
        other.front.id = self.front.id;
        // A correction inherits these where it names none.
        other.front.kind.take_if(|_| self.front.kind.is_none());
        other.front.subject.take_if(|_| self.front.subject.is_none());
        other.front.tags = other.front.tags.or(self.front.tags.clone().filter(Vec::is_empty));
        other.front.entities = other.front.entities.or(self.front.entities.clone().filter(Vec::is_empty));
        other == *self
    }

    /// `links` is Markdown, a line to each.
    pub fn render(&self, links: &[String]) -> Result<String> {
        let front = if self.front == Front::default() { String::new() } else { serde_norway::to_string(&self.front)? };
        let links =
            if links.is_empty() { String::new() } else { format!("{}{}\n{}\n", LINKS[0], links.join("\n"), LINKS[1]) };
        let rest = format!("{front}{FENCE}\n{links}{}\n", escape(&self.text));
        Ok(format!("{FENCE}{CHECKSUM}{}\n{rest}", checksum(&rest)))
    }

    fn parse(file: &str) -> Result<Self> {
        let lines: Vec<_> = file.split_inclusive('\n').skip_while(|line| line.trim().is_empty()).collect();
        let mut fences = (0..lines.len()).filter(|at| lines[*at].trim_end() == FENCE.trim_end());
        let (front, body) = match (fences.next(), fences.next()) {
            (Some(0), Some(end)) => {
                let yaml: String = lines[..end].iter().copied().map(with_small_name).collect();
                let front: Option<Front> = serde_norway::from_str(&yaml).context("Its front matter cannot be read")?;
                (front.unwrap_or_default(), &lines[end + 1..])
            }
            _ => (Front::default(), &lines[..]),
        };
        let [open, close] = LINKS.map(|mark| body.iter().position(|line| line.trim_end() == mark.trim_end()));
        let body = match open.zip(close).filter(|(open, close)| open < close) {
            Some((open, close)) => body[..open].concat() + &body[close + 1..].concat(),
            None => body.concat(),
        };
        Ok(Self { front, text: nfc(unescape(body.trim_matches('\n'))) })
    }
}

/// As it was before an editor or git gave it a byte order mark or other line ends.
fn plain(file: &str) -> String {
    file.trim_start_matches('\u{feff}')
        .split('\n')
        .map(|line| line.trim_end_matches('\r'))
        .collect::<Vec<_>>()
        .join("\n")
        .replace('\r', "\n")
}

/// A line of front matter, with `Title:` as `title:`.
fn with_small_name(line: &str) -> String {
    let end = line.find(|c: char| !c.is_ascii_alphabetic() && c != '_').filter(|end| line[*end..].starts_with(':'));
    let (name, rest) = line.split_at(end.unwrap_or(0));
    name.to_lowercase() + rest
}

/// A letter first, so that YAML never takes it for a number.
fn checksum(rest: &str) -> String {
    format!("x{:.16}", sha256(&[rest.as_bytes()]).to_string())
}

fn is_as_written(file: &str) -> bool {
    let sealed = file.strip_prefix(FENCE).and_then(|rest| rest.strip_prefix(CHECKSUM)?.split_once('\n'));
    sealed.is_some_and(|(sum, rest)| sum == checksum(rest))
}

/// Stored text may have headings and lists, but must not become a tag, a link or an image.
const ACTIVE: [char; 2] = ['<', '['];

fn escape(text: &str) -> String {
    rewrite(text, |backslashes| 2 * backslashes + 1)
}

fn unescape(text: &str) -> String {
    rewrite(text, |backslashes| backslashes / 2)
}

/// Changes the number of backslashes before each active character.
fn rewrite(text: &str, count: fn(usize) -> usize) -> String {
    let piece = |piece: &str| match piece.strip_suffix(ACTIVE) {
        Some(before) => {
            let bare = before.trim_end_matches('\\');
            [bare, &"\\".repeat(count(before.len() - bare.len())), &piece[before.len()..]].concat()
        }
        None => piece.to_owned(),
    };
    text.split_inclusive(ACTIVE).map(piece).collect()
}

/// In the order of their names.
pub fn read_all(folder: &Path) -> Result<Vec<Saved>> {
    let mut saved = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("Cannot read {}", folder.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.to_lowercase().ends_with(".md") && !name.starts_with('.') {
            let file = if entry.file_type()?.is_file() {
                std::fs::read_to_string(entry.path())
            } else {
                Err(std::io::Error::other("it is a link or a folder"))
            };
            let file = file.map(|file| plain(&file)).context("Cannot read it as UTF-8 text");
            saved.push(Saved {
                name,
                is_edited: !file.as_deref().is_ok_and(is_as_written),
                page: file.and_then(|file| Page::parse(&file)),
            });
        }
    }
    saved.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(saved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was_and_none_becomes_markup() {
        for text in [
            "<img src=x> ![a](b)",
            r"\<a \\[b] C:\dir\",
            "---\nid: 1\n---",
            "<!-- oml:links -->\nx\n<!-- /oml:links -->",
            "  # é",
        ] {
            let front = Front { title: Some("007: yes\n---\n<b>".to_owned()), ..Front::default() };
            let page = Page { front, text: text.to_owned() };
            let file = page.render(&["- [a](a.md)".to_owned()]).unwrap();
            let saved = plain(&format!("\u{feff}{}", file.replace('\n', "\r\n")));
            assert!(is_as_written(&saved) && Page::parse(&saved).unwrap() == page, "{file}");
            let sloppy = format!(" \n{}", file.replacen("title:", "Title:", 1)).replace('\n', "\r");
            assert!(Page::parse(&plain(&sloppy)).unwrap() == page, "{sloppy}");
            assert!(!is_as_written(&(saved + "More.")));
        }
        assert_eq!(escape(r"<b> \[x]"), r"\<b> \\\[x]");
    }
}
