//! The progress bar of commands that take a while.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error, if that is a terminal. It clears itself when dropped.
pub fn bar(total: u64, label: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:20}] {wide_msg}");
    ProgressBar::new(total)
        .with_style(style.expect("a valid template").progress_chars("=> "))
        .with_prefix(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
