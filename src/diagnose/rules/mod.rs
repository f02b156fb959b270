//! The rules. A new one is a file here and an entry in [`RULES`].

pub(super) mod broker_trouble;
mod duplicate_consumption;
mod eager_at_scale;
mod hot_partition;
mod mixed_subscriptions;
mod no_consumers;
mod offset_out_of_place;
mod open_transaction;
mod range_skew;
mod rebalance_storm;
mod retention_risk;
mod slow_consumer;
mod stalled_consumer;
mod stuck_partition;
mod stuck_rebalance;
mod surplus_consumers;
mod under_provisioned;
mod uneven_assignment;
mod unexplained_lag;
mod unowned_partitions;

/// Causes before their consequences: each rule sees only what those above leave unexplained.
pub static RULES: &[&super::Rule] = &[
    &broker_trouble::RULE,
    &rebalance_storm::RULE,
    &stuck_rebalance::RULE,
    &duplicate_consumption::RULE,
    &offset_out_of_place::RULE,
    &no_consumers::RULE,
    &unowned_partitions::RULE,
    &open_transaction::RULE,
    &stalled_consumer::RULE,
    &stuck_partition::RULE,
    &hot_partition::RULE,
    &slow_consumer::RULE,
    &range_skew::RULE,
    &uneven_assignment::RULE,
    &mixed_subscriptions::RULE,
    &surplus_consumers::RULE,
    &under_provisioned::RULE,
    &unexplained_lag::RULE,
    &retention_risk::RULE,
    &eager_at_scale::RULE,
];
