//! What a process uses, as Linux tells it.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::finish;

fn read(process: impl std::fmt::Display, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{file}")).expect("the process is running")
}

/// The CPU time of its running threads.
pub fn cpu(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let stats = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")));
    let nanos = stats.map(|stat| stat.split(' ').next().unwrap().parse::<u64>().unwrap());
    // The coarser count also has the threads that have ended.
    Duration::from_nanos(nanos.sum()).max(ticks(&read(pid, "stat"), 11))
}

/// The user and system time that start at this field after the name.
fn ticks(stat: &str, field: usize) -> Duration {
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    let hundredths = fields.skip(field).take(2).map(|field| field.parse::<u64>().unwrap());
    Duration::from_millis(hundredths.sum::<u64>() * 10)
}

/// `VmRSS` now, or `VmHWM` at its peak.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    let status = read(pid, "status");
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    from_kibibytes(line.split_whitespace().nth(1).unwrap())
}

fn from_kibibytes(text: &str) -> f64 {
    text.parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn open_files(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// One run of a program, from start to exit.
pub struct Run {
    pub output: String,
    pub wall: Duration,
    /// To the nearest 10 ms, so average it over several runs.
    pub cpu: Duration,
    pub megabytes: f64,
}

pub fn run(command: &Command) -> Run {
    let mut timed = Command::new("time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(key, value)| Some((key, value?))));
    let children = || ticks(&read("self", "stat"), 13);
    let (start, before) = (Instant::now(), children());
    let finished = finish(&mut timed);
    Run {
        wall: start.elapsed(),
        cpu: children() - before,
        megabytes: from_kibibytes(finished.stderr.lines().last().unwrap()),
        output: finished.stdout,
    }
}
