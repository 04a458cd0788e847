//! Where everything goes on the screen.

use oml_domain::review::Decision;
use ratatui::{
    Frame,
    layout::{Constraint::*, Layout},
    style::{Style, Stylize},
    text::Line,
    widgets::{Block, Borders, List, ListState, Paragraph},
};

use super::{
    page::{Page, visible},
    queue::{Item, Queue},
};

/// From this many columns on, the queue stands beside the claim and not above it.
const WIDE: u16 = 110;

/// How the reviewer is looking at one item.
#[derive(Default)]
pub struct View {
    pub at: usize,
    pub top: usize,
    /// As of the last drawing.
    pub rows: usize,
    /// Whether all of the matter has been on the screen.
    pub is_read: bool,
    /// A decision that waits for Enter, and what has been typed since.
    pub asked: Option<(Decision, String)>,
    pub said: String,
    lines_seen: usize,
    page: Option<(u16, Page)>,
}

impl View {
    pub fn of(at: usize, said: String) -> Self {
        Self { at, said, ..Self::default() }
    }

    /// The first line that has not been on the screen.
    pub fn unread(&self) -> usize {
        self.lines_seen
    }

    pub fn draw(&mut self, frame: &mut Frame, queue: &Queue) {
        let [header, body, status, keys] =
            Layout::vertical([Length(1), Fill(1), Length(2), Length(1)]).areas(frame.area());
        let ([list, detail], edge) = match body.width {
            WIDE.. => (Layout::horizontal([Percentage(30), Fill(1)]).spacing(1).areas(body), Borders::RIGHT),
            _ => {
                (Layout::vertical([Length(queue.items.len().min(3) as u16 + 1), Fill(1)]).areas(body), Borders::BOTTOM)
            }
        };
        let tally = format!(
            " Review   {} of {} in hand   {} approved   {} rejected",
            self.at + 1,
            queue.items.len(),
            queue.approved,
            queue.rejected
        );
        frame.render_widget(Line::from(tally).reversed(), header);
        let headlines = List::new(queue.items.iter().map(|item| Line::from(visible(&item.headline(), Style::new()))));
        let headlines = headlines.highlight_symbol("> ").highlight_style(Style::new().bold()).scroll_padding(1);
        frame.render_stateful_widget(
            headlines.block(Block::new().borders(edge).border_style(Style::new().dim())),
            list,
            &mut ListState::default().with_selected(Some(self.at)),
        );

        if self.page.take_if(|(width, _)| *width != detail.width).is_some() {
            (self.top, self.lines_seen) = (0, 0);
        }
        let item = &queue.items[self.at];
        let (_, page) = self.page.get_or_insert_with(|| (detail.width, item.page(detail.width.into())));
        self.rows = detail.height.into();
        self.top = self.top.min(page.lines.len().saturating_sub(self.rows));
        let bottom = page.lines.len().min(self.top + self.rows);
        if self.top <= self.lines_seen {
            self.lines_seen = self.lines_seen.max(bottom);
        }
        self.is_read |= self.lines_seen >= page.matter;
        frame.render_widget(Paragraph::new(page.lines[self.top..bottom].to_vec()), detail);

        let below = page.lines.len() - bottom;
        let rule = Block::new().borders(Borders::TOP).border_style(Style::new().dim());
        let rule =
            if below > 0 { rule.title(Line::from(format!(" {below} more lines ")).right_aligned()) } else { rule };
        let line = match (&self.asked, item) {
            (Some((_, reason)), Item::Claim(..)) => format!("Reason, for the author: {reason}"),
            (Some((Decision::Approve, _)), _) => "Ratify it? ".to_owned(),
            (Some((Decision::Reject, _)), _) => "Decline it? ".to_owned(),
            (None, _) => self.said.clone(),
        };
        let line = Line::from(visible(&line, Style::new().bold()));
        let width = u16::try_from(line.width()).unwrap_or(u16::MAX);
        let shift = if self.asked.is_some() { width.saturating_sub(status.width.saturating_sub(1)) } else { 0 };
        frame.render_widget(Paragraph::new(line).scroll((0, shift)).block(rule), status);
        if self.asked.is_some() {
            frame.set_cursor_position((width - shift, status.y + 1));
        }
        let choices = match item {
            _ if self.asked.is_some() => return frame.render_widget(Line::from("Enter confirm   Esc go back"), keys),
            Item::Claim(..) if self.is_read => "a approve   r reject",
            Item::Proposal(..) if self.is_read => "a ratify   r decline",
            _ => "a read on   r reject",
        };
        frame.render_widget(Line::from(format!("{choices}   s skip   p previous   ↑↓ space scroll   q quit")), keys);
    }
}
