//! Tests against one shared Kafka 4 broker. They overlap, so each uses names of its own.

#[path = "../support/mod.rs"]
mod support;

mod collector;
mod commands;
mod lab;
mod pasted;
mod workloads;
