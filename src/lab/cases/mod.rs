//! Labelled one-group scenarios, drawn from a seed: a fault for each rule, and healthy look-alikes.
//!
//! A label follows from the cause that was injected, never from what the rules say.

mod draft;
mod healthy;
mod load;
mod membership;
mod standstill;

use std::time::Duration;

use fastrand::Rng;

use crate::diagnose::{Diagnosis, Severity};
use crate::model::{Sample, Time};
use crate::source::sim::{Action, Scenario, Simulation};
use draft::Draft;

/// One way in which a fault, or health, can look.
#[derive(Debug)]
pub struct Form {
    /// The rule that should fire. `None` for a healthy group.
    pub rule: Option<&'static str>,
    pub name: &'static str,
    build: fn(&mut Draft),
}

impl Form {
    const fn fault(rule: &'static str, name: &'static str, build: fn(&mut Draft)) -> Self {
        let rule = Some(rule);
        Self { rule, name, build }
    }

    const fn healthy(name: &'static str, build: fn(&mut Draft)) -> Self {
        let rule = None;
        Self { rule, name, build }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        let faults = [load::FORMS, membership::FORMS, standstill::FORMS];
        faults.into_iter().flatten().chain(healthy::FORMS)
    }

    /// The rules that have forms, each once.
    pub fn rules() -> Vec<&'static str> {
        let mut rules: Vec<_> = Self::all().filter_map(|form| form.rule).collect();
        rules.sort_unstable();
        rules.dedup();
        rules
    }

    pub fn case(&self, seed: u64) -> Case {
        // Two forms with one seed should not share a layout.
        let salt = (self.name.bytes()).fold(seed, |h, b| h.wrapping_mul(31) ^ u64::from(b));
        let mut draft = Draft::new(Rng::with_seed(salt));
        (self.build)(&mut draft);
        draft.finish(self, seed)
    }
}

/// Times count from the start of the scenario.
#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    /// The rule that should fire. `None` for a healthy group, which must raise no alarm.
    pub rule: Option<&'static str>,
    pub form: &'static str,
    pub scenario: Scenario,
    /// A deeper fault without which `rule` cannot arise. It may take the headline.
    pub cause: Option<&'static str>,
    /// Rules that are or may be true as consequences.
    pub also: &'static [&'static str],
    /// The group keeps up, so the finding need be no more than `info`.
    pub latent: bool,
    /// The fault is one event, and its finding may have cleared by the end.
    pub passing: bool,
    pub watch_from: Duration,
    /// When the fault begins. `None` if that is before `watch_from`, or if there is none.
    pub onset: Option<Duration>,
    pub watch_for: Duration,
}

impl Case {
    /// A healthy group one time in three, and otherwise each rule equally often.
    pub fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rule = rng.choice(Form::rules()).filter(|_| rng.u8(0..3) > 0);
        Self::of_rule(rule, seed).expect("each of these rules has a form")
    }

    /// Consecutive seeds go through the rule's forms in turn.
    pub fn of_rule(rule: Option<&str>, seed: u64) -> Option<Self> {
        let forms: Vec<_> = Form::all().filter(|form| form.rule == rule).collect();
        let turn = seed.checked_rem(forms.len() as u64)?;
        Some(forms[turn as usize].case(seed))
    }

    pub fn group(&self) -> &str {
        &self.scenario.groups[0].name
    }

    /// The simulated cluster at `watch_from`, which is `now`.
    pub fn simulation(&self, now: Time) -> Simulation {
        let mut simulation = Simulation::new(&self.scenario, self.seed, now - self.watch_from);
        simulation.advance(self.watch_from);
        simulation
    }

    /// The simulated polls of the whole watch, the first of them at `now`.
    pub fn samples(&self, now: Time, interval: Duration) -> Vec<Sample> {
        let mut simulation = self.simulation(now);
        simulation.watch(self.watch_for, interval).collect()
    }

    /// Whether the diagnosis agrees with the label.
    pub fn is_named_by(&self, diagnosis: &Diagnosis) -> bool {
        let findings = &diagnosis.findings;
        let Some(rule) = self.rule else {
            return findings.iter().all(|f| f.severity == Severity::Info);
        };
        let headline = findings.first().map(|finding| finding.rule);
        (headline == Some(rule) || headline == self.cause)
            && findings.iter().any(|finding| finding.rule == rule)
    }

    /// Whether real clients can act it out on a broker that many other cases are using.
    pub fn can_share_a_broker(&self) -> bool {
        let group = &self.scenario.groups[0];
        let partitions: usize = self.scenario.topics.iter().map(|t| t.partitions).sum();
        let on_broker = |action: &Action| action.group().or(action.topic()).is_none();
        group.members <= 12
            && partitions <= 50
            && group.overrides.iter().all(|own| own.host.is_none())
            && !self.scenario.actions.iter().any(|t| on_broker(&t.action))
    }
}

#[cfg(test)]
mod tests;
