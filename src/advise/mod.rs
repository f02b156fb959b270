//! What-if plans for a group, and the steps to get there.
