//! Bounded memory of samples: rates, lag in time and membership events, as of any time it holds.

mod event;
mod flow;
mod view;

use std::sync::Arc;
use std::time::Duration;

pub use event::{Change, Event, Process};
pub use flow::{Age, CatchUp, Flow, Pace};
pub use view::{Capacity, GroupView, Hold, MemberView, PartitionView, Placement};

use crate::model::{Cluster, GroupState, Leader, Name, Reading, Time};

/// A group's totals at one poll.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pulse {
    pub at: Time,
    pub state: GroupState,
    pub members: usize,
    pub flow: Flow,
    /// The group could not be read between the pulse before and this one.
    pub after_gap: bool,
}

/// A topic's traffic, and who reads it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicView {
    pub name: Name,
    pub in_rate: Option<f64>,
    pub partitions: Vec<TopicPartitionView>,
    /// Each group that reads it, with its flow on this topic alone.
    pub readers: Vec<(Name, Flow)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicPartitionView {
    pub partition: i32,
    pub leader: Leader,
    pub end: Option<i64>,
    pub in_rate: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicSummary {
    pub name: Name,
    pub partitions: usize,
    pub in_rate: Option<f64>,
    pub readers: usize,
}

#[derive(Default)]
pub struct History {}

#[allow(unused_variables)]
impl History {
    /// How far back a live view remembers.
    pub const LIVE_HORIZON: Duration = Duration::from_secs(3600);
    /// How far back a replay remembers.
    pub const REPLAY_HORIZON: Duration = Duration::from_secs(7 * 86_400);

    /// The first and last time held.
    pub fn range(&self) -> Option<(Time, Time)> {
        None
    }

    pub fn cluster(&self, at: Time) -> Option<&Reading<Arc<Cluster>>> {
        None
    }

    /// Costs time in proportion to the group's partitions.
    pub fn group(&self, id: &Name, at: Time) -> Option<GroupView> {
        None
    }

    /// Oldest first.
    pub fn pulses(&self, id: &Name) -> &[Pulse] {
        &[]
    }

    /// Oldest first.
    pub fn events(&self, id: &Name) -> &[Event] {
        &[]
    }

    /// By name.
    pub fn topics(&self, at: Time) -> Vec<TopicSummary> {
        Vec::new()
    }

    pub fn topic(&self, name: &Name, at: Time) -> Option<TopicView> {
        None
    }

    /// The flow through some of a view's partitions, such as those of one host.
    pub fn flow(&self, view: &GroupView, partitions: &[usize]) -> Flow {
        Flow::default()
    }
}
