//! Fresh output of Kafka's own tool.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use crate::support::{Cluster, PATIENCE, run_whylag, shared, unique, wait_for, wait_until};

/// Range over two topics of one partition leaves a static member with both, and another idle.
fn assert_reads_fresh_output(cluster: &Cluster) {
    let (group, topics) = (unique("pasted group"), [unique("pasted"), unique("pasted")]);
    let producer: BaseProducer = cluster.client_config().create().unwrap();
    for topic in topics.iter().cycle().take(20) {
        producer.send(BaseRecord::<(), _>::to(topic).payload("x")).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    let join = |key: &str, value: &str| {
        let mut config = cluster.client_config();
        config.set("group.id", &group).set("enable.auto.commit", "false").set(key, value);
        let member: BaseConsumer = config.create().unwrap();
        member.subscribe(&[&topics[0], &topics[1]]).unwrap();
        member
    };
    let members = [join("group.instance.id", "first"), join("client.id", "my app")];
    wait_until("the group to form", || {
        for member in &members {
            member.poll(Duration::from_millis(50));
        }
        let listed = members[0].fetch_group_list(Some(&group), PATIENCE);
        let is_formed = |listed: &rdkafka::groups::GroupInfo| {
            listed.state() == "Stable" && listed.members().len() == 2
        };
        listed.is_ok_and(|list| list.groups().iter().any(is_formed))
            && members[0].assignment().unwrap().count() == 2
    });
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(&topics[0], 0, Offset::Offset(3)).unwrap();
    wait_for("the commit", PATIENCE, || members[0].commit(&offsets, CommitMode::Sync));

    let describe = |flags: &str| {
        let start = ["--describe", "--timeout", "60000", "--group", &group];
        cluster.consumer_groups(&Vec::from_iter(start.into_iter().chain(flags.split_whitespace())))
    };
    let state = describe("--state");
    for text in
        [describe("") + &state, describe("--verbose") + &describe("--members --verbose") + &state]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        let report =
            run_whylag(["check", "--format", "json", "--from", file.path().to_str().unwrap()])
                .json();
        let read = &report["groups"][0];
        let members = read["members"].as_array().unwrap().iter();
        let mut counts = Vec::from_iter(members.map(|member| member["partition_count"].as_u64()));
        counts.sort_unstable();
        assert_eq!(
            json!([
                read["id"],
                read["state"],
                read["assignor"],
                read["lag"],
                counts,
                read["partitions"][1]["committed"]
            ]),
            json!([group, "stable", "range", 7, [0, 2], null]),
            "{text}"
        );
        assert_eq!(report["source"]["notes"].as_array().unwrap().len(), 1, "{report:#}");
    }
}

#[test]
fn the_tool_of_kafka_4_is_read() {
    assert_reads_fresh_output(shared());
}

#[test]
fn the_tool_of_kafka_3_9_is_read() {
    assert_reads_fresh_output(&Cluster::builder().version("3.9.2").start());
}
