use fastrand::Rng;

use super::Assignor::{CooperativeSticky, Range, RoundRobin, Sticky, Uniform};
use super::*;

fn layout(topics: &[usize], members: usize) -> Layout {
    let topic = |(number, &partitions): (usize, &usize)| Topic {
        name: format!("t{number}").into(),
        partitions,
    };
    let member = |number| Subscriber {
        id: format!("c-{number:02}").into(),
        instance_id: None,
        topics: (0..topics.len()).collect(),
    };
    Layout {
        topics: topics.iter().enumerate().map(topic).collect(),
        members: (0..members).map(member).collect(),
    }
}

fn from_the_top(layout: &Layout, owners: &Owners) -> Vec<usize> {
    let mut counts = counts(layout, owners);
    counts.sort_unstable_by(|a, b| b.cmp(a));
    counts
}

fn fresh(assignor: Assignor, layout: &Layout) -> Owners {
    assignor.assign(layout, &layout.unowned())
}

#[test]
fn known_layouts_give_the_known_counts() {
    let thirty = |first: usize, each, rest| [vec![each; first], vec![rest; 30 - first]].concat();
    let known: [(&[usize], Vec<usize>, Vec<usize>); 5] = [
        (&[5], vec![2, 2, 1], vec![2, 2, 1]),
        (&[5; 3], vec![6, 6, 3], vec![5, 5, 5]),
        (&[3; 2], vec![4, 2], vec![3, 3]),
        (&[10; 8], thirty(10, 8, 0), thirty(20, 3, 2)),
        (&[4, 6, 8], vec![3, 3, 3, 3, 2, 2, 1, 1], vec![3, 3, 2, 2, 2, 2, 2, 2]),
    ];
    for (topics, by_range, by_others) in known {
        let layout = layout(topics, by_range.len());
        for assignor in Assignor::ALL {
            let expected = if assignor == Range { &by_range } else { &by_others };
            assert_eq!(
                &counts(&layout, &fresh(assignor, &layout)),
                expected,
                "{assignor} on {topics:?}"
            );
        }
    }
}

#[test]
fn five_more_consumers_do_not_lower_the_peak_of_twelve_partitions() {
    for (members, assignor) in (6..=11).flat_map(|members| Assignor::ALL.map(|a| (members, a))) {
        let layout = layout(&[12], members);
        assert_eq!(from_the_top(&layout, &fresh(assignor, &layout))[0], 2);
    }
}

#[test]
fn static_members_come_first_and_ids_sort_as_strings() {
    let mut layout = layout(&[4], 4);
    for (member, id) in layout.members.iter_mut().zip(["c-2", "c-10", "y", "z"]) {
        member.id = id.into();
    }
    layout.members[2].instance_id = Some("pod-b".into());
    layout.members[3].instance_id = Some("pod-a".into());
    for assignor in [Range, RoundRobin] {
        assert_eq!(fresh(assignor, &layout), [3, 2, 1, 0].map(Some));
    }
}

#[test]
fn cooperative_sticky_revokes_first_and_hands_over_second() {
    let current = vec![Some(0), Some(0), Some(0), None];
    let target = CooperativeSticky.assign(&layout(&[4], 2), &current);
    assert_eq!(target, [0, 0, 1, 1].map(Some));
    assert_eq!(first_round(&current, &target), [Some(0), Some(0), None, Some(1)]);
}

#[test]
fn a_group_with_no_members_owns_nothing() {
    let layout = layout(&[2], 0);
    for assignor in Assignor::ALL {
        assert_eq!(assignor.assign(&layout, &vec![Some(0); 2]), [None; 2]);
    }
    assert_eq!(peak_floor(&layout, &[1.0; 2]), 0.0);
}

fn advised(today: Assignor, layout: &Layout, weights: &[f64]) -> Option<(Assignor, f64)> {
    better_assignor(layout, &fresh(today, layout), Some(today), weights)
}

#[test]
fn a_change_is_advised_only_if_the_peak_falls_by_more_than_a_tie() {
    assert_eq!(advised(Range, &layout(&[5; 3], 3), &[1.0; 15]), Some((CooperativeSticky, 5.0)));
    assert_eq!(advised(Range, &layout(&[4, 6, 8], 8), &[1.0; 18]), None);
    assert_eq!(advised(Range, &layout(&[12], 5), &[1.0; 12]), None);
    // From 10 partitions to 9 is exactly 10%.
    assert_eq!(advised(Range, &layout(&[9, 9], 2), &[1.0; 18]), None);
}

#[test]
fn a_sticky_assignor_is_judged_by_its_worst_choice() {
    let weights = [[100.0; 3], [40.0; 3]].concat();
    let layout = layout(&[3, 3], 2);
    assert_eq!(worst_peak(Sticky, &layout, None, &weights), 300.0);
    assert_eq!(advised(Range, &layout, &weights), Some((RoundRobin, 240.0)));
}

#[test]
fn range_cures_a_busy_topic_that_uniform_gave_to_one_member() {
    let weights = [[100.0; 4], [1.0; 4]].concat();
    assert_eq!(advised(Uniform, &layout(&[4, 4], 2), &weights), Some((Range, 202.0)));
}

/// Small enough to try every assignment.
fn small_group(seed: u64) -> (Layout, Owners, Vec<f64>) {
    let mut random = Rng::with_seed(seed);
    let topics: Vec<usize> = (0..random.usize(1..=3)).map(|_| random.usize(1..=2)).collect();
    let mut layout = layout(&topics, random.usize(1..=4));
    if random.bool() {
        for member in &mut layout.members[1..] {
            member.topics.retain(|_| random.bool());
        }
    }
    let all = every_assignment(&layout);
    let current =
        all[random.usize(..all.len())].iter().map(|owner| owner.filter(|_| random.u8(..4) > 0));
    let current: Owners = current.collect();
    let weights = current.iter().map(|_| f64::from(random.u8(..20))).collect();
    (layout, current, weights)
}

fn every_assignment(layout: &Layout) -> Vec<Owners> {
    let mut all = vec![Owners::new()];
    for (topic, span) in layout.spans().enumerate() {
        let readers = (0..).zip(&layout.members).filter(|(_, m)| m.topics.contains(&topic));
        for _ in span {
            let longer = |owners: &Owners| {
                let with = |(member, _)| [&owners[..], &[Some(member)]].concat();
                readers.clone().map(with).collect::<Vec<_>>()
            };
            all = all.iter().flat_map(longer).collect();
        }
    }
    all
}

#[test]
fn no_assignment_has_more_even_counts_than_a_sticky_one() {
    for seed in 0..400 {
        let (layout, current, _) = small_group(seed);
        let all = every_assignment(&layout);
        let ours = Sticky.assign(&layout, &current);
        assert!(all.contains(&ours), "seed {seed}");
        let most_even = all.iter().map(|owners| from_the_top(&layout, owners)).min();
        assert_eq!(Some(from_the_top(&layout, &ours)), most_even, "seed {seed}");
        assert_eq!(Sticky.assign(&layout, &ours), ours, "seed {seed}: a settled group moves");
    }
}

#[test]
fn the_best_assignment_lies_between_the_floor_and_the_greedy_plan() {
    for seed in 0..400 {
        let (layout, _, weights) = small_group(seed);
        let all = every_assignment(&layout);
        let best =
            all.iter().map(|owners| peak(&layout, owners, &weights)).fold(f64::MAX, f64::min);
        let greedy = balance_by_load(&layout, &weights);
        assert!(all.contains(&greedy), "seed {seed}");
        assert!(peak_floor(&layout, &weights) <= best, "seed {seed}");
        if layout.has_equal_subscriptions() {
            assert!(peak(&layout, &greedy, &weights) <= best * 4.0 / 3.0, "seed {seed}");
        }
    }
}

#[test]
fn every_choice_open_to_a_sticky_assignor_lies_within_its_bounds() {
    for seed in 0..1000 {
        let (layout, current, weights) = small_group(seed);
        let ours = Sticky.assign(&layout, &current);
        let moves = |owners: &Owners| {
            current.iter().zip(owners).filter(|(a, b)| a.is_some() && a != b).count()
        };
        let mut even = every_assignment(&layout);
        even.retain(|owners| from_the_top(&layout, owners) == from_the_top(&layout, &ours));
        for kept in [None, Some(&current)] {
            let bounds = best_peak(Sticky, &layout, kept, &weights)
                ..=worst_peak(Sticky, &layout, kept, &weights);
            for owners in
                even.iter().filter(|owners| kept.is_none() || moves(owners) <= moves(&ours))
            {
                let peak = peak(&layout, owners, &weights);
                assert!(bounds.contains(&peak), "seed {seed}: {peak} is not in {bounds:?}");
            }
        }
    }
}
