//! Runs the rules on one group, poll after poll: what opens, what it hides, and when it clears.

use std::cell::OnceCell;
use std::time::Duration;

use super::case::Case;
use super::rule::{Role, Verdict};
use super::{Course, Finding, Pending, RULES, Settings, Severity};
use crate::history::{GroupView, Pace, Pulse};
use crate::model::Time;

/// Marks a title that was true a moment ago.
pub const CLEARING: &str = "Clearing: ";

#[derive(Default)]
pub struct Trial {
    /// The rules that are not fine, in their order.
    watches: Vec<Watch>,
}

struct Watch {
    rule: usize,
    /// Since when the rule has not been fine.
    since: Option<Time>,
    open: Option<Finding>,
    /// Since when the rule has said less than its open finding does.
    milder_since: Option<Time>,
}

impl Trial {
    pub fn is_clear(&self) -> bool {
        self.watches.is_empty()
    }

    pub fn open(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.watches.iter().filter_map(|watch| watch.open.as_ref())
    }

    /// Returns the rules that cannot tell yet.
    pub fn run(&mut self, view: &GroupView, pulses: &[Pulse], settings: &Settings) -> Vec<Pending> {
        let mut claimed = vec![false; view.partitions.len()];
        let mut explained = Vec::new();
        let placement = OnceCell::new();
        let mut pending = Vec::new();
        let mut ruled_out = Vec::new();
        let mut watches = std::mem::take(&mut self.watches).into_iter().peekable();
        for (index, rule) in RULES.iter().enumerate() {
            let mut watch = watches.next_if(|watch| watch.rule == index).unwrap_or(Watch {
                rule: index,
                since: None,
                open: None,
                milder_since: None,
            });
            let since = watch.since.unwrap_or(view.at).max(view.watched_since);
            let verdict = (rule.check)(&Case {
                group: view,
                pulses,
                limits: &settings.thresholds,
                claimed: &claimed,
                standing: view.at.since(since),
                alarmed: watch.open.as_ref().is_some_and(|open| open.severity > Severity::Info),
                placement: &placement,
            });
            watch.since = (!matches!(verdict, Verdict::Fine)).then_some(since);
            // A better cause takes over at once, or one fault would be shown as two.
            let covered_by = |taken: &[bool]| {
                let open = watch.open.as_ref().filter(|_| taken.contains(&true));
                open.is_some_and(|open| scope(view, open).iter().all(|&p| taken[p]))
            };
            let superseded = rule.role == Role::Explains && covered_by(&explained);
            // A rule that could not look has not seen its fault go.
            let hidden = !superseded && rule.role == Role::Explains && covered_by(&claimed);
            let hold = if superseded { Duration::ZERO } else { settings.thresholds.clear_after };
            match verdict {
                Verdict::Fine if hidden => {}
                Verdict::Firing(finding) if hidden && finding.severity == Severity::Info => {}
                Verdict::Fine => {
                    if rule.role == Role::Explains && !claimed.contains(&true) {
                        ruled_out.push(rule.id);
                    }
                    watch.update(None, view, hold);
                }
                Verdict::TooEarly { waiting_for, reserved } => {
                    reserved.iter().for_each(|&partition| claimed[partition] = true);
                    watch.open.take_if(|_| superseded);
                    if watch.open.is_none() {
                        pending.push(Pending {
                            rule: rule.id,
                            waiting_for,
                            blocks: !reserved.is_empty(),
                        });
                    }
                }
                Verdict::Firing(mut finding) => {
                    finding.rule = rule.id;
                    if finding.severity > Severity::Info && rule.role != Role::Results {
                        finding.ruled_out = ruled_out.clone();
                    }
                    watch.update(Some(*finding), view, hold);
                }
            }
            let claims = |open: &&Finding| {
                rule.role == Role::Explains && (open.severity > Severity::Info || open.settles)
            };
            if let Some(open) = watch.open.as_ref().filter(claims) {
                explained.resize(claimed.len(), false);
                for partition in scope(view, open) {
                    claimed[partition] = true;
                    explained[partition] |= watch.milder_since.is_none();
                }
            }
            if watch.since.is_some() || watch.open.is_some() {
                self.watches.push(watch);
            }
        }
        pending
    }
}

impl Watch {
    /// Findings get worse at once and better only after `hold`, so they do not flap.
    fn update(&mut self, mut new: Option<Finding>, view: &GroupView, hold: Duration) {
        let severity = |finding: &Option<Finding>| finding.as_ref().map(|finding| finding.severity);
        if let Some(open) = self.open.as_mut().filter(|open| severity(&new) < Some(open.severity)) {
            let unproven = new.is_some() && view.flow.pace == Pace::Unknown && !hold.is_zero();
            let since = *self.milder_since.get_or_insert(view.at);
            if unproven || view.at.since(since) < hold {
                if !unproven && !open.title.starts_with(CLEARING) {
                    open.course = Course::Improving;
                    open.title.insert_str(0, CLEARING);
                }
                return;
            }
        }
        if let Some(new) = &mut new {
            let alarm = new.severity > Severity::Info;
            if let Some(open) =
                self.open.as_ref().filter(|open| (open.severity > Severity::Info) == alarm)
            {
                new.since = open.since;
            }
            new.course = match (view.flow.pace, view.flow.trend) {
                _ if !alarm => Course::Steady,
                (Pace::Draining, _) => Course::Improving,
                (Pace::Growing(_), _) => Course::Worsening,
                (Pace::Still(_), _) if view.flow.in_rate > Some(0.0) => Course::Worsening,
                _ => Course::Steady,
            };
        }
        self.open = new;
        self.milder_since = None;
    }
}

/// The partitions that a finding concerns, with all those of the members that it names.
fn scope(view: &GroupView, finding: &Finding) -> Vec<usize> {
    if finding.members.is_empty() && finding.partitions.is_empty() {
        return (0..view.partitions.len()).collect();
    }
    let named: rustc_hash::FxHashSet<_> = finding.members.iter().collect();
    let members = view.members.iter().filter(|member| named.contains(&member.id));
    let held = members.flat_map(|member| member.held().iter().copied());
    held.chain(finding.partitions.iter().filter_map(|id| view.find(id))).collect()
}

#[cfg(test)]
mod tests {
    use crate::assign::Assignor::Range;
    use crate::diagnose::rig::Rig;
    use crate::diagnose::{Course, Health, Monitor};
    use crate::history::History;
    use crate::model::{GroupState, Time};

    #[test]
    fn a_finding_has_a_start_a_course_and_an_end() {
        let mut rig = Rig::new(Range, &[4], 2);
        let began = rig.run(60).now();
        rig.members[0].speed = 0.0;
        let finding = rig.run(60).headline();
        assert!(finding.since.0.abs_diff(began.0) <= 8_000);
        assert_eq!(finding.course, Course::Worsening);
        let during = rig.now();

        rig.members[0].speed = 1000.0;
        assert_eq!(rig.run(12).headline().course, Course::Improving);
        assert!(rig.headline().title.starts_with("Clearing: Stalled"));
        assert!(rig.run(30).findings().is_empty());
        let [episode] = rig.monitor.episodes(&"g".into()) else { panic!("one episode") };
        assert!(episode.cleared > Some(during));
        assert!(episode.finding.title.starts_with("Stalled"));
        let health = |at: Time| rig.monitor.diagnosis(&"g".into(), at).unwrap().health;
        assert_eq!([began, during].map(health), [Health::Healthy, Health::Warning]);
    }

    #[test]
    fn a_slow_rebalance_does_not_clear_what_it_hides() {
        let mut rig = Rig::new(Range, &[4], 2).speed(10.0);
        rig.run(80).state = GroupState::PreparingRebalance;
        rig.run(44).rebalance();
        assert_eq!(rig.run(80).findings(), ["under-provisioned warning"]);
        assert_eq!(rig.monitor.episodes(&"g".into()).len(), 1);
    }

    #[test]
    fn a_silenced_fault_is_neither_healthy_nor_blamed_on_something_else() {
        let mut rig = Rig::new(Range, &[4], 2).speed(10.0);
        let settings = toml::from_str("[[silence]]\nrules = ['under-provisioned']").unwrap();
        rig.monitor = Monitor::new(settings, History::LIVE_HORIZON);
        assert!(rig.run(120).findings().is_empty());
        assert_eq!(rig.diagnosis().health, Health::Silenced);
    }

    #[test]
    fn what_cannot_be_seen_is_neither_zero_nor_healthy() {
        let mut rig = Rig::new(Range, &[2], 1);
        rig.partitions[0].end += 500.0;
        assert_eq!(rig.run(1).view().flow.behind, None);

        let mut rig = Rig::new(Range, &[], 0);
        assert_eq!(rig.run(1).view().flow.lag, None);
        assert_eq!(rig.diagnosis().health, Health::Unknown);
    }
}
