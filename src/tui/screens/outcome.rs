//! Did it work? A change that we watched, beside what the plan predicted.

use ratatui::text::{Line, Span};

use crate::advise::{Outcome, OutcomeRow};
use crate::tui::paint::{text, theme};

pub fn summary(outcome: &Outcome) -> String {
    format!("{} at {}. {}", outcome.change, outcome.at, outcome.verdict)
}

pub fn lines(outcome: &Outcome, width: usize) -> Vec<Line<'static>> {
    let label = Span::styled("Did it work?  ", theme::KEY);
    let mut lines = text::hang(label, &summary(outcome), theme::STRONG, width);
    let label_width = outcome.rows.iter().map(|row| row.label.len()).max().unwrap_or(0).max(12);
    let each = (width.saturating_sub(label_width) / 3).saturating_sub(2).min(28);
    let line = |cells: [Span<'static>; 4]| {
        text::columns(cells.into_iter().map(Line::from).zip([label_width, each, each, each]), 2)
    };
    lines.push(line(["", "BEFORE", "PREDICTED", "AFTER"].map(theme::muted)));
    let row = |row: &OutcomeRow| {
        line([
            theme::muted(row.label),
            row.before.clone().into(),
            row.predicted.clone().into(),
            theme::strong(&row.after),
        ])
    };
    lines.extend(outcome.rows.iter().map(row));
    lines
}
