//! Which assignor would lower the peak, judged by the worst that each may do.

use super::audience::Audiences;
use super::{Assignor, Layout, Owners, counts, peak};

/// Peaks this close are a tie.
pub const TIE: f64 = 0.10;

/// Partitions and subscriptions to spend on trying member orders.
const ORDER_BUDGET: usize = 200_000;

/// Whether `peak` beats `other` by more than a tie.
pub fn is_lower(peak: f64, other: f64) -> bool {
    peak < other * (1.0 - TIE) * (1.0 - 1e-9)
}

/// The assignor to move to and its worst peak, if that beats today's by more than a tie.
pub fn better_assignor(
    layout: &Layout,
    current: &Owners,
    today: Option<Assignor>,
    weights: &[f64],
) -> Option<(Assignor, f64)> {
    use Assignor::{CooperativeSticky, Range, RoundRobin, Uniform};
    // The sticky ones all make the same promise, so none is a cure for another.
    let candidates: &[Assignor] = match today {
        Some(Range) => &[CooperativeSticky, RoundRobin],
        Some(RoundRobin) => &[CooperativeSticky, Range],
        Some(Uniform) => &[Range, RoundRobin],
        Some(_) => &[RoundRobin, Range],
        None => &[CooperativeSticky, RoundRobin, Range],
    };
    best_among(candidates, layout, peak(layout, current, weights), weights)
}

/// Of the candidates that beat `today`'s peak, the first that ties with the best.
pub fn best_among(
    candidates: &[Assignor],
    layout: &Layout,
    today: f64,
    weights: &[f64],
) -> Option<(Assignor, f64)> {
    let helpful: Vec<(Assignor, f64)> = (candidates.iter())
        .map(|&assignor| (assignor, worst_after_restart(assignor, layout, weights)))
        .filter(|&(_, worst)| is_lower(worst, today))
        .collect();
    let best = helpful.iter().map(|c| c.1).reduce(f64::min)?;
    helpful.into_iter().find(|c| !is_lower(best, c.1))
}

/// The highest peak to expect once every member has restarted, which forgets who owned what and
/// the order of dynamic members.
pub fn worst_after_restart(assignor: Assignor, layout: &Layout, weights: &[f64]) -> f64 {
    if assignor.is_sticky() {
        return worst_with_even_counts(layout, weights);
    }
    let unowned = Owners::new();
    (orders(layout).map(|order| assignor.assign_in_order(layout, &unowned, order)))
        .map(|owners| peak(layout, &owners, weights))
        .fold(0.0, f64::max)
}

/// Today's order, and a seeded sample of others where the order can change the loads.
fn orders(layout: &Layout) -> impl Iterator<Item = Vec<u32>> {
    let mut order = layout.member_order();
    let fixed = layout
        .members
        .iter()
        .filter(|m| m.instance_id.is_some())
        .count();
    let tries = if layout.has_equal_subscriptions() || order.len() - fixed < 2 {
        1
    } else {
        let subscriptions: usize = layout.members.iter().map(|m| m.topics.len()).sum();
        (ORDER_BUDGET / (layout.partition_count() + subscriptions + 1)).clamp(2, 64)
    };
    let mut random = fastrand::Rng::with_seed(0);
    (0..tries).map(move |attempt| {
        match attempt {
            0 => {}
            odd if odd % 2 == 1 => order[fixed..].reverse(),
            _ => random.shuffle(&mut order[fixed..]),
        }
        order.clone()
    })
}

/// A sticky assignor fixes how many partitions a member gets, but not which: it may get the
/// busiest that it can hold.
fn worst_with_even_counts(layout: &Layout, weights: &[f64]) -> f64 {
    let owners = Assignor::Sticky.assign(layout, &Owners::new());
    let counts = counts(layout, &owners);
    let audiences = Audiences::new(layout, layout.member_order());
    let pools = audiences.pools(layout);
    let mut prospects = vec![Prospect::default(); counts.len()];
    let mut open = Vec::new();
    for pool in &pools {
        if let [only] = *pool.members {
            let prospect = &mut prospects[only as usize];
            prospect.taken += pool.partitions.len();
            prospect.load += pool.partitions.iter().map(|&p| weights[p]).sum::<f64>();
            continue;
        }
        let holders = pool.partitions.iter().filter_map(|&p| owners[p]);
        let fullest = holders.map(|m| counts[m as usize]).max().unwrap_or(0);
        let emptiest = pool
            .members
            .iter()
            .map(|&m| counts[m as usize])
            .min()
            .unwrap_or(0);
        // Even counts keep a shared partition from a member that has two more than another taker.
        let mut takers: Vec<usize> = pool.members.iter().map(|&m| m as usize).collect();
        takers.retain(|&member| counts[member] <= emptiest + 1);
        for &member in &takers {
            prospects[member].share = prospects[member].share.max(counts[member]).max(fullest);
        }
        if audiences.are_equal() {
            takers.truncate(1);
        }
        open.push((pool, takers));
    }
    let mut busiest: Vec<(f64, usize)> = (open.iter().enumerate())
        .flat_map(|(index, (pool, _))| pool.partitions.iter().map(move |&p| (weights[p], index)))
        .collect();
    busiest.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    for (weight, pool) in busiest {
        open[pool]
            .1
            .retain(|&member| prospects[member].take(weight));
    }
    prospects.iter().map(|p| p.load).fold(0.0, f64::max)
}

/// The most that one member may be given.
#[derive(Clone, Default)]
struct Prospect {
    share: usize,
    taken: usize,
    load: f64,
}

impl Prospect {
    fn take(&mut self, weight: f64) -> bool {
        let has_room = self.taken < self.share;
        if has_room {
            self.taken += 1;
            self.load += weight;
        }
        has_room
    }
}
