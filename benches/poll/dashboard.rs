//! The real dashboard, in a pseudo-terminal.

use crate::support::{Terminal, whylag};

/// Returns once a group is on screen.
pub fn open(bootstrap: &str) -> Terminal {
    let terminal = Terminal::run(whylag().args(["-b", bootstrap]));
    terminal.wait_for("app-0");
    terminal
}
