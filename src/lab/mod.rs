//! The training lab: exercises, and real producers and consumers.
