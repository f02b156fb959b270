//! The report as a whole: what was watched, the cluster's faults, then the groups, worst first.

use rustc_hash::FxHashSet;

use super::Report;
use super::document::{Block, Column, Table, known};
use super::group::{self, GroupPart};
use crate::diagnose::{GroupSummary, Health};
use crate::model::figures::{self, count, exact, plural, span};
use crate::model::{Name, OriginKind};

/// Past these, a report would be too long to read at night.
const GROUPS_IN_DETAIL: usize = 5;
const GROUPS_IN_A_LIST: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Glance,
    /// For someone who was not there, so it adds the timeline and what was ruled out.
    HandOver,
}

pub fn document(report: &Report, purpose: Purpose) -> Vec<Block> {
    let mut blocks = opening(report);
    let mut explained: FxHashSet<(&Name, &str)> = FxHashSet::default();
    for cause in &report.cluster_findings {
        let finding = &cause.finding;
        blocks.push(Block::Subject(
            finding.severity.into(),
            "the cluster".into(),
        ));
        blocks.push(Block::Lead(finding.title.clone()));
        let hurt = plural(cause.groups.len(), "group");
        blocks.push(Block::Lines(vec![format!(
            "It affects {hurt}: {}",
            figures::list(&cause.groups)
        )]));
        blocks.extend(group::cause(report, finding, purpose));
        blocks.extend(group::remedy(finding.fix.clone(), finding.steps.clone()));
        explained.extend(cause.groups.iter().map(|id| (id, finding.rule)));
    }

    let few = report.groups.len() <= 3;
    let mut room = report.limit(GROUPS_IN_DETAIL);
    let mut listed: [Vec<&GroupSummary>; 4] = Default::default();
    for summary in &report.groups {
        let health = summary.diagnosis.health;
        let has_own_cause = (summary.diagnosis.findings.iter()).any(|finding| {
            finding.caused_by.is_none() && !explained.contains(&(&summary.id, finding.rule))
        });
        let had_incident = purpose == Purpose::HandOver && report.cleared(summary).next().is_some();
        let worth_detail = has_own_cause && (health >= Health::Warning || report.in_full);
        if room > 0
            && (few || worth_detail || had_incident)
            && let Some(view) = report.view(summary)
        {
            room -= 1;
            let said_above = |rule: &str| explained.contains(&(&summary.id, rule));
            blocks.extend(
                GroupPart {
                    report,
                    summary,
                    view,
                    purpose,
                }
                .blocks(said_above),
            );
            continue;
        }
        listed[match health {
            Health::Critical | Health::Warning => 0,
            Health::Unknown | Health::TooEarly => 1,
            Health::Info => 2,
            Health::Healthy | Health::Silenced => 3,
        }]
        .push(summary);
    }
    let headings = [
        "Also in trouble",
        "Cannot tell",
        "Worth knowing",
        "No finding",
    ];
    for (heading, groups) in headings.iter().zip(&listed) {
        if !groups.is_empty() {
            blocks.push(Block::Heading(format!(
                "{heading} ({})",
                exact(groups.len() as u64)
            )));
            blocks.extend(list(report, groups));
        }
    }
    if !listed[0].is_empty() {
        let hint = "Add -g GROUP for one group's evidence and steps, or --all for every one.";
        blocks.push(Block::Lines(vec![hint.into()]));
    }
    blocks
}

fn opening(report: &Report) -> Vec<Block> {
    let origin = report.origin;
    let kind = match origin.kind {
        OriginKind::Live => "live",
        OriginKind::Simulated => "simulated",
        OriginKind::Recording => "recording",
        OriginKind::Paste => "pasted text",
    };
    let mut lines = vec![tally(&report.groups)];
    if let Some(first) = report.watched_since() {
        let when = report.at.rfc3339().replace('T', " ").replace('Z', " UTC");
        lines.push(match report.at.since(first) {
            watched if watched.is_zero() => format!("One poll, at {when}"),
            watched => format!("Watched for {}, until {when}", span(watched)),
        });
    }
    lines.extend(report.cluster_problem.clone());
    lines.extend(origin.notes.iter().map(Name::to_string));

    let mut blocks = Vec::new();
    let loses_data = |group: &&GroupSummary| group.diagnosis.findings.iter().any(|f| f.loses_data);
    let losing = figures::list(
        report
            .groups
            .iter()
            .filter(loses_data)
            .map(|group| &group.id),
    );
    let title = format!("whylag: {} ({kind})", origin.label);
    blocks.push(Block::Title(match losing.as_str() {
        "" => title,
        _ => format!("DATA LOSS in {losing}. {title}"),
    }));
    blocks.push(Block::Lines(lines));
    blocks
}

fn tally(groups: &[GroupSummary]) -> String {
    if groups.is_empty() {
        return "No consumer groups were found. Kafka hides those that we may not describe.".into();
    }
    let mut healths: Vec<Health> = groups.iter().map(|group| group.diagnosis.health).collect();
    healths.sort_by(|a, b| b.cmp(a));
    let kinds = healths.chunk_by(|a, b| a == b);
    let kinds = kinds.map(|same| format!("{} {}", exact(same.len() as u64), same[0].name()));
    format!(
        "{}: {}",
        plural(groups.len(), "group"),
        kinds.collect::<Vec<_>>().join(", ")
    )
}

fn list(report: &Report, groups: &[&GroupSummary]) -> Vec<Block> {
    let (shown, rest) = groups.split_at(report.limit(GROUPS_IN_A_LIST).min(groups.len()));
    let row = |group: &&GroupSummary| {
        let diagnosis = &group.diagnosis;
        let mut words = match diagnosis.health {
            Health::Critical => format!("CRITICAL: {}", diagnosis.summary),
            _ => diagnosis.summary.clone(),
        };
        if let Some(episode) = report.cleared(group).next_back() {
            words += &format!(" (earlier: {})", episode.finding.rule);
        }
        let lag = group.pulse.and_then(|pulse| pulse.flow.lag);
        let stale = if group.problem.is_some() && lag.is_some() {
            "was "
        } else {
            ""
        };
        vec![
            group.id.to_string(),
            format!("{stale}{}", known(lag, count)),
            words,
        ]
    };
    let mut blocks = vec![Block::Table(Table {
        columns: vec![
            Column::Flexible("Group"),
            Column::Number("Lag"),
            Column::Flexible("Status"),
        ],
        rows: shown.iter().map(row).collect(),
    })];
    blocks.extend(group::left_out(rest.len(), "more group"));
    blocks
}
