//! How records move through a partition, a member or a group.

use std::fmt;
use std::time::Duration;

use crate::model::figures;

/// Rates are records a second, measured from commit to commit so the sawtooth cancels out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flow {
    /// The sum of the lags that are known. `None` if there are partitions and none is known.
    pub lag: Option<u64>,
    /// How many partitions are missing from `lag`.
    pub unknown_lags: usize,
    pub in_rate: Option<f64>,
    pub out_rate: Option<f64>,
    /// How fast the backlog grows. Zero for one that keeps up.
    pub trend: Option<f64>,
    /// The age of the oldest unread record.
    pub behind: Option<Age>,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// Not enough commits seen to tell.
    #[default]
    Unknown,
    /// Nothing is waiting, or each commit reaches the end of the log.
    KeepingUp,
    /// A backlog that shrinks.
    Draining,
    /// A backlog that neither shrinks nor grows, or has not done either for long.
    Holding,
    /// A backlog that has grown from commit to commit, for this long.
    Growing(Duration),
    /// Records have waited this long with no commit, which is longer than usual here.
    Still(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CatchUp {
    /// There is no backlog.
    Done,
    In(Duration),
    /// Not at today's rates.
    Never,
    Unknown,
}

impl Flow {
    pub fn catch_up(&self) -> CatchUp {
        match (self.pace, self.lag, self.trend) {
            (Pace::KeepingUp, ..) => CatchUp::Done,
            (Pace::Draining, Some(lag), Some(trend)) => {
                Duration::try_from_secs_f64(lag as f64 / -trend)
                    .map_or(CatchUp::Unknown, CatchUp::In)
            }
            (Pace::Growing(_), ..) => CatchUp::Never,
            _ => CatchUp::Unknown,
        }
    }
}

/// A lag in time. We never extrapolate past our samples, so it may be only a lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age {
    pub span: Duration,
    pub at_least: bool,
}

/// `40s`, or `at least 40s`.
impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = if self.at_least { "at least " } else { "" };
        write!(f, "{bound}{}", figures::span(self.span))
    }
}
