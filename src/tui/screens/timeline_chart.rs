//! Lag as an area and the rates as lines, over one time axis that carries the events.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{self, Canvas};

use crate::diagnose::{Episode, Severity};
use crate::history::Pulse;
use crate::model::{Time, figures};
use crate::tui::paint::series::{self, Period};
use crate::tui::paint::{self, bars, take_bottom, take_left, take_top, theme};

/// A five-character figure, a space and the axis.
const GUTTER: usize = 7;
const LEAST_ROWS_FOR_RATES: usize = 7;
/// Keeps the rate lines clear of the chart above them.
const HEADROOM: f64 = 1.25;
const TIME_LABEL: usize = 8;

pub struct Chart<'a> {
    pub period: Period,
    pub pulses: &'a [Pulse],
    pub episodes: &'a [Episode],
    /// Each with its rank: the highest wins a column.
    pub marks: Vec<(Time, (u8, Span<'static>))>,
    pub cursor: Option<Time>,
    pub ascii: bool,
}

impl Chart<'_> {
    pub fn draw(&self, mut area: Rect, buf: &mut Buffer) {
        let mut axis = take_bottom(&mut area, 2);
        let mut plot = area;
        let lag_rows = match usize::from(area.height) {
            few @ 0..LEAST_ROWS_FOR_RATES => few,
            rows => rows.div_ceil(2),
        };
        self.lag(take_top(&mut area, lag_rows), buf);
        self.rates(area, buf);

        paint::put(
            Span::styled("└", theme::BORDER).into_right_aligned_line(),
            take_left(&mut axis, GUTTER),
            buf,
        );
        let columns = usize::from(axis.width);
        paint::put_lines([self.axis(columns), self.times(columns)], axis, buf);

        take_left(&mut plot, GUTTER);
        if let Some(column) = self.cursor.and_then(|at| self.period.column(at, columns)) {
            take_left(&mut plot, column);
            for position in take_left(&mut plot, 1).positions() {
                let cell = buf[position].set_fg(Color::Reset);
                if cell.symbol() == " " {
                    cell.set_symbol("│");
                }
            }
        }
    }

    fn lag(&self, mut area: Rect, buf: &mut Buffer) {
        let gutter = take_left(&mut area, GUTTER);
        let (columns, rows) = (usize::from(area.width), usize::from(area.height));
        let values = self.period.values(self.pulses, columns, series::lag);
        let most = series::highest(&values).max(10.0);
        scale(
            &figures::count(most as u64),
            &[theme::strong("lag")],
            gutter,
            buf,
        );
        let styles: Vec<Style> = (1..=columns)
            .map(|next| self.style_before(self.period.start(next, columns)))
            .collect();
        let line = |row: usize| {
            let cell = |(value, style): (&Option<f64>, &Style)| {
                let shape = value.map_or(" ", |value| bars::column_cell(value, most, rows, row));
                Span::styled(shape, *style)
            };
            values.iter().zip(&styles).map(cell).collect::<Line>()
        };
        paint::put_lines((0..rows).map(line), area, buf);
    }

    /// The colour of the worst finding that was open.
    fn style_before(&self, time: Time) -> Style {
        let open = |episode: &&Episode| {
            episode.opened < time && episode.cleared.is_none_or(|at| at >= time)
        };
        match self
            .episodes
            .iter()
            .filter(open)
            .map(|episode| episode.finding.severity)
            .max()
        {
            None | Some(Severity::Info) => theme::ACCENT,
            Some(severity) => theme::health(severity.into()),
        }
    }

    fn rates(&self, mut area: Rect, buf: &mut Buffer) {
        let gutter = take_left(&mut area, GUTTER);
        let points = usize::from(area.width) * 2;
        let arriving = self
            .period
            .values(self.pulses, points, |pulse| pulse.flow.in_rate);
        let handled = self
            .period
            .values(self.pulses, points, |pulse| pulse.flow.out_rate);
        let most = series::highest(arriving.iter().chain(&handled)).max(1.0) * HEADROOM;
        let labels = [
            Span::styled("in/s", theme::UNKNOWN.bold()),
            Span::styled("out/s", theme::GOOD.bold()),
        ];
        scale(&figures::speed(most), &labels, gutter, buf);
        if area.is_empty() {
            return;
        }
        // Without colour, the dotted line is what arrives and the solid one what is consumed.
        let lines = [
            (&arriving, theme::UNKNOWN, 'i', true),
            (&handled, theme::GOOD, 'o', false),
        ];
        let paint = |context: &mut canvas::Context| {
            for (values, style, letter, dotted) in lines {
                if self.ascii {
                    context.marker(Marker::Custom(letter));
                }
                let color = style.fg.unwrap_or_default();
                for (x, pair) in values.windows(2).enumerate() {
                    let (x, is_dot) = (x as f64, x % 2 == 0);
                    match *pair {
                        [Some(y), _] if dotted && is_dot => {
                            context.draw(&canvas::Line::new(x, y, x, y, color))
                        }
                        [Some(y1), Some(y2)] if !dotted => {
                            context.draw(&canvas::Line::new(x, y1, x + 1.0, y2, color))
                        }
                        _ => {}
                    }
                }
            }
        };
        let canvas = Canvas::default()
            .x_bounds([0.0, (points - 1) as f64])
            .y_bounds([0.0, most]);
        canvas.paint(paint).render(area, buf);
    }

    fn axis(&self, columns: usize) -> Line<'static> {
        let mut cells: Vec<Option<&(u8, Span)>> = vec![None; columns];
        for (at, mark) in &self.marks {
            if let Some(column) = self.period.column(*at, columns)
                && cells[column].is_none_or(|known| known.0 < mark.0)
            {
                cells[column] = Some(mark);
            }
        }
        let rule = Span::styled("─", theme::BORDER);
        cells
            .iter()
            .map(|cell| cell.map_or(&rule, |mark| &mark.1).clone())
            .collect()
    }

    /// The first time, the last, and some between.
    fn times(&self, columns: usize) -> Line<'static> {
        let last = columns.saturating_sub(TIME_LABEL);
        let gaps = (columns / 22).max(1);
        let mut text = String::new();
        for index in 0..=gaps {
            let column = last * index / gaps;
            let time = match index {
                0 => self.period.from,
                _ if index == gaps => self.period.to,
                _ => self.period.start(column + TIME_LABEL / 2, columns),
            };
            text = format!("{text:column$}{time}");
        }
        theme::muted(text).into()
    }
}

/// The top value, the names of the series, and the axis.
fn scale(top: &str, names: &[Span<'static>], gutter: Rect, buf: &mut Buffer) {
    let rows = usize::from(gutter.height);
    let line = |row: usize| {
        let (label, tick) = match (row, names.get(row.wrapping_sub(1))) {
            (0, _) => (theme::muted(top), " ┤"),
            (_, Some(name)) => (name.clone(), " │"),
            _ if row + 1 == rows => (theme::muted("0"), " ┤"),
            _ => (Span::default(), " │"),
        };
        Line::from(vec![label, Span::styled(tick, theme::BORDER)]).right_aligned()
    };
    paint::put_lines((0..rows).map(line), gutter, buf);
}
