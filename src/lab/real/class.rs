//! An exercise as a class sees it on a real cluster.

use std::time::Duration;

use crate::lab::exercise::Exercise;
use crate::source::sim::{Scenario, Timed};

/// Long enough that a drill that is repeated does not pass for a rebalance storm.
const BETWEEN_DRILLS: Duration = Duration::from_secs(300);

/// Nobody is there to press the key that starts the drill, so it comes round by itself.
pub fn for_a_class(exercise: &Exercise) -> Scenario {
    let mut scenario = exercise.scenario.clone();
    if let Some(goal) = &exercise.goal {
        scenario.actions.extend(goal.drill.iter().map(|timed| Timed {
            at: exercise.unwatched + exercise.warm_up + timed.at,
            every: timed.every.or(Some(goal.hold + BETWEEN_DRILLS)),
            action: timed.action.clone(),
        }));
    }
    scenario
}
