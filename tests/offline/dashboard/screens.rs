//! A snapshot of each screen, at 80x24 and without colour unless it says otherwise.

use insta::assert_snapshot;
use whylag::assign::Assignor;
use whylag::model::OriginKind;
use whylag::source::sim::{Action, Tuning};
use whylag::tui::Look;

use super::rig::{Rig, shop};

#[test]
fn lists() {
    let mut rig = Rig::shop();
    assert_snapshot!("groups", rig.screen());
    assert_snapshot!("help", rig.press("?").screen());
    assert_snapshot!("topics", rig.press("⎋t").screen());
    assert_snapshot!("topic", rig.press("/orders⏎⏎").screen());
}

#[test]
fn a_group() {
    let mut rig = Rig::shop();
    assert_snapshot!("consumers", rig.open("checkout").screen());
    assert_snapshot!("hosts", rig.press("h").screen());
    assert_snapshot!("partitions", rig.press("2").screen());
    assert_snapshot!("what_if", rig.press("4").screen());
    assert_snapshot!("finding", rig.press("⏎").screen());
}

#[test]
fn a_paused_timeline_with_a_gap() {
    let mut rig = Rig::shop();
    rig.lose_brokers_for(40).watch(60).open("mailer");
    assert_snapshot!("timeline", rig.press("3[[").screen());
}

#[test]
fn after_the_fix() {
    let mut rig = Rig::shop();
    let set = Tuning { assignor: Some(Assignor::CooperativeSticky), ..Tuning::default() };
    let group = "checkout".into();
    rig.simulation.apply(&Action::Configure { group, set });
    assert_snapshot!("did_it_work", rig.watch(120).open("checkout").press("4").screen());
}

#[test]
fn a_thousand_partitions() {
    let scenario = r#"
        topic = [{ name = "clicks", partitions = 1000, rate = 20000, hot = { partition = 640, share = 0.1 } }]
        group = [{ name = "sessions", topics = ["clicks"], members = 50 }]
    "#;
    let mut rig = Rig::watching(&toml::from_str(scenario).unwrap(), OriginKind::Simulated);
    assert_snapshot!("many_consumers", rig.screen());
    assert_snapshot!("heat_map", rig.press("2").screen());
}

#[test]
fn other_terminals() {
    let mut rig = Rig::shop();
    rig.size = (140, 40);
    assert_snapshot!("wide", rig.open("checkout").screen());
    rig.size = (80, 24);
    rig.dashboard.set_look(Look { no_color: true, ascii: true });
    assert_snapshot!("ascii", rig.screen());
    rig.size = (30, 6);
    assert_snapshot!("tiny", rig.screen());
}

#[test]
fn a_live_cluster_that_goes_away() {
    let mut rig = Rig::new(&shop(), OriginKind::Live, None);
    assert_snapshot!("connecting", rig.screen());
    assert_snapshot!("stale", rig.watch(240).lose_brokers_for(20).screen());
}
