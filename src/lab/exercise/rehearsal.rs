//! Plays an exercise with no student, to show that its solution wins and nothing else listed does.

use std::time::Duration;

use anyhow::{Context, Result};

use super::{Control, Exercise, Outcome, Play};
use crate::model::{Name, Time};

/// How long each attempt is given, and the pause between two of its steps.
const PATIENCE: Duration = Duration::from_secs(3600);
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub steps: Vec<String>,
    pub should_win: bool,
    pub outcome: Outcome,
    /// In simulated time.
    pub took: Duration,
    /// The goal's figures at the end.
    pub standing: Vec<String>,
}

impl Attempt {
    pub fn went_as_meant(&self) -> bool {
        self.should_win == (self.outcome == Outcome::Met)
    }
}

impl Exercise {
    /// Tries doing nothing, each trap and the solution. Without a goal there is nothing to try.
    pub fn rehearse(&self, seed: u64) -> Result<Vec<Attempt>> {
        if self.goal.is_none() {
            return Ok(Vec::new());
        }
        let start = Play::start(self.clone(), seed, Time(1_800_000_000_000), &mut |_| {});
        let wrong = [&[][..]].into_iter().chain(self.traps.iter().map(Vec::as_slice));
        let right = Some(&self.solution[..]).filter(|steps| !steps.is_empty());
        let plans = (wrong.map(|steps| (steps, false))).chain(right.map(|steps| (steps, true)));
        (plans.map(|(steps, should_win)| start.clone().attempt(steps, should_win))).collect()
    }
}

impl Play {
    /// Plays `steps` from here on, through the same menus that a student has.
    pub fn attempt(mut self, steps: &[String], should_win: bool) -> Result<Attempt> {
        let began = self.now();
        for step in steps {
            self.take(step)?;
            self.advance(PAUSE, &mut |_| {});
        }
        self.ask_for_drill();
        let going = [Outcome::Open, Outcome::DrillAsked, Outcome::Drilling];
        while going.contains(&self.outcome()) && self.now().since(began) < PATIENCE {
            self.advance(PAUSE, &mut |_| {});
        }
        let goal = self.exercise.goal.iter();
        Ok(Attempt {
            steps: steps.to_vec(),
            should_win,
            outcome: self.outcome(),
            took: self.now().since(began),
            standing: goal.flat_map(|goal| self.judge.standing(goal)).collect(),
        })
    }

    fn take(&mut self, step: &str) -> Result<()> {
        let shown = Name::from(step);
        let (control, label) =
            Control::of_step(step).with_context(|| format!("`{shown}` names no control"))?;
        let choices = self.choices(control);
        let choice = choices.iter().find(|choice| choice.label == label);
        self.choose(choice.with_context(|| {
            let labels: Vec<&str> = choices.iter().map(|c| c.label.as_str()).collect();
            format!("`{shown}` is not on the menu, which has: {}", labels.join(", "))
        })?);
        Ok(())
    }
}
