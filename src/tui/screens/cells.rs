//! How a flow's figures look in every table. Unknown is `?`, and never a zero.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::history::{CatchUp, Flow, Pace, Pulse};
use crate::model::{Time, figures};
use crate::tui::paint::series::{self, Period};
use crate::tui::paint::{bars, theme};

const SPARK_SPAN: Duration = Duration::from_secs(300);
/// A lag of less than this much traffic is drawn low: it is the sawtooth of commits.
const NORMAL_LAG: f64 = 30.0;

pub fn unknown() -> Span<'static> {
    Span::styled("?", theme::UNKNOWN)
}

pub fn speed(rate: Option<f64>) -> Span<'static> {
    match rate {
        Some(0.0) => theme::muted("0"),
        Some(rate) => figures::speed(rate).into(),
        None => unknown(),
    }
}

pub fn pace_style(pace: Pace) -> Style {
    match pace {
        Pace::Growing(_) => theme::WARNING,
        Pace::Still(_) => theme::CRITICAL,
        Pace::Draining => theme::GOOD,
        Pace::Unknown | Pace::KeepingUp | Pace::Holding => theme::PLAIN,
    }
}

/// For sparklines and bars of lag, which should catch the eye only if something happens.
pub fn shape_style(pace: Pace) -> Style {
    match pace_style(pace) {
        theme::PLAIN => theme::MUTED,
        style => style,
    }
}

/// `48.0k`, or `48.0k+` where some partitions are unknown.
pub fn lag_count(flow: &Flow) -> Span<'static> {
    let more = if flow.unknown_lags > 0 { "+" } else { "" };
    match flow.lag {
        Some(lag) => Span::styled(figures::count(lag) + more, pace_style(flow.pace)),
        None => unknown(),
    }
}

/// `48.0k ↑`.
pub fn lag(flow: &Flow) -> Line<'static> {
    let arrow = match flow.pace {
        Pace::Growing(_) => " ↑",
        Pace::Still(_) => " !",
        Pace::Draining => " ↓",
        Pace::Unknown | Pace::KeepingUp | Pace::Holding => "  ",
    };
    Line::from(vec![lag_count(flow), Span::styled(arrow, pace_style(flow.pace))])
}

pub fn trend(flow: &Flow) -> Span<'static> {
    let known = |trend| Span::styled(figures::trend(trend), pace_style(flow.pace));
    flow.trend.map_or_else(unknown, known)
}

pub fn behind(flow: &Flow) -> Span<'static> {
    flow.behind.map_or_else(unknown, |age| {
        let more = if age.at_least { "+" } else { "" };
        (figures::span(age.span) + more).into()
    })
}

pub fn catch_up(catch_up: CatchUp) -> Span<'static> {
    match catch_up {
        CatchUp::Done => theme::muted("-"),
        CatchUp::In(span) => Span::styled(figures::span(span), theme::GOOD),
        CatchUp::Never => Span::styled("never", theme::WARNING),
        CatchUp::Unknown => unknown(),
    }
}

/// The top of a lag chart.
pub fn lag_scale(values: &[Option<f64>], flow: &Flow) -> f64 {
    series::highest(values).max(flow.in_rate.unwrap_or(0.0) * NORMAL_LAG).max(10.0)
}

/// The lag of the minutes before `to`.
pub fn spark(pulses: &[Pulse], to: Time, flow: &Flow, width: usize) -> Span<'static> {
    let first = pulses.first().map_or(to, |pulse| pulse.at);
    let from = first.max(to - SPARK_SPAN).min(to);
    let values = Period { from, to }.values(pulses, width, series::lag);
    bars::spark(&values, lag_scale(&values, flow), shape_style(flow.pace))
}

/// Arriving traffic, and how much of it is handled. Noise in the rates is not drawn as a fault.
pub fn load(flow: &Flow, most: f64, width: usize) -> Line<'static> {
    let Some(arriving) = flow.in_rate else {
        return unknown().into();
    };
    let handled = match (flow.pace, flow.out_rate) {
        (Pace::Still(_), None) => 0.0,
        (Pace::Growing(_) | Pace::Still(_), Some(out)) => out.min(arriving),
        (Pace::Draining, Some(out)) => out.max(arriving),
        (Pace::KeepingUp | Pace::Holding, _) => arriving,
        _ => return bars::bar(arriving, most, width, theme::MUTED).into(),
    };
    bars::load(arriving, handled, most, width)
}

/// The scale of [`load`] bars.
pub fn load_scale<'a>(flows: impl Iterator<Item = &'a Flow>) -> f64 {
    let rates = |flow: &Flow| [flow.in_rate, flow.out_rate.filter(|_| flow.pace == Pace::Draining)];
    flows.flat_map(rates).flatten().fold(0.0, f64::max)
}

/// Old figures lose their colour.
pub fn fade(mut line: Line<'static>, stale: bool) -> Line<'static> {
    if stale {
        line.spans.iter_mut().for_each(|span| span.style = theme::MUTED);
    }
    line
}

/// `lag 48.0k`.
pub fn labelled(label: &str, value: impl Into<Line<'static>>) -> Line<'static> {
    let mut line = Line::from(theme::muted(format!("{label} ")));
    line.extend(value.into());
    line
}
