//! A simulated cluster. It models causes, and shows only what a real one would.

mod action;
mod scenario;
pub mod span;

pub use action::{Action, Agenda, Timed, Tuning};
pub use scenario::{
    Client, GroupSpec, HotKey, MemberSpec, OffsetReset, Protocol, Scenario, TopicSpec,
};
