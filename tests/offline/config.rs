//! The config file through the real binary.

use std::fs;

use crate::support::{Finished, finish, whylag};

const SILENT: &str = "[[rules.silence]]\ngroups = ['check*']\n";

fn check_with(config: &str, args: &[&str]) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), config).unwrap();
    finish(whylag().arg("check").args(args).arg("--config").arg(file.path()))
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_usual_place() {
    let home = tempfile::tempdir().unwrap();
    let (usual, empty) = (home.path().join("whylag/config.toml"), home.path().join("empty"));
    fs::create_dir(usual.parent().unwrap()).unwrap();
    fs::write(&usual, SILENT).unwrap();
    fs::write(&empty, "").unwrap();
    let mut command = whylag();
    command.args(["check", "--demo=range-skew"]).env("XDG_CONFIG_HOME", home.path());
    assert!(finish(&mut command).success().contains("1 silenced"));
    assert_eq!(finish(command.env("WHYLAG_CONFIG", &empty)).code, Some(1));
    assert_eq!(finish(command.arg("--config").arg(&usual)).code, Some(0));
}

#[test]
fn a_home_that_is_no_folder_is_no_obstacle() {
    finish(whylag().args(["check", "--demo=healthy"]).env("XDG_CONFIG_HOME", "/dev/null"))
        .success();
}

#[test]
fn thresholds_reach_the_rules() {
    let demo = ["--demo=eager-at-scale", "--fail-on", "info"];
    assert_eq!(check_with("", &demo).code, Some(1));
    let roomy = "[rules.thresholds]\neager-members = 9999\neager-partitions = 99999";
    assert_eq!(check_with(roomy, &demo).code, Some(0));
}

#[test]
fn a_mistake_in_the_rules_names_its_line() {
    for (config, message) in [
        ("\n[rules.thresholds]\nhot-ratio = 0.5", "line 3: a ratio must be above 1"),
        ("[rules.thresholds]\npatiance = '1m'", "line 2: unknown field `patiance`"),
        ("[rules.thresholds]\npatience = 60", "line 2: expected a string"),
        ("[[rules.silence]]\nrules = ['hot']", "there is no rule `hot`"),
        ("[rules.thresholds]\nhot-ratio = '3'", "line 2: expected a number, without quotes"),
        ("[rules.thresholds]\npatience\u{a0}= '1m'", "no-break space"),
        ("bootstrap.servers=kafka:9092", "line 1"),
    ] {
        let ran = check_with(config, &["--demo"]);
        assert!(ran.code == Some(2) && ran.stderr.contains(message), "{ran:#?}");
    }
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let manual = include_str!("../../docs/config.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(check_with(example, &["--demo=range-skew"]).code, Some(1));
}
