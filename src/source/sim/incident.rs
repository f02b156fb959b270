//! What each action does to a group.

use super::consumer::Consumer;
use super::group::{Group, desk, find_topic, find_topics};
use super::topic::Topic;
use super::{Action, Millis, Protocol, Tuning, millis};
use crate::model::GroupState;

impl Group {
    pub fn running(&self) -> Vec<usize> {
        let running = self.consumers.iter().filter(|consumer| consumer.running);
        running.map(|consumer| consumer.number).collect()
    }

    pub fn apply(&mut self, action: &Action, topics: &mut [Topic], now: Millis) {
        match action {
            Action::Scale { members, .. } => {
                self.hire(*members, topics);
                (0..*members).for_each(|number| self.start(number, now));
                for number in *members..self.consumers.len() {
                    self.stop(number, true, topics, now);
                }
            }
            Action::Join { member, .. } => {
                self.hire(member + 1, topics);
                self.start(*member, now);
            }
            Action::Leave { member, .. } => self.stop(*member, true, topics, now),
            Action::Crash { member, .. } => self.stop(*member, false, topics, now),
            Action::Hang { member, .. } => self.chosen(*member).for_each(|c| c.hung = true),
            Action::Resume { member, .. } => self.chosen(*member).for_each(|c| c.hung = false),
            Action::Speed { member, speed, .. } => {
                self.chosen(*member).for_each(|c| c.speed = *speed);
                if member.is_none() {
                    self.spec.speed = *speed;
                    (self.spec.overrides.iter_mut()).for_each(|own| own.speed = None);
                }
            }
            Action::Subscribe { member, topics: names, .. } => {
                self.subscribe(*member, names, topics, now)
            }
            Action::Poison { topic, partition, .. } => {
                let slots = find_topic(topics, topic).and_then(|topic| self.reads.get(&topic));
                if let Some(&slot) = slots.and_then(|slots| slots.get(*partition)) {
                    let slot = &mut self.slots[slot];
                    slot.poison = Some(slot.fetched.max(slot.handled));
                }
            }
            Action::SkipPoison { .. } => self.slots.iter_mut().for_each(|s| s.poison = None),
            Action::ResetOffsets { by, .. } => self.reset_offsets(*by, topics, now),
            Action::Configure { set, .. } => self.configure(set, topics, now),
            _ => {}
        }
    }

    fn chosen(&mut self, member: Option<usize>) -> impl Iterator<Item = &mut Consumer> {
        let all = self.consumers.iter_mut();
        all.filter(move |consumer| member.is_none_or(|number| number == consumer.number))
    }

    fn start(&mut self, number: usize, now: Millis) {
        let consumer = &mut self.consumers[number];
        if !consumer.running {
            (consumer.running, consumer.hung) = (true, false);
            consumer.polled = now;
        }
    }

    fn stop(&mut self, number: usize, cleanly: bool, topics: &mut [Topic], now: Millis) {
        let Some(consumer) = self.consumers.get_mut(number).filter(|c| c.running) else {
            return;
        };
        consumer.seated &= cleanly;
        consumer.revoke(desk!(self, topics, now), |_| false);
        (consumer.running, consumer.own_id) = (false, None);
        self.unseat(number, cleanly.then_some("leaves"), topics, now);
        if self.spec.protocol == Protocol::Assign {
            self.deal(topics, now);
        }
    }

    fn subscribe(&mut self, member: Option<usize>, names: &[String], all: &[Topic], now: Millis) {
        let topics = find_topics(all, names);
        self.chosen(member).for_each(|c| c.topics = topics.clone());
        if member.is_none() {
            self.spec.topics = names.to_vec();
            (self.spec.overrides.iter_mut()).for_each(|own| own.topics = None);
        }
        self.cover_subscriptions(all);
        let mut changed = false;
        for seat in self.seats.iter_mut().filter(|seat| seat.expires.is_none()) {
            let wanted = &self.consumers[seat.consumer].topics;
            if seat.topics != *wanted {
                seat.topics.clone_from(wanted);
                seat.called = Some(now);
                changed = true;
            }
        }
        if changed {
            self.rebalance("A subscription changes".into(), all, now);
        } else if self.spec.protocol == Protocol::Assign {
            self.refresh = Some(now);
        }
    }

    fn reset_offsets(&mut self, by: i64, topics: &mut [Topic], now: Millis) {
        if self.running().is_empty() {
            for slot in &mut self.slots {
                slot.commit = slot.commit.map(|offset| offset.saturating_add(by).max(0));
            }
        }
        let desk = desk!(self, topics, now);
        for consumer in self.consumers.iter_mut().filter(|c| c.seated) {
            consumer.abandon_batch();
            (consumer.held.iter_mut()).for_each(|held| held.seek(by, desk));
        }
    }

    fn configure(&mut self, set: &Tuning, topics: &mut [Topic], now: Millis) {
        let running = self.running();
        for &number in &running {
            self.stop(number, true, topics, now);
        }
        self.seats.clear();
        self.enter(GroupState::Empty, now);
        set.apply_to(&mut self.spec);
        running.iter().for_each(|&number| self.start(number, now));
    }

    /// Follows a change that was made to a topic.
    pub fn notice(&mut self, action: &Action, topic: usize, topics: &[Topic], now: Millis) {
        if !self.reads.contains_key(&topic) {
            return;
        }
        if let Action::AddPartitions { .. } = action {
            self.add_slots(topic, topics);
            self.cover_subscriptions(topics);
            let every = millis(self.spec.metadata_refresh).max(1);
            self.refresh = Some(match self.spec.protocol {
                Protocol::Consumer => now,
                _ => (now / every + 1) * every,
            });
        }
        if let Action::RecreateTopic { .. } = action {
            for slot in self.slots.iter_mut().filter(|slot| slot.topic == topic) {
                (slot.commit, slot.poison, slot.handled, slot.fetched) = (None, None, 0, 0);
            }
            for consumer in &mut self.consumers {
                consumer.abandon_batch();
                let held = consumer.held.iter_mut();
                for held in held.filter(|held| self.slots[held.slot].topic == topic) {
                    held.position = 0;
                }
            }
        }
    }
}
