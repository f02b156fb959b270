//! How long pasted text takes to read: `cargo bench --bench paste`.

use std::fmt::Write;
use std::time::{Duration, Instant};

use whylag::source::paste;

/// `--describe --all-groups`, with ten partitions to a topic and five to a member.
fn all_groups(groups: usize, rows_each: usize) -> String {
    let mut text = String::new();
    let mut line = |cells: [&dyn std::fmt::Display; 9]| {
        let widths = [20, 24, 10, 15, 15, 15, 56, 15, 0];
        for (cell, width) in cells.iter().zip(widths) {
            write!(text, "{cell:<width$} ").unwrap();
        }
        text.push('\n');
    };
    for group in 0..groups {
        line([
            &"GROUP",
            &"TOPIC",
            &"PARTITION",
            &"CURRENT-OFFSET",
            &"LOG-END-OFFSET",
            &"LAG",
            &"CONSUMER-ID",
            &"HOST",
            &"CLIENT-ID",
        ]);
        for row in (0..rows_each).map(|row| row * 7919 % rows_each) {
            let client = format!("app-{group}-{}", row / 5);
            let (committed, lag) = (5_000_000_000 + row, row % 977);
            line([
                &format!("group-{group}"),
                &format!("topic-{group}-{}", row / 10),
                &(row % 10),
                &committed,
                &(committed + lag),
                &lag,
                &format!("{client}-0b6f1c52-7d0e-4a55-9c1e-3f2a9d8e7b10"),
                &format!("/192.0.2.{}", row / 5 % 250),
                &client,
            ]);
        }
    }
    text
}

fn measure(label: &str, text: &str, rows: usize) {
    let time = |_| {
        let start = Instant::now();
        let pasted = paste::read(text.as_bytes()).unwrap();
        let elapsed = start.elapsed();
        let commits = pasted
            .samples
            .iter()
            .flat_map(|sample| &sample.groups)
            .flat_map(|group| group.commits.iter().flatten());
        assert_eq!(commits.map(|topic| topic.offsets.len()).sum::<usize>(), rows);
        elapsed
    };
    let mut times: Vec<Duration> = (0..9).map(time).collect();
    times.sort_unstable();
    println!("{label:<34} {rows:>7} rows  median {:>7.1?}  best {:>7.1?}", times[4], times[0]);
}

fn main() {
    measure("200 groups", &all_groups(200, 50), 10_000);
    let aligned = all_groups(2000, 50);
    measure("2,000 groups", &aligned, 100_000);
    let squeezed =
        aligned.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n");
    measure("2,000 groups, alignment lost", &squeezed.collect::<String>(), 100_000);
    measure("one group", &all_groups(1, 100_000), 100_000);
}
