//! History and rules together: samples go in, and diagnoses as of any time come out.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::docket::Docket;
use super::{ClusterFinding, Diagnosis, Episode, GroupSummary, Settings, notes, rules};
use crate::history::{Follower, GroupView, History, Pace, Pulse};
use crate::model::{BrokerId, GroupSample, Name, Sample, Time};

pub struct Monitor {
    settings: Settings,
    history: History,
    dockets: FxHashMap<Name, Docket>,
}

struct Judge<'a> {
    docket: Docket,
    settings: &'a Settings,
}

impl Follower for Judge<'_> {
    fn may_rest(&self) -> bool {
        self.docket.may_rest()
    }

    fn follow(&mut self, now: Time, view: &GroupView, pulses: &[Pulse]) {
        self.docket.judge(now, view, pulses, self.settings);
    }
}

impl Monitor {
    pub fn new(settings: Settings, horizon: Duration) -> Self {
        Self { settings, history: History::new(horizon), dockets: FxHashMap::default() }
    }

    /// A sample that is not later than the last one is ignored.
    pub fn ingest(&mut self, sample: &Sample) {
        if self.begin(sample) {
            self.judge(&sample.groups);
            self.finish();
        }
    }

    /// The first of the three parts of [`Self::ingest`], for a caller that must answer keys in
    /// between. Returns false for a sample to ignore.
    pub fn begin(&mut self, sample: &Sample) -> bool {
        if !self.history.begin(sample) {
            return false;
        }
        if let Err(unknown) = &sample.cluster {
            for docket in self.dockets.values_mut() {
                docket.go_blind(sample.at, notes::unreadable(unknown));
            }
        }
        for id in &sample.deleted_groups {
            if let Some(docket) = self.dockets.get_mut(id) {
                docket.close(sample.at);
            }
        }
        true
    }

    /// Takes in any slice of the groups of the sample last begun.
    pub fn judge(&mut self, groups: &[GroupSample]) {
        let settings = &self.settings;
        let judge = |group: &GroupSample| Judge {
            docket: self.dockets.remove(&group.id).unwrap_or_default(),
            settings,
        };
        let mut judges: Vec<_> = groups.iter().zip(groups.iter().map(judge)).collect();
        self.history.record(&mut judges);
        let dockets = judges.into_iter().map(|(group, judge)| (group.id.clone(), judge.docket));
        self.dockets.extend(dockets);
    }

    pub fn finish(&mut self) {
        if let Some(thinning) = self.history.tidy() {
            self.dockets.retain(|id, docket| {
                docket.thin(&thinning);
                self.history.remembers(id)
            });
        }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Worst first: by health, then data loss, then backlog.
    pub fn overview(&self, at: Time) -> Vec<GroupSummary> {
        let groups = self.history.groups(at).map(|(id, pulse, problem)| GroupSummary {
            id: id.clone(),
            pulse: pulse.copied(),
            problem: problem.cloned(),
            diagnosis: self.diagnosis(id, at).unwrap_or_default(),
        });
        let mut groups: Vec<GroupSummary> = groups.collect();
        groups.sort_by_cached_key(|group| {
            let diagnosis = &group.diagnosis;
            let loses_data = diagnosis.findings.iter().any(|finding| finding.loses_data);
            // The sawtooth of groups that keep up would shuffle them at every poll.
            let flow = group.pulse.map(|pulse| pulse.flow);
            let backlog = flow.filter(|flow| flow.pace != Pace::KeepingUp);
            (
                Reverse((diagnosis.health, loses_data, backlog.and_then(|flow| flow.lag))),
                group.id.clone(),
            )
        });
        groups
    }

    pub fn diagnosis(&self, group: &Name, at: Time) -> Option<Arc<Diagnosis>> {
        self.dockets.get(group)?.diagnosis(at).cloned()
    }

    /// Open and cleared, oldest first.
    pub fn episodes(&self, group: &Name) -> &[Episode] {
        self.dockets.get(group).map_or(&[], |docket| &docket.episodes)
    }

    /// One finding for each broker at fault, however many groups it hurts.
    pub fn cluster_findings(&self, at: Time) -> Vec<ClusterFinding> {
        let mut by_broker: BTreeMap<Option<BrokerId>, Vec<_>> = BTreeMap::new();
        for (id, ..) in self.history.groups(at) {
            let diagnosis = self.dockets.get(id).and_then(|docket| docket.diagnosis(at));
            let findings = diagnosis.iter().flat_map(|diagnosis| &diagnosis.findings);
            for finding in findings.filter(|finding| finding.rule == rules::broker_trouble::RULE.id)
            {
                by_broker.entry(finding.brokers.first().copied()).or_default().push((id, finding));
            }
        }
        by_broker.values_mut().for_each(|hurt| hurt.sort_by_key(|(id, _)| *id));
        by_broker.values().filter_map(|hurt| rules::broker_trouble::merge(hurt)).collect()
    }
}
