//! What an assignor is given.

use std::ops::Range;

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

impl Layout {
    pub fn partition_count(&self) -> usize {
        self.topics.iter().map(|topic| topic.partitions).sum()
    }

    /// Each topic's stretch of the run of partitions.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.topics.iter().scan(0, |next, topic| {
            let start = *next;
            *next += topic.partitions;
            Some(start..*next)
        })
    }

    /// Owners for a group that starts from nothing.
    pub fn unowned(&self) -> Owners {
        vec![None; self.partition_count()]
    }

    pub fn has_equal_subscriptions(&self) -> bool {
        self.members.windows(2).all(|m| m[0].topics == m[1].topics)
    }

    /// Kafka's order: static members by instance id, then the rest by member id, as strings.
    pub(super) fn member_order(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.members.len() as u32).collect();
        order.sort_by_key(|&index| {
            let member = &self.members[index as usize];
            let instance = member.instance_id.as_ref();
            (instance.is_none(), instance.unwrap_or(&member.id))
        });
        order
    }
}
