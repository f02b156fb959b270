//! A consumer group: its processes, and the seats that the coordinator keeps for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::consumer::{Consumer, Desk, Slot};
use super::topic::Topic;
use super::{GroupSpec, Millis, Protocol, Tally, millis};
use crate::assign::{self, Layout, Owners, Subscriber};
use crate::model::{Description, GroupState, Name};

/// A rebalance is followed in steps this short, so that its length and pauses come out right.
pub(super) const FINE_STEP: Millis = 50;

/// A member as the coordinator knows it. It outlives a process that dies.
#[derive(Clone, Debug, Default)]
pub(super) struct Seat {
    pub id: Name,
    pub consumer: usize,
    pub topics: Vec<usize>,
    /// The slots that the coordinator says it has, sorted.
    pub assigned: Vec<usize>,
    /// Under KIP-848, the slots that it is to have in the end, sorted.
    pub target: Vec<usize>,
    /// Set once its heartbeats have stopped.
    pub expires: Option<Millis>,
    /// The time of one of its heartbeats.
    pub beat: Millis,
    /// When it learns of the rebalance that is under way.
    pub called: Option<Millis>,
    /// An assignment waits for its next poll.
    pub handed: bool,
    /// The last generation that it was part of, and the one that it named when it joined.
    pub generation: Option<i32>,
    pub sent_generation: Option<i32>,
}

impl Seat {
    pub fn next_heartbeat(&self, now: Millis, spec: &GroupSpec) -> Millis {
        let every = millis(spec.heartbeat()).max(1);
        now + every - (now - self.beat).rem_euclid(every)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub spec: GroupSpec,
    pub name: Name,
    pub consumers: Vec<Consumer>,
    pub seats: Vec<Seat>,
    pub slots: Vec<Slot>,
    /// For each topic that it has to do with, the slot of each partition.
    pub reads: BTreeMap<usize, Vec<usize>>,
    /// How many slots are on topics that its consumers subscribe to.
    pub wanted: usize,
    pub state: GroupState,
    pub state_since: Millis,
    /// The coordinator ends the current phase of a rebalance no sooner than this.
    pub not_before: Millis,
    pub generation: i32,
    /// When it will notice partitions that were added.
    pub refresh: Option<Millis>,
    pub tally: Tally,
    /// The latest steps of its rebalances in words, and how many there have been.
    pub story: Vec<String>,
    pub told: u64,
    /// Dropped whenever membership changes.
    pub description: Option<Arc<Description>>,
    pub rng: Rng,
}

/// Borrows everything but the consumers and seats.
macro_rules! desk {
    ($group:expr, $topics:expr, $now:expr) => {
        &mut $crate::source::sim::consumer::Desk {
            spec: &$group.spec,
            slots: &mut $group.slots,
            topics: $topics,
            tally: &mut $group.tally,
            now: $now,
        }
    };
}
pub(super) use desk;

impl Group {
    /// A group that has been running for some time.
    pub fn settled(spec: &GroupSpec, topics: &mut [Topic], mut rng: Rng) -> Self {
        let mut group = Self {
            spec: spec.clone(),
            name: spec.name.as_str().into(),
            consumers: Vec::new(),
            seats: Vec::new(),
            slots: Vec::new(),
            reads: BTreeMap::new(),
            wanted: 0,
            state: GroupState::Empty,
            state_since: 0,
            not_before: 0,
            generation: rng.i32(2..40),
            refresh: None,
            tally: Tally::default(),
            story: Vec::new(),
            told: 0,
            description: None,
            rng,
        };
        group.hire(spec.members.max(1), topics);
        for slot in &mut group.slots {
            let topic = &topics[slot.topic];
            slot.handled = slot.log(topics).end_at(-millis(topic.spec.backlog));
            slot.commit = Some(slot.handled);
        }
        for topic in find_topics(topics, &spec.former_topics) {
            group.add_slots(topic, topics);
        }
        for slot in &mut group.slots {
            slot.commit.get_or_insert(0);
        }
        group.seat_everyone(topics);
        group.tally = Tally::default();
        group
    }

    fn seat_everyone(&mut self, topics: &mut [Topic]) {
        for number in 0..self.spec.members {
            let consumer = &mut self.consumers[number];
            (consumer.running, consumer.seated) = (true, true);
            consumer.next_commit = self.rng.i64(0..=millis(self.spec.commit_interval));
            if self.spec.protocol != Protocol::Assign {
                let mut seat = self.new_seat(number, 0);
                let own = self.rng.i64(0..=millis(self.spec.heartbeat()));
                // Classic members restart their timers together, at the end of each rebalance.
                let in_step = self.spec.protocol != Protocol::Consumer;
                seat.beat = (self.seats.first().filter(|_| in_step)).map_or(own, |s| s.beat);
                seat.generation = Some(self.generation);
                seat.sent_generation = Some(self.generation - 1);
                self.seats.push(seat);
                self.state = GroupState::Stable;
            }
        }
        if self.spec.protocol == Protocol::Assign {
            return self.deal(topics, 0);
        }
        for (index, slots) in self.plan(topics).into_iter().enumerate() {
            let seat = &mut self.seats[index];
            for &slot in &slots {
                self.consumers[seat.consumer].acquire(slot, desk!(self, topics, 0));
            }
            seat.target.clone_from(&slots);
            seat.assigned = slots;
        }
    }

    /// Makes sure that this many consumers exist, running or not.
    pub fn hire(&mut self, count: usize, topics: &[Topic]) {
        for number in self.consumers.len()..count {
            let address = format!("10.{}.{}.{}", 8, self.rng.u8(..), 10 + number % 240);
            let mut consumer = Consumer::default();
            consumer.number = number;
            consumer.name = self.spec.name_of(number).into();
            consumer.host = self.spec.host_of(number).unwrap_or(&address).into();
            consumer.speed = self.spec.speed_of(number);
            consumer.topics = find_topics(topics, self.spec.topics_of(number));
            self.consumers.push(consumer);
        }
        self.cover_subscriptions(topics);
    }

    pub fn subscribed(&self) -> Vec<usize> {
        sorted_set(self.consumers.iter().flat_map(|c| c.topics.iter().copied()))
    }

    pub fn cover_subscriptions(&mut self, topics: &[Topic]) {
        self.wanted = 0;
        for topic in self.subscribed() {
            self.add_slots(topic, topics);
            self.wanted += topics[topic].logs.len();
        }
    }

    pub fn add_slots(&mut self, topic: usize, topics: &[Topic]) {
        let slots = self.reads.entry(topic).or_default();
        for partition in slots.len()..topics[topic].logs.len() {
            slots.push(self.slots.len());
            self.slots.push(Slot { topic, partition, ..Slot::default() });
        }
    }

    pub fn run(&mut self, topics: &mut [Topic], from: Millis, to: Millis) {
        let mut now = from;
        while now < to {
            let busy = self.state.is_rebalancing() || self.seats.iter().any(|seat| seat.handed);
            let step = if busy { FINE_STEP } else { to - now }.min(to - now);
            let seconds = step as f64 / 1000.0;
            now += step;
            let desk: &mut Desk = desk!(self, topics, now);
            let mut read = 0;
            for consumer in &mut self.consumers {
                consumer.work(desk, seconds);
                read += if consumer.seated { consumer.held.len() } else { 0 };
            }
            self.tally.paused += self.wanted.saturating_sub(read) as f64 * seconds;
            if self.state.is_rebalancing() {
                self.tally.rebalancing += std::time::Duration::from_millis(step as u64);
            }
            self.coordinate(topics, now);
        }
    }

    /// What the assignor gives each seat, as sorted slots.
    pub fn plan(&mut self, topics: &[Topic]) -> Vec<Vec<usize>> {
        self.refresh = None;
        let read = sorted_set(self.seats.iter().flat_map(|s| s.topics.iter().copied()));
        let topic = |&index: &usize| assign::Topic {
            name: topics[index].name.clone(),
            partitions: topics[index].logs.len(),
        };
        let subscriber = |seat: &Seat| Subscriber {
            id: seat.id.clone(),
            instance_id: self.instance_id(seat),
            topics: (seat.topics.iter().flat_map(|t| read.binary_search(t))).collect(),
        };
        let layout = Layout {
            topics: read.iter().map(topic).collect(),
            members: self.seats.iter().map(subscriber).collect(),
        };
        let mut owner_of = vec![None; self.slots.len()];
        for (index, seat) in (0..).zip(&self.seats) {
            seat.target.iter().for_each(|&s| owner_of[s] = Some(index));
        }
        let slots = || read.iter().flat_map(|topic| &self.reads[topic]);
        let before: Owners = slots().map(|&slot| owner_of[slot]).collect();
        let mut plan = vec![Vec::new(); self.seats.len()];
        for (&slot, owner) in slots().zip(self.spec.assignor.assign(&layout, &before)) {
            owner.inspect(|&owner| plan[owner as usize].push(slot));
        }
        if let Some(&first) = slots().next().filter(|_| self.spec.double_assign)
            && let Some(second) = plan.iter_mut().rfind(|slots| !slots.contains(&first))
        {
            second.push(first);
        }
        plan.iter_mut().for_each(|slots| slots.sort_unstable());
        plan
    }

    pub fn instance_id(&self, seat: &Seat) -> Option<Name> {
        let name = &self.consumers[seat.consumer].name;
        self.spec.static_members.then(|| name.clone())
    }

    pub fn enter(&mut self, state: GroupState, now: Millis) {
        self.description = None;
        if self.state != state {
            (self.state, self.state_since) = (state, now);
        }
    }

    pub fn tell(&mut self, step: String) {
        if self.story.len() == 8 {
            self.story.remove(0);
        }
        self.story.push(step);
        self.told += 1;
    }
}

fn sorted_set(items: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut items: Vec<usize> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}

/// `topics` are sorted by name.
pub(super) fn find_topic(topics: &[Topic], name: &str) -> Option<usize> {
    topics.binary_search_by(|t| t.name.raw().cmp(name)).ok()
}

pub(super) fn find_topics(topics: &[Topic], names: &[String]) -> Vec<usize> {
    sorted_set(names.iter().filter_map(|name| find_topic(topics, name)))
}
