//! Our assignors against Kafka's own classes, on seeded random groups.

use std::time::Duration;

use fastrand::Rng;
use whylag::assign::{self, Assignor, Layout, Owners, Subscriber, Topic};

use crate::support::JavaAssignors;

const GROUPS: u64 = 1_500;

fn random_layout(random: &mut Rng) -> Layout {
    let mut topics: Vec<Topic> = (0..random.usize(1..=12))
        .map(|number| Topic {
            name: format!("t-{number}").into(),
            partitions: if random.bool() { random.usize(1..=6) } else { random.usize(1..=24) },
        })
        .collect();
    topics.sort_by(|a, b| a.name.cmp(&b.name));
    let subset = |random: &mut Rng| {
        let sure = random.usize(..topics.len());
        (0..topics.len()).filter(|&t| t == sure || random.bool()).collect::<Vec<_>>()
    };
    let kinds: Vec<Vec<usize>> = match random.u8(..4) {
        0 => vec![(0..topics.len()).collect()],
        1 => vec![subset(random)],
        2 => vec![subset(random), subset(random)],
        _ => (0..20).map(|_| subset(random)).collect(),
    };
    let static_share = [0.0, 0.0, 0.5, 1.0][random.usize(..4)];
    let mut members: Vec<Subscriber> = (0..random.usize(1..=20))
        .map(|number| Subscriber {
            id: format!("c-{number}-{:x}", random.u16(..)).into(),
            instance_id: (random.f64() < static_share)
                .then(|| format!("pod-{}-{number}", random.u8(..12)).into()),
            topics: kinds[random.usize(..kinds.len())].clone(),
        })
        .collect();
    random.shuffle(&mut members);
    Layout { topics, members }
}

/// Nothing, what an assignor left before members came and went, or anything at all.
fn random_history(random: &mut Rng, layout: &Layout) -> Owners {
    let members = layout.members.len();
    match random.u8(..4) {
        0 => layout.unowned(),
        1 => (0..layout.partition_count()).map(|_| Some(random.u32(..members as u32))).collect(),
        _ => {
            let stayed = random.usize(1..=members);
            let mut earlier = layout.clone();
            earlier.members.truncate(stayed);
            for number in 0..random.usize(..3) {
                let id = format!("gone-{number}").into();
                earlier.members.push(Subscriber {
                    id,
                    instance_id: None,
                    ..layout.members[0].clone()
                });
            }
            let owners = Assignor::ALL[random.usize(..5)].assign(&earlier, &earlier.unowned());
            owners.iter().map(|owner| owner.filter(|&m| (m as usize) < stayed)).collect()
        }
    }
}

fn counts_from_the_top(layout: &Layout, owners: &Owners) -> Vec<usize> {
    let mut counts = assign::counts(layout, owners);
    counts.sort_unstable_by(|a, b| b.cmp(a));
    counts
}

fn moves(before: &Owners, after: &Owners) -> usize {
    before.iter().zip(after).filter(|(a, b)| a.is_some() && a != b).count()
}

fn has_one_subscribed_owner_each(layout: &Layout, owners: &Owners) -> bool {
    layout.spans().enumerate().all(|(topic, span)| {
        let reads = |member: &Subscriber| member.topics.contains(&topic);
        owners[span].iter().all(|owner| match owner {
            Some(owner) => reads(&layout.members[*owner as usize]),
            None => !layout.members.iter().any(reads),
        })
    })
}

#[test]
fn each_assignor_agrees_with_kafkas_own_class() {
    let mut java = JavaAssignors::start(&[]);
    let (mut mixed, mut with_static) = (0, 0);
    for seed in 0..GROUPS {
        let mut random = Rng::with_seed(seed);
        let layout = random_layout(&mut random);
        let current = random_history(&mut random, &layout);
        mixed += u64::from(!layout.has_equal_subscriptions());
        with_static += u64::from(layout.members.iter().any(|m| m.instance_id.is_some()));
        for assignor in Assignor::ALL {
            let case = format!("{assignor}, seed {seed}");
            let ours = assignor.assign(&layout, &current);
            let theirs = java.assign(assignor, &layout, &current, Duration::ZERO);
            assert!(has_one_subscribed_owner_each(&layout, &ours), "{case}");
            if !assignor.is_sticky() {
                assert_eq!(ours, theirs.owners, "{case}");
                continue;
            }
            assert!(has_one_subscribed_owner_each(&layout, &theirs.owners), "{case}");
            let [our_counts, their_counts] =
                [&ours, &theirs.owners].map(|o| counts_from_the_top(&layout, o));
            assert!(our_counts <= their_counts, "{case}: {our_counts:?} against {their_counts:?}");
            assert!(our_counts.last() >= their_counts.last(), "{case}");
            if !layout.has_equal_subscriptions() {
                continue;
            }
            assert_eq!(our_counts, their_counts, "{case}");
            assert_eq!(moves(&current, &ours), moves(&current, &theirs.owners), "{case}");
            if assignor == Assignor::CooperativeSticky {
                let [our_gap, their_gap] =
                    [assign::first_round(&current, &ours), theirs.first_round]
                        .map(|round| round.iter().filter(|owner| owner.is_none()).count());
                assert_eq!(
                    our_gap, their_gap,
                    "{case}: partitions with no owner between the rounds"
                );
            }
        }
    }
    assert!(mixed > GROUPS / 3 && with_static > GROUPS / 3, "{mixed} mixed, {with_static} static");
}

/// Advice rests on the worst case, so what Kafka really chooses must lie within our bounds.
#[test]
fn kafkas_choices_lie_between_our_best_and_worst_case() {
    let mut java = JavaAssignors::start(&[]);
    let mut outside = Vec::new();
    for seed in 0..GROUPS {
        let mut random = Rng::with_seed(seed);
        let layout = random_layout(&mut random);
        let current = random_history(&mut random, &layout);
        let weights: Vec<f64> =
            current.iter().map(|_| f64::from(random.u32(1..30).pow(2))).collect();
        let assignor = Assignor::ALL[random.usize(..5)];
        let theirs = java.assign(assignor, &layout, &current, Duration::ZERO).owners;
        // Ownership that a view shows is always by a subscriber.
        let read = Assignor::Range.assign(&layout, &current);
        let kept: Owners =
            current.iter().zip(&read).map(|(owner, read)| read.and(*owner)).collect();
        let peak = assign::peak(&layout, &theirs, &weights);
        let best = assign::best_peak(assignor, &layout, Some(&kept), &weights);
        let worst = assign::worst_peak(assignor, &layout, Some(&kept), &weights);
        if !(best..=worst).contains(&peak) {
            outside.push(format!("{assignor}, seed {seed}: {peak} is not in {best}..{worst}"));
        }
    }
    assert!(outside.is_empty(), "{outside:#?}");
}
