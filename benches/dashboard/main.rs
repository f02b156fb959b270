//! How fast the dashboard answers, and what it costs at rest. `docs/benchmarks.md` has the method.

#[path = "../../tests/support/mod.rs"]
mod support;
#[allow(dead_code)]
#[path = "../poll/usage.rs"]
mod usage;

mod clusters;
mod keys;
mod process;

use std::time::Duration;

fn main() {
    let part = std::env::args().skip(1).find(|arg| arg != "--bench");
    match part.as_deref() {
        None => {
            keys::many_groups();
            keys::what_if();
            process::idle();
            process::first_screen();
        }
        Some("keys") => keys::many_groups(),
        Some("what-if") => keys::what_if(),
        Some("idle") => process::idle(),
        Some("start") => process::first_screen(),
        Some(process::BE_THE_DASHBOARD) => process::be_the_dashboard(),
        Some(_) => panic!("usage: dashboard [keys | what-if | idle | start]"),
    }
}

fn print_times(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let millis = |index: usize| times[index].as_secs_f64() * 1000.0;
    let (median, worst) = (millis(times.len() / 2), millis(times.len() - 1));
    println!("{what:44} median {median:7.2} ms   worst {worst:7.2} ms   of {}", times.len());
}
