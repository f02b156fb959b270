//! librdkafka consumers, a thread each, that take a set time over every record.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Message, Statistics, TopicPartitionList};

use super::admin::{PATIENCE, offset_list, slot_list};
use super::crew::{Crew, Deed, Handle, Order, Recipe, Report, Slot};
use crate::assign::Assignor;
use crate::model::Time;
use crate::source::kafka::connect::{ConnectContext, Connection};
use crate::source::sim::{GroupSpec, Protocol};

/// How a consumer fails on a cluster that is too old for its protocol.
pub const NO_KIP_848: &str = "the cluster does not offer KIP-848 groups";

/// Runs consumers in this process.
pub struct Librdkafka {
    pub connection: Connection,
}

impl Librdkafka {
    pub fn objection(group: &GroupSpec) -> Option<&'static str> {
        if matches!(group.protocol, Protocol::Connect | Protocol::SchemaRegistry) {
            Some("librdkafka cannot join a Kafka Connect or Schema Registry group")
        } else if group.double_assign {
            Some("librdkafka takes no custom assignor")
        } else if group.assignor == Assignor::Sticky {
            Some("librdkafka has no plain sticky assignor")
        } else {
            None
        }
    }

    fn client(&self, recipe: &Recipe, reports: Sender<Report>) -> Result<BaseConsumer<Context>> {
        let mut config = self.connection.client_config();
        config.extend(recipe.properties.clone());
        let number = |key: &str| recipe.properties.get(key)?.parse::<u64>().ok();
        if recipe.protocol != Protocol::Consumer {
            config.set("partition.assignment.strategy", recipe.assignor.name());
            // librdkafka refuses a session that outlasts the poll interval.
            let session = number("session.timeout.ms").min(number("max.poll.interval.ms"));
            config.set("session.timeout.ms", session.unwrap_or(45_000).to_string());
        } else if recipe.measured {
            // Where the protocol is missing it retries for ever, and says why only in this log.
            config.set("debug", "cgrp").set_log_level(RDKafkaLogLevel::Debug);
        }
        let refresh = number("metadata.max.age.ms").unwrap_or(300_000).min(3_600_000);
        // Two seconds of work in hand keep it busy, and still let partitions take turns.
        let in_hand = recipe.fetch.max((recipe.speed * 2.0) as u64).clamp(1, 100_000);
        config
            .remove("metadata.max.age.ms")
            .set("topic.metadata.refresh.interval.ms", refresh.to_string())
            .set("fetch.wait.max.ms", recipe.fetch_wait_ms.to_string())
            .set("queued.min.messages", in_hand.to_string())
            .set("fetch.queue.backoff.ms", "250")
            .set("enable.auto.offset.store", "false")
            .set("enable.auto.commit", recipe.commit_on_revoke.to_string())
            .set("auto.commit.interval.ms", recipe.commit_ms.to_string());
        if recipe.measured {
            config.set("statistics.interval.ms", "1000");
        }
        Ok(config.create_with_context(Context {
            connect: self.connection.context(),
            recipe: recipe.clone(),
            reports,
            holdings: Mutex::default(),
        })?)
    }
}

impl Crew for Librdkafka {
    fn start(&self, recipe: Recipe) -> Result<Handle> {
        let (sender, orders) = mpsc::channel();
        let (reporter, reports) = mpsc::channel();
        let mut worker = Worker {
            client: self.client(&recipe, reporter.clone())?,
            orders,
            speed: recipe.speed,
            hung: false,
        };
        std::thread::Builder::new().spawn(move || {
            let failure = worker.run().err().map(|error| format!("{error:#}"));
            // Dropping leaves the group, but after a fatal error it can spin for ever.
            match worker.client.client().fatal_error() {
                Some(_) => std::mem::forget(worker),
                None => drop(worker),
            }
            reporter.send(Deed::Ended(failure).into())
        })?;
        let orders = Box::new(move |order| drop(sender.send(order)));
        Ok(Handle { orders, reports })
    }

    fn objection(&self, group: &GroupSpec) -> Option<&'static str> {
        Self::objection(group)
    }
}

#[derive(Default)]
struct Holdings {
    /// Each partition that it holds, with the records handled since its offset was last stored.
    unflushed: BTreeMap<Slot, u64>,
    paused: Vec<Slot>,
    bytes_reported: u64,
    cluster_too_old: bool,
}

struct Context {
    connect: ConnectContext,
    recipe: Recipe,
    reports: Sender<Report>,
    holdings: Mutex<Holdings>,
}

impl Context {
    fn holdings(&self) -> MutexGuard<'_, Holdings> {
        self.holdings.lock().expect("one thread uses it")
    }

    fn report(&self, deed: Deed) {
        let _ = self.reports.send(deed.into());
    }

    fn gain(&self, client: &BaseConsumer<Self>, slots: Vec<Slot>) {
        let unflushed = slots.iter().map(|slot| (slot.clone(), 0));
        self.holdings().unflushed.extend(unflushed);
        self.apply_pauses(client);
        self.report(Deed::Gained(slots));
    }

    fn apply_pauses(&self, client: &BaseConsumer<Self>) {
        let holdings = self.holdings();
        let (paused, flowing): (Vec<_>, Vec<_>) =
            (holdings.unflushed.keys()).partition(|slot| holdings.paused.contains(slot));
        let _ = client.pause(&slot_list(paused));
        let _ = client.resume(&slot_list(flowing));
    }
}

/// The group's commits on these partitions, moved within the log and committed again.
fn move_commits(
    client: &BaseConsumer<Context>,
    partitions: TopicPartitionList,
    by: i64,
) -> Result<TopicPartitionList> {
    let mut moved = Vec::new();
    for commit in client.committed_offsets(partitions, PATIENCE)?.elements() {
        let (start, end) = client.fetch_watermarks(commit.topic(), commit.partition(), PATIENCE)?;
        let offset = commit.offset().to_raw().unwrap_or(start).saturating_add(by);
        let slot = (commit.topic().to_owned(), commit.partition());
        moved.push((slot, offset.min(end).max(start)));
    }
    let moved = offset_list(moved);
    client.commit(&moved, CommitMode::Sync)?;
    Ok(moved)
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = ConnectContext::ENABLE_REFRESH_OAUTH_TOKEN;

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if message.contains("ConsumerGroupHeartbeatRequest not supported") {
            self.holdings().cluster_too_old = true;
        }
        self.connect.log(level, facility, message);
    }

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        self.connect.generate_oauth_token(config)
    }

    fn stats(&self, statistics: Statistics) {
        let total = statistics.rx_bytes.max(0) as u64;
        let before = std::mem::replace(&mut self.holdings().bytes_reported, total);
        self.report(Deed::Received(total.saturating_sub(before)));
    }
}

impl ConsumerContext for Context {
    fn rebalance(
        &self,
        client: &BaseConsumer<Self>,
        change: RDKafkaRespErr,
        partitions: &mut TopicPartitionList,
    ) {
        let incremental = matches!(client.rebalance_protocol(), RebalanceProtocol::Cooperative);
        let slots: Vec<Slot> = (partitions.elements().iter())
            .map(|item| (item.topic().to_owned(), item.partition()))
            .collect();
        if change != RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            (self.holdings().unflushed).retain(|slot, _| !slots.contains(slot));
            self.report(Deed::Lost(slots));
            let _ = match incremental {
                true => client.incremental_unassign(partitions),
                false => client.unassign(),
            };
            return;
        }
        let rewind = self.recipe.rewind_on_assign as i64;
        if rewind > 0 && !slots.is_empty() {
            let _ = move_commits(client, partitions.clone(), -rewind);
        }
        let _ = match incremental {
            true => client.incremental_assign(partitions),
            false => client.assign(partitions),
        };
        if !slots.is_empty() {
            std::thread::sleep(Duration::from_millis(self.recipe.setup_ms));
        }
        self.gain(client, slots);
    }
}

type Record = (Slot, i64, Time);

struct Worker {
    client: BaseConsumer<Context>,
    orders: Receiver<Order>,
    speed: f64,
    hung: bool,
}

impl Worker {
    fn run(&mut self) -> Result<()> {
        let recipe = self.client.context().recipe.clone();
        let idle_wait = Duration::from_millis(recipe.fetch_wait_ms / 2);
        let mut batch: Vec<Record> = Vec::new();
        let mut work_left = 0.0;
        let mut clock = Instant::now();
        let mut last_commit = clock;
        loop {
            let busy = Duration::from_secs_f64((work_left / self.speed.max(1e-6)).clamp(0.0, 60.0));
            let order = self.orders.recv_timeout(if self.hung { PATIENCE } else { busy });
            let elapsed = std::mem::replace(&mut clock, Instant::now()).elapsed();
            if !self.hung {
                work_left -= elapsed.as_secs_f64() * self.speed;
            }
            match order {
                Ok(Order::Leave) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Ok(order) => {
                    if matches!(order, Order::Seek(_)) {
                        batch.clear();
                    }
                    self.obey(order)?;
                }
                Err(RecvTimeoutError::Timeout) if self.hung || work_left > 0.0 => {}
                Err(RecvTimeoutError::Timeout) => {
                    let saturated = batch.len() as u64 >= recipe.batch;
                    self.finish(std::mem::take(&mut batch));
                    let commit_due = last_commit.elapsed().as_millis() as u64 >= recipe.commit_ms;
                    if !recipe.commit_on_revoke && commit_due {
                        last_commit = Instant::now();
                        let _ = self.client.commit_consumer_state(CommitMode::Async);
                    }
                    batch = self.poll(recipe.batch, idle_wait)?;
                    // Oversleeping and polling count as work, so a busy machine keeps the speed.
                    if !saturated || batch.is_empty() {
                        (work_left, clock) = (0.0, Instant::now());
                    }
                    work_left += batch.len() as f64;
                }
            }
        }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        let context = self.client.context();
        match order {
            Order::Subscribe(topics) => {
                let topics: Vec<&str> = topics.iter().map(String::as_str).collect();
                self.client.subscribe(&topics)?;
            }
            Order::Assign(slots) => {
                self.client.assign(&slot_list(&slots))?;
                context.holdings().unflushed.clear();
                context.gain(&self.client, slots);
            }
            Order::Pause(slots) => {
                context.holdings().paused = slots;
                context.apply_pauses(&self.client);
            }
            Order::Speed(speed) => self.speed = speed,
            Order::Hang => self.hung = true,
            Order::Resume => self.hung = false,
            Order::Seek(by) => {
                let held = self.client.assignment()?;
                let _ = self.client.commit_consumer_state(CommitMode::Sync);
                // It fails with nothing held, or in a rebalance, as it would for an application.
                if let Ok(moved) = move_commits(&self.client, held, by) {
                    let _ = self.client.seek_partitions(moved, PATIENCE);
                }
            }
            Order::Leave | Order::Crash => bail!("only a process of its own can crash"),
        }
        Ok(())
    }

    fn poll(&self, most: u64, mut wait: Duration) -> Result<Vec<Record>> {
        let mut batch = Vec::new();
        while (batch.len() as u64) < most {
            match self.client.poll(std::mem::take(&mut wait)) {
                Some(Ok(record)) => {
                    let slot = (record.topic().to_owned(), record.partition());
                    let written = Time(record.timestamp().to_millis().unwrap_or(0));
                    batch.push((slot, record.offset(), written));
                }
                // Short of a fatal error librdkafka recovers by itself, from an eviction too.
                Some(Err(_)) | None => break,
            }
        }
        if let Some((_, reason)) = self.client.client().fatal_error() {
            bail!(reason);
        }
        let holdings = self.client.context().holdings();
        ensure!(!holdings.cluster_too_old, NO_KIP_848);
        batch.retain(|(slot, ..)| holdings.unflushed.contains_key(slot));
        Ok(batch)
    }

    fn finish(&self, batch: Vec<Record>) {
        if batch.is_empty() {
            return;
        }
        let context = self.client.context();
        let mut stored = BTreeMap::new();
        for (slot, offset, _) in &batch {
            if let Some(unflushed) = context.holdings().unflushed.get_mut(slot) {
                *unflushed += 1;
                if *unflushed >= context.recipe.flush_records {
                    *unflushed = 0;
                    stored.insert(slot, offset + i64::from(!context.recipe.off_by_one));
                }
            }
        }
        let stored = stored.into_iter().map(|(slot, to)| (slot.clone(), to));
        // It fails for a partition that was lost meanwhile, whose records are then read again.
        let _ = self.client.store_offsets(&offset_list(stored));
        if context.recipe.measured {
            context.report(Deed::Handled(batch));
        }
    }
}
