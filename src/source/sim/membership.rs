//! How consumers come to have a seat in their group, and how they lose it.

use std::time::Duration;

use super::group::{Group, Seat, desk};
use super::topic::Topic;
use super::{Millis, Protocol, millis, random_id};
use crate::model::GroupState;

/// The broker's `group.consumer.session.timeout.ms`.
const BROKER_SESSION: Duration = Duration::from_secs(45);

impl Group {
    pub fn coordinate(&mut self, topics: &mut [Topic], now: Millis) {
        let refreshed = self.refresh.take_if(|at| *at <= now).is_some();
        if self.spec.protocol == Protocol::Assign {
            if refreshed || self.consumers.iter().any(|c| c.running && !c.seated) {
                self.deal(topics, now);
            }
            return;
        }
        if refreshed {
            self.rebalance("New partitions are noticed".into(), topics, now);
        }
        for number in 0..self.consumers.len() {
            let consumer = &self.consumers[number];
            if consumer.seated && now - consumer.polled > millis(self.spec.max_poll_interval) {
                self.unseat(number, Some("has not polled in time"), topics, now);
            } else if !consumer.seated && consumer.is_between_batches() {
                self.join(number, topics, now);
            }
        }
        let expired = |seat: &Seat| seat.expires.is_some_and(|at| at <= now);
        while let Some(index) = self.seats.iter().position(expired) {
            self.remove_seat(index, "has timed out", topics, now);
        }
        match self.spec.protocol {
            Protocol::Consumer => self.reconcile(topics, now),
            _ => self.run_classic(topics, now),
        }
    }

    pub fn new_seat(&mut self, number: usize, now: Millis) -> Seat {
        let consumer = &mut self.consumers[number];
        let id = if self.spec.protocol == Protocol::Consumer {
            let fresh = || random_id(&mut self.rng).into();
            consumer.own_id.get_or_insert_with(fresh).clone()
        } else {
            let hex = format!("{:032x}", self.rng.u128(..));
            let uuid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]);
            format!("{}-{}", consumer.name, uuid.join("-")).into()
        };
        Seat { id, consumer: number, topics: consumer.topics.clone(), beat: now, ..Seat::default() }
    }

    fn join(&mut self, number: usize, topics: &mut [Topic], now: Millis) {
        let mut seat = self.new_seat(number, now);
        let consumer = &mut self.consumers[number];
        consumer.revoke(desk!(self, topics, now), |_| false);
        consumer.seated = true;
        consumer.next_commit = now + millis(self.spec.commit_interval);
        let name = consumer.name.clone();
        let own = |old: &Seat| self.spec.static_members && old.consumer == number;
        let old = self.seats.iter().position(own);
        let old = old.map(|index| self.seats.remove(index));
        let old = old.filter(|old| old.topics == seat.topics);
        let quiet = old.is_some() && self.state == GroupState::Stable;
        if let Some(old) = old {
            (seat.assigned, seat.target) = (old.assigned, old.target);
        }
        if quiet {
            seat.handed = true;
            seat.generation = Some(self.generation);
            self.seats.push(seat);
            self.description = None;
            self.tell(format!("{name} is back in time, so nothing moves"));
        } else {
            seat.called = Some(now);
            self.seats.push(seat);
            self.rebalance(format!("{name} joins"), topics, now);
        }
    }

    /// Its heartbeats stop. With a `goodbye` it also leaves, which a static member never does.
    pub fn unseat(&mut self, number: usize, goodbye: Option<&str>, topics: &[Topic], now: Millis) {
        let consumer = &mut self.consumers[number];
        (consumer.seated, consumer.joining) = (false, false);
        consumer.summoned = None;
        let name = consumer.name.clone();
        let live = |seat: &Seat| seat.consumer == number && seat.expires.is_none();
        let Some(index) = self.seats.iter().position(live) else {
            return;
        };
        if let Some(why) = goodbye.filter(|_| !self.spec.static_members) {
            return self.remove_seat(index, why, topics, now);
        }
        let session = match self.spec.protocol {
            Protocol::Consumer => BROKER_SESSION,
            _ => self.spec.session_timeout,
        };
        self.seats[index].expires = Some(now + millis(session));
        self.seats[index].handed = false;
        self.tell(format!("{name} falls silent, and keeps its partitions"));
    }

    fn remove_seat(&mut self, index: usize, why: &str, topics: &[Topic], now: Millis) {
        let seat = self.seats.remove(index);
        let name = &self.consumers[seat.consumer].name;
        self.rebalance(format!("{name} {why}"), topics, now);
    }

    pub fn rebalance(&mut self, cause: String, topics: &[Topic], now: Millis) {
        if self.seats.is_empty() {
            self.generation += 1;
            self.enter(GroupState::Empty, now);
            return self.tell(format!("{cause}, and the group is empty"));
        }
        self.tell(format!("{cause}: the group rebalances"));
        match self.spec.protocol {
            Protocol::Consumer => self.retarget(topics, now),
            _ => self.prepare(now),
        }
    }

    /// Readers that call `assign()` share the partitions out with no coordinator.
    pub fn deal(&mut self, topics: &mut [Topic], now: Millis) {
        let subscribed = self.subscribed();
        let desk = desk!(self, topics, now);
        let mut readers: Vec<_> = self.consumers.iter_mut().filter(|c| c.running).collect();
        for reader in &mut readers {
            reader.revoke(desk, |_| false);
            reader.seated = true;
        }
        let slots = subscribed.iter().flat_map(|topic| &self.reads[topic]);
        for (turn, &slot) in (0..readers.len()).cycle().zip(slots) {
            readers[turn].acquire(slot, desk);
        }
    }
}
