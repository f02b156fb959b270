//! A comparison as text: a table and a chart for each experiment.

use std::fmt::Write;

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};

use super::{Comparison, Measure, Outcome, Score, Spread};
use crate::model::figures::{plural, speed as number};

const CHARTED: [Measure; 2] = [Measure::PausedPartitionSeconds, Measure::LatencyP99Ms];

impl Comparison {
    pub fn text(&self, width: usize) -> String {
        let source = match self.simulated {
            true => "SIMULATED. Add -b HOST to measure a real cluster.",
            false => "Measured on a real cluster with librdkafka consumers.",
        };
        let runs = plural(self.runs as usize, "run");
        let mut text =
            format!("{source}\nEach figure is the median of {runs}, with their range.\n");
        for outcome in &self.experiments {
            let title = format!("{:?}: {}", outcome.experiment, outcome.description);
            let _ = writeln!(
                text,
                "\n{}\n\n{}",
                textwrap::fill(&title, width),
                table(outcome, width)
            );
            for (measure, label) in Measure::ALL.iter().filter(|(m, _)| CHARTED.contains(m)) {
                let _ = write!(text, "\n {label}\n{}", chart(outcome, *measure, width));
            }
        }
        text
    }
}

impl Score {
    /// The median, then the range if the runs differ as written.
    pub fn cell(&self, measure: Measure, separator: &str) -> String {
        let Some(Spread {
            median, min, max, ..
        }) = self.measures[&measure]
        else {
            return "-".into();
        };
        let [median, min, max] = [median, min, max].map(number);
        match min == max {
            true => median,
            false => format!("{median}{separator}({min}-{max})"),
        }
    }
}

fn table(outcome: &Outcome, width: usize) -> String {
    let scores = &outcome.assignors;
    let mut table = Table::new();
    let names = scores
        .iter()
        .map(|score| score.contestant.assignor.name().replace('-', "-\n"));
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Disabled)
        .set_header(std::iter::once(String::new()).chain(names));
    let fill = |separator| {
        let mut table = table.clone();
        for (measure, label) in Measure::ALL {
            if scores
                .iter()
                .any(|score| score.measures[&measure].is_some())
            {
                let cells = scores.iter().map(|score| score.cell(measure, separator));
                table.add_row(
                    std::iter::once(label.replace(", ", &format!(",{separator}"))).chain(cells),
                );
            }
        }
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
            column.set_padding((0, 1));
        }
        table.trim_fmt()
    };
    let wide = fill(" ");
    if wide.lines().all(|line| line.len() <= width) {
        wide
    } else {
        fill("\n")
    }
}

fn chart(outcome: &Outcome, measure: Measure, width: usize) -> String {
    let median = |score: &Score| {
        score.measures[&measure]
            .as_ref()
            .map(|spread| spread.median)
    };
    let longest = outcome
        .assignors
        .iter()
        .filter_map(median)
        .fold(0.0, f64::max);
    let room = width.saturating_sub(32).min(48) as f64;
    let mut text = String::new();
    for score in &outcome.assignors {
        if let Some(value) = median(score) {
            let bar = "█".repeat((value / longest * room).ceil() as usize);
            let _ = writeln!(
                text,
                "   {:<18} {bar} {}",
                score.contestant.assignor,
                number(value)
            );
        }
    }
    text
}
