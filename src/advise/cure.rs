//! The smallest change that would help a group.

use super::forecast::fits;
use super::yardstick::least;
use super::{MAX_CONSUMERS, Situation, Unit, WhatIf};
use crate::assign::{self, Assignor, TIE};
use crate::history::Capacity;

impl Situation {
    /// The assignor that would lower the peak. Under KIP-848 the broker's own come first.
    pub fn better_assignor(&self) -> Option<Assignor> {
        let owners = self.owners.as_ref()?;
        let on_broker = || {
            let other = match self.assignor {
                Some(Assignor::Uniform) => Assignor::Range,
                _ => Assignor::Uniform,
            };
            let today = assign::peak(&self.layout, owners, &self.weights);
            assign::best_among(&[other], &self.layout, today, &self.weights)
        };
        let anywhere =
            || assign::better_assignor(&self.layout, owners, self.assignor, &self.weights);
        let best = self.on_broker.then(on_broker).flatten().or_else(anywhere);
        best.map(|(assignor, _)| assignor)
    }

    /// A consumer's top speed, where both it and the traffic are measured.
    pub(super) fn measured_speed(&self) -> Option<f64> {
        match (self.speed, self.unit) {
            (Capacity::Measured(speed), Unit::Records) => Some(speed),
            _ => None,
        }
    }

    /// `base` with enough consumers to leave each a margin for the backlog, or failing that to
    /// keep up at all. It never scales down.
    pub(super) fn with_enough_consumers(&self, base: &WhatIf) -> Option<WhatIf> {
        let speed = self.measured_speed()?;
        let fewest = |limit| self.fewest_consumers(base, self.seats.len(), limit);
        let consumers =
            fewest(speed * (1.0 - TIE)).or_else(|| fewest(speed * (1.0 - TIE / 5.0)))?;
        Some(WhatIf { consumers, ..base.clone() })
    }

    /// More consumers under today's assignor or, if no number would do, under another.
    pub(super) fn scale_out(&self) -> Option<WhatIf> {
        let others: &[Assignor] = match self.on_broker {
            true => &[Assignor::Uniform],
            false => &[Assignor::CooperativeSticky, Assignor::RoundRobin],
        };
        let under =
            |&assignor: &Assignor| self.with_enough_consumers(&WhatIf { assignor, ..self.as_is() });
        let switched = || others.iter().filter_map(under).min_by_key(|what_if| what_if.consumers);
        self.assignor.as_ref().and_then(under).or_else(switched)
    }

    /// More partitions for the topics whose partitions outrun a consumer, and consumers for them.
    pub(super) fn add_partitions(&self) -> Option<WhatIf> {
        let limit = self.measured_speed()? * (1.0 - TIE);
        let outruns =
            |span: std::ops::Range<usize>| self.weights[span].iter().any(|&w| !fits(w, limit));
        let topics = self.layout.spans().enumerate();
        let grown_topics: Vec<usize> =
            topics.filter_map(|(topic, span)| outruns(span).then_some(topic)).collect();
        let adding = |added_partitions| WhatIf {
            added_partitions,
            grown_topics: grown_topics.clone(),
            ..self.as_is()
        };
        let today = self.seats.len();
        // Far more than even traffic needs. Past it the cause is a hot key, which no count cures.
        let most = (4.0 * self.weights.iter().sum::<f64>() / limit) as usize;
        let consumers = |added| self.fewest_consumers(&adding(added), today, limit);
        let needed = least(1..=most.min(MAX_CONSUMERS), 0, |added| consumers(added).is_some())?;
        // A few more than the least will put consumers to work that are already running.
        let employs_all = |added: &usize| self.useful_consumers(&adding(*added)) >= today;
        let roomy = (needed..=2 * needed + 2).find(employs_all);
        let added = roomy.filter(|&added| consumers(added).is_some()).unwrap_or(needed);
        Some(WhatIf { consumers: consumers(added)?, ..adding(added) })
    }
}
