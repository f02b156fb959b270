//! Everything that needs no broker, the real binary included.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod config;
mod dashboard;
mod exercises;
mod explain;
mod imports;
mod recordings;
mod simulated_cases;
mod usage;
