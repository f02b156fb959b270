//! The async face of the thread that polls.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::{mpsc as async_mpsc, oneshot};

use super::brokers::Brokers;
use super::connect::Connection;
use super::native::Client;
use super::poller::Poller;
use super::schedule::Urgency;
use crate::model::{Name, Sample, Selection};

/// How often an idle thread looks for a token that needs refreshing.
const IDLE_TICK: Duration = Duration::from_millis(500);
/// How long closing may hold up the caller. Past it, the thread finishes by itself.
const CLOSING: Duration = Duration::from_millis(500);

/// Reads a live cluster. It never joins a group, commits or creates a topic.
pub struct Collector {
    orders: mpsc::Sender<Order>,
    samples: async_mpsc::UnboundedReceiver<(Sample, Vec<Name>)>,
    passed_over: Option<Vec<Name>>,
    ordered: bool,
    attention: Attention,
    stop: Arc<AtomicBool>,
    /// Hangs up when the thread has ended. The lock only makes it `Sync`.
    ended: Mutex<mpsc::Receiver<()>>,
}

enum Order {
    Poll,
    Stop,
}

/// Tells the collector which groups to read first, and at every poll.
#[derive(Clone, Default)]
pub struct Attention(Arc<Mutex<Arc<Priorities>>>);

#[derive(Default)]
pub struct Priorities {
    on_screen: Option<Name>,
    troubled: BTreeSet<Name>,
}

impl Attention {
    pub fn set(&self, on_screen: Option<Name>, troubled: impl IntoIterator<Item = Name>) {
        let troubled = troubled.into_iter().collect();
        let priorities = Arc::new(Priorities { on_screen, troubled });
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = priorities;
    }

    fn get(&self) -> Arc<Priorities> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Priorities {
    pub fn urgency(&self, group: &Name) -> Option<Urgency> {
        if self.on_screen.as_ref() == Some(group) {
            return Some(Urgency::OnScreen);
        }
        self.troubled.contains(group).then_some(Urgency::Troubled)
    }
}

impl Collector {
    /// Fails within seconds, with the cause and its fix, if no broker can be reached.
    pub async fn connect(
        connection: Connection,
        selection: Selection,
        interval: Duration,
    ) -> Result<Self> {
        let (orders, inbox) = mpsc::channel();
        let (outbox, samples) = async_mpsc::unbounded_channel();
        let (running, ended) = mpsc::channel();
        let (report, contact) = oneshot::channel();
        let collector = Self {
            orders,
            samples,
            passed_over: None,
            ordered: false,
            attention: Attention::default(),
            stop: Arc::default(),
            ended: Mutex::new(ended),
        };
        let (attention, stop) = (collector.attention(), collector.stop.clone());
        let work = move || {
            let _running = running;
            let client = match Client::new(&connection) {
                Ok(client) => client,
                Err(error) => return drop(report.send(Err(error))),
            };
            let mut poller = match Brokers::contact(&client, &connection.bootstrap().into(), &stop)
            {
                Ok(brokers) => Poller::new(brokers, selection, interval),
                Err(error) => return drop(report.send(Err(error))),
            };
            drop(report.send(Ok(())));
            let mut earliest = Instant::now();
            while await_turn(&client, &inbox, earliest) {
                let sample;
                (sample, earliest) = poller.poll(&attention.get());
                drop(outbox.send((sample, poller.take_passed_over())));
            }
        };
        let thread = std::thread::Builder::new().name("collector".into());
        thread.spawn(work).context("could not start a thread")?;
        contact.await.context("the collector stopped")??;
        Ok(collector)
    }

    pub fn attention(&self) -> Attention {
        self.attention.clone()
    }

    /// Waits until a poll is due, and polls. The first is due at once and reads every chosen group.
    /// What could not be read is marked in the sample. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Sample {
        if !std::mem::replace(&mut self.ordered, true) {
            let _ = self.orders.send(Order::Poll);
        }
        let polled = self.samples.recv().await;
        let (sample, passed_over) = polled.expect("the thread runs until we are dropped");
        self.ordered = false;
        self.passed_over.get_or_insert(passed_over);
        sample
    }

    /// The groups that the first poll found and the selection left out.
    pub fn listed(&self) -> Vec<Name> {
        self.passed_over.clone().unwrap_or_default()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.orders.send(Order::Stop);
        if let Ok(ended) = self.ended.get_mut() {
            let _ = ended.recv_timeout(CLOSING);
        }
    }
}

/// Returns true once a sample is both wanted and due, and false to stop.
fn await_turn(client: &Client, inbox: &mpsc::Receiver<Order>, earliest: Instant) -> bool {
    let mut wanted = false;
    loop {
        client.serve_callbacks();
        let left = earliest.saturating_duration_since(Instant::now());
        if wanted && left.is_zero() {
            return true;
        }
        match inbox.recv_timeout(if wanted { left.min(IDLE_TICK) } else { IDLE_TICK }) {
            Ok(Order::Poll) => wanted = true,
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Order::Stop) | Err(RecvTimeoutError::Disconnected) => return false,
        }
    }
}
