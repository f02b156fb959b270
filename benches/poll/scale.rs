//! whylag against itself at ten times the size, on pretend brokers.

use std::time::Duration;

use crate::compare::full_poller;
use crate::support::whylag;
use crate::{median, millis, peers, usage};

pub fn run() {
    println!(
        "\n| Partitions | One full report | Its peak memory | A full poll |\n|--:|--:|--:|--:|"
    );
    let [small, large] = [1_000, 10_000].map(|groups| {
        let (_stub, address) = peers::stub(groups);
        let mut check = whylag();
        check.args(["check", "--for", "0s", "--format", "json", "-b", &address]);
        let runs: Vec<_> = (0..7).map(|_| usage::run(&check)).collect();
        assert_eq!(runs[0].output.matches("\"committed\"").count(), groups * 10);
        let report = median(runs.iter().map(|run| run.wall));
        // A longer interval than usual keeps it from backing off.
        let polls = std::iter::repeat_with(full_poller(&address, Duration::from_secs(6)));
        let poll = median(polls.skip(1).take(5));
        let (partitions, memory) = (groups * 10, runs[0].megabytes);
        println!("| {partitions} | {} | {memory:.0} MB | {} |", millis(report), millis(poll));
        (report, poll)
    });
    let (report, poll) = (large.0.div_duration_f64(small.0), large.1.div_duration_f64(small.1));
    println!("| Ratio | {report:.1} | | {poll:.1} |");
}
