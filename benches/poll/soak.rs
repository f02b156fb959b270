//! The dashboard left running.

use std::time::Duration;

use crate::peers::{self, Crowd};
use crate::{dashboard, usage};

/// 50 groups on a real broker. Every 2 s one rebalances, and a group and topic come and go.
pub fn churning(minutes: usize) {
    let mut crowd = Crowd::start(50);
    crowd.orders.send("churn");
    watch(crowd.cluster.bootstrap(), minutes);
}

/// 100,000 partitions on pretend brokers, a tenth of them active.
pub fn large(minutes: usize) {
    let (_stub, address) = peers::stub(10_000);
    watch(&address, minutes);
}

fn watch(bootstrap: &str, minutes: usize) {
    let dashboard = dashboard::open(bootstrap);
    let pid = dashboard.pid();
    println!("| Minute | Memory | Peak | Open files | CPU so far |\n|--:|--:|--:|--:|--:|");
    for minute in 1..=minutes {
        std::thread::sleep(Duration::from_secs(60));
        let [memory, peak] = ["VmRSS", "VmHWM"].map(|field| usage::megabytes(pid, field));
        let (files, cpu) = (usage::open_files(pid), usage::cpu(pid));
        println!("| {minute} | {memory:.1} MB | {peak:.1} MB | {files} | {cpu:.1?} |");
    }
    println!("{}", dashboard.text());
}
