//! One member, or one host, is much slower than its peers.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::assign::Assignor;
use crate::diagnose::case::{Case, median};
use crate::diagnose::rule::{Role, Rule, Verdict};
use crate::diagnose::{Confidence, Severity, Step};
use crate::history::{MemberView, Pace};
use crate::model::Name;
use crate::model::figures::{list, rate};

pub static RULE: Rule = Rule {
    id: "slow-consumer",
    summary: "One member, or one host, is much slower than its peers",
    seen: "A member works through a backlog much more slowly than peers that read the same topics. It is a `warning` while its backlog grows, and `info` while it drains.",
    cause: "Its host is short of CPU or memory, it is throttled or collecting garbage, it is far from the brokers or the database, or it runs another version or configuration.",
    confirm: "Compare its CPU, throttling, GC time and dependency latency with a peer's. If the slowness moves with the partitions after a rebalance, the records are costly and the host is fine.",
    fix: "Repair or replace that instance. Adding consumers leaves it just as slow.",
    blind_spot: "A member's top speed shows only while it has a backlog, so peers that keep up give just a lower bound. Costlier records on its partitions look the same.",
    role: Role::Explains,
    follows: &[],
    check,
};

fn check(case: &Case<'_>) -> Verdict {
    let group = case.group;
    let behind = |member: &&MemberView| {
        matches!(member.flow.pace, Pace::Growing(_) | Pace::Draining | Pace::Holding)
    };
    let mut slow: Vec<(&MemberView, f64, f64)> = Vec::new();
    let mut paces: BTreeMap<&Name, Option<f64>> = BTreeMap::new();
    for member in case.open_members().filter(behind) {
        let busiest = case
            .partitions_of(member)
            .max_by(|a, b| a.flow.in_rate.partial_cmp(&b.flow.in_rate).unwrap_or(Ordering::Equal));
        let (Some(topic), Some(speed)) =
            (busiest.map(|partition| &partition.topic), member.flow.out_rate)
        else {
            continue;
        };
        let peers = *paces.entry(topic).or_insert_with(|| peer_speed(case, topic));
        // A peer that keeps up may be much faster than its traffic shows.
        let ratio = |peers: f64| match peers >= member.flow.in_rate.unwrap_or(f64::MAX) * 0.9 {
            true => case.limits.slow_ratio.sqrt(),
            false => case.limits.slow_ratio,
        };
        if let Some(peers) = peers.filter(|&peers| {
            peers
                >= speed
                    * ratio(peers).max(if member.flow.pace == Pace::Draining {
                        case.limits.slow_ratio * 1.25
                    } else {
                        0.0
                    })
        }) {
            slow.push((member, speed, peers));
        }
    }
    let Some(&(first, speed, peers)) = slow.iter().min_by(|a, b| a.1.total_cmp(&b.1)) else {
        let unsure = case.alarmed && group.flow.pace == Pace::Unknown;
        return if unsure {
            Verdict::too_early("Waiting for commits to compare speeds".into(), [])
        } else {
            Verdict::Fine
        };
    };
    let members: Vec<&MemberView> = slow.iter().map(|(member, ..)| *member).collect();
    let falling: Vec<&MemberView> =
        members.iter().copied().filter(|member| case.falls_behind(&member.flow)).collect();
    let comparison = format!("{} handles {}; its peers {}", first.label, rate(speed), rate(peers));
    if falling.is_empty() && case.standing < case.limits.growth_for {
        let held = members.iter().flat_map(|member| member.held().iter().copied());
        return Verdict::too_early(format!("{comparison}; watching whether that lasts"), held);
    }
    let on_host = group
        .members
        .iter()
        .filter(|member| member.host == first.host && !member.is_idle())
        .count();
    let whole_host = members.len() > 1
        && members.len() == on_host
        && members.iter().all(|member| member.host == first.host);
    let (title, place) = match members.len() {
        1 => (format!("Slow consumer: {comparison}"), format!("{} on {}", first.label, first.host)),
        all if whole_host => (
            format!("Slow host: the {all} consumers on {} trail their peers", first.host),
            format!("host {}", first.host),
        ),
        some => (
            format!("{some} consumers are much slower than their peers"),
            list(members.iter().map(|member| &member.label)),
        ),
    };
    let mut finding = case.finding(Severity::Info, title);
    finding.evidence = vec![format!(
        "{} handles {} with a backlog; peers on the same topic handle at least {}",
        first.label,
        rate(speed),
        rate(peers)
    )];
    case.blame(&mut finding, &falling);
    finding.members = members.iter().map(|member| member.id.clone()).collect();
    if peers < speed * case.limits.slow_ratio {
        finding.confidence = Confidence::Medium;
    }
    finding.why = "Its peers do the same work faster, so the trouble is local to it. More consumers would leave it just as slow.".into();
    finding.fix = format!("Look at {place}: CPU, throttling, garbage collection, network.");
    finding.steps = vec![
        Step::say(format!(
            "Compare {place} with a peer: CPU and throttling, memory and GC time, latency to brokers and databases, version and settings."
        )),
        Step::say("Replace it, or move it to another host."),
        Step::say(
            "If the same partitions are slow under their next owner, their records are costlier and the host is fine.",
        ),
    ];
    finding.into()
}

/// What the faster members on a topic have shown they can do. Peers that have just fallen
/// behind too show nothing yet.
fn peer_speed(case: &Case<'_>, topic: &Name) -> Option<f64> {
    let reads =
        |peer: &&MemberView| peer.held().iter().any(|&p| case.group.partitions[p].topic == *topic);
    let readers = case.group.members.iter().filter(reads);
    // Where assignors deal out whole topics, a member may be alone on its own.
    let alone =
        readers.clone().nth(1).is_none() && case.group.known_assignor() == Some(Assignor::Uniform);
    let peers =
        case.group.members.iter().filter(|peer| if alone { !peer.is_idle() } else { reads(peer) });
    let speed = |peer: &MemberView| match peer.flow.pace {
        Pace::Unknown | Pace::Still(_) => peer.flow.out_rate.map(|_| 0.0),
        _ => peer.flow.out_rate,
    };
    median(peers.filter_map(speed))
}

#[cfg(test)]
mod tests {
    use crate::assign::Assignor::Range;
    use crate::diagnose::rig::Rig;
    use crate::history::CatchUp;

    #[test]
    fn one_slow_member_among_peers_that_keep_up() {
        let mut rig = Rig::new(Range, &[6], 3);
        rig.run(20).members[2].speed = 9.0;
        assert_eq!(rig.run(150).alarms, ["slow-consumer"]);
        assert_eq!(rig.headline().title, "Slow consumer: c2 handles 9/s; its peers 20/s");
    }

    #[test]
    fn either_of_two_can_be_the_slow_one_while_the_other_drains() {
        for slow in 0..2 {
            let mut rig = Rig::new(Range, &[4], 2).speed(35.0).backlog(5000.0);
            rig.run(40).members[slow].speed = 10.0;
            assert_eq!(rig.run(100).alarms, ["slow-consumer"]);
        }
    }

    #[test]
    fn a_slow_host_is_named() {
        let mut rig = Rig::new(Range, &[10], 5);
        for consumer in &mut rig.members[..2] {
            (consumer.speed, consumer.member.host) = (6.0, "node-7".into());
        }
        assert!(rig.run(70).headline().title.contains("2 consumers on node-7"));
    }

    #[test]
    fn equal_consumers_draining_a_backlog_are_healthy_and_get_a_time() {
        let mut rig = Rig::new(Range, &[6], 3).speed(60.0).backlog(6000.0);
        assert!(rig.run(100).findings().is_empty());
        let CatchUp::In(left) = rig.view().flow.catch_up() else { panic!("{:?}", rig.view().flow) };
        assert!((190..=210).contains(&left.as_secs()), "{left:?}");
        rig.run(300).assert_quiet();
    }
}
