//! Pasted descriptions, through the real binary.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Finished, finish, whylag};

pub const SAMPLES: [&str; 8] = [
    "default.txt",
    "with-members-and-state.txt",
    "verbose-4x.txt",
    "old-no-group-column.txt",
    "old-owner-column.txt",
    "rpk.txt",
    "markdown-table.txt",
    "two-runs-in-a-terminal.txt",
];

const HEADER: &str =
    "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n";

pub fn sample(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/offline/pasted");
    std::fs::read_to_string(folder.join(name)).unwrap()
}

fn check(text: impl AsRef<[u8]>) -> Finished {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_ref()).unwrap();
    finish(
        whylag().args(["check", "--format", "json", "--from", "-"]).stdin(file.reopen().unwrap()),
    )
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn counts(group: &Value) -> Vec<u64> {
    let mut counts: Vec<u64> =
        serde_json::from_value(column(&group["members"], "partition_count")).unwrap();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    counts
}

fn notes(run: &Finished) -> String {
    let notes: Vec<String> = serde_json::from_value(run.json()["source"]["notes"].clone()).unwrap();
    notes.join("\n")
}

#[test]
fn every_shape_gives_the_same_group() {
    let members: [&[u64]; 8] =
        [&[4, 2], &[4, 2, 0], &[4, 2, 0], &[4, 2], &[4, 2], &[4, 2, 0], &[], &[4, 2]];
    for (name, members) in SAMPLES.into_iter().zip(members) {
        let run = check(sample(name));
        let groups = &run.json()["groups"];
        assert_eq!(column(groups, "lag"), json!([9042]), "{name}");
        assert_eq!(counts(&groups[0]), members, "{name}");
        let is_named = matches!(name, "with-members-and-state.txt" | "rpk.txt");
        assert_eq!(groups[0]["assignor"].as_str(), is_named.then_some("range"), "{name}");
        assert!(!notes(&run).contains("line"), "{name}: {}", notes(&run));
        // Range would not leave the old format's seventh partition without an owner.
        let hides_range = members.is_empty() || name == "old-owner-column.txt";
        let rules = column(&groups[0]["findings"], "rule");
        assert_eq!(rules, if hides_range { json!([]) } else { json!(["range-skew"]) }, "{name}");
    }
}

#[test]
fn a_partition_of_unknown_lag_is_kept() {
    let group = &check(sample("old-owner-column.txt")).json()["groups"][0];
    assert_eq!(column(&group["partitions"], "lag"), json!([null, 2200, 1790, 2900, 7, 2140, 5]));
}

#[test]
fn what_chats_and_editors_do_to_text_changes_nothing() {
    let by_line = |text: &str, change: &dyn Fn(&str) -> String| {
        text.lines().map(|line| change(line) + "\n").collect::<String>()
    };
    let words = |line: &str, gap: &str| Vec::from_iter(line.split_whitespace()).join(gap);
    for name in SAMPLES {
        let text = sample(name);
        let expected = whylag::source::paste::read(text.as_bytes()).unwrap().samples;
        for form in [
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace('\n', "\r"),
            text.replace('\n', "\n\n"),
            text.replace(' ', "\u{a0}").replace("rpk\u{a0}", "rpk "),
            text.replace("PARTITION ", "\x1b[01;31m\x1b[KPARTITION\x1b[m\x1b[K "),
            format!(
                "Seen at 09:14, lag went from 100 to 9000:\n```{}```\nCan you look?",
                text.trim()
            ),
            by_line(&text, &|line| format!("> {line}")),
            by_line(&text, &|line| format!("    {line}  ")),
            by_line(&text, &|line| words(line, " ")),
            by_line(&text, &|line| words(line, "\t").replace("|\t", "| ").replace("\t|", " |")),
        ] {
            let pasted = whylag::source::paste::read(form.as_bytes()).unwrap();
            assert_eq!((pasted.unreadable_rows, &pasted.samples), (0, &expected), "{form}");
        }
    }
}

#[test]
fn rows_without_their_header_or_with_other_delimiters_are_read() {
    let text = sample("default.txt");
    let table = |start: &str, mark: &str| {
        let rows =
            text.trim().lines().map(|line| Vec::from_iter(line.split_whitespace()).join(mark));
        rows.map(|row| format!("{start}{row}{start}\n")).collect::<String>()
    };
    let grepped =
        text.lines().filter(|line| line.contains("billing")).collect::<Vec<_>>().join("\n");
    let jira = table("|", "|").replacen('|', "||", 10);
    for form in
        [grepped, jira, table("", ","), table("\"", "\";\""), text.replace("51200 ", "51,200")]
    {
        let group = &check(&form).json()["groups"][0];
        assert_eq!((&group["lag"], counts(group)), (&json!(9042), vec![4, 2]), "{form}");
    }
}

#[test]
fn the_notes_give_the_commands_for_the_rest() {
    let said = notes(&check(sample("two-runs-in-a-terminal.txt")));
    let tool =
        "kafka-consumer-groups.sh --bootstrap-server localhost:9092 --describe --group billing";
    for part in [
        &format!("{tool} --members"),
        &format!("{tool} --state"),
        "last of 2 runs",
        "whylag check -b localhost:9092 -g billing",
    ] {
        assert!(said.contains(part), "{said}");
    }
    assert!(!notes(&check(sample("with-members-and-state.txt"))).contains("kafka-consumer-groups"));
    let hostile = notes(&check(sample("default.txt").replace("billing ", "$(id);x ")));
    assert!(hostile.contains("--group '$(id);x' --members"), "{hostile}");
}

#[test]
fn a_row_that_cannot_be_read_is_reported_and_fails_the_check() {
    let good = "g t 0 5 5 0 c-1 /192.0.2.1 c\n";
    assert_eq!(check(format!("{HEADER}{good}")).code, Some(0));
    for bad in [
        "g t 1 5 x 0 c-1 /192.0.2.1 c",
        "g t 1 5",
        "g t 1 4 5 5 0 c-1 /192.0.2.1 c",
        "g t",
        "g t 1 1 99999999999999999999 0 - - -",
        "g t 1 1.5E+09 7 0 - - -",
        "...",
    ] {
        for (text, line) in
            [(format!("{HEADER}{good}{bad}"), 3), (format!("{HEADER}{bad}\n{good}"), 2)]
        {
            let run = check(&text);
            assert_eq!(run.code, Some(3), "{text}");
            assert!(notes(&run).contains(&format!("line {line}: could not be read")), "{text}");
        }
    }
}

#[test]
fn figures_that_contradict_each_other_are_reported() {
    let run = check(format!("{HEADER}g t 0 5 5 7 c-1 /192.0.2.1 c"));
    assert!(run.code == Some(3) && notes(&run).contains("line 2: LAG is not"));
    // With billing-2's rows gone, a count of three must not make idle members of it.
    let cut = sample("rpk.txt")
        .lines()
        .filter(|line| !line.contains("billing-2"))
        .collect::<Vec<_>>()
        .join("\n");
    let run = check(cut);
    assert!(notes(&run).contains("line 6: TOTAL-LAG is more"));
    assert_eq!(counts(&run.json()["groups"][0]), [4]);
}

#[test]
fn rows_cut_before_their_owners_do_not_make_every_member_idle() {
    let text = sample("rpk.txt");
    let rows = text.lines().map(|line| line.split(" billing-").next().unwrap());
    let group = &check(Vec::from_iter(rows).join("\n")).json()["groups"][0];
    assert_eq!((&group["lag"], counts(group)), (&json!(9042), Vec::new()));
    assert_eq!(column(&group["pending"], "rule"), json!(["stalled-consumer"]));
}

#[test]
fn each_group_keeps_the_lag_that_was_printed_for_it() {
    let run = check(format!(
        "{HEADER}a t 0 5000000000 5000000900 900 - - -\n\n{HEADER}b t 0 1 3 2 - - -\n\n{HEADER}c t 0 - 3 - - - -"
    ));
    let mut lags = Vec::from_iter(
        run.json()["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(|group| format!("{}={}", group["id"], group["lag"])),
    );
    lags.sort();
    assert_eq!(lags, [r#""a"=900"#, r#""b"=2"#, r#""c"=null"#]);
}

#[test]
fn notices_give_the_state_and_the_name() {
    let old = "Consumer group 'my group' has no active members.\n\nTOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\nt 0 1 3 2 - - -";
    let group = &check(old).json()["groups"][0];
    assert_eq!((&group["id"], &group["state"]), (&json!("my group"), &json!("empty")));
    let run = check(format!(
        "Warning: Consumer group 'billing' is rebalancing.\n{}",
        sample("default.txt")
    ));
    let group = &run.json()["groups"][0];
    assert_eq!((&group["state"], &group["findings"]), (&json!("preparing-rebalance"), &json!([])));
}

#[test]
fn ids_with_spaces_and_blank_cells_survive_lost_alignment() {
    let text = "GROUP CONSUMER-ID GROUP-INSTANCE-ID HOST CLIENT-ID #PARTITIONS ASSIGNMENT\n\
                my group my app-1f /192.0.2.1 my app 3 a(0,1), b(2)\n\
                my group one-2e one /192.0.2.2 1 b(0)\n";
    let pasted = whylag::source::paste::read(text.as_bytes()).unwrap();
    let group = &pasted.samples[0].groups[0];
    let members = group.description.as_ref().unwrap().members.iter();
    let members = members.map(|m| {
        (
            m.id.raw(),
            m.instance_id.as_ref().map(|id| id.raw()),
            m.client_id.raw(),
            m.topics().count(),
        )
    });
    assert_eq!(group.id.raw(), "my group");
    assert_eq!(
        Vec::from_iter(members),
        [("my app-1f", None, "my app", 2), ("one-2e", Some("one"), "", 1)]
    );
}

#[test]
fn a_later_run_with_new_owners_is_no_double_assignment() {
    let text = sample("with-members-and-state.txt")
        + &sample("default.txt").replace("billing-2", "billing-9");
    let group = &check(text).json()["groups"][0];
    assert_eq!(
        (counts(group), column(&group["findings"], "rule")),
        (vec![4, 2], json!(["range-skew"]))
    );
}

#[test]
fn text_that_is_no_description_is_refused() {
    let too_much = vec![b'\n'; whylag::source::paste::MAX_BYTES + 1];
    for (text, message) in [
        (&b""[..], "no consumer group was found"),
        (b"hello\n\xff\xfe\x00", "no consumer group was found"),
        (b"Error: Consumer group 'x' does not exist.", "line 1: the tool reported an error"),
        (b"GROUP TOPIC PARTITION LAG\ng t 0 5", "lacks the CURRENT-OFFSET"),
        (&too_much, "larger than 64 MiB"),
    ] {
        let run = check(text);
        assert!(run.code == Some(2) && run.stderr.contains(message), "{run:#?}");
    }
}
