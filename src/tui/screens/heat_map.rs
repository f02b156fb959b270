//! Every partition as a shaded cell. Where they outnumber the cells, the worst of each few shows.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::cells;
use crate::history::{GroupView, Pace, PartitionView};
use crate::model::{Name, figures};
use crate::tui::paint::{bars, table, text, theme};

const WIDEST_CELL: usize = 6;
const SHADES: [&str; 5] = ["·", "░", "▒", "▓", "█"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Heat {
    Shade(u8),
    Unknown,
    Still,
}

pub struct HeatMap {
    cells: Vec<Heat>,
    topics: Vec<(Name, Range<usize>)>,
    styles: [Style; 5],
    /// What is shown, and the value of the darkest shade.
    scale: (&'static str, String),
}

impl HeatMap {
    pub fn of_lag(view: &GroupView) -> Self {
        let lag = |partition: &PartitionView| partition.flow.lag.map(|lag| lag as f64);
        // The sawtooth of a partition that keeps up stays cool.
        let top = |partition: &PartitionView| cells::lag_scale(&[lag(partition)], &partition.flow);
        let most = view.partitions.iter().map(top).fold(0.0, f64::max);
        let styles = [
            theme::MUTED,
            theme::ACCENT,
            theme::ACCENT,
            theme::WARNING,
            theme::WARNING,
        ];
        let heat = |partition: &PartitionView| match partition.flow.pace {
            Pace::Still(_) => Heat::Still,
            _ => shade(lag(partition), most),
        };
        Self::new(view, heat, styles, ("lag", figures::count(most as u64)))
    }

    pub fn of_traffic(view: &GroupView) -> Self {
        let most = view
            .partitions
            .iter()
            .filter_map(|p| p.flow.in_rate)
            .fold(0.0, f64::max);
        let heat = |partition: &PartitionView| shade(partition.flow.in_rate, most);
        Self::new(
            view,
            heat,
            [theme::ACCENT; 5],
            ("traffic", figures::rate(most)),
        )
    }

    fn new(
        view: &GroupView,
        heat: impl Fn(&PartitionView) -> Heat,
        styles: [Style; 5],
        scale: (&'static str, String),
    ) -> Self {
        let mut end = 0;
        let topic = |partitions: &[PartitionView]| {
            end += partitions.len();
            (partitions[0].topic.clone(), end - partitions.len()..end)
        };
        Self {
            cells: view.partitions.iter().map(heat).collect(),
            topics: view.by_topic().map(topic).collect(),
            styles,
            scale,
        }
    }

    /// The map in at most `height` lines, and its legend.
    pub fn lines(
        &self,
        width: usize,
        height: usize,
        selected: Option<usize>,
    ) -> (Vec<Line<'static>>, Line<'static>) {
        if self.cells.is_empty() || height == 0 {
            return Default::default();
        }
        let all = [(
            figures::plural(self.topics.len(), "topic").into(),
            0..self.cells.len(),
        )];
        let bands: &[(Name, Range<usize>)] = if self.topics.len() > height {
            &all
        } else {
            &self.topics
        };
        let label_width = table::widest(bands.iter().map(|band| &band.0)).min(width / 5);
        let room = width.saturating_sub(label_width + 2).max(1);
        let longest = bands.iter().map(|band| band.1.len()).max().unwrap_or(1);
        let lines_for = |each: usize| {
            bands
                .iter()
                .map(|band| band.1.len().div_ceil(each * room))
                .sum::<usize>()
        };
        let fewest = self.cells.len().div_ceil(room * height);
        let each = (fewest..longest)
            .find(|&each| lines_for(each) <= height)
            .unwrap_or(longest);
        let cell_width = (room / longest).clamp(1, WIDEST_CELL);

        let names: Vec<String> = bands.iter().map(|band| band.0.to_string()).collect();
        let names = text::shorten_all(
            &names.iter().map(String::as_str).collect::<Vec<_>>(),
            label_width,
        );
        let mut lines = Vec::new();
        for (name, (_, band)) in names.into_iter().zip(bands) {
            for start in band.clone().step_by(each * room) {
                let label = match start - band.start {
                    0 => Span::raw(name.clone()),
                    first if bands.len() == self.topics.len() => {
                        theme::muted(format!("{first:>label_width$}"))
                    }
                    _ => Span::default(),
                };
                let padding = " ".repeat((label_width + 2).saturating_sub(label.width()));
                let mut line = Line::from(vec![label, padding.into()]);
                for first in (start..band.end.min(start + each * room)).step_by(each) {
                    let covered = first..band.end.min(first + each);
                    let is_selected = selected.is_some_and(|index| covered.contains(&index));
                    line.extend(self.cell(covered, cell_width, is_selected));
                }
                lines.push(line);
            }
        }
        (lines, self.legend(each))
    }

    fn cell(&self, covered: Range<usize>, width: usize, selected: bool) -> [Span<'static>; 2] {
        let (shape, style) = self.shape(
            self.cells[covered]
                .iter()
                .copied()
                .max()
                .unwrap_or(Heat::Unknown),
        );
        match (width, selected) {
            (1, true) => [Span::styled("◆", theme::STRONG), Span::default()],
            (1, false) => [Span::styled(shape, style), Span::default()],
            _ => [
                theme::strong(if selected { "▶" } else { " " }),
                Span::styled(shape.repeat(width - 1), style),
            ],
        }
    }

    fn shape(&self, heat: Heat) -> (&'static str, Style) {
        match heat {
            Heat::Shade(shade) => (SHADES[usize::from(shade)], self.styles[usize::from(shade)]),
            Heat::Unknown => ("?", theme::UNKNOWN),
            Heat::Still => ("!", theme::CRITICAL.bold()),
        }
    }

    fn legend(&self, each: usize) -> Line<'static> {
        let mut scale = Line::from(theme::muted(format!("{} 0 ", self.scale.0)));
        scale.extend(
            SHADES
                .into_iter()
                .zip(self.styles)
                .map(|(shape, style)| Span::styled(shape, style)),
        );
        scale.push_span(theme::muted(format!(" {}", self.scale.1)));
        let mut parts = vec![scale];
        if self.cells.contains(&Heat::Still) {
            parts.push(bars::legend("!", theme::CRITICAL, "no commits"));
        }
        if each > 1 {
            parts.push(theme::muted(format!("worst of {each} a cell")).into());
        }
        text::join(parts, 2, usize::MAX)
    }
}

fn shade(value: Option<f64>, most: f64) -> Heat {
    value.map_or(Heat::Unknown, |value| {
        Heat::Shade(bars::share(value, most, 4) as u8)
    })
}
