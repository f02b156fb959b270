//! Flags, help, and the messages for their mistakes.

use crate::support::run_whylag;

/// The message of a command line that must be refused.
#[track_caller]
pub fn refusal(args: &[&str]) -> String {
    let ran = run_whylag(args);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""), "{ran:#?}");
    assert!(ran.stderr.starts_with("whylag: "), "{ran:#?}");
    ran.stderr
}

#[test]
fn with_no_source_it_says_how_to_start() {
    let text = run_whylag([""; 0]).success();
    assert!(text.contains("whylag --demo") && text.lines().count() < 12);
    assert!(refusal(&["check"]).contains("name a source"));
}

#[test]
fn version_help_completions_and_man_page_are_printed() {
    let version = format!("whylag {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(run_whylag(["--version"]).success(), version);
    assert!(run_whylag(["--help"]).success().contains("Examples:"));
    assert!(run_whylag(["check", "--help"]).success().contains("Exit codes:"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(run_whylag(["completions", shell]).success().contains("fail-on"));
    }
    assert!(run_whylag(["man"]).success().contains(".TH whylag 1"));
}

#[test]
fn each_mistake_gets_its_own_message() {
    for (line, message) in [
        ("check --demo --formt json", "--format"),
        ("check --demo --for 30", "with its unit"),
        ("check --demo --interval 0s", "from 100ms to 1h"),
        ("--demo check --from x", "choose one source"),
        ("--demo range-skew", "write --demo=range-skew"),
        ("--demo=range-skw", "Did you mean `range-skew`?"),
        ("--demo -g {a", "not a valid pattern"),
        ("--demo -t no-such-topic", "no chosen group reads a topic"),
        ("--from /no/such/file", "cannot read /no/such/file"),
        ("--demo --config /no/such/file", "cannot read /no/such/file"),
        ("--context prod", "there is no context `prod`"),
    ] {
        let said = refusal(&Vec::from_iter(line.split(' ')));
        assert!(said.contains(message), "{line}: {said}");
    }
}

#[test]
fn a_mistyped_property_is_not_echoed() {
    for line in [
        "-X hunter2",
        "-X sasl.password hunter2",
        "-X sasl.password --hunter2",
        "check -X sasl.password=my hunter2",
        "check -X sasl.password=my old hunter2",
        "check -Xsasl.password=my hunter2",
    ] {
        let said = refusal(&Vec::from_iter(line.split(' ')));
        assert!(said.contains("key=value") && !said.contains("hunter"), "{line}: {said}");
    }
}

#[test]
fn what_was_typed_cannot_steer_the_terminal() {
    let hostile = "x\x1b]0;title\x07\u{9b}2J\u{202e}";
    let demo = format!("--demo={hostile}");
    for args in [
        &[hostile][..],
        &[&demo],
        &["--from", hostile],
        &["--demo", "-g", hostile],
        &["--context", hostile],
        &["check", "--demo", "--format", hostile],
    ] {
        let said = refusal(args);
        assert!(!said.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{said:?}");
    }
}
