//! Injects faults into real consumer groups on real Kafka, and scores whylag and Burrow on them.
//!
//!     cargo bench --bench scoreboard -- [--seed N] [--out FOLDER]
//!     cargo bench --bench scoreboard -- --score FOLDER
//!
//! A run takes eight minutes and saves what both tools saw. Scoring it again takes seconds.

#[path = "../../tests/support/mod.rs"]
mod support;

mod burrow;
mod lineup;
mod run;
mod score;
mod table;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
struct Args {
    /// Draws the cases
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Where to save the run
    #[arg(long, default_value = "target/scoreboard")]
    out: PathBuf,
    /// Score a saved run with today's rules, and start no cluster
    #[arg(long, conflicts_with_all = ["seed", "out"])]
    score: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.score.is_none() {
        run::run(args.seed, &args.out)?;
    }
    table::print(&score::score(&args.score.unwrap_or(args.out))?);
    Ok(())
}
