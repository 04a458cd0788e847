//! The text of an HTML page. It is tokenized and no tree is built, so depth costs nothing.
//!
//! Text that a style hides is kept: a model would read it, so the reviewer must.

use std::io;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

use super::Result;
use super::prose::{Gap, Prose};

pub fn read(html: &str, prose: &mut Prose) -> Result {
    let mut page = Page::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| page.take(event, prose).err());
    emitter.naively_switch_states(true);
    match Tokenizer::new_with_emitter(html, emitter).flatten().next() {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}

#[derive(Default)]
struct Page {
    in_code: bool,
    in_input: bool,
    in_shown_attribute: bool,
    preformatted: usize,
}

impl Page {
    fn take(&mut self, event: CallbackEvent<'_>, prose: &mut Prose) -> io::Result<()> {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                // The tokenizer gives the content of these as one string, up to their end tag.
                self.in_code = matches!(name, b"script" | b"style" | b"noscript" | b"iframe" | b"noembed");
                self.in_input = name == b"input";
                self.preformatted += usize::from(keeps_spaces(name));
                heading(name).into_iter().for_each(|level| prose.heading(level));
                prose.gap(gap_around(name));
            }
            CallbackEvent::EndTag { name } => {
                self.in_code = false;
                heading(name).into_iter().for_each(|_| prose.heading(0));
                self.preformatted = self.preformatted.saturating_sub(usize::from(keeps_spaces(name)));
                prose.gap(gap_around(name));
            }
            CallbackEvent::AttributeName { name } => {
                self.in_shown_attribute = matches!(name, b"alt" | b"title" | b"placeholder" | b"label" | b"aria-label")
                    || (self.in_input && name == b"value");
            }
            CallbackEvent::AttributeValue { value } if self.in_shown_attribute => {
                prose.aside(&String::from_utf8_lossy(value));
                prose.end_aside();
            }
            CallbackEvent::String { .. } if self.in_code => {}
            CallbackEvent::String { value } if self.preformatted > 0 => prose.text(&String::from_utf8_lossy(value))?,
            CallbackEvent::String { value } => {
                let text = String::from_utf8_lossy(value);
                for (index, word) in text.split(|c: char| c.is_ascii_whitespace() || c == '\u{a0}').enumerate() {
                    prose.gap(if index == 0 { Gap::None } else { Gap::Space });
                    prose.text(word)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn heading(element: &[u8]) -> Option<usize> {
    if let [b'h', level @ b'1'..=b'6'] = element { Some(usize::from(level - b'0')) } else { None }
}

fn keeps_spaces(element: &[u8]) -> bool {
    matches!(element, b"pre" | b"textarea")
}

fn gap_around(element: &[u8]) -> Gap {
    match element {
        b"p" | b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6" | b"title" | b"pre" | b"blockquote" | b"table" | b"ul"
        | b"ol" | b"dl" | b"hr" | b"section" | b"article" | b"header" | b"footer" | b"main" | b"nav" | b"aside"
        | b"figure" | b"form" => Gap::Paragraph,
        b"br" | b"div" | b"li" | b"dt" | b"dd" | b"tr" | b"caption" | b"figcaption" | b"address" | b"details"
        | b"summary" | b"dialog" | b"fieldset" | b"legend" | b"option" | b"textarea" | b"center" | b"text" => Gap::Line,
        b"td" | b"th" => Gap::Cell,
        b"img" | b"input" | b"button" | b"select" | b"label" | b"rt" => Gap::Space,
        _ => Gap::None,
    }
}
