//! The experiments of `whylag lab compare` on a real broker, with Java consumers beside
//! librdkafka's, and the simulator's figures for the same runs. Prints Markdown.
//!
//!     cargo bench --bench assignors -- [--runs N] [a] [b] [c]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use whylag::lab::compare::{Bench, Contest, Contestant, Experiment, Measure, Outcome};
use whylag::lab::real::{Librdkafka, Remote, unique_prefix};
use whylag::source::sim::Client;

use support::{Cluster, consumer_server, java_consumers};

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["a", "b", "c"])]
    experiments: Vec<Experiment>,
    #[arg(long, default_value_t = 3)]
    runs: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    // Kafka's own heartbeat, which the test broker shortens.
    let cluster =
        Cluster::builder().property("group.consumer.heartbeat.interval.ms", "5000").start();
    let contest = Contest {
        experiments: args.experiments,
        contestants: [Client::Librdkafka, Client::Java].map(Contestant::all_of).concat(),
        runs: args.runs,
        step: Duration::from_secs(14),
    };
    let server = consumer_server(cluster.bootstrap());
    let bench = Bench {
        venue: &cluster.venue(),
        spawn: &|client| match client {
            Client::Java => Ok(java_consumers(cluster.bootstrap())),
            Client::Librdkafka => Remote::spawn(server(), Librdkafka::objection),
        },
        progress: &|_| (),
        cancelled: &|| false,
    };
    let measured = contest.measure(&bench, &unique_prefix())?;
    for (real, simulated) in measured.experiments.iter().zip(&contest.simulate()?.experiments) {
        print("Measured", real);
        print("Simulated", simulated);
    }
    Ok(())
}

fn print(source: &str, outcome: &Outcome) {
    println!("\n{source} {:?}: {}\n", outcome.experiment, outcome.description);
    println!("| Assignor | {} |", Measure::ALL.map(|(_, label)| label).join(" | "));
    println!("|---|{}", "--:|".repeat(Measure::ALL.len()));
    for score in &outcome.assignors {
        let cells = Measure::ALL.map(|(measure, _)| score.cell(measure)).join(" | ");
        println!("| {} {} | {cells} |", score.contestant.client_name(), score.contestant.assignor);
    }
}
