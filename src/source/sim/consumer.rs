//! One consumer process: its poll loop and its commits.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::log::Log;
use super::topic::Topic;
use super::{Client, GroupSpec, Millis, OffsetReset, Tally, millis};
use crate::model::Name;

/// The part of a compacted stretch of offsets that still holds records.
const SURVIVES_COMPACTION: f64 = 0.2;
/// From the producer to a consumer that is waiting for the record.
const TRANSIT: Millis = 5;

/// A group's standing on one partition.
#[derive(Clone, Debug, Default)]
pub(super) struct Slot {
    pub topic: usize,
    pub partition: usize,
    pub commit: Option<i64>,
    /// Everything below has been handled at least once, or counted as lost.
    pub handled: i64,
    /// Everything below has reached some consumer.
    pub fetched: i64,
    pub poison: Option<i64>,
    pub last_owner: Option<usize>,
}

impl Slot {
    pub fn log<'a>(&self, topics: &'a [Topic]) -> &'a Log {
        &topics[self.topic].logs[self.partition]
    }

    /// Reading goes on at `offset`, and whatever lies unread before it is lost.
    pub fn skip_to(&mut self, offset: i64, tally: &mut Tally) {
        tally.lost += (offset - self.handled).max(0) as u64;
        self.handled = self.handled.max(offset);
    }
}

/// What a consumer works on, borrowed from its group.
pub(super) struct Desk<'a> {
    pub spec: &'a GroupSpec,
    pub slots: &'a mut [Slot],
    pub topics: &'a mut [Topic],
    pub tally: &'a mut Tally,
    pub now: Millis,
}

impl Desk<'_> {
    /// Where reading starts when the position is missing or outside the log.
    fn reset(&mut self, slot: usize) -> i64 {
        let slot = &mut self.slots[slot];
        let log = slot.log(self.topics);
        let offset = match self.spec.offset_reset {
            OffsetReset::Earliest => log.start,
            OffsetReset::Latest => log.end,
        };
        slot.skip_to(offset, self.tally);
        offset
    }
}

#[derive(Clone, Debug)]
pub(super) struct Held {
    pub slot: usize,
    /// The next offset to handle.
    pub position: i64,
    /// The end of what the current batch holds of it.
    taken: i64,
    ready: Millis,
    /// When a throttled broker serves it again.
    served: Millis,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Consumer {
    pub number: usize,
    pub name: Name,
    pub host: Name,
    pub speed: f64,
    /// Sorted.
    pub topics: Vec<usize>,
    pub running: bool,
    pub hung: bool,
    /// Whether the group counts it as a member. One that was evicted finishes its batch in vain.
    pub seated: bool,
    /// It has sent its join, and may not commit until the answer.
    pub joining: bool,
    /// From then on it starts no batch, because the coordinator wants something of it.
    pub summoned: Option<Millis>,
    /// Under KIP-848 a process keeps its member id.
    pub own_id: Option<Name>,
    pub polled: Millis,
    pub next_commit: Millis,
    pub held: Vec<Held>,
    /// Indexes into `held`, in the order of handling.
    batch: VecDeque<usize>,
    /// Work done towards the next record.
    credit: f64,
    turn: usize,
    turn_used: i64,
}

impl Consumer {
    pub fn is_between_batches(&self) -> bool {
        self.running && !self.hung && self.batch.is_empty()
    }

    pub fn work(&mut self, desk: &mut Desk, seconds: f64) {
        if self.running && !self.hung {
            self.credit += self.speed * seconds;
            self.poll_loop(desk);
        }
        // librdkafka commits from a thread of its own.
        if desk.spec.client == Client::Librdkafka {
            self.commit_if_due(desk);
        }
    }

    fn poll_loop(&mut self, desk: &mut Desk) {
        let mut drained = false;
        loop {
            if self.batch.is_empty() {
                self.polled = desk.now;
                if drained || !self.seated || self.summoned.is_some_and(|at| at <= desk.now) {
                    self.credit = 0.0;
                    return;
                }
                drained = self.take_batch(desk);
            }
            if !self.handle_batch(desk) {
                return;
            }
            self.commit_if_due(desk);
        }
    }

    /// Returns whether it took all that there was.
    fn take_batch(&mut self, desk: &mut Desk) -> bool {
        // Batches and turns much shorter than a tick cannot show, so they are taken together.
        let fetch = (desk.spec.fetch.max(1) as i64).max(self.credit as i64 / 8);
        let mut room = (desk.spec.batch.max(1) as i64).max(self.credit as i64);
        let mut drained = true;
        for _ in 0..self.held.len() {
            self.turn %= self.held.len();
            let held = &mut self.held[self.turn];
            let waiting = held.waiting(desk);
            let records = waiting.min(room).min(fetch - self.turn_used);
            if records > 0 {
                held.take(records, desk);
                self.batch.push_back(self.turn);
                room -= records;
                self.turn_used += records;
            }
            drained &= records == waiting;
            if records == waiting || self.turn_used >= fetch {
                self.turn += 1;
                self.turn_used = 0;
            }
            if room == 0 {
                return false;
            }
        }
        drained
    }

    /// Returns whether it got through the batch.
    fn handle_batch(&mut self, desk: &mut Desk) -> bool {
        while let Some(&index) = self.batch.front() {
            let held = &mut self.held[index];
            let slot = &mut desk.slots[held.slot];
            let log = slot.log(desk.topics);
            let thinned = held.position < log.cleaned;
            let cost = if thinned { SURVIVES_COMPACTION } else { 1.0 };
            let records = (held.taken - held.position).min((self.credit / cost) as i64);
            let reached = held.position + records;
            let fresh = (reached - slot.handled).clamp(0, records);
            if fresh > 0 {
                let waited = |offset| match offset >= log.settled {
                    true => TRANSIT,
                    false => TRANSIT + desk.now - log.time_of(offset),
                };
                let middle = waited(reached - 1 - fresh / 2);
                desk.tally.latency.record(middle, fresh as u64);
            }
            desk.tally.handled += fresh as u64;
            desk.tally.duplicates += (records - fresh) as u64;
            slot.handled = slot.handled.max(reached);
            held.position = reached;
            self.credit -= records as f64 * cost;
            if reached < held.taken {
                return false;
            }
            self.batch.pop_front();
        }
        true
    }

    fn commit_if_due(&mut self, desk: &mut Desk) {
        if desk.now < self.next_commit || !self.seated || self.joining {
            return;
        }
        self.next_commit = desk.now + millis(desk.spec.commit_interval);
        let file = desk.spec.flush_records.map(|records| records as i64);
        for held in &self.held {
            let unflushed = held.position - desk.slots[held.slot].commit.unwrap_or(0);
            if file.is_none_or(|file| unflushed >= file) {
                held.commit(desk);
            }
        }
    }

    pub fn acquire(&mut self, index: usize, desk: &mut Desk) {
        let slot = &mut desk.slots[index];
        let before = slot.last_owner.replace(self.number);
        desk.tally.moved += u64::from(before.is_some_and(|owner| owner != self.number));
        desk.tally.paused += desk.spec.setup.as_secs_f64();
        let position = slot.commit.unwrap_or_else(|| desk.reset(index));
        let mut held = Held {
            slot: index,
            position,
            taken: position,
            ready: desk.now + millis(desk.spec.setup),
            served: desk.now,
        };
        if desk.spec.rewind_on_assign > 0 {
            held.seek(-(desk.spec.rewind_on_assign as i64), desk);
        }
        self.held.push(held);
    }

    /// Gives up the partitions that `keep` refuses. Returns how many those were.
    pub fn revoke(&mut self, desk: &mut Desk, keep: impl Fn(usize) -> bool) -> usize {
        let before = self.held.len();
        self.abandon_batch();
        self.held.retain(|held| {
            let kept = keep(held.slot);
            if !kept && self.seated && desk.spec.commit_on_revoke {
                held.commit(desk);
            }
            kept
        });
        if self.held.len() < before {
            (self.turn, self.turn_used) = (0, 0);
        }
        before - self.held.len()
    }

    /// Gives up what is not among the sorted `slots`. Returns how many partitions that was.
    pub fn keep_only(&mut self, slots: &[usize], desk: &mut Desk) -> usize {
        self.revoke(desk, |slot| slots.binary_search(&slot).is_ok())
    }

    /// Takes those of `slots` that it lacks. Returns how many those were.
    pub fn acquire_all(&mut self, slots: &[usize], desk: &mut Desk) -> usize {
        let had: FxHashSet<usize> = self.held.iter().map(|held| held.slot).collect();
        for &slot in slots.iter().filter(|slot| !had.contains(slot)) {
            self.acquire(slot, desk);
        }
        self.held.len() - had.len()
    }

    pub fn abandon_batch(&mut self) {
        self.batch.clear();
    }
}

impl Held {
    /// How many records it could fetch now.
    fn waiting(&mut self, desk: &mut Desk) -> i64 {
        let log = desk.slots[self.slot].log(desk.topics);
        if desk.now < self.ready || !log.is_online() {
            return 0;
        }
        if self.position < log.start || self.position > log.end {
            self.position = desk.reset(self.slot);
        }
        let slot = &desk.slots[self.slot];
        let log = slot.log(desk.topics);
        let visible = match desk.spec.read_committed {
            true => log.stable(),
            false => log.end,
        };
        let poison = slot.poison.filter(|&offset| offset >= self.position);
        let waiting = (visible.min(poison.unwrap_or(i64::MAX)) - self.position).max(0);
        match log.throttle {
            Some(_) if desk.now < self.served => 0,
            Some(rate) => waiting.min(rate.ceil() as i64),
            None => waiting,
        }
    }

    fn take(&mut self, records: i64, desk: &mut Desk) {
        self.taken = self.position + records;
        let slot = &mut desk.slots[self.slot];
        slot.fetched = slot.fetched.max(self.taken);
        if let Some(rate) = slot.log(desk.topics).throttle {
            self.served = desk.now + (records as f64 * 1000.0 / rate) as Millis;
        }
    }

    fn commit(&self, desk: &mut Desk) {
        let slot = &mut desk.slots[self.slot];
        let log = &mut desk.topics[slot.topic].logs[slot.partition];
        // librdkafka commits only where it has read something.
        if desk.spec.client == Client::Librdkafka && slot.fetched == 0 {
            return;
        }
        // A commit follows the last record, and a transaction marker is not a record.
        let short = desk.spec.off_by_one || log.after_marker == Some(self.position);
        let untouched = slot.commit == Some(self.position) || self.position == 0;
        let offset = self.position - i64::from(short && !untouched);
        slot.commit = Some(offset);
        if desk.spec.purges {
            log.start = log.start.max(offset);
        }
    }

    pub fn seek(&mut self, by: i64, desk: &mut Desk) {
        let slot = &mut desk.slots[self.slot];
        let log = slot.log(desk.topics);
        self.position = self.position.saturating_add(by).clamp(log.start, log.end);
        slot.skip_to(self.position, desk.tally);
        slot.commit = Some(self.position);
    }
}
