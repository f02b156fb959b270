//! What happens with less than Describe on groups and topics.

use std::process::Command;

use crate::site::{PASSWORD_IN_JAAS, java_login, site};
use crate::support::guarded::{GROUP, TOPIC, client_file, fails_saying, sees_the_group};
use crate::support::{finish, wait_until, whylag};

fn check_as(user: &str) -> Command {
    site().check("LOGIN", &java_login("PLAIN", user, PASSWORD_IN_JAAS))
}

#[test]
fn describe_is_enough_for_every_figure() {
    let run = sees_the_group(&mut check_as("ops"));
    let group = &run.json()["groups"][0];
    assert_eq!((&group["state"], &group["assignor"]), (&"stable".into(), &"range".into()));
    let partition = &group["partitions"][0];
    assert_eq!((&partition["committed"], &partition["end"]), (&9.into(), &10.into()));
    assert!(!run.stdout.contains("Describe"), "{}", run.stdout);
}

#[test]
fn a_denied_group_is_named_with_its_acl() {
    let phrases = [&format!("no Describe right on group {GROUP}")[..], "kafka-acls.sh"];
    fails_saying(check_as("nobody").args(["-g", GROUP]), &phrases);
}

#[test]
fn a_denied_topic_is_named_with_its_acl() {
    let phrases = [&format!("no Describe right on topic {TOPIC}")[..], "kafka-acls.sh"];
    let run = fails_saying(&mut check_as("groups"), &phrases);
    assert!(run.json()["groups"][0]["lag"].is_null());
}

#[test]
fn an_empty_list_points_to_the_rights() {
    let file = client_file(&site().folder, &java_login("PLAIN", "nobody", PASSWORD_IN_JAAS));
    let mut check = whylag();
    check.args(["check", "-b", &site().cluster.address("LOGIN"), "--command-config"]).arg(file);
    wait_until("the hint", || {
        finish(&mut check).stdout.contains("Kafka hides those that we may not describe")
    });
}
