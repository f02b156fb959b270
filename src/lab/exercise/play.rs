//! One go at an exercise: its simulator, its polls and its judge.

use std::ops::Range;
use std::time::Duration;

use super::control::{Bench, Choice};
use super::goal::Judge;
use super::{Control, Exercise};
use crate::model::{GroupState, Sample, Time};
use crate::source::sim::{Simulation, Truth};

const POLL: Duration = Duration::from_secs(2);
/// A drill waits for the group to recover from a change, so that the restart is not held against
/// the student: at least and at most this long.
const SETTLING: Range<Duration> = Duration::from_secs(10)..Duration::from_secs(120);

/// Takes each poll as it is made.
pub type Watcher<'a> = &'a mut dyn FnMut(&Sample);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Open,
    /// The student has asked for the drill, and the group has yet to settle.
    DrillAsked,
    Drilling,
    DrillFailed,
    /// Records are gone, so the goal is out of reach.
    LostRecords,
    Met,
}

#[derive(Clone)]
pub struct Play {
    pub exercise: Exercise,
    simulation: Simulation,
    pub(super) judge: Judge,
    outcome: Outcome,
    polled: Time,
    judged: Time,
    changed: Time,
}

impl Play {
    /// Runs the warm-up, which ends at `now`.
    pub fn start(exercise: Exercise, seed: u64, now: Time, watcher: Watcher) -> Self {
        let start = now - exercise.warm_up - exercise.unwatched;
        let mut simulation = Simulation::new(&exercise.scenario, seed, start);
        simulation.advance(exercise.unwatched);
        let polls = simulation.watch(exercise.warm_up, POLL);
        polls.for_each(|sample| watcher(&sample));
        simulation.clear_tallies();
        let now = simulation.now();
        let mut play = Self {
            exercise,
            simulation,
            judge: Judge::default(),
            outcome: Outcome::Open,
            polled: now,
            judged: now,
            changed: start,
        };
        play.judge();
        play
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    pub fn now(&self) -> Time {
        self.simulation.now()
    }

    pub fn truth(&self) -> Truth {
        (self.simulation.truth(&self.exercise.group)).expect("the group is in the scenario")
    }

    pub(super) fn choices(&self, control: Control) -> Vec<Choice> {
        let other = self.exercise.scenario.groups.get(1);
        let other = other.and_then(|group| self.simulation.truth(&group.name));
        control.choices(&Bench::new(&self.simulation, self.truth(), other))
    }

    pub(super) fn choose(&mut self, choice: &Choice) {
        if !choice.current {
            choice.actions.iter().for_each(|a| self.simulation.apply(a));
            self.changed = self.now();
        }
    }

    pub fn can_drill(&self) -> bool {
        let has_drill = (self.exercise.goal.iter()).any(|goal| !goal.drill.is_empty());
        has_drill && matches!(self.outcome, Outcome::Open | Outcome::DrillFailed | Outcome::Met)
    }

    pub fn ask_for_drill(&mut self) {
        if self.can_drill() {
            self.outcome = Outcome::DrillAsked;
        }
    }

    pub fn advance(&mut self, span: Duration, watcher: Watcher) {
        let until = self.now() + span;
        while self.now() < until {
            let next = until.min(self.polled + POLL).min(self.judged + Judge::EVERY);
            self.simulation.advance(next.since(self.now()));
            if next == self.judged + Judge::EVERY {
                self.judge();
            }
            if next == self.polled + POLL {
                self.poll(watcher);
            }
        }
    }

    /// Runs to the next step of a rebalance, for a minute at most.
    pub fn step(&mut self, watcher: Watcher) {
        let (told, until) = (self.truth().told, self.now() + Duration::from_secs(60));
        while self.truth().told == told && self.now() < until {
            self.advance(Duration::from_millis(50), watcher);
        }
        if self.polled < self.now() {
            self.poll(watcher);
        }
    }

    fn poll(&mut self, watcher: Watcher) {
        self.polled = self.now();
        watcher(&self.simulation.sample());
    }

    fn judge(&mut self) {
        self.judged = self.now();
        let Some(goal) = &self.exercise.goal else {
            return;
        };
        let truth = self.truth();
        let waited = self.judged.since(self.changed);
        let calm = truth.state == GroupState::Stable && truth.behind < POLL;
        let settled = waited >= SETTLING.end || (waited >= SETTLING.start && calm);
        self.outcome = match self.outcome {
            Outcome::Met | Outcome::LostRecords => return,
            _ if truth.tally.lost > 0 => Outcome::LostRecords,
            Outcome::DrillAsked if settled => {
                self.judge = Judge::default();
                self.judge.read(goal, &truth);
                for timed in &goal.drill {
                    self.simulation.schedule(timed.at, timed.action.clone());
                }
                Outcome::Drilling
            }
            waiting if waiting != Outcome::Drilling && !goal.drill.is_empty() => waiting,
            going => {
                self.judge.read(goal, &truth);
                let over = going == Outcome::Drilling && self.judge.watched() >= goal.hold;
                match self.judge.held(goal) >= goal.hold {
                    true => Outcome::Met,
                    false if over => Outcome::DrillFailed,
                    false => going,
                }
            }
        };
    }
}
