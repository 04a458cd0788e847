//! Passages that know their headings. Extractors write the headings of other formats as Markdown's.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::windows::windows;

/// A longer line is a paragraph, whatever marks it.
const HEADING_BYTES: usize = 300;
/// With more than this, the marks are not headings but, say, the comments of a script.
const MOST_HEADINGS: usize = 4000;

/// Where a passage lies in its text, in bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Passage {
    pub span: Range<usize>,
    /// The headings that it is under, outermost first.
    pub headings: Vec<Range<usize>>,
}

impl Passage {
    pub fn headings_in<'a>(&self, text: &'a str) -> Vec<&'a str> {
        self.headings.iter().filter_map(|heading| text.get(heading.clone())).collect()
    }
}

struct Heading {
    level: HeadingLevel,
    /// With its marks.
    block: Range<usize>,
    words: Range<usize>,
}

fn headings(text: &str) -> Vec<Heading> {
    if !(text.contains('#') || text.contains("\n=") || text.contains("\n-")) {
        return Vec::new();
    }
    let (mut found, mut words) = (Vec::new(), None::<Range<usize>>);
    for (event, span) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => words = None,
            Event::End(TagEnd::Heading(level)) => {
                let words = words.take().filter(|words| words.len() <= HEADING_BYTES);
                found.extend(words.map(|words| Heading { level, block: span, words }));
            }
            _ => words = Some(words.map_or(span.clone(), |so_far| so_far.start..so_far.end.max(span.end))),
        }
    }
    if found.len() > MOST_HEADINGS { Vec::new() } else { found }
}

/// In order and without overlap, they cover all of `text` but the white space around them. Each fits the embedder's
/// window, and lies within one section. A heading goes with the text after it.
pub fn passages(text: &str) -> Vec<Passage> {
    let (mut passages, mut path) = (Vec::new(), Vec::<Heading>::new());
    let mut cut = |section: Range<usize>, path: &[Heading]| {
        passages.extend(windows(&text[section.clone()]).into_iter().map(|span| Passage {
            span: section.start + span.start..section.start + span.end,
            headings: path.iter().map(|heading| heading.words.clone()).collect(),
        }));
    };
    let (mut start, mut body) = (0, 0);
    for heading in headings(text) {
        if !text[body.min(heading.block.start)..heading.block.start].trim().is_empty() {
            cut(start..heading.block.start, &path);
            start = heading.block.start;
        }
        body = heading.block.end;
        path.retain(|outer| outer.level < heading.level);
        path.push(heading);
    }
    cut(start..text.len(), &path);
    passages
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_passage_knows_the_headings_above_it() {
        let text =
            "Intro.\n\n# Runbook\n\n## Backups *now*\r\n\r\nNightly.\n```\n# a comment\n```\n\nRestores\n---\nAsk.";
        let found: Vec<_> = passages(text).iter().map(|one| (&text[one.span.clone()], one.headings_in(text))).collect();
        assert_eq!(found[0], ("Intro.", vec![]));
        assert!(found[1].0.starts_with("# Runbook") && found[1].0.ends_with("```"));
        assert_eq!(found[1].1, ["Runbook", "Backups *now*"]);
        assert_eq!(found[2..], [("Restores\n---\nAsk.", vec!["Runbook", "Restores"])]);
    }

    proptest! {
        #![proptest_config(crate::properties::seeded(256))]

        #[test]
        fn passages_lose_no_word(text in "(# |## |> |- |===|---|```|é |ab|\n|\n\n|\r\n){0,40}") {
            let kept: String = passages(&text).iter().map(|passage| &text[passage.span.clone()]).collect();
            prop_assert_eq!(kept.replace(char::is_whitespace, ""), text.replace(char::is_whitespace, ""));
        }
    }
}
