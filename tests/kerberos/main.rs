//! Kerberos: the real binary against a real broker and a KDC on loopback.

#[path = "../support/mod.rs"]
mod support;

mod realm;

use std::process::Command;
use std::sync::LazyLock;

use rdkafka::consumer::BaseConsumer;
use realm::Realm;
use support::Cluster;
use support::guarded::{check_command, fails_saying, seed_group, sees_the_group};

const MODULE: &str = "com.sun.security.auth.module.Krb5LoginModule required";

struct Site {
    realm: Realm,
    cluster: Cluster,
    _member: BaseConsumer,
}

static SITE: LazyLock<Site> = LazyLock::new(|| {
    let realm = Realm::start();
    let keytab = realm.folder.join("broker.keytab");
    let login = format!(
        r#"{MODULE} useKeyTab=true storeKey=true isInitiator=false keyTab="{}" principal="kafka/localhost@WHYLAG.TEST";"#,
        keytab.display()
    );
    let cluster = Cluster::builder()
        .jvm(&format!("-Djava.security.krb5.conf={}", realm.folder.join("krb5.conf").display()))
        .listener("KERBEROS:SASL_PLAINTEXT:localhost")
        .property("sasl.kerberos.service.name", "kafka")
        .property("listener.name.kerberos.gssapi.sasl.jaas.config", &login)
        .property("listener.name.kerberos.gssapi.connections.max.reauth.ms", "2000")
        .start();
    let _member = seed_group(&cluster);
    Site { realm, cluster, _member }
});

/// `cache` is the user's own ticket cache.
fn check(properties: &str, cache: &str, time: &str) -> Command {
    let Site { realm, cluster, .. } = &*SITE;
    let start =
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka";
    let mut command = check_command(
        &realm.folder,
        &cluster.address("KERBEROS"),
        &format!("{start}\n{properties}"),
        time,
    );
    command.envs(realm.environment(cache));
    command
}

fn keytab_login(user: &str) -> String {
    format!(
        r#"sasl.jaas.config={MODULE} useKeyTab=true keyTab="users.keytab" principal="{user}@WHYLAG.TEST";"#
    )
}

#[test]
fn a_key_tab_logs_in_as_its_principal_and_writes_no_ticket_file() {
    sees_the_group(&mut check(&keytab_login("second"), "untouched", "0s"));
    assert!(SITE.realm.logins("second") > 0);
    assert!(!SITE.realm.folder.join("untouched").exists());
    sees_the_group(&mut check(
        "sasl.kerberos.keytab=users.keytab\nsasl.kerberos.principal=first",
        "untouched",
        "0s",
    ));
}

#[test]
fn the_users_own_ticket_is_used_without_a_key_tab() {
    SITE.realm.run("kinit -k -t users.keytab first", "tickets");
    sees_the_group(&mut check(
        &format!("sasl.jaas.config={MODULE} useTicketCache=true;"),
        "tickets",
        "0s",
    ));
}

#[test]
fn a_ticket_is_replaced_before_it_ends() {
    sees_the_group(&mut check(&keytab_login("brief"), "untouched", "16s"));
    assert!(SITE.realm.logins("brief") >= 2);
}

#[test]
fn a_missing_ticket_or_service_is_named() {
    fails_saying(&mut check("", "untouched", "0s"), &["Kerberos login", "kinit"]);
    fails_saying(
        &mut check(&keytab_login("stranger"), "untouched", "0s"),
        &["Kerberos login", "key tab and principal"],
    );
    let wrong_service = keytab_login("first") + "\nsasl.kerberos.service.name=kafak";
    fails_saying(
        &mut check(&wrong_service, "untouched", "0s"),
        &["kafak/localhost", "sasl.kerberos.service.name"],
    );
}
