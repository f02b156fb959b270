//! A real Kafka cluster that lasts no longer than its handle, or the process that holds it.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rdkafka::ClientConfig;

use super::process::{cluster_script, main_argument};
use super::{finish, unique};

/// The one broker of this test binary, started on first use.
pub fn shared() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::builder().never_fenced().start());
    &SHARED
}

fn script_for(state: &Path) -> Command {
    let mut command = cluster_script();
    command.env("WHYLAG_KAFKA_STATE", state);
    command
}

/// The options of `cluster.sh up`.
#[derive(Default)]
pub struct ClusterBuilder {
    options: Vec<String>,
}

impl ClusterBuilder {
    fn option(mut self, flag: &str, value: impl Into<String>) -> Self {
        self.options.extend([flag.to_owned(), value.into()]);
        self
    }

    pub fn brokers(self, count: usize) -> Self {
        self.option("--brokers", count.to_string())
    }

    pub fn version(self, version: &str) -> Self {
        self.option("--version", version)
    }

    pub fn property(self, key: &str, value: &str) -> Self {
        self.option("--property", format!("{key}={value}"))
    }

    /// `NAME:PROTOCOL`, or `NAME:PROTOCOL:HOST` to advertise another name for loopback.
    pub fn listener(self, listener: &str) -> Self {
        self.option("--listener", listener)
    }

    pub fn scram(self, mechanism: &str, user: &str, password: &str) -> Self {
        let spec = format!("{mechanism}=[name={user},password={password}]");
        self.option("--scram", spec)
    }

    pub fn jvm(self, option: &str) -> Self {
        self.option("--jvm", option)
    }

    /// On a busy machine a broker can miss its heartbeats and lose its partitions. With this it
    /// does not, but neither can it be killed and restarted.
    pub fn never_fenced(self) -> Self {
        self.property("broker.session.timeout.ms", "600000")
    }

    pub fn full_jit(mut self) -> Self {
        self.options.push("--full-jit".into());
        self
    }

    pub fn start(self) -> Cluster {
        let folder = unique(&format!("whylag-kafka-{}", std::process::id()));
        let state = std::env::temp_dir().join(folder);
        // The holder takes the cluster down when its input closes, however this process ends.
        // A process group of its own keeps Ctrl-C from reaching it first.
        let mut holder = script_for(&state)
            .arg("hold")
            .args(&self.options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("bash runs");
        let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
        let bootstrap = lines.next().and_then(Result::ok);
        Cluster {
            holder,
            state,
            bootstrap: bootstrap.expect("Kafka starts; cluster.sh has said why it did not"),
        }
    }
}

pub struct Cluster {
    holder: Child,
    state: PathBuf,
    bootstrap: String,
}

impl Cluster {
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// The plaintext address of every broker, by id, joined with commas.
    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    /// The same for an added listener.
    pub fn address(&self, listener: &str) -> String {
        self.run(&["address", listener])
    }

    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.bootstrap);
        config
    }

    pub fn kill(&self, broker: i32) {
        self.run(&["kill", &broker.to_string()]);
    }

    /// Returns once the broker serves again.
    pub fn restart(&self, broker: i32) {
        self.run(&["start", &broker.to_string()]);
    }

    /// Starts (`true`) or kills a broker, from any thread.
    pub fn broker_switch(&self) -> impl Fn(usize, bool) + Send + Sync + use<> {
        let state = self.state.clone();
        move |broker, on| {
            let args = [if on { "start" } else { "kill" }, &broker.to_string()];
            finish(script_for(&state).args(args)).success();
        }
    }

    pub fn pid(&self, broker: i32) -> u32 {
        self.run(&["pid", &broker.to_string()]).parse().unwrap()
    }

    /// The broker keeps its connections open and answers nothing.
    pub fn freeze(&self, broker: i32) {
        self.signal(broker, "STOP");
    }

    pub fn thaw(&self, broker: i32) {
        self.signal(broker, "CONT");
    }

    /// Its warnings and errors since it last started.
    pub fn log(&self, broker: i32) -> String {
        std::fs::read_to_string(self.state.join(format!("{broker}/log"))).unwrap()
    }

    /// A JVM with this cluster's Kafka version. `main` is a class, or a file in `peers`.
    pub fn java(&self, main: &str) -> Command {
        let mut command = script_for(&self.state);
        command.arg("java").arg(main_argument(main));
        command
    }

    /// Runs a class under `org.apache.kafka.tools` against this cluster, and gives its output.
    #[track_caller]
    pub fn tool(&self, class: &str, args: &[&str]) -> String {
        let mut command = self.java(&format!("org.apache.kafka.tools.{class}"));
        command.args(["--bootstrap-server", &self.bootstrap]);
        finish(command.args(args)).success()
    }

    /// `kafka-consumer-groups.sh`.
    #[track_caller]
    pub fn consumer_groups(&self, args: &[&str]) -> String {
        self.tool("consumer.group.ConsumerGroupCommand", args)
    }

    fn signal(&self, broker: i32, signal: &str) {
        let line = format!("kill -{signal} {}", self.pid(broker));
        finish(Command::new("bash").args(["-c", &line])).success();
    }

    fn run(&self, args: &[&str]) -> String {
        finish(script_for(&self.state).args(args)).success().trim().to_owned()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes the holder's input first.
        let _ = self.holder.wait();
    }
}
