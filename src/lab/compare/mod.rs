//! Measuring the assignors side by side, on a real cluster or on the simulator.

mod experiment;
mod figures;
mod run;
mod table;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

pub use experiment::{Contestant, Experiment, Trial};
pub use figures::{Figures, Measure};
pub use run::{Bench, simulate};

/// What to compare, and how often.
pub struct Contest {
    pub experiments: Vec<Experiment>,
    pub contestants: Vec<Contestant>,
    pub runs: u64,
    /// The time between changes of membership.
    pub step: Duration,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub simulated: bool,
    pub runs: u64,
    pub experiments: Vec<Outcome>,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub experiment: Experiment,
    pub description: &'static str,
    pub assignors: Vec<Score>,
}

#[derive(Debug, Serialize)]
pub struct Score {
    #[serde(flatten)]
    pub contestant: Contestant,
    /// Every measure, with `None` for what could not be measured.
    #[serde(flatten)]
    pub measures: BTreeMap<Measure, Option<Spread>>,
}

/// One measure over the runs.
#[derive(Debug, Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    pub runs: Vec<f64>,
}

impl Spread {
    pub fn of(runs: Vec<f64>) -> Option<Self> {
        let mut sorted = runs.clone();
        sorted.sort_by(f64::total_cmp);
        let (min, max) = (*sorted.first()?, *sorted.last()?);
        let median = (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0;
        Some(Self { median, min, max, runs })
    }
}

impl Contest {
    /// Each trial with its experiment and its run, from 1, which is also its seed.
    pub fn trials(&self) -> impl Iterator<Item = (Experiment, u64, Trial)> {
        self.experiments.iter().flat_map(move |&experiment| {
            let trial = move |run| experiment.trial(&self.contestants, self.step, run);
            (1..=self.runs).map(move |run| (experiment, run, trial(run)))
        })
    }

    pub fn simulate(&self) -> Result<Comparison> {
        self.hold(true, |_, run, trial| Ok(simulate(trial, run)))
    }

    /// Each trial's topics and groups get names of their own under `prefix`.
    pub fn measure(&self, bench: &Bench, prefix: &str) -> Result<Comparison> {
        self.hold(false, |experiment, run, trial| {
            bench.measure(trial, &Self::trial_prefix(prefix, experiment, run))
        })
    }

    pub fn trial_prefix(prefix: &str, experiment: Experiment, run: u64) -> String {
        format!("{prefix}{experiment:?}{run}-").to_lowercase()
    }

    fn hold(
        &self,
        simulated: bool,
        play: impl Fn(Experiment, u64, &Trial) -> Result<Vec<Figures>>,
    ) -> Result<Comparison> {
        let mut played: BTreeMap<Experiment, Vec<Vec<Figures>>> = BTreeMap::new();
        for (experiment, run, trial) in self.trials() {
            let figures = play(experiment, run, &trial)?;
            played.entry(experiment).or_default().push(figures);
        }
        let outcomes = played.into_iter().map(|(experiment, runs)| {
            let score = |(index, &contestant): (usize, &Contestant)| {
                let measures = Measure::ALL.map(|(measure, _)| {
                    let values = runs.iter().filter_map(|run| run[index].get(&measure));
                    (measure, Spread::of(values.copied().collect()))
                });
                Score { contestant, measures: measures.into() }
            };
            Outcome {
                experiment,
                description: experiment.title(),
                assignors: self.contestants.iter().enumerate().map(score).collect(),
            }
        });
        Ok(Comparison { schema: 1, simulated, runs: self.runs, experiments: outcomes.collect() })
    }
}
