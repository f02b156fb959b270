//! One commit is frozen while its siblings advance.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::diagnose::case::{Case, is_standing, lag, standstill, usual_cadence};
use crate::diagnose::rule::{Role, Rule, Verdict};
use crate::diagnose::{Severity, Step, commands};
use crate::history::{Pace, PartitionView};
use crate::model::Name;
use crate::model::figures::{count, list, span};

pub static RULE: Rule = Rule {
    id: "stuck-partition",
    summary: "One commit is frozen while its siblings advance",
    seen: "Records wait on a partition whose commit does not move, while its owner has time to spare or the other members advance. Partitions that take turns while their owner works through a backlog are fine.",
    cause: "The handler fails on one record and retries it for ever, or the partition was paused and never resumed.",
    confirm: "Restart the owner. If the partition sticks at the same offset again, read that record and look for its offset in the log.",
    fix: "Fix the handler, or send such records to a dead-letter topic. Skip the record only after saving it.",
    blind_spot: "While the owner is busy with a backlog on other partitions, a stuck one cannot be told from one that waits its turn. If partitions take long turns, lower `max.partition.fetch.bytes`.",
    role: Role::Explains,
    follows: &[],
    check,
};

fn check(case: &Case<'_>) -> Verdict {
    let group = case.group;
    let standing = case
        .open_partitions()
        .filter(|(_, partition)| is_standing(partition) && partition.committed.is_some());
    if standing.clone().next().is_none() {
        return Verdict::Fine;
    }
    let behind = |p: &PartitionView| {
        p.waiting.is_some() && !is_standing(p) && p.flow.pace != Pace::KeepingUp
    };
    let busy: BTreeSet<Option<usize>> =
        group.partitions.iter().filter(|p| behind(p)).map(|p| p.owner).collect();
    // Without members, a topic on which nothing moves is one that the reader has dropped.
    let read: BTreeSet<&Name> =
        group.partitions.iter().filter(|p| p.commit_moved.is_some()).map(|p| &p.topic).collect();
    let frozen = standing.clone().filter(|(_, p)| {
        !busy.contains(&p.owner) && (p.owner.is_some() || read.contains(&p.topic))
    });
    let frozen: Vec<(usize, &PartitionView)> = frozen.collect();
    let Some(&(_, longest)) =
        frozen.iter().max_by_key(|(_, p)| (case.is_overdue(p), standstill(p)))
    else {
        let dropped = standing
            .map(|(_, p)| p)
            .filter(|p| p.owner.is_none() && !read.is_empty() && !read.contains(&p.topic));
        return dropped_topics(case, &dropped.collect::<Vec<_>>());
    };
    let (id, still) = (longest.id(), standstill(longest));
    // An owner that has just finished one partition's backlog needs a commit to show the next.
    let next_turn = group.cadence.unwrap_or_default().mul_f64(1.5) + Duration::from_secs(4);
    let lately = case.pulses.iter().rev().take_while(|pulse| case.ago(pulse.at) <= next_turn);
    let had_backlog = lately
        .map(|pulse| pulse.flow.pace)
        .any(|pace| matches!(pace, Pace::Draining | Pace::Holding | Pace::Growing(_)));
    let others_advance = group.partitions.iter().any(|p| {
        p.commit_moved.is_some_and(|at| case.ago(at) < still * 3 / 4) || p.flow.lag == Some(0)
    });
    if !case.is_overdue(longest) || !others_advance || had_backlog && case.standing < next_turn {
        let waiting_for =
            format!("The commit of {id} has stood for {} while others advance", span(still));
        return Verdict::too_early(waiting_for, frozen.iter().map(|(index, _)| *index));
    }
    let stuck: Vec<&PartitionView> =
        frozen.iter().map(|(_, p)| *p).filter(|p| case.is_overdue(p)).collect();
    let offset = longest.committed.unwrap_or_default();
    let title = match stuck.len() {
        1 => format!("{id} is stuck at offset {offset} for {}", span(still)),
        _ => format!("{} are stuck for up to {}", list(stuck.iter().map(|p| p.id())), span(still)),
    };
    let mut finding = case.finding(Severity::Warning, title);
    finding.since = group.at - still;
    finding.confidence = case.allowed_standstill(longest).1;
    finding.why = "Other partitions advance, so the handler probably fails on one record and retries it, or has paused this partition.".into();
    finding.evidence = vec![
        format!("{id} is committed at {offset}, with {} records waiting", count(lag([longest]))),
        usual_cadence(longest),
    ];
    finding.partitions = stuck.iter().map(|partition| partition.id()).collect();
    let owner = case.owner(longest).map_or("its reader".into(), |owner| owner.label.to_string());
    finding.fix = format!(
        "Read the log of {owner} and restart it. If it sticks at {offset} again, suspect that record."
    );
    finding.steps = vec![
        Step::say(format!("Look for errors on {id} in the log of {owner}, then restart it.")),
        Step::say("If it sticks at the same offset, read the record. It may be a later one of the same batch.").with(commands::read_records(&id, offset, "--max-messages 1")),
        Step::say("Fix the handler, or send such records to a dead-letter topic. Skipping the record loses it, so save it first."),
    ];
    finding.into()
}

/// A reader with no members shows no subscription, so this cannot be told from a stuck topic.
fn dropped_topics(case: &Case<'_>, partitions: &[&PartitionView]) -> Verdict {
    if !partitions.iter().any(|partition| case.is_overdue(partition)) {
        return Verdict::Fine;
    }
    let topics = list(partitions.iter().map(|p| &p.topic).collect::<BTreeSet<_>>());
    let mut finding = case
        .finding(Severity::Info, format!("No commit on {topics}, while its other topics advance"));
    finding.settles = true;
    finding.why = "The reader has probably dropped the topic and left its commits behind. With no members, its subscription is not visible.".into();
    finding.evidence =
        vec![format!("{} of the group's lag is there", count(lag(partitions.iter().copied())))];
    finding.partitions = partitions.iter().map(|partition| partition.id()).collect();
    finding.fix =
        "If the job should still read it, look at that source. If not, this lag means nothing."
            .into();
    finding.into()
}

#[cfg(test)]
mod tests {
    use crate::assign::Assignor::Range;
    use crate::diagnose::rig::Rig;

    #[test]
    fn one_frozen_commit_is_named_with_its_offset() {
        let mut rig = Rig::new(Range, &[6], 2);
        rig.run(30).partitions[4].frozen = true;
        assert_eq!(rig.run(40).findings(), ["stuck-partition warning"]);
        let offset = rig.partitions[4].committed.unwrap();
        assert!(rig.headline().title.starts_with(&format!("a:4 is stuck at offset {offset}")));
        assert_eq!(rig.run(200).alarms, ["stuck-partition"]);
    }

    #[test]
    fn partitions_that_take_turns_are_healthy() {
        let mut rig = Rig::new(Range, &[3], 1).speed(200.0).backlog(20_000.0);
        for _ in 0..500 {
            let turn = rig.partitions.iter().position(|p| p.end - p.position > 100.0);
            for (index, partition) in rig.partitions.iter_mut().enumerate() {
                partition.frozen = turn.is_some_and(|turn| index > turn);
            }
            rig.run(1);
        }
        rig.assert_quiet();
    }

    #[test]
    fn two_independent_faults_are_both_shown() {
        let mut rig = Rig::new(Range, &[8], 4);
        rig.run(30).partitions[0].frozen = true;
        rig.members[3].speed = 8.0;
        assert_eq!(rig.run(70).findings(), ["stuck-partition warning", "slow-consumer warning"]);
    }

    #[test]
    fn for_a_reader_with_no_members_a_partition_is_stuck_and_a_whole_topic_dropped() {
        for (frozen, expected) in
            [(3..4, "stuck-partition warning"), (2..4, "stuck-partition info")]
        {
            let mut rig = Rig::new(Range, &[2, 2], 1);
            rig.leave("c0");
            for _ in 0..40 {
                let moving = rig
                    .run(5)
                    .partitions
                    .iter_mut()
                    .enumerate()
                    .filter(|(index, _)| !frozen.contains(index));
                moving.for_each(|(_, p)| p.committed = Some(p.end as i64));
            }
            assert_eq!(rig.findings(), [expected]);
            assert!(!rig.diagnosis().undecided);
        }
    }
}
