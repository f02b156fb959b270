//! whylag says why a Kafka consumer group lags, and what to change.
//!
//! The library is the inside of the `whylag` binary and makes no promise of stability. Each
//! module imports only those declared before it; `docs/architecture.md` has the picture.

pub mod model;

pub mod assign;

pub mod source;

pub mod history;

pub mod diagnose;

pub mod advise;

pub mod report;

pub mod tui;

pub mod lab;

pub mod cli;
