//! What is measured in a run, and how a real group's figures come from its consumers' reports.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::lab::real::{Deed, Report, Slot};
use crate::model::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// From a change of membership to the last assignment that follows, as a mean of the changes.
    RebalanceMs,
    PausedPartitionSeconds,
    PartitionsMoved,
    Duplicates,
    /// The balance at the end.
    MostPartitions,
    FewestPartitions,
    LatencyMeanMs,
    LatencyP99Ms,
    LatencyMaxMs,
    CpuMs,
    MemoryMib,
    ReceivedKib,
}

impl Measure {
    pub const ALL: [(Self, &'static str); 12] = [
        (Self::RebalanceMs, "rebalance, ms"),
        (Self::PausedPartitionSeconds, "paused, partition-s"),
        (Self::PartitionsMoved, "partitions moved"),
        (Self::Duplicates, "duplicates"),
        (Self::MostPartitions, "most partitions"),
        (Self::FewestPartitions, "fewest partitions"),
        (Self::LatencyMeanMs, "mean latency, ms"),
        (Self::LatencyP99Ms, "p99 latency, ms"),
        (Self::LatencyMaxMs, "max latency, ms"),
        (Self::CpuMs, "CPU, ms"),
        (Self::MemoryMib, "memory, MiB"),
        (Self::ReceivedKib, "received, KiB"),
    ];
}

/// One group's figures for one run. What could not be measured is left out.
pub type Figures = BTreeMap<Measure, f64>;

pub fn balance(holdings: &[usize]) -> impl Iterator<Item = (Measure, f64)> + use<> {
    let most = holdings.iter().max().map(|&n| (Measure::MostPartitions, n as f64));
    let fewest = holdings.iter().min().map(|&n| (Measure::FewestPartitions, n as f64));
    most.into_iter().chain(fewest)
}

/// The measured stretch of a real run.
pub struct Window {
    pub from: Time,
    pub changes: Vec<Time>,
    pub to: Time,
}

/// `reports` are each consumer's number with what it did, since the group began to form.
pub fn from_reports(mut reports: Vec<(usize, Report)>, window: &Window) -> Figures {
    reports.sort_by_key(|(_, report)| report.at);
    // Each partition's last owner, and since when nobody has held it.
    let mut owners: HashMap<&Slot, (usize, Option<Time>)> = HashMap::new();
    let mut seen = HashSet::new();
    let mut latencies = Vec::new();
    let mut rebalances = vec![0.0; window.changes.len()];
    let (mut paused, mut moved, mut duplicates, mut received) = (0.0, 0.0, 0.0, 0.0);
    let pause = |since: Option<Time>, until: Time| {
        since.map_or(0.0, |since| until.since(since.max(window.from)).as_secs_f64())
    };
    for (member, Report { at, deed }) in reports.iter().filter(|(_, r)| r.at <= window.to) {
        let counts = *at >= window.from;
        match deed {
            Deed::Gained(slots) => {
                for slot in slots {
                    if let Some((last, since)) = owners.insert(slot, (*member, None)) {
                        paused += pause(since, *at);
                        moved += f64::from(counts && last != *member);
                    }
                }
                let change = window.changes.iter().rposition(|change| change <= at);
                if let Some(change) = change.filter(|_| !slots.is_empty()) {
                    rebalances[change] = at.since(window.changes[change]).as_millis() as f64;
                }
            }
            Deed::Lost(slots) => {
                for slot in slots {
                    if let Some((_, since)) = owners.get_mut(slot).filter(|o| o.0 == *member) {
                        since.get_or_insert(*at);
                    }
                }
            }
            Deed::Handled(records) => {
                for (slot, offset, written) in records {
                    match (seen.insert((slot, offset)), counts) {
                        (true, true) => latencies.push(at.since(*written).as_millis() as f64),
                        (false, true) => duplicates += 1.0,
                        (_, false) => {}
                    }
                }
            }
            Deed::Received(bytes) if counts => received += *bytes as f64 / 1024.0,
            Deed::Received(_) | Deed::Ended(_) => {}
        }
    }
    paused += owners.values().map(|(_, since)| pause(*since, window.to)).sum::<f64>();
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let mut figures = Figures::from([
        (Measure::RebalanceMs, mean(&rebalances)),
        (Measure::PausedPartitionSeconds, paused),
        (Measure::PartitionsMoved, moved),
        (Measure::Duplicates, duplicates),
        (Measure::ReceivedKib, received),
    ]);
    latencies.sort_by(f64::total_cmp);
    if let Some(&longest) = latencies.last() {
        let p99 = latencies[(latencies.len() * 99).div_ceil(100) - 1];
        figures.insert(Measure::LatencyMeanMs, mean(&latencies));
        figures.insert(Measure::LatencyP99Ms, p99);
        figures.insert(Measure::LatencyMaxMs, longest);
    }
    figures
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eager_rebalance_pauses_two_partitions_and_moves_one() {
        let slot = |partition| ("t".to_owned(), partition);
        let handled = |offset, written| Deed::Handled(vec![(slot(1), offset, Time(written))]);
        let reports = [
            (0, 0, Deed::Gained(vec![slot(0), slot(1)])),
            (0, 500, handled(7, 0)),
            (0, 500, Deed::Received(9999)),
            (0, 1100, handled(8, 1000)),
            (0, 3000, Deed::Lost(vec![slot(0), slot(1)])),
            (1, 4000, Deed::Gained(vec![slot(1)])),
            (0, 3500, Deed::Gained(vec![slot(0)])),
            (1, 4100, handled(7, 0)),
            (1, 4100, handled(9, 3200)),
            (1, 4200, Deed::Received(2048)),
            (1, 8750, Deed::Lost(vec![slot(1)])),
            (0, 9500, Deed::Gained(vec![slot(1)])),
        ];
        let reports = reports.map(|(member, at, deed)| (member, Report { at: Time(at), deed }));
        let window = Window { from: Time(1000), changes: vec![Time(2000)], to: Time(9000) };
        let expected = Figures::from([
            (Measure::RebalanceMs, 2000.0),
            (Measure::PausedPartitionSeconds, 0.5 + 1.0 + 0.25),
            (Measure::PartitionsMoved, 1.0),
            (Measure::Duplicates, 1.0),
            (Measure::LatencyMeanMs, 500.0),
            (Measure::LatencyP99Ms, 900.0),
            (Measure::LatencyMaxMs, 900.0),
            (Measure::ReceivedKib, 2.0),
        ]);
        assert_eq!(from_reports(reports.into(), &window), expected);
    }
}
