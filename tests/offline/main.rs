//! Everything that needs no broker, the real binary included.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod config;
mod exercises;
mod imports;
mod recordings;
mod usage;
