//! The training lab: exercises, and real producers and consumers.

pub mod cases;
pub mod exercise;
