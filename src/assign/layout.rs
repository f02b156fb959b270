//! What an assignor is given.

use crate::model::Name;

/// Topics and members. Partitions are numbered in one run: all of the first topic, then the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// By name.
    pub topics: Vec<Topic>,
    /// In any order. Assignors apply Kafka's ordering themselves.
    pub members: Vec<Subscriber>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: Name,
    pub partitions: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscriber {
    pub id: Name,
    pub instance_id: Option<Name>,
    /// Sorted indexes into [`Layout::topics`].
    pub topics: Vec<usize>,
}

/// For each partition of a layout, the index of the member that owns it.
pub type Owners = Vec<Option<u32>>;
