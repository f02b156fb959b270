//! The life of one group's findings: when each opens, what it hides, and when it clears.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use super::case::Case;
use super::rule::{Role, Verdict};
use super::{
    Course, Diagnosis, Episode, Finding, Health, Pending, RULES, Settings, Severity, notes,
};
use crate::history::{Changes, GroupView, Pace, Pulse, Thinning};
use crate::model::{GroupKind, Obstacle, Time};

#[derive(Default)]
pub struct Docket {
    /// The rules that are not fine, in their order.
    watches: Vec<Watch>,
    pub episodes: Vec<Episode>,
    /// Whenever its substance changed, and now and then for its figures.
    past: Changes<Arc<Diagnosis>>,
    latest: Option<(Time, Arc<Diagnosis>)>,
}

struct Watch {
    rule: usize,
    /// Since when the rule has not been fine.
    since: Option<Time>,
    open: Option<Finding>,
    /// Since when the rule has said less than its open finding does.
    milder_since: Option<Time>,
}

impl Docket {
    pub fn diagnosis(&self, at: Time) -> Option<&Arc<Diagnosis>> {
        match &self.latest {
            Some((since, latest)) if *since <= at => Some(latest),
            _ => self.past.at(at),
        }
    }

    /// Whether nothing here changes with time alone.
    pub fn may_rest(&self) -> bool {
        self.watches.is_empty()
            && self
                .latest
                .as_ref()
                .is_some_and(|(_, d)| !d.undecided && d.health != Health::Unknown)
    }

    /// `now` is the time of the poll, which is later than the view's if the poll failed.
    pub fn judge(&mut self, now: Time, view: &GroupView, pulses: &[Pulse], settings: &Settings) {
        let readable = view
            .problem
            .as_ref()
            .is_none_or(|problem| problem.obstacle == Obstacle::NotShown);
        let consumes = !matches!(view.kind, GroupKind::Coordination(_) | GroupKind::Share);
        let silenced = settings.silences(&view.id, None);
        let mut pending = Vec::new();
        if readable && consumes && !silenced {
            pending = self.run_rules(view, pulses, settings);
        }
        let heard = |rule: &'static str| !settings.silences(&view.id, Some(rule));
        let open = self.watches.iter().filter_map(|watch| watch.open.as_ref());
        // A backlog with a known cause needs no more watching, even if that cause is silenced.
        let explained = open
            .clone()
            .any(|finding| finding.severity > Severity::Info || finding.settles);
        pending.retain(|pending| heard(pending.rule));
        let findings = rank(
            open.filter(|finding| heard(finding.rule))
                .cloned()
                .collect(),
        );
        self.note_episodes(now, &findings);

        let backlog = matches!(
            view.flow.pace,
            Pace::Unknown | Pace::Still(_) | Pace::Growing(_)
        );
        let waiting = backlog && view.flow.lag.is_some() && consumes && readable && !silenced;
        let undecided = !explained && (waiting || pending.iter().any(|pending| pending.blocks));
        let worst = findings.iter().map(|finding| finding.severity).max();
        let blind = notes::blindness(view);
        let health = match worst {
            _ if silenced => Health::Silenced,
            Some(severity) if severity > Severity::Info => severity.into(),
            _ if blind.is_some() => Health::Unknown,
            _ if undecided => Health::TooEarly,
            Some(_) => Health::Info,
            None => Health::Healthy,
        };
        let loss = findings.iter().find(|finding| finding.loses_data);
        let headline = loss
            .or(findings.first())
            .map(|finding| finding.title.clone());
        let doubt = pending
            .iter()
            .find(|pending| pending.blocks)
            .or(pending.first());
        let doubt = doubt
            .filter(|_| undecided)
            .map(|pending| pending.waiting_for.clone());
        let summary = match health {
            Health::Silenced => Some("Silenced in the config file".into()),
            Health::Unknown => blind,
            _ => headline.or(doubt),
        };
        let summary = summary.unwrap_or_else(|| notes::status(view));
        self.store(
            now,
            Diagnosis {
                findings,
                pending,
                health,
                undecided,
                summary,
            },
        );
    }

    fn run_rules(
        &mut self,
        view: &GroupView,
        pulses: &[Pulse],
        settings: &Settings,
    ) -> Vec<Pending> {
        let mut claimed = vec![false; view.partitions.len()];
        let mut explained = Vec::new();
        let placement = OnceCell::new();
        let mut pending = Vec::new();
        let mut ruled_out = Vec::new();
        let mut watches = std::mem::take(&mut self.watches).into_iter().peekable();
        for (index, rule) in RULES.iter().enumerate() {
            let mut watch = watches
                .next_if(|watch| watch.rule == index)
                .unwrap_or(Watch {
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
                alarmed: watch
                    .open
                    .as_ref()
                    .is_some_and(|open| open.severity > Severity::Info),
                placement: &placement,
            });
            watch.since = (!matches!(verdict, Verdict::Fine)).then_some(since);
            // A better cause takes over at once, or one fault would be shown as two.
            let superseded = rule.role == Role::Explains
                && !explained.is_empty()
                && (watch.open.as_ref())
                    .is_some_and(|open| scope(view, open).iter().all(|&p| explained[p]));
            let hold = if superseded {
                Duration::ZERO
            } else {
                settings.thresholds.clear_after
            };
            match verdict {
                Verdict::Fine => {
                    if rule.role == Role::Explains && !claimed.contains(&true) {
                        ruled_out.push(rule.id);
                    }
                    watch.update(None, view, hold);
                }
                Verdict::TooEarly {
                    waiting_for,
                    reserved,
                } => {
                    reserved
                        .iter()
                        .for_each(|&partition| claimed[partition] = true);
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

    fn note_episodes(&mut self, now: Time, findings: &[Finding]) {
        let mut fresh: Vec<&Finding> = findings.iter().collect();
        for episode in self
            .episodes
            .iter_mut()
            .filter(|episode| episode.cleared.is_none())
        {
            // An alarm that sinks to `info` has ended, and one that rises from it has begun.
            let alarm = |finding: &Finding| finding.severity > Severity::Info;
            let same = |new: &&Finding| {
                new.rule == episode.finding.rule && alarm(new) == alarm(&episode.finding)
            };
            match fresh.iter().position(same).map(|place| fresh.remove(place)) {
                Some(new) if new.severity >= episode.finding.severity => {
                    episode.finding.clone_from(new)
                }
                Some(_) => {}
                None => episode.cleared = Some(now),
            }
        }
        // An `info` that became an alarm did not clear.
        let grew = |episode: &Episode| {
            episode.finding.severity == Severity::Info
                && fresh.iter().any(|new| new.rule == episode.finding.rule)
        };
        self.episodes
            .retain(|episode| episode.cleared != Some(now) || !grew(episode));
        self.episodes
            .extend(fresh.into_iter().map(|finding| Episode {
                finding: finding.clone(),
                opened: now,
                cleared: None,
            }));
    }

    /// Marks the diagnosis as stale, when no broker answers.
    pub fn go_blind(&mut self, now: Time, reason: String) {
        let Some((_, latest)) = self.latest.as_ref().filter(|(_, latest)| {
            latest.health < Health::Unknown && latest.health != Health::Silenced
        }) else {
            return;
        };
        let stale = Diagnosis {
            health: Health::Unknown,
            summary: reason,
            undecided: false,
            ..(**latest).clone()
        };
        self.store(now, stale);
    }

    /// Ends every episode of a group that was deleted.
    pub fn close(&mut self, now: Time) {
        self.watches.clear();
        self.note_episodes(now, &[]);
    }

    fn store(&mut self, now: Time, diagnosis: Diagnosis) {
        const FRESH_FIGURES: Duration = Duration::from_secs(10);
        if self
            .latest
            .as_ref()
            .is_some_and(|(_, latest)| **latest == diagnosis)
        {
            return;
        }
        let diagnosis = Arc::new(diagnosis);
        let current = |(since, kept): &(Time, Arc<Diagnosis>)| {
            same_substance(kept, &diagnosis) && now.since(*since) < FRESH_FIGURES
        };
        if !self.past.entry(now).is_some_and(current) {
            self.past.push(now, diagnosis.clone());
        }
        self.latest = Some((now, diagnosis));
    }

    pub fn thin(&mut self, thinning: &Thinning) {
        const MOST_EPISODES: usize = 200;
        self.past
            .thin_repeats(thinning, |a, b| same_substance(a, b));
        let mut extra = self.episodes.len().saturating_sub(MOST_EPISODES);
        self.episodes.retain(|episode| {
            let expired = episode
                .cleared
                .is_some_and(|cleared| cleared < thinning.horizon || extra > 0);
            extra = extra.saturating_sub(usize::from(expired));
            !expired
        });
    }
}

impl Watch {
    /// Findings get worse at once and better only after `hold`, so they do not flap.
    fn update(&mut self, mut new: Option<Finding>, view: &GroupView, hold: Duration) {
        let severity = |finding: &Option<Finding>| finding.as_ref().map(|finding| finding.severity);
        if let Some(open) = self
            .open
            .as_mut()
            .filter(|open| severity(&new) < Some(open.severity))
        {
            let unproven = new.is_some() && view.flow.pace == Pace::Unknown && !hold.is_zero();
            let since = *self.milder_since.get_or_insert(view.at);
            if unproven || view.at.since(since) < hold {
                if open.severity > Severity::Info && !unproven {
                    open.course = Course::Improving;
                }
                return;
            }
        }
        if let Some(new) = &mut new {
            let alarm = new.severity > Severity::Info;
            if let Some(open) = self
                .open
                .as_ref()
                .filter(|open| (open.severity > Severity::Info) == alarm)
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
    let members = view
        .members
        .iter()
        .filter(|member| named.contains(&member.id));
    let held = members.flat_map(|member| member.held().iter().copied());
    held.chain(finding.partitions.iter().filter_map(|id| view.find(id)))
        .collect()
}

/// Alarms before the rest, in the order of the rules, with each consequence under its cause.
fn rank(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity == Severity::Info);
    let mut ranked: Vec<Finding> = Vec::with_capacity(findings.len());
    for mut finding in findings {
        let rule = RULES.iter().find(|rule| rule.id == finding.rule);
        let explains = |cause: &Finding| {
            rule.is_some_and(|rule| {
                rule.role == Role::Results || rule.follows.contains(&cause.rule)
            })
        };
        let cause = ranked
            .iter()
            .position(|cause| cause.severity > Severity::Info && explains(cause));
        finding.caused_by = cause.map(|cause| ranked[cause].rule);
        ranked.insert(cause.map_or(ranked.len(), |cause| cause + 1), finding);
    }
    ranked
}

fn same_substance(a: &Diagnosis, b: &Diagnosis) -> bool {
    let substance = |finding: &Finding| (finding.rule, finding.severity);
    a.health == b.health
        && a.findings
            .iter()
            .map(substance)
            .eq(b.findings.iter().map(substance))
}
