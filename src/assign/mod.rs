//! Kafka's assignors, and the load that an assignment gives each member, as pure functions.

mod assignor;
mod layout;

pub use assignor::Assignor;
pub use layout::{Layout, Owners, Subscriber, Topic};
