//! One file per rule, and the ranking of causes above their consequences.

mod case;
pub(crate) mod commands;
mod diagnosis;
mod docket;
mod finding;
mod monitor;
mod notes;
#[cfg(test)]
mod rig;
mod rule;
mod rules;
mod settings;
mod trial;

pub use diagnosis::{ClusterFinding, Diagnosis, Episode, GroupSummary, Health, Pending};
pub use finding::{Churn, Confidence, Course, Finding, Remedy, Severity, Step};
pub use monitor::Monitor;
pub use notes::notes;
pub use rule::Rule;
pub use rules::RULES;
pub use settings::{Settings, Thresholds};
