//! The test broker itself.

use crate::support::{shared, unique};

#[test]
fn the_broker_serves_kafkas_own_tools() {
    let topic = unique("tools");
    let created = shared().tool("TopicCommand", &["--create", "--topic", &topic]);
    assert!(created.contains(&format!("Created topic {topic}")));
}
