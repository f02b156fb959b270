//! Range gives the first members extra partitions of every topic.

use crate::assign::{self, Assignor, Layout, Owners};
use crate::diagnose::case::Case;
use crate::diagnose::rule::{Role, Rule, Verdict};
use crate::diagnose::{Confidence, Remedy, Severity};
use crate::history::{MemberView, Placement};
use crate::model::figures::{plural, rate};

pub static RULE: Rule = Rule {
    id: "range-skew",
    summary: "Range gives the first members extra partitions of every topic",
    seen: "The group uses Range over several topics, some members hold more partitions than others or some hold none, and another assignor would lower the busiest member's load by more than 10%. It shows on the first poll as `info`, and is a `warning` once an overloaded member falls behind.",
    cause: "Range splits each topic separately and always gives the remainder to the first members. Members are idle as soon as they outnumber the partitions of the largest topic. It is the default of the Java client and of librdkafka.",
    confirm: "`kafka-consumer-groups.sh --describe --members` shows the counts, and `whylag simulate` what each assignor would give.",
    fix: "Move to the assignor that whylag recommends, unless the application joins these topics by partition: only Range keeps equal partition numbers together.",
    blind_spot: "A join is not visible from outside. With `client.rack` set, predictions are approximate.",
    role: Role::Explains,
    follows: &[],
    check,
};

fn check(case: &Case<'_>) -> Verdict {
    let group = case.group;
    let named = group.known_assignor() == Some(Assignor::Range);
    if !case.has_range_remainder() || group.by_topic().nth(1).is_none() {
        return Verdict::Fine;
    }
    let held = || group.members.iter().map(|member| member.held().len());
    let (fewest, most) = (held().min().unwrap_or(0), held().max().unwrap_or(0));
    let Some(Placement { layout, owners, .. }) = case.placement() else {
        return Verdict::Fine;
    };
    if !named && !looks_like_range(layout, owners) {
        return Verdict::Fine;
    }
    let by_count = vec![1.0; owners.len()];
    let weights = case.traffic().unwrap_or(&by_count);
    let Some((better, lower_peak)) =
        assign::better_assignor(layout, owners, Some(Assignor::Range), weights)
    else {
        return Verdict::Fine;
    };
    let loads = assign::loads(layout, owners, weights);
    let overloaded = |member: &&MemberView| {
        group.partitions[member.held()[0]].owner.is_some_and(|index| loads[index] > lower_peak)
    };
    let behind: Vec<&MemberView> =
        case.open_members().filter(|m| case.falls_behind(&m.flow)).filter(overloaded).collect();

    let (all, idle) = (group.members.len(), held().filter(|&count| count == 0).count());
    let name = if named { "Range" } else { "Probably Range, which" };
    let skew = match idle {
        0 => format!("{name} gives some consumers {most} partitions and others {fewest}"),
        _ => format!("{name} leaves {idle} of {all} consumers idle"),
    };
    let title = match behind.len() {
        0 => skew,
        some => format!("{skew}; {some} cannot keep up"),
    };
    let mut finding = case.finding(Severity::Info, title);
    let largest = layout.topics.iter().map(|topic| topic.partitions).max().unwrap_or(0);
    let topics = layout.topics.len();
    finding.why = match idle {
        0 => format!(
            "Range splits each of the {topics} topics separately, and always gives the remainder to the same first consumers."
        ),
        _ => format!(
            "Range splits each topic separately. The largest of the {topics} has {}, so only {} can get work. More consumers will not help.",
            plural(largest, "partition"),
            plural(all - idle, "consumer")
        ),
    };
    let amount = |load: f64| {
        if case.traffic().is_some() {
            rate(load)
        } else {
            plural(load.round() as usize, "partition")
        }
    };
    finding.evidence = vec![
        format!(
            "{} over {}: from {fewest} to {most} each",
            plural(owners.len(), "partition"),
            plural(all, "consumer")
        ),
        format!(
            "The busiest has {}; under {better}, at most {}",
            amount(assign::peak(layout, owners, weights)),
            amount(lower_peak)
        ),
    ];
    case.blame(&mut finding, &behind);
    if !named {
        finding.confidence = Confidence::Medium;
        finding
            .evidence
            .push("The assignor is not shown, but this is just what Range would give".into());
    }
    finding.fix =
        format!("Move to {better}, unless the application joins these topics by partition.");
    finding.remedy = Remedy::Reassign;
    finding.into()
}

fn looks_like_range(layout: &Layout, owners: &Owners) -> bool {
    Assignor::Range.assign(layout, &layout.unowned()) == *owners
}

#[cfg(test)]
mod tests {
    use crate::assign::Assignor::{Range, RoundRobin};
    use crate::diagnose::rig::Rig;

    #[test]
    fn it_is_info_on_the_first_poll_and_a_warning_once_members_fall_behind() {
        let mut rig = Rig::new(Range, &[4, 4, 4], 6).speed(24.0);
        assert_eq!(rig.run(1).findings(), ["range-skew info"]);
        assert_eq!(rig.run(100).findings(), ["range-skew warning"]);
        assert_eq!(rig.headline().title, "Range leaves 2 of 6 consumers idle; 4 cannot keep up");

        rig.assignor = RoundRobin;
        rig.rebalance();
        assert!(rig.run(60).findings().is_empty());
        assert_eq!(rig.alarms, ["range-skew"]);
    }

    #[test]
    fn it_is_silent_where_no_assignor_lowers_the_peak() {
        for (topics, members) in [(&[4, 6, 8][..], 8), (&[5], 3), (&[6, 6], 3)] {
            assert!(Rig::new(Range, topics, members).run(40).findings().is_empty());
        }
    }
}
