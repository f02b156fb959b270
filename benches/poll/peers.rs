//! The clusters to poll, and the other tools.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::INTERVAL;
use crate::support::{Cluster, Peer, finish};

/// One of the Go programs under `peers`.
pub fn go(program: &str) -> Command {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-peers/");
        let mut build = Command::new("go");
        build.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/poll/peers"));
        finish(build.args(["build", "-o"]).arg(&folder).arg("./...")).success();
        folder
    });
    Command::new(BUILT.join(program))
}

/// A real broker full of groups.
pub struct Crowd {
    pub orders: Peer,
    counter: Peer,
    pub cluster: Cluster,
}

impl Crowd {
    pub fn start(groups: usize) -> Self {
        let builder = Cluster::builder()
            .full_jit()
            .jvm("-Xmx2g")
            .property("log.retention.check.interval.ms", "300000");
        let cluster = builder.property("group.max.session.timeout.ms", "86400000").start();
        let mut orders = Peer::spawn(go("crowd").args([cluster.bootstrap(), &groups.to_string()]));
        while orders.read_line() != "ready" {}
        let counter =
            Peer::spawn(cluster.java("RequestCount.java").arg(cluster.pid(1).to_string()));
        Self { orders, counter, cluster }
    }

    /// How many requests that only read the broker has had.
    pub fn requests(&mut self) -> u64 {
        self.counter.ask("").parse().unwrap()
    }
}

/// Three pretend brokers, and the address of one.
pub fn stub(groups: usize) -> (Peer, String) {
    let mut stub = Peer::spawn(go("stub").arg(groups.to_string()));
    let address = stub.read_line();
    (stub, address)
}

/// klag-exporter with its defaults, but a figure for each partition. Also gives its port.
pub fn klag(bootstrap: &str) -> (Peer, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let config = Path::new(env!("CARGO_TARGET_TMPDIR")).join("klag.toml");
    let settings = format!(
        "[exporter]\npoll_interval = '{INTERVAL:?}'\nhttp_host = '127.0.0.1'\nhttp_port = {port}\n\
         granularity = 'partition'\n[[clusters]]\nname = 'bench'\nbootstrap_servers = '{bootstrap}'\n"
    );
    std::fs::write(&config, settings).unwrap();
    let mut command = Command::new("klag-exporter");
    // This module logs how long each poll took.
    command.env("RUST_LOG", "klag_exporter::cluster::manager=debug").env("NO_COLOR", "1");
    (Peer::spawn(command.arg("--config").arg(config)), port)
}
