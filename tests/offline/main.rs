//! Everything that needs no broker, the real binary included.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod config;
mod exercises;
mod imports;
mod recordings;
mod explain;
mod simulated_cases;
mod usage;
