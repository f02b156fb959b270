//! Moves the time cursor.

use std::time::Duration;

use super::keys::Way;
use super::store::Store;
use crate::model::{Name, Time};

/// A step is about one column of a chart, and at least one poll.
const STEPS: u32 = 120;
const LEAPS: u32 = 10;
const SHORTEST: Duration = Duration::from_secs(2);

pub fn toggle_pause(store: &mut Store) {
    match store.cursor().is_paused() {
        true => store.resume(),
        false => store.move_to(Time::LATEST),
    }
}

/// `charted` is the length of the chart on screen, if that is less than the history.
pub fn step(store: &mut Store, way: Way, charted: Option<Duration>) {
    shift(store, way, |held| held.min(charted.unwrap_or(held)) / STEPS);
}

pub fn leap(store: &mut Store, way: Way) {
    shift(store, way, |held| held / LEAPS);
}

fn shift(store: &mut Store, way: Way, stride: impl Fn(Duration) -> Duration) {
    let (Some(period), Some(now)) = (store.period(), store.time()) else {
        return;
    };
    let stride = Duration::from_secs(stride(period.to.since(period.from)).as_secs()).max(SHORTEST);
    match way {
        Way::Back => store.move_to(now - stride),
        Way::Forward if store.cursor().is_paused() => store.move_to(now + stride),
        Way::Forward => {}
    }
}

/// Goes to the nearest event of a group, or of any group. Returns whether there is one.
pub fn to_event(store: &mut Store, way: Way, group: Option<&Name>) -> bool {
    let (Some(period), Some(now)) = (store.period(), store.time()) else {
        return false;
    };
    let overview = store.overview();
    let ids = overview.iter().map(|summary| &summary.id);
    let ids = ids.filter(|id| group.is_none_or(|group| group == *id));
    let moments = ids.flat_map(|id| store.moments(id));
    let found = match way {
        Way::Back => moments.filter(|at| (period.from..now).contains(at)).max(),
        Way::Forward => moments.filter(|at| *at > now).min(),
    };
    found.map(|at| store.move_to(at)).is_some()
}
