//! What surrounds every screen: header, alerts, the companion's panel, footer and pop-ups.

mod footer;
mod header;
mod overlay;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};

use super::dashboard::Mode;
use super::paint::{self, inset, take_bottom, take_top, text, theme};
use super::{Dashboard, Panel};
use crate::model::Name;

const SMALLEST: (u16, u16) = (60, 16);

impl Dashboard {
    pub fn draw(&mut self, frame: &mut Frame) {
        self.dirty = false;
        let area = frame.area();
        let buf = frame.buffer_mut();
        let (columns, rows) = SMALLEST;
        if area.width < columns || area.height < rows {
            let message = format!("Window too small: whylag needs {columns}x{rows}. q quits.");
            paint::placeholder(&message, area, buf);
        } else {
            self.draw_all(area, buf);
        }
        self.look.apply(buf);
    }

    fn draw_all(&mut self, mut area: Rect, buf: &mut Buffer) {
        let keys = self.keys();
        header::draw(&self.store, &self.trail, &mut area, buf);
        match (&self.mode, &self.notice) {
            (Mode::Filtering(input), _) => footer::prompt(input, &mut area, buf),
            (_, Some((notice, _))) => footer::notice(notice, &mut area, buf),
            _ => footer::keys(&keys, self.trail.filter(), &mut area, buf),
        }
        footer::scrub_bar(&self.store, &mut area, buf);
        let page = area;
        if let Some(companion) = &self.companion {
            companion_panel(&companion.panel(), &mut area, buf);
        }
        self.trail.draw(&self.store, self.look, area, buf);
        if let Some(open) = &mut self.popup {
            overlay::popup(open, page, buf);
        } else if let Mode::Help { top } = &mut self.mode {
            overlay::help(&keys, top, page, buf);
        }
    }
}

/// An exercise may come from a file, so its text is treated as a name is.
fn inert(text: &str) -> String {
    let lines: Vec<String> = text
        .lines()
        .map(|line| match line {
            "" => String::new(),
            line => Name::from(line).to_string(),
        })
        .collect();
    lines.join("\n")
}

fn companion_panel(panel: &Panel, area: &mut Rect, buf: &mut Buffer) {
    let (style, mark) = match panel.goal_met {
        true => (theme::GOOD, "✓ "),
        false => (theme::ACCENT, ""),
    };
    let indent = (panel.rows.iter().map(|(label, _)| Span::raw(label).width())).max();
    let indent = indent.unwrap_or(0) + 2;
    let width = usize::from(area.width).saturating_sub(4);
    let most = usize::from(area.height) / 4;
    let each = (most / panel.rows.len().max(1)).max(1) + 1;
    let mut spare = most.saturating_sub(panel.rows.len());
    let mut lines = Vec::new();
    for (label, value) in &panel.rows {
        let label = Span::styled(format!("{:indent$}", inert(label)), style.bold());
        let row = text::hang(label, &inert(value), theme::PLAIN, width);
        let row = text::limit(row, each.min(spare + 1));
        spare -= row.len().saturating_sub(1);
        lines.extend(row);
    }
    let mut room = take_bottom(area, lines.len().min(most) + 1);
    let rule = take_top(&mut room, 1);
    let border = Block::new().borders(Borders::TOP).border_style(style);
    border.render(rule, buf);
    let title = Span::styled(format!("{mark}{}", inert(&panel.title)), style.bold());
    paint::caption(title.into(), Line::default(), rule, buf);
    paint::put_lines(lines, inset(room, 2), buf);
}
