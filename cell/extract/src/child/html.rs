//! The text of an HTML page. It is tokenized and no tree is built, so depth costs nothing.
//!
//! Comments, and text that a style hides, are kept: a model would read them, so the reviewer must.

use std::io;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Emitter, ForwardingEmitter, Span, State, Tokenizer};

use super::Result;
use super::prose::{Gap, Prose};

pub fn read(html: &str, prose: &mut Prose) -> Result {
    let mut page = Page::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| page.take(event, prose).err());
    emitter.naively_switch_states(true);
    match Tokenizer::new_with_emitter(html, Closing { emitter, is_closed: false }).flatten().next() {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}

/// In XHTML and SVG a `<script/>` or a `<title/>` is whole, and what follows it is not its content.
struct Closing<E> {
    emitter: E,
    is_closed: bool,
}

impl<E: Emitter> ForwardingEmitter for Closing<E> {
    type Token = E::Token;

    fn inner(&mut self) -> &mut impl Emitter<Token = E::Token> {
        &mut self.emitter
    }

    fn set_self_closing(&mut self) {
        self.is_closed = true;
        self.emitter.set_self_closing();
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let is_closed = std::mem::take(&mut self.is_closed);
        self.emitter.emit_current_tag().filter(|_| !is_closed)
    }
}

#[derive(Default)]
struct Page {
    in_code: bool,
    in_input: bool,
    in_colspan: bool,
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
                match name {
                    b"tr" | b"table" => prose.row(),
                    b"td" | b"th" => prose.cell(),
                    _ => {}
                }
                prose.gap(gap_around(name));
            }
            CallbackEvent::CloseStartTag { self_closing: true } => self.in_code = false,
            CallbackEvent::EndTag { name } => {
                if name == b"table" {
                    prose.row();
                }
                self.in_code = false;
                heading(name).into_iter().for_each(|_| prose.heading(0));
                self.preformatted = self.preformatted.saturating_sub(usize::from(keeps_spaces(name)));
                prose.gap(gap_around(name));
            }
            CallbackEvent::AttributeValue { value } if self.in_colspan => prose.span(&String::from_utf8_lossy(value)),
            CallbackEvent::AttributeName { name } => {
                self.in_colspan = name == b"colspan";
                self.in_shown_attribute = matches!(name, b"alt" | b"title" | b"placeholder" | b"label" | b"aria-label")
                    || (self.in_input && name == b"value");
            }
            CallbackEvent::AttributeValue { value } if self.in_shown_attribute => {
                prose.aside(&String::from_utf8_lossy(value));
                prose.end_aside();
            }
            CallbackEvent::Comment { value } if !is_markup(value) => {
                prose.aside(String::from_utf8_lossy(value).trim());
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

/// An XML declaration, or the mark around what only some browsers show, which the tokenizer takes for comments.
fn is_markup(comment: &[u8]) -> bool {
    let is_condition = comment.starts_with(b"[if ") && !comment.contains(&b'>') || comment == b"[endif]";
    comment.len() < 80 && (is_condition || comment.starts_with(b"?xml version="))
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
