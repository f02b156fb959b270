//! A simulated cluster. It models causes, and shows only what a real one would.

mod action;
mod check;
mod consumer;
mod demo;
mod group;
mod incident;
mod log;
mod membership;
mod observe;
mod rebalance;
mod scenario;
mod simulation;
pub mod span;
mod topic;
mod truth;

use std::time::Duration;

use base64::Engine;

pub use action::{Action, Agenda, Timed, Tuning};
pub use check::{Checker, Flaw, MOST_MEMBERS, MOST_PARTITIONS};
pub use demo::Demo;
pub use scenario::{
    Client, GroupSpec, HotKey, MemberSpec, OffsetReset, Protocol, Scenario, TopicSpec,
};
pub use simulation::Simulation;
pub use truth::{Latency, MemberTruth, Tally, Truth};

/// Since the start of the scenario. What was written before it has a negative time.
type Millis = i64;

fn millis(span: Duration) -> Millis {
    span.as_millis() as Millis
}

/// As Kafka writes topic ids and KIP-848 member ids.
fn random_id(rng: &mut fastrand::Rng) -> String {
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(rng.u128(..).to_be_bytes())
}

#[cfg(test)]
mod tests;
