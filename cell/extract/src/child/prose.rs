//! The text that the parsers write, with one separator between any two runs.

use std::io::{self, Write};

/// Where several meet, the widest stands for all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

/// Word's limit.
const WIDEST: usize = 63;

pub struct Prose<'a> {
    output: &'a mut dyn Write,
    /// `None` until there is some text.
    gap: Option<Gap>,
    aside: String,
    /// The level of the heading that the next text starts, or 0.
    heading: usize,
    /// How many columns further the next text stands. `None` before a row's first cell.
    columns: Option<usize>,
    /// How many columns the current cell takes.
    span: usize,
}

impl<'a> Prose<'a> {
    pub fn new(output: &'a mut dyn Write) -> Self {
        Self { output, gap: None, aside: String::new(), heading: 0, columns: None, span: 1 }
    }

    pub fn text(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        if self.gap >= Some(Gap::Line) {
            self.write_aside()?;
        }
        let columns = self.columns.as_mut().map_or(0, std::mem::take);
        self.output.write_all(match self.gap.replace(Gap::None) {
            None | Some(Gap::None) => b"",
            Some(Gap::Space | Gap::Cell) if columns > 0 => b"",
            Some(Gap::Space) => b" ",
            Some(Gap::Cell) => b"\t",
            Some(Gap::Line) => b"\n",
            Some(Gap::Paragraph) => b"\n\n",
        })?;
        if let level @ 1.. = std::mem::take(&mut self.heading) {
            write!(self.output, "{} ", "#".repeat(level.min(6)))?;
        } else {
            self.output.write_all(&b"\t".repeat(columns))?;
        }
        self.output.write_all(text.as_bytes())
    }

    /// Marks the next text as a heading, in the way of Markdown. Level 0 takes that back.
    pub fn heading(&mut self, level: usize) {
        self.heading = level;
    }

    /// Begins or ends a table's row.
    pub fn row(&mut self) {
        self.columns = None;
    }

    /// Begins a cell. An empty one keeps its place, so that no value moves under another heading.
    pub fn cell(&mut self) {
        self.columns = Some(self.columns.map_or(0, |columns| columns + self.span));
        self.span = 1;
    }

    /// Says how many columns the current cell takes.
    pub fn span(&mut self, columns: &str) {
        self.span = columns.trim().parse().map_or(1, |columns: usize| columns.clamp(1, WIDEST));
    }

    pub fn gap(&mut self, gap: Gap) {
        self.gap = self.gap.map(|pending| pending.max(gap));
    }

    /// Text such as a picture's description. It waits for the end of the line, so that it splits no sentence.
    pub fn aside(&mut self, text: &str) {
        self.aside.push_str(text);
    }

    pub fn end_aside(&mut self) {
        if !self.aside.is_empty() && !self.aside.ends_with('\n') {
            self.aside.push('\n');
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_aside()?;
        self.output.flush()
    }

    fn write_aside(&mut self) -> io::Result<()> {
        let aside = std::mem::take(&mut self.aside);
        match (aside.trim(), self.gap) {
            ("", _) => Ok(()),
            (aside, None) => write!(self.output, "{aside}"),
            (aside, Some(_)) => write!(self.output, "\n{aside}"),
        }
    }
}
