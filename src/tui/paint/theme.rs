//! Colours and marks. The colours are mid-tones, which read on dark and light backgrounds alike.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;

use crate::diagnose::Health;

const fn tone(index: u8) -> Style {
    Style::new().fg(Color::Indexed(index))
}

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const MUTED: Style = tone(244);
pub const BORDER: Style = tone(243);
pub const ACCENT: Style = tone(32);
pub const KEY: Style = ACCENT.add_modifier(Modifier::BOLD);
pub const SELECTED: Style = KEY.add_modifier(Modifier::REVERSED);
pub const GOOD: Style = tone(35);
pub const WARNING: Style = tone(172);
pub const CRITICAL: Style = tone(197);
pub const UNKNOWN: Style = tone(134);
pub const CODE: Style = tone(31);

/// Tells neighbouring topics apart, in colours that no verdict uses.
pub fn topic(index: usize) -> Style {
    [ACCENT, tone(37), tone(99)][index % 3]
}

pub fn health(health: Health) -> Style {
    match health {
        Health::Silenced | Health::TooEarly => MUTED,
        Health::Healthy => GOOD,
        Health::Info => ACCENT,
        Health::Unknown => UNKNOWN,
        Health::Warning => WARNING,
        Health::Critical => CRITICAL,
    }
}

/// A shape for each verdict, so that colour is never the only signal.
pub fn mark(of: Health) -> Span<'static> {
    let shape = match of {
        Health::Silenced => "-",
        Health::Healthy => "●",
        Health::Info => "i",
        Health::TooEarly => "○",
        Health::Unknown => "?",
        Health::Warning => "▲",
        Health::Critical => "✖",
    };
    Span::styled(shape, health(of))
}

pub fn badge(text: &str, style: Style) -> Span<'static> {
    let style = style.add_modifier(Modifier::BOLD | Modifier::REVERSED);
    Span::styled(format!(" {text} "), style)
}

pub fn health_badge(of: Health) -> Span<'static> {
    badge(&of.name().to_uppercase(), health(of))
}

pub fn muted(text: impl Into<String>) -> Span<'static> {
    Span::styled(text.into(), MUTED)
}

pub fn strong(text: impl Into<String>) -> Span<'static> {
    Span::styled(text.into(), STRONG)
}
