//! The text of a Word document.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Cursor, Read};

use quick_xml::encoding::DecodingReader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

use super::Result;
use super::prose::{Gap, Prose};

/// Of all the parts that are read, unpacked.
const XML_BYTES: u64 = 256 << 20;
const STYLES_BYTES: u64 = 4 << 20;

/// The parts that hold text, in the order of reading. A number may follow each name.
const PARTS: [&str; 8] = [
    "word/document",
    "word/header",
    "word/footer",
    "word/footnotes",
    "word/endnotes",
    "word/comments",
    "word/diagrams/data",
    "word/charts/chart",
];

/// An archive of another sort has no text, unless it was `declared` to be a DOCX.
pub fn read(file: &[u8], declared: bool, prose: &mut Prose) -> Result {
    let mut archive = ZipArchive::new(Cursor::new(file))?;
    let names = archive.file_names_raw().enumerate();
    let mut parts: Vec<_> = names.filter_map(|(index, name)| Some((place(name)?, index))).collect();
    parts.sort_unstable();
    if !matches!(parts.first(), Some(((0, _), _))) {
        return if declared { Err("the archive holds no document".into()) } else { Ok(()) };
    }
    // Word might show the other of two parts with one name.
    if archive.has_duplicate_names() {
        return Err("two parts have the same name".into());
    }
    let styles = archive.by_name("word/styles.xml").map(|part| heading_styles(BufReader::new(part.take(STYLES_BYTES))));
    let (styles, mut room) = (styles.unwrap_or_default(), XML_BYTES);
    for (_, index) in parts {
        let part = archive.by_index(index)?;
        let size = part.size();
        room = room.checked_sub(size).ok_or("the document unpacks to too much")?;
        // One byte more lets the checksum be verified, and shows a size that was understated.
        let mut xml = part.take(size + 1);
        read_part(BufReader::new(&mut xml), &styles, prose)?;
        if xml.limit() == 0 {
            return Err("a part is larger than it says".into());
        }
    }
    Ok(())
}

fn place(name: &[u8]) -> Option<(usize, u32)> {
    let name = str::from_utf8(name).ok()?.to_ascii_lowercase().replace('\\', "/");
    let name = name.strip_suffix(".xml")?;
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((PARTS.iter().position(|part| *part == stem)?, name[stem.len()..].parse().unwrap_or(0)))
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let attribute = element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name)?;
    Some(attribute.normalized_value(XmlVersion::Explicit1_0).ok()?.into_owned())
}

fn heading_level(style: &str) -> Option<usize> {
    style.to_lowercase().strip_prefix("heading")?.trim().parse().ok()
}

/// The level of each style that is a heading, by its id. Word translates the ids, but not the names.
fn heading_styles(xml: impl BufRead) -> HashMap<String, usize> {
    let (mut reader, mut buffer) = (Reader::from_reader(DecodingReader::new(xml)), Vec::new());
    let (mut levels, mut id) = (HashMap::new(), None);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element) | Event::Empty(element)) => match element.local_name().as_ref() {
                "style" => id = attribute(&element, "styleId"),
                "name" => levels.extend(id.take().zip(attribute(&element, "val").as_deref().and_then(heading_level))),
                _ => {}
            },
            Ok(Event::Eof) | Err(_) => return levels,
            Ok(_) => {}
        }
    }
}

fn read_part(xml: impl BufRead, styles: &HashMap<String, usize>, prose: &mut Prose) -> Result {
    let mut reader = Reader::from_reader(DecodingReader::new(xml));
    reader.config_mut().expand_empty_elements = true;
    let (mut part, mut buffer) = (Part::default(), Vec::new());
    prose.gap(Gap::Paragraph);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) => {
                if element.local_name().as_ref() == "pStyle"
                    && part.cells == 0
                    && let Some(id) = attribute(&element, "val")
                {
                    prose.heading(styles.get(&id).copied().or_else(|| heading_level(&id)).unwrap_or(0));
                }
                part.open(&element, prose)?;
            }
            Event::End(element) => part.close(element.local_name().as_ref(), prose),
            Event::Text(text) => part.text(&text.xml10_content(), prose)?,
            Event::CData(text) => part.text(&text.xml10_content(), prose)?,
            Event::GeneralRef(name) => match name.resolve_char_ref()? {
                Some(c) => part.text(c.encode_utf8(&mut [0; 4]), prose)?,
                None => part.text(resolve_xml_entity(&name).ok_or("an entity is unknown")?, prose)?,
            },
            Event::Eof if part.depth > 0 => return Err("a part is cut off".into()),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

#[derive(Default)]
enum Run {
    #[default]
    Markup,
    Shown,
    /// A tracked deletion, which Word shows struck through.
    Deleted,
}

#[derive(Default)]
struct Part {
    depth: usize,
    cells: usize,
    run: Run,
    /// Whether the latest `Choice` had text. If so, its `Fallback` says the same again for older programs.
    choice_had_text: bool,
    /// The depth of such a `Fallback`, while inside it.
    repeat: Option<usize>,
}

impl Part {
    fn open(&mut self, element: &BytesStart, prose: &mut Prose) -> Result {
        self.depth += 1;
        if self.repeat.is_some() {
            return Ok(());
        }
        match element.local_name().as_ref() {
            "t" | "v" => self.run = Run::Shown,
            "delText" => self.run = Run::Deleted,
            "Choice" => self.choice_had_text = false,
            "Fallback" if self.choice_had_text => self.repeat = Some(self.depth),
            "tc" => {
                self.cells += 1;
                prose.cell();
            }
            "gridSpan" => attribute(element, "val").into_iter().for_each(|columns| prose.span(&columns)),
            "p" => prose.gap(self.paragraph_gap()),
            "tab" | "ptab" | "pt" => prose.gap(Gap::Cell),
            "br" | "cr" => prose.gap(Gap::Line),
            "tr" => {
                prose.row();
                prose.gap(Gap::Line);
            }
            "noBreakHyphen" => prose.text("-")?,
            "docPr" => describe(element, &["title", "descr"], prose)?,
            // A watermark.
            "textpath" => describe(element, &["string"], prose)?,
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, name: &str, prose: &mut Prose) {
        match (self.repeat, name) {
            (Some(depth), _) if depth == self.depth => self.repeat = None,
            (None, "tc") => self.cells = self.cells.saturating_sub(1),
            (None, "p") => {
                prose.heading(0);
                prose.gap(self.paragraph_gap());
            }
            (None, "tr") => prose.row(),
            (None, "del") => prose.end_aside(),
            _ => {}
        }
        self.run = Run::Markup;
        self.depth = self.depth.saturating_sub(1);
    }

    fn text(&mut self, text: &str, prose: &mut Prose) -> Result {
        match self.run {
            Run::Markup => {}
            Run::Shown => {
                self.choice_had_text = true;
                prose.text(text)?;
            }
            Run::Deleted => prose.aside(text),
        }
        Ok(())
    }

    /// A table's row stays on one line.
    fn paragraph_gap(&self) -> Gap {
        if self.cells > 0 { Gap::Space } else { Gap::Paragraph }
    }
}

fn describe(element: &BytesStart, attributes: &[&str], prose: &mut Prose) -> Result {
    for &name in attributes {
        if let Some(attribute) = element.try_get_attribute(name)? {
            prose.aside(&attribute.normalized_value(XmlVersion::Explicit1_0)?);
            prose.end_aside();
        }
    }
    Ok(())
}
