//! One file per rule, and the ranking of causes above their consequences.

mod diagnosis;
mod finding;

use std::sync::Arc;
use std::time::Duration;

pub use diagnosis::{ClusterFinding, Diagnosis, Episode, GroupSummary, Health, Pending};
pub use finding::{Churn, Confidence, Course, Finding, Remedy, Severity, Step};

use crate::history::{GroupView, History};
use crate::model::{Name, Sample, Time};

/// The `[rules]` table of the config file: thresholds, and what to silence.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Settings {}

impl Settings {
    /// The longest that any rule waits before it decides.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(150)
    }
}

pub struct Rule {
    pub id: &'static str,
    /// One line for the list of rules.
    pub summary: &'static str,
    pub seen: &'static str,
    pub cause: &'static str,
    pub confirm: &'static str,
    pub fix: &'static str,
    pub blind_spot: &'static str,
}

/// Causes before their consequences.
pub static RULES: &[&Rule] = &[];

/// Explains what looks odd in a group and is not a fault.
pub fn notes(_view: &GroupView) -> Vec<String> {
    Vec::new()
}

/// History and rules together: samples go in, and diagnoses as of any time come out.
pub struct Monitor {
    history: History,
}

#[allow(unused_variables)]
impl Monitor {
    pub fn new(settings: Settings, horizon: Duration) -> Self {
        let history = History::new(horizon);
        Self { history }
    }

    pub fn ingest(&mut self, sample: &Sample) {}

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Worst first.
    pub fn overview(&self, at: Time) -> Vec<GroupSummary> {
        Vec::new()
    }

    pub fn diagnosis(&self, group: &Name, at: Time) -> Option<Arc<Diagnosis>> {
        None
    }

    /// Open and cleared, oldest first.
    pub fn episodes(&self, group: &Name) -> &[Episode] {
        &[]
    }

    pub fn cluster_findings(&self, at: Time) -> Vec<ClusterFinding> {
        Vec::new()
    }
}
