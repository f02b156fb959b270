//! Running the whylag binary, Kafka's tools and Java peers.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use super::PATIENCE;

pub(super) const KAFKA_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka");

pub(super) fn cluster_script() -> Command {
    let mut command = Command::new("bash");
    command.arg(format!("{KAFKA_FOLDER}/cluster.sh"));
    command
}

/// The real binary, cut off from the developer's own config file.
pub fn whylag() -> Command {
    let home = concat!(env!("CARGO_TARGET_TMPDIR"), "/empty-home");
    let mut command = Command::new(env!("CARGO_BIN_EXE_whylag"));
    command.env("HOME", home).env("XDG_CONFIG_HOME", home);
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command.stdin(Stdio::null());
    command
}

pub fn run_whylag(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
    finish(whylag().args(args))
}

/// A JVM with Kafka's classes. `main` is a class, or a file in `tests/kafka/peers`.
pub fn java(main: &str) -> Command {
    let mut command = cluster_script();
    command.arg("java").arg(main_argument(main));
    command
}

pub(super) fn main_argument(main: &str) -> String {
    if main.ends_with(".java") { format!("{KAFKA_FOLDER}/peers/{main}") } else { main.to_owned() }
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().expect("the program starts");
    Finished {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Finished {
    /// The output of a program that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// A program that is driven a line at a time, and killed when dropped. It should exit when its
/// input closes, so that it does not outlive a test binary that is killed.
pub struct Peer {
    child: Child,
    input: ChildStdin,
    lines: Receiver<String>,
}

impl Peer {
    pub fn spawn(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("the peer starts");
        let input = child.stdin.take().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self { child, input, lines }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.input, "{line}").expect("the peer is running");
    }

    #[track_caller]
    pub fn read_line(&mut self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the peer answers")
    }

    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.send(line);
        self.read_line()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
