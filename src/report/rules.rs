//! The rules' manual, for `whylag explain` and `docs/rules.md`.

use std::fmt::Write;

use super::wrap;
use crate::diagnose::{RULES, Rule, Thresholds};

const INTRODUCTION: &str = "\
# Rules

<!-- Made from src/diagnose by `UPDATE_DOCS=1 cargo test --test offline explain`. -->

`whylag explain RULE` prints any of these pages, and `whylag --demo=RULE` shows the fault.

Each rule answers fine, firing, or too early to tell. They run in the order below, and each sees only
the partitions that those above leave unexplained. So one fault gives one headline, and two
independent faults give two findings.

| Severity | Meaning |
|---|---|
| `critical` | Data is being lost, or nothing is being consumed |
| `warning` | Lag is growing, or work is being repeated |
| `info` | A latent problem in a group that keeps up. It raises no alarm |
";

const HEALTHY: &str = "\
## What raises no alarm

- The sawtooth of periodic commits, a sink that commits only when it flushes, and a last stable
  offset that moves at each checkpoint. Trends are read only at commits.
- Partitions that take turns while their owner works through a backlog.
- A resting lag of up to 5 on a partition, from transaction markers or an off-by-one commit.
- A quiet topic, a short burst, and a backlog that drains.
- A group with no members whose commits advance: Flink, Spark and other `assign()` readers.
- Commits left on a topic that no member reads. They are listed apart from the group's lag.
- A partition with no commit. Its lag is unknown, or zero if it is empty.
- A compacted topic, a Streams repartition topic, and a recreated topic.
- One rolling deploy or scale-out, a static member restarting, and the gap between the two rounds
  of a cooperative rebalance.
- Kafka Connect worker and Schema Registry groups, which consume nothing as a group.
";

fn parts(rule: &Rule) -> [(&'static str, &'static str); 5] {
    [
        ("What is seen", rule.seen),
        ("Why it happens", rule.cause),
        ("How to confirm it", rule.confirm),
        ("How to fix it", rule.fix),
        ("What whylag cannot see", rule.blind_spot),
    ]
}

pub fn rule_list(width: usize) -> String {
    let column = RULES.iter().map(|rule| rule.id.len()).max().unwrap_or(0) + 2;
    let line = |rule: &&Rule| {
        let line = wrap(rule.summary, width, &format!("{:column$}", rule.id), &" ".repeat(column));
        format!("{}\n", line.trim_end())
    };
    let lines: String = RULES.iter().map(line).collect();
    lines + "\n`whylag explain RULE` says more, and `whylag --demo=RULE` shows the fault.\n"
}

pub fn rule_page(rule: &Rule, width: usize) -> String {
    let title = wrap(&format!("{}: {}", rule.id, rule.summary), width, "", "  ");
    let mut page = format!("{}\n", title.trim_end());
    for (heading, text) in parts(rule) {
        let _ = writeln!(page, "\n{heading}\n{}", wrap(text, width, "  ", "  ").trim_end());
    }
    page + &format!("\nSee it: whylag --demo={}\n", rule.id)
}

pub fn rules_markdown() -> String {
    let mut page = format!("{INTRODUCTION}\n| Rule | In short |\n|---|---|\n");
    for Rule { id, summary, .. } in RULES {
        let _ = writeln!(page, "| [`{id}`](#{id}) | {summary} |");
    }
    for rule in RULES {
        let _ = write!(page, "\n## {}\n\n", rule.id);
        for (heading, text) in parts(rule) {
            let _ = writeln!(page, "- **{heading}.** {text}");
        }
    }
    let _ = write!(
        page,
        "\n{HEALTHY}\n## Thresholds\n\nSet them under `[rules.thresholds]` in the \
         [config file](config.md), which can also silence rules and groups.\n\n\
         | Key | Default | Meaning |\n|---|---|---|\n"
    );
    for (key, value, meaning) in Thresholds::default().describe() {
        let _ = writeln!(page, "| `{key}` | `{value}` | {meaning} |");
    }
    page
}
