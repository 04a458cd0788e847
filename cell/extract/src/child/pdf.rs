//! The text of a PDF. A page only places glyphs, so words and lines are told from the distances between them.

use std::collections::BTreeMap;

use encoding_rs::WINDOWS_1252;
use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Stream};
use hayro_interpret::hayro_syntax::{Pdf, page::Page};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, interpret_page,
};

use super::Result;
use super::prose::{Gap, Prose};

const UNITS_PER_EM: f64 = 1000.0;

// In ems: more than any kerning, more than a superscript's rise, and more than the step between lines.
const WORD_GAP: f64 = 0.15;
const LINE_GAP: f64 = 0.7;
const PARAGRAPH_GAP: f64 = 1.8;

/// How many times the size of the body's type that of a heading is, by level.
const HEADING_SIZES: [f64; 3] = [1.6, 1.3, 1.15];
const HEADING_BYTES: usize = 200;

pub fn read(file: Vec<u8>, prose: &mut Prose) -> Result {
    // The parser mends what it can, and would pass the first half of a file off as all of it.
    let end = file.iter().rposition(|&byte| byte > b' ').map_or(0, |last| last + 1);
    let mut whole = file[end.saturating_sub(1024)..end].windows(5).any(|bytes| bytes == b"%%EOF");
    let pdf = Pdf::new(file).map_err(|error| format!("{error:?}"))?;
    let cache = InterpreterCache::new();
    let mut sheet = Sheet::default();
    for page in pdf.pages().iter() {
        let bounds = page.media_box();
        let bounds = Rect::new(bounds.x0, bounds.y0, bounds.x1, bounds.y1);
        let mut context = Context::new(Affine::IDENTITY, bounds, &cache, pdf.xref(), InterpreterSettings::default());
        interpret_page(page, &mut context, &mut sheet);
        whole &= page.page_stream().is_some() || page.raw().get::<Stream>("Contents").is_none();
        prose.text(sheet.turn().trim())?;
        notes(page, prose);
        prose.gap(Gap::Paragraph);
    }
    if !whole || pdf.pages().is_empty() {
        Err("a part is missing".into())
    } else if sheet.unknown_glyphs > sheet.known_glyphs {
        Err("the fonts do not say which characters they draw".into())
    } else {
        Ok(())
    }
}

/// Comments, and the values of form fields that leave their drawing to the viewer.
fn notes(page: &Page, prose: &mut Prose) {
    for note in page.raw().get::<Array>("Annots").iter().flat_map(Array::filter_iter::<Dict>) {
        let value = note.get::<object::String>("V").filter(|_| !note.contains_key("AP"));
        if let Some(text) = note.get::<object::String>("Contents").or(value) {
            // Without a byte order mark this is PDFDocEncoding, whose letters are those of Latin-1.
            prose.aside(&WINDOWS_1252.decode(&text).0);
            prose.end_aside();
        }
    }
}

/// Where a glyph stands on the page.
#[derive(Clone, Copy)]
struct Place {
    start: Point,
    end: Point,
    direction: Vec2,
    em: f64,
    /// Of its type, in tenths of a point.
    size: u32,
}

impl Place {
    fn of(glyph: &Glyph, transform: Affine, mode: WritingMode) -> Self {
        let width = match glyph {
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let (axis, advance) = match mode {
            WritingMode::Horizontal => (Vec2::new(1.0, 0.0), width.map_or(UNITS_PER_EM / 2.0, f64::from)),
            WritingMode::Vertical => (Vec2::new(0.0, -1.0), UNITS_PER_EM),
        };
        let start = transform * Point::ZERO;
        let unit = transform * axis.to_point() - start;
        let em = unit.length() * UNITS_PER_EM.max(advance);
        Self {
            start,
            end: start + unit * advance,
            direction: unit.normalize(),
            em,
            size: (unit.length() * UNITS_PER_EM * 10.0).round() as u32,
        }
    }

    fn gap_to(&self, next: &Self) -> Gap {
        let step = (next.start - self.end) / self.em.max(next.em);
        let (along, across) = (step.dot(self.direction), step.cross(self.direction).abs());
        if across > PARAGRAPH_GAP {
            Gap::Paragraph
        } else if across > LINE_GAP {
            Gap::Line
        } else if (-2.0..WORD_GAP).contains(&along) {
            Gap::None
        } else {
            Gap::Space
        }
    }
}

/// Collects a page's text in the order of drawing, which keeps columns apart.
#[derive(Default)]
struct Sheet {
    text: String,
    last_glyph: Option<Place>,
    last_run: Option<(Point, Vec<u32>)>,
    known_glyphs: usize,
    unknown_glyphs: usize,
    /// Where in `text` a line starts in another size than the line before, and that size.
    blocks: Vec<(usize, u32)>,
    /// How many glyphs of each size there have been, on all pages so far.
    sizes: BTreeMap<u32, usize>,
}

impl Sheet {
    fn turn(&mut self) -> String {
        (self.last_glyph, self.last_run) = (None, None);
        let (text, blocks) = (std::mem::take(&mut self.text), std::mem::take(&mut self.blocks));
        let body = self.sizes.iter().max_by_key(|(_, count)| **count).map_or(0.0, |(size, _)| f64::from(*size));
        let ends = blocks.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
        let marked = blocks.iter().zip(ends).map(|((start, size), end)| {
            let block = &text[*start..end];
            match HEADING_SIZES
                .iter()
                .position(|times| f64::from(*size) >= times * body)
                .filter(|_| block.len() <= HEADING_BYTES)
            {
                Some(level) => {
                    format!("\n{} {}\n\n", "#".repeat(level + 1), Vec::from_iter(block.split_whitespace()).join(" "))
                }
                None => block.to_owned(),
            }
        });
        marked.collect()
    }

    fn write(&mut self, letters: &str, place: Place) {
        if letters.trim().is_empty() {
            // A space does not count as a place, so that one at the end of a line hides no hyphen.
            return self.separate(Gap::Space, letters);
        }
        let gap = self.last_glyph.replace(place).map(|last| last.gap_to(&place));
        gap.into_iter().for_each(|gap| self.separate(gap, letters));
        if gap.is_none_or(|gap| gap >= Gap::Line) && self.blocks.last().is_none_or(|(_, size)| *size != place.size) {
            self.blocks.push((self.text.len(), place.size));
        }
        *self.sizes.entry(place.size).or_default() += 1;
        for letter in letters.chars() {
            match letter {
                'ﬀ' => self.text.push_str("ff"),
                'ﬁ' => self.text.push_str("fi"),
                'ﬂ' => self.text.push_str("fl"),
                'ﬃ' => self.text.push_str("ffi"),
                'ﬄ' => self.text.push_str("ffl"),
                'ﬅ' | 'ﬆ' => self.text.push_str("st"),
                _ => self.text.push(letter),
            }
        }
    }

    fn separate(&mut self, gap: Gap, next: &str) {
        if gap == Gap::None {
            return;
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        let continues = next.starts_with(char::is_lowercase);
        let stem = self.text.strip_suffix(['-', '\u{2010}', '\u{ad}']);
        match (gap, stem) {
            (Gap::Line | Gap::Paragraph, Some(stem)) if continues && stem.ends_with(char::is_alphabetic) => {
                self.text.truncate(stem.len());
            }
            (Gap::Paragraph, _) => self.text.push_str("\n\n"),
            // A line that ends inside a sentence was only wrapped.
            (Gap::Line, _) if !continues && !self.text.ends_with(|c: char| c.is_lowercase() || c == ',') => {
                self.text.push('\n');
            }
            _ => self.text.push(' '),
        }
    }
}

impl Device<'_> for Sheet {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        let place = |glyph, transform| Place::of(glyph, props.transform * transform, run.writing_mode());
        let Some(first) = run.glyphs().first().map(|glyph| place(glyph, glyph.transform())) else { return };
        let codes: Vec<_> = run.glyphs().iter().map(|glyph| glyph.char_code()).collect();
        // Outlined and falsely bold text is drawn twice on one spot.
        if self.last_run.as_ref().is_some_and(|(at, last)| *last == codes && at.distance(first.start) < first.em / 10.0)
        {
            return;
        }
        self.last_run = Some((first.start, codes));
        for glyph in run.glyphs() {
            let letters = match glyph.as_unicode() {
                Some(BfString::Char(letter)) => letter.to_string(),
                Some(BfString::String(letters)) => letters,
                None => {
                    self.unknown_glyphs += 1;
                    continue;
                }
            };
            self.known_glyphs += 1;
            self.write(&letters, place(glyph, glyph.transform()));
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {}
    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_transparency_group(&mut self) {}
}
