//! What a poll would see of the simulated cluster, and no more.

use std::sync::Arc;

use super::group::{Group, Seat};
use super::log::Log;
use super::topic::Topic;
use super::{Client, Millis, Protocol};
use crate::model::{
    BrokerId, Description, GroupKind, GroupSample, GroupState, Mark, Member, Obstacle,
    PartitionSample, Retention, Roster, Time, TopicCommits, TopicPartitions, TopicSample, Unknown,
};

/// The youngest age that a poll looks up by timestamp. Each further one doubles it.
const FIRST_MARK: Millis = 15_000;

impl Group {
    pub fn observe(&mut self, topics: &[Topic], coordinator: BrokerId) -> GroupSample {
        let commits = |(&topic, slots): (&usize, &Vec<usize>)| {
            let commit =
                |(partition, &slot): (i32, &usize)| Some((partition, self.slots[slot].commit?));
            let offsets: Vec<_> = (0..).zip(slots).filter_map(commit).collect();
            let topic = topics[topic].name.clone();
            (!offsets.is_empty()).then_some(TopicCommits { topic, offsets })
        };
        let commits = self.reads.iter().filter_map(commits).collect();
        let description = self.description.take();
        let description = description.unwrap_or_else(|| Arc::new(self.describe(topics)));
        self.description = Some(description.clone());
        GroupSample {
            id: self.name.clone(),
            coordinator: Some(coordinator),
            description: Ok(description),
            commits: Ok(commits),
        }
    }

    fn describe(&self, topics: &[Topic]) -> Description {
        let stable = self.state == GroupState::Stable;
        let assignor = self.spec.assignor.name();
        let (kind, assignor, shown) = match self.spec.protocol {
            Protocol::Classic | Protocol::Assign => (GroupKind::Classic, assignor, stable),
            Protocol::Consumer => (GroupKind::Consumer, assignor, true),
            Protocol::Connect => (
                GroupKind::Coordination("connect".into()),
                "sessioned",
                stable,
            ),
            Protocol::SchemaRegistry => (GroupKind::Coordination("sr".into()), "v0", stable),
        };
        let member = |seat| self.describe_member(seat, topics);
        let mut members: Vec<Member> = self.seats.iter().map(member).collect();
        members.sort_by(|a, b| a.id.cmp(&b.id));
        Description {
            kind,
            state: self.state,
            assignor: shown.then(|| assignor.into()),
            members,
            roster: Roster::Complete,
        }
    }

    fn describe_member(&self, seat: &Seat, topics: &[Topic]) -> Member {
        let consumer = &self.consumers[seat.consumer];
        let readable = self.spec.protocol == Protocol::Classic && self.state == GroupState::Stable;
        let sends_generation = self.spec.client == Client::Java || !self.spec.assignor.is_eager();
        let names = seat.topics.iter().map(|&topic| topics[topic].name.clone());
        Member {
            id: seat.id.clone(),
            instance_id: self.instance_id(seat),
            client_id: consumer.name.clone(),
            host: consumer.host.clone(),
            subscription: readable.then(|| names.collect()),
            assignment: (readable || self.spec.protocol == Protocol::Consumer)
                .then(|| self.by_topic(seat.assigned.iter().copied(), topics)),
            generation: (seat.sent_generation).filter(|_| readable && sends_generation),
            rack: None,
        }
    }

    pub fn by_topic(
        &self,
        slots: impl Iterator<Item = usize>,
        topics: &[Topic],
    ) -> Vec<TopicPartitions> {
        let place = |slot: usize| (self.slots[slot].topic, self.slots[slot].partition as i32);
        let mut places: Vec<_> = slots.map(place).collect();
        places.sort_unstable();
        let topic = |run: &[(usize, i32)]| TopicPartitions {
            topic: topics[run[0].0].name.clone(),
            partitions: run.iter().map(|place| place.1).collect(),
        };
        places.chunk_by(|a, b| a.0 == b.0).map(topic).collect()
    }
}

impl Topic {
    /// `oldest` holds the lowest commit of any group on each partition.
    pub fn observe(&mut self, oldest: &[i64], start: Time, now: Millis) -> TopicSample {
        let partition = |(index, (log, &oldest)): (i32, (&mut Log, &i64))| {
            let online = log.is_online();
            let no_leader = || Unknown::new(Obstacle::NoLeader, "the partition has no leader");
            PartitionSample {
                index,
                leader: log.leader,
                end: online.then_some(log.end).ok_or_else(no_leader),
                start: online.then_some(log.start),
                stable: online.then(|| log.stable()),
                marks: marks(log, oldest, start, now),
            }
        };
        let logs = self.logs.iter_mut().zip(oldest);
        TopicSample {
            name: self.name.clone(),
            id: Some(self.id.clone()),
            retention: Some(Retention {
                time: (!self.spec.compacted).then_some(self.spec.retention),
                bytes: None,
                compacted: self.spec.compacted,
            }),
            partitions: Ok((0..).zip(logs).map(partition).collect()),
        }
    }
}

/// Looks up ever older timestamps, until one lies at or before the oldest unread record.
fn marks(log: &mut Log, oldest: i64, start: Time, now: Millis) -> Vec<Mark> {
    let mut marks = Vec::new();
    if !log.is_online() {
        return marks;
    }
    let known = *log.marked.get_or_insert(log.end);
    let (mut reached, mut age) = (known, FIRST_MARK);
    while reached > oldest.max(log.start) {
        let at = (now - age).max(log.time_of(log.start));
        let offset = if at > now - age {
            log.start
        } else {
            log.end_at(at)
        };
        if offset < known {
            reached = offset;
            let at = Time(start.0 + at);
            marks.push(Mark { at, offset });
        }
        age *= 2;
    }
    log.marked = Some(reached);
    marks.reverse();
    marks
}
