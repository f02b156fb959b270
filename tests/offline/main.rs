//! Everything that needs no broker, the real binary included.

#[path = "../support/mod.rs"]
mod support;

mod exercises;
mod usage;
