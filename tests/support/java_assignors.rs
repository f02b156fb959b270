//! Kafka's own assignor classes, as a peer.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use whylag::assign::{Assignor, Layout, Owners};

use super::Peer;
use super::process::{cluster_script, main_argument};

pub struct JavaAssignors(Peer);

#[derive(Deserialize)]
pub struct JavaAnswer {
    pub first_round: Owners,
    pub owners: Owners,
    /// The calling thread's CPU time for each call.
    pub nanos: Vec<u64>,
}

impl JavaAssignors {
    /// `options` are those of `cluster.sh java`.
    pub fn start(options: &[&str]) -> Self {
        let mut command = cluster_script();
        command.arg("java").args(options);
        Self(Peer::spawn(command.arg(main_argument("Assignors.java"))))
    }

    /// Calls the assignor once, and again until `span` has passed.
    pub fn assign(
        &mut self,
        assignor: Assignor,
        layout: &Layout,
        current: &Owners,
        span: Duration,
    ) -> JavaAnswer {
        let topics =
            layout.topics.iter().map(|t| json!({"name": t.name, "partitions": t.partitions}));
        let members = (layout.members.iter())
            .map(|m| json!({"id": m.id, "instance": m.instance_id, "topics": m.topics}));
        let request = json!({
            "assignor": assignor,
            "topics": topics.collect::<Vec<_>>(),
            "members": members.collect::<Vec<_>>(),
            "current": current,
            "millis": span.as_millis(),
        });
        serde_json::from_str(&self.0.ask(&request.to_string())).expect("the peer answers in JSON")
    }
}
