//! What is really going on in a simulated group. The lab judges by it; the rules never see it.

use std::time::Duration;

use super::group::Group;
use super::topic::Topic;
use super::{GroupSpec, Millis};
use crate::model::{GroupState, Name, TopicPartitions};

#[derive(Clone, Debug)]
pub struct Truth {
    /// Its settings as they are now.
    pub spec: GroupSpec,
    pub state: GroupState,
    /// Every consumer that has been part of it, by number.
    pub members: Vec<MemberTruth>,
    /// Records in the log that are yet to be handled.
    pub backlog: u64,
    /// The age of the oldest of them.
    pub behind: Duration,
    /// Partitions that no member is reading.
    pub unread: usize,
    pub tally: Tally,
    /// The latest steps of its rebalances, oldest first, and how many there have been in all.
    pub story: Vec<String>,
    pub told: u64,
}

#[derive(Clone, Debug)]
pub struct MemberTruth {
    pub name: Name,
    pub running: bool,
    pub holds: Vec<TopicPartitions>,
    /// Records a second into its partitions, and how many it can handle.
    pub load: f64,
    pub speed: f64,
}

impl MemberTruth {
    pub fn partition_count(&self) -> usize {
        self.holds.iter().map(|held| held.partitions.len()).sum()
    }
}

impl Truth {
    pub fn running(&self) -> impl Iterator<Item = &MemberTruth> {
        self.members.iter().filter(|member| member.running)
    }

    pub fn peak_load(&self) -> f64 {
        self.running().map(|m| m.load).fold(0.0, f64::max)
    }

    pub fn idle(&self) -> usize {
        self.running().filter(|m| m.holds.is_empty()).count()
    }
}

/// Counts since the start, or since they were last cleared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// Records handled for the first time.
    pub handled: u64,
    pub duplicates: u64,
    /// Records deleted or skipped unread.
    pub lost: u64,
    /// A cooperative rebalance that moves partitions counts two.
    pub rebalances: u64,
    pub rebalancing: Duration,
    /// Partition-seconds in which nobody was reading.
    pub paused: f64,
    /// How often a partition went to another consumer than its last.
    pub moved: u64,
    pub latency: Latency,
}

/// From the writing of a record to its first handling. Quantiles are good to about 5%.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Latency {
    buckets: Vec<u64>,
    total: f64,
    longest: Millis,
}

const BUCKETS_PER_DOUBLING: f64 = 8.0;

impl Latency {
    pub(super) fn record(&mut self, waited: Millis, records: u64) {
        let bucket = ((waited.max(1) as f64).log2() * BUCKETS_PER_DOUBLING).round() as usize;
        if self.buckets.len() <= bucket {
            self.buckets.resize(bucket + 1, 0);
        }
        self.buckets[bucket] += records;
        self.total += waited as f64 * records as f64;
        self.longest = self.longest.max(waited);
    }

    fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn mean(&self) -> Duration {
        Duration::from_secs_f64(self.total / self.count().max(1) as f64 / 1000.0)
    }

    pub fn max(&self) -> Duration {
        Duration::from_millis(self.longest as u64)
    }

    /// `fraction` is 0.99 for the 99th percentile.
    pub fn quantile(&self, fraction: f64) -> Duration {
        let mut left = fraction * self.count() as f64;
        let bucket = self.buckets.iter().position(|&records| {
            left -= records as f64;
            left <= 0.0
        });
        let millis = bucket.map_or(0.0, |b| (b as f64 / BUCKETS_PER_DOUBLING).exp2());
        Duration::from_secs_f64(millis / 1000.0).min(self.max())
    }
}

impl Group {
    pub fn truth(&self, topics: &[Topic], now: Millis) -> Truth {
        let mut reading = vec![None; self.slots.len()];
        let mut members = Vec::new();
        for consumer in &self.consumers {
            let held = || consumer.held.iter().filter(|_| consumer.seated);
            held().for_each(|held| reading[held.slot] = Some(held.position));
            let slots = held().map(|held| &self.slots[held.slot]);
            members.push(MemberTruth {
                name: consumer.name.clone(),
                running: consumer.running,
                holds: self.by_topic(held().map(|held| held.slot), topics),
                load: slots.map(|s| topics[s.topic].rate_of(s.partition)).sum(),
                speed: consumer.speed,
            });
        }
        let mut truth = Truth {
            spec: self.spec.clone(),
            state: self.state,
            members,
            backlog: 0,
            behind: Duration::ZERO,
            unread: 0,
            tally: self.tally.clone(),
            story: self.story.clone(),
            told: self.told,
        };
        for &index in self.subscribed().iter().flat_map(|t| &self.reads[t]) {
            let slot = &self.slots[index];
            let log = slot.log(topics);
            let next = reading[index].or(slot.commit).unwrap_or(0).max(log.start);
            if next < log.end {
                truth.backlog += (log.end - next) as u64;
                let age = Duration::from_millis((now - log.time_of(next)).max(0) as u64);
                truth.behind = truth.behind.max(age);
            }
            truth.unread += usize::from(reading[index].is_none());
            // Deleted records that no consumer has yet found missing.
            truth.tally.lost += (log.start - slot.handled.max(slot.fetched)).max(0) as u64;
        }
        truth
    }

    pub fn clear_tally(&mut self, topics: &[Topic]) {
        for slot in &mut self.slots {
            if slot.log(topics).start > slot.fetched {
                slot.skip_to(slot.log(topics).start, &mut self.tally);
            }
        }
        self.tally = Tally::default();
    }
}
