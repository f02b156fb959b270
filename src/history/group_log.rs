//! What we remember of a group.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::roll::{Roll, Seat};
use super::series::{Changes, Run, Runs, Series, Thinning, push_tightly};
use super::topic_log::{PartitionLog, TopicLog};
use super::{Capacity, Change, Event, GroupView, Pace, Pulse, RESTING_LAG, Topics};
use crate::model::{
    BrokerId, Description, GroupSample, Name, Obstacle, PartitionId, Time, TopicCommits, Unknown,
};

/// A shorter outage says nothing about the consumers, so watching goes on across it.
const OUTAGE: Duration = Duration::from_secs(8);
/// Polls this far apart are a break in watching, unless they always are.
const LONGEST_PAUSE: Duration = Duration::from_secs(90);

#[derive(Default)]
pub struct GroupLog {
    pub first_seen: Time,
    pub deleted: Option<Time>,
    pub coordinator: Option<BrokerId>,
    pub problem: Changes<Option<Unknown>>,
    pub rolls: Changes<Roll>,
    /// By topic, then by partition.
    pub commits: BTreeMap<Name, Vec<(i32, Series)>>,
    /// One for each poll that read the commits.
    pub pulses: Vec<Pulse>,
    pub events: Vec<Event>,
    /// When each unbroken stretch of watching began.
    pub watches: Changes<()>,
    /// When commits were last set by something other than consuming.
    pub resets: Changes<()>,
    pub rhythms: Changes<Rhythm>,
    /// Recent commits, each as the rhythm that it alone would give.
    beats: Vec<(Time, Rhythm)>,
    /// The top speed that each member last showed, and when.
    pub speeds: FxHashMap<Name, (Time, f64)>,
    /// When a commit, the description or an error last changed.
    pub changed: Time,
}

/// How a group commits: the longest recent interval, and the most offsets that one covered.
#[derive(Clone, Copy, PartialEq)]
pub struct Rhythm {
    pub cadence: Duration,
    pub batch: u64,
}

/// Partitions whose commits did one odd thing in one poll.
#[derive(Default)]
struct Tally {
    partitions: Vec<PartitionId>,
    offsets: u64,
}

impl Tally {
    fn add(&mut self, topic: &Name, partition: i32, offsets: u64) {
        let topic = topic.clone();
        self.partitions.push(PartitionId { topic, partition });
        self.offsets = self.offsets.saturating_add(offsets);
    }
}

/// What the commits of one poll did.
#[derive(Default)]
struct Moves {
    rewound: Tally,
    jumped: Tally,
    overtaken: Tally,
    /// A commit passed over deleted records, which is no measure of speed.
    skipped: bool,
    beat: Option<Rhythm>,
}

impl GroupLog {
    pub fn new(at: Time) -> Self {
        Self {
            first_seen: at,
            ..Self::default()
        }
    }

    /// Returns whether the poll gave figures, which then need a pulse.
    pub fn record(&mut self, at: Time, sample: &GroupSample, topics: &Topics) -> bool {
        let errors = [
            sample.commits.as_ref().err(),
            sample.description.as_ref().err(),
        ];
        let interrupted = self.problem.latest().is_some_and(Option::is_some);
        self.fail(at, errors.into_iter().flatten().next().cloned());
        self.coordinator = sample.coordinator.or(self.coordinator);
        if let Ok(description) = &sample.description {
            self.describe(at, description);
        }
        let commits = match &sample.commits {
            Ok(commits) => commits.as_slice(),
            Err(unknown) if unknown.obstacle == Obstacle::NotShown => &[],
            Err(_) => return false,
        };
        let usual = self.pulses.last_chunk().map(|[a, b]| b.at.since(a.at) * 3);
        let allowed = match interrupted {
            true => OUTAGE,
            false => usual.map_or(Duration::MAX, |usual| usual.max(LONGEST_PAUSE)),
        };
        if self
            .pulses
            .last()
            .is_none_or(|pulse| at.since(pulse.at) > allowed)
        {
            self.watches.push(at, ());
        }
        self.record_commits(at, commits, topics);
        true
    }

    pub fn fail(&mut self, at: Time, problem: Option<Unknown>) {
        if self.problem.latest() != Some(&problem) {
            self.problem.push(at, problem);
            self.changed = at;
        }
    }

    fn describe(&mut self, at: Time, description: &Arc<Description>) {
        let before = self.rolls.latest();
        if before.is_some_and(|roll| roll.description == *description) {
            return;
        }
        let (roll, changes) = Roll::next(before, at, description.clone());
        let members = &roll.description.members;
        self.speeds
            .retain(|id, _| members.binary_search_by(|m| m.id.cmp(id)).is_ok());
        self.rolls.push(at, roll);
        self.events
            .extend(changes.into_iter().map(|change| Event { at, change }));
        self.changed = at;
    }

    fn record_commits(&mut self, at: Time, commits: &[TopicCommits], topics: &Topics) {
        let last_read = self.pulses.last().map(|pulse| pulse.at);
        let mut stored = std::mem::take(&mut self.commits);
        stored.retain(|name, _| {
            let recreated = topics
                .get(name)
                .is_some_and(|topic| topic.recreated > last_read);
            if recreated {
                let change = Change::TopicRecreated(name.clone());
                self.events.push(Event { at, change });
            }
            !recreated
        });
        let mut moves = Moves::default();
        for TopicCommits {
            topic: name,
            offsets,
        } in commits
        {
            let topic = topics.get(name);
            let partitions = stored.entry(name.clone()).or_default();
            for &(partition, offset) in offsets {
                let place = partitions.binary_search_by_key(&partition, |(index, _)| *index);
                let place = place.unwrap_or_else(|place| {
                    partitions.insert(place, (partition, Series::default()));
                    place
                });
                let series = &mut partitions[place].1;
                let before = series.latest();
                if series.record(at, offset) {
                    self.changed = at;
                }
                if let (Some(before), Some(topic)) = (before, topic)
                    && let Some(log) = topic.partition(partition)
                {
                    let commit = Commit {
                        name,
                        topic,
                        log,
                        before,
                        commits: series.until(at),
                        offset,
                        at,
                    };
                    self.judge(&commit, &mut moves);
                }
            }
        }
        let just_expired =
            |(_, series): &(i32, Series)| series.latest().map(|run| run.last()) == last_read;
        if stored.values().flatten().any(just_expired) {
            self.changed = at;
        }
        self.commits = stored;
        self.note(at, moves);
    }

    fn judge(&self, commit: &Commit<'_>, moves: &mut Moves) {
        let Commit {
            name,
            log,
            before,
            offset,
            at,
            ..
        } = *commit;
        let step = offset.abs_diff(before.value);
        if let Some(offsets) = commit.newly_lost() {
            moves.overtaken.add(name, log.index, offsets);
        }
        if step == 0
            || commit
                .topic
                .recreated
                .is_some_and(|then| at.since(then) < LONGEST_PAUSE)
        {
            return;
        }
        if offset < before.value {
            // Coming back from beyond the end of the log repeats nothing.
            let was_in_log = log
                .ends
                .latest()
                .is_none_or(|end| before.value <= end.value);
            if step > 1 && was_in_log {
                moves.rewound.add(name, log.index, step);
            }
        } else if commit.fell_off() {
            moves.skipped = true;
        } else if self.is_jump(commit, step) {
            moves.jumped.add(name, log.index, step);
        } else if self.shows_cadence(commit) {
            let cadence = at.since(before.first);
            // Partitions that take turns wait longer than the member does between commits.
            moves.beat = Some(moves.beat.map_or(
                Rhythm {
                    cadence,
                    batch: step,
                },
                |beat| Rhythm {
                    cadence: beat.cadence.min(cadence),
                    batch: beat.batch.max(step),
                },
            ));
        }
    }

    /// A fast consumer looks just like a jump, so only a group of known speed, or a stopped one,
    /// can be seen to skip.
    fn is_jump(&self, commit: &Commit<'_>, step: u64) -> bool {
        const SMALLEST: u64 = 200;
        let (Some(pulse), Some(roll)) = (self.pulses.last(), self.rolls.latest()) else {
            return false;
        };

        let compacted = commit
            .topic
            .retention
            .is_some_and(|retention| retention.compacted);
        if step < SMALLEST || compacted {
            return false;
        }
        if roll.seats.is_empty() {
            // A reader that never joins has no assignor, and its commits are its work.
            let stopped = roll.assignor.is_some() && pulse.members == 0;
            return stopped && commit.at.since(roll.settled_since) > OUTAGE;
        }
        let times_top_speed = match pulse.flow.pace {
            Pace::Draining | Pace::Holding => 20.0,
            // One that was falling behind may just have been repaired.
            Pace::Growing(_) => 200.0,
            _ => return false,
        };
        let cadence = self
            .rhythms
            .latest()
            .map(|rhythm| rhythm.cadence.max(commit.at.since(pulse.at)));
        let holds = |seat: &&Seat| {
            seat.assignment
                .as_ref()
                .is_some_and(|held| !held.is_empty())
        };
        let working = roll.seats.iter().filter(holds).count().max(1);
        let usual = pulse
            .flow
            .out_rate
            .zip(cadence)
            .map(|(rate, cadence)| rate * cadence.as_secs_f64() / working as f64);
        let end_then = commit
            .log
            .ends
            .until(commit.before.first)
            .value()
            .unwrap_or(commit.before.value);
        let old_backlog = end_then
            .min(commit.offset)
            .saturating_sub(commit.before.value);
        usual.is_some_and(|usual| usual > 0.0 && old_backlog as f64 > times_top_speed * usual)
    }

    /// Commits on revoke come early, and a quiet topic leaves gaps. Neither is the cadence.
    fn shows_cadence(&self, commit: &Commit<'_>) -> bool {
        const AFTER_REBALANCE: Duration = Duration::from_secs(3);
        let from = commit.before.first;
        let settled = self
            .rolls
            .latest()
            .map_or(self.first_seen, |roll| roll.settled_since);
        let calm = settled == self.first_seen || from > settled + AFTER_REBALANCE;
        let watched = self
            .watches
            .entry(Time::LATEST)
            .is_some_and(|(since, ())| *since <= from);
        let halfway = from + commit.at.since(from) / 2;
        let rest = commit.before.value.saturating_add(1);
        let had_work = commit
            .log
            .ends
            .until(halfway)
            .value()
            .is_some_and(|end| end > rest);
        let saw_it_arrive = commit.commits.0.len() > 2;
        saw_it_arrive && calm && watched && had_work
    }

    fn note(&mut self, at: Time, moves: Moves) {
        const RHYTHM_MEMORY: Duration = Duration::from_secs(300);
        let Moves {
            rewound,
            jumped,
            overtaken,
            skipped,
            beat,
        } = moves;
        if rewound.offsets > 0 || jumped.offsets > 0 || skipped {
            self.resets.push(at, ());
        }
        type Kind = fn(Vec<PartitionId>, u64) -> Change;
        let tallies: [(Tally, Kind); 3] = [
            (rewound, |partitions, offsets| Change::Rewound {
                partitions,
                offsets,
            }),
            (jumped, |partitions, offsets| Change::Jumped {
                partitions,
                offsets,
            }),
            (overtaken, |partitions, offsets| Change::Overtaken {
                partitions,
                offsets,
            }),
        ];
        for (tally, kind) in tallies.into_iter().filter(|(tally, _)| tally.offsets > 0) {
            let change = kind(tally.partitions, tally.offsets);
            self.events.push(Event { at, change });
        }
        if let Some(beat) = beat {
            let covered = |old: &Rhythm| old.cadence <= beat.cadence && old.batch <= beat.batch;
            let memory = RHYTHM_MEMORY.max(beat.cadence * 4);
            self.beats
                .retain(|(then, old)| at.since(*then) < memory && !covered(old));
            self.beats.push((at, beat));
            let longest = self.beats.iter().fold(beat, |most, (_, beat)| Rhythm {
                cadence: most.cadence.max(beat.cadence),
                batch: most.batch.max(beat.batch),
            });
            self.rhythms.set(at, longest);
        }
    }

    /// Keeps the totals and speeds of a view that was just made.
    pub fn remember(&mut self, view: &GroupView) {
        for member in &view.members {
            if let (Capacity::Measured(speed), Pace::Growing(_) | Pace::Draining) =
                (member.capacity, member.flow.pace)
            {
                self.speeds.insert(member.id.clone(), (view.at, speed));
            }
        }
        let pulse = Pulse {
            at: view.at,
            state: view.state,
            members: view.members.len(),
            flow: view.flow,
            after_gap: view.watched_since == view.at && !self.pulses.is_empty(),
        };
        push_tightly(&mut self.pulses, pulse);
    }

    pub fn pulse(&self, at: Time) -> Option<&Pulse> {
        self.pulses[..self.pulses.partition_point(|pulse| pulse.at <= at)].last()
    }

    pub fn exists(&self, at: Time) -> bool {
        self.first_seen <= at && self.deleted.is_none_or(|deleted| at < deleted)
    }

    /// Returns about how many bytes of old detail are left.
    pub fn thin(&mut self, thinning: &Thinning) -> usize {
        const MOST_EVENTS: usize = 5_000;
        const BYTES_A_MEMBER: usize = 600;
        let expired = self
            .events
            .partition_point(|event| event.at < thinning.horizon);
        self.events
            .drain(..expired.max(self.events.len().saturating_sub(MOST_EVENTS)));
        self.problem.thin(thinning);
        self.watches.thin(thinning);
        self.resets.thin(thinning);
        thinning.apply(&mut self.pulses, |pulse| pulse.at);
        for pair in 1..self.pulses.len() {
            let watched_since = self
                .watches
                .entry(self.pulses[pair].at)
                .map(|(since, ())| *since);
            self.pulses[pair].after_gap = watched_since > Some(self.pulses[pair - 1].at);
        }
        let last_read = self
            .pulses
            .last()
            .map_or(thinning.horizon, |pulse| pulse.at);
        self.commits.retain(|_, partitions| {
            partitions.retain(|(_, series)| series.reaches(thinning.horizon.min(last_read)));
            !partitions.is_empty()
        });
        let members = self.rolls.latest().map_or(0, |roll| roll.seats.len());
        let commits = self.commits.values_mut().flatten();
        commits
            .map(|(_, series)| series.thin(thinning))
            .sum::<usize>()
            + self.rhythms.thin(thinning) * size_of::<(Time, Rhythm)>()
            + self.rolls.thin(thinning) * (members + 1) * BYTES_A_MEMBER
            + thinning.old(&self.pulses, |pulse| pulse.at) * size_of::<Pulse>()
    }
}

/// One partition's commit in the poll being recorded, beside the one before.
#[derive(Clone, Copy)]
struct Commit<'a> {
    name: &'a Name,
    topic: &'a TopicLog,
    log: &'a PartitionLog,
    before: Run,
    /// With this poll's.
    commits: Runs<'a>,
    offset: i64,
    at: Time,
}

impl Commit<'_> {
    /// Judged one poll late, because a purge up to the commit can land between our reading of the
    /// commit and of the log start.
    fn newly_lost(&self) -> Option<u64> {
        let (old, start) = self.log.starts.until(self.before.last()).last_change()?;
        if { start.first } != self.before.last() {
            return None;
        }
        let read = self
            .reach(start.first)
            .map_or(self.offset, |reach| reach.min(self.offset));
        let lost = start.value.saturating_sub(old.value.max(read));
        u64::try_from(lost).ok().filter(|&lost| lost > RESTING_LAG)
    }

    /// How far a consumer with a backlog could have read by `at`, going by its commit before. One
    /// that falls off the log commits the new start at once, which would hide the loss.
    fn reach(&self, at: Time) -> Option<i64> {
        let (earlier, last) = self
            .commits
            .until(at - Duration::from_millis(1))
            .last_change()?;
        let reach = last
            .value
            .saturating_add(last.value.saturating_sub(earlier.value).saturating_mul(4));
        let backlog = self.log.ends.until(earlier.last()).value()? > reach;
        backlog.then_some(reach)
    }

    fn fell_off(&self) -> bool {
        let start = self.log.starts.latest().map_or(0, |start| start.value);
        self.reach(self.at)
            .is_some_and(|reach| reach < start && start <= self.offset)
    }
}
