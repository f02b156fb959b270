//! Exercises: a scenario with a briefing, a goal, and the controls that a student may use.

mod control;
mod file;
mod goal;
mod mystery;
mod panel;
mod play;
mod rehearsal;
mod screen;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use control::Control;
pub use goal::Goal;
pub use mystery::Mystery;
pub use play::{Outcome, Play};
pub use rehearsal::Attempt;
pub use screen::Lesson;

use crate::source::sim::Scenario;

macro_rules! library {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("library/", $name, ".toml")))),*]
    };
}

/// In teaching order.
const LIBRARY: &[(&str, &str)] = library![
    "ownership" "two-groups" "triggers"
    "range-one-topic" "range-skew" "round-robin-trap"
    "surplus-consumers"
    "losing-a-consumer" "cooperative" "static-members"
    "slow-polling" "duplicates"
    "hot-key" "slow-host" "poison-record" "retention-race"
    "sandbox"
];

#[derive(Clone, Debug)]
pub struct Exercise {
    /// What `lab start` takes, or the stem of the file's name.
    pub name: String,
    pub title: String,
    pub briefing: String,
    pub hints: Vec<String>,
    pub debrief: String,
    /// The student's group: the scenario's first.
    pub group: String,
    /// The rule that heads its diagnosis after the warm-up. `None` if it starts healthy.
    pub headline: Option<String>,
    /// The time that passes before anyone watches.
    pub unwatched: Duration,
    /// The history that the dashboard opens with.
    pub warm_up: Duration,
    pub controls: Vec<Control>,
    pub goal: Option<Goal>,
    /// Steps that meet the goal, each a control and one of its choices: `consumers 4`.
    pub solution: Vec<String>,
    /// Tempting steps that do not.
    pub traps: Vec<Vec<String>>,
    pub scenario: Scenario,
}

impl Exercise {
    /// In teaching order.
    pub fn names() -> impl Iterator<Item = &'static str> {
        LIBRARY.iter().map(|entry| entry.0)
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        Self::names().filter_map(Self::named)
    }

    pub fn named(name: &str) -> Option<Self> {
        let (name, text) = LIBRARY.iter().find(|entry| entry.0 == name)?;
        Some(file::parse(name, text).expect("a test reads every exercise"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        file::read(path)
    }

    /// The built-in exercise that follows this one.
    pub fn next_name(&self) -> Option<&'static str> {
        Self::names().skip_while(|name| *name != self.name).nth(1)
    }
}
