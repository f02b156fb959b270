//! Consumers in another process, driven by lines of JSON. That lets their CPU and memory be
//! measured alone, and lets another client library stand in for librdkafka.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::consumer::Librdkafka;
use super::crew::{Crew, Deed, Handle, Order, Recipe, Report};
use crate::source::kafka::connect::Connection;
use crate::source::sim::GroupSpec;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Request {
    Start(u64, Recipe),
    Order(u64, Order),
}

type Reply = (u64, Report);

/// The consumers that have not ended. `None` once the process itself has.
type Living = Arc<Mutex<Option<HashMap<u64, Sender<Report>>>>>;

const GONE: &str = "the consumers' process ended";

pub type Objection = fn(&GroupSpec) -> Option<&'static str>;

pub struct Remote {
    child: Child,
    input: Arc<Mutex<ChildStdin>>,
    living: Living,
    started: AtomicU64,
    objection: Objection,
}

fn send(input: &Mutex<ChildStdin>, request: &Request) {
    let line = serde_json::to_string(request).expect("plain data") + "\n";
    // A process that is gone shows in its consumers' endings.
    let _ = input.lock().unwrap().write_all(line.as_bytes());
}

impl Remote {
    /// The program must exit when its input closes.
    pub fn spawn(mut command: Command, objection: Objection) -> Result<Self> {
        // Ctrl-C is for us: we still need the consumers to leave their groups.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.context("could not start a process for the consumers")?;
        let input = Arc::new(Mutex::new(child.stdin.take().expect("piped")));
        let output = BufReader::new(child.stdout.take().expect("piped"));
        let living = Living::new(Mutex::new(Some(HashMap::new())));
        let watched = living.clone();
        std::thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                if let Ok((id, report)) = serde_json::from_str::<Reply>(&line)
                    && let Some(living) = watched.lock().unwrap().as_mut()
                {
                    let last = matches!(report.deed, Deed::Ended(_));
                    living.get(&id).map(|reports| reports.send(report));
                    if last {
                        living.remove(&id);
                    }
                }
            }
            for (_, reports) in watched.lock().unwrap().take().into_iter().flatten() {
                let _ = reports.send(Deed::Ended(Some(GONE.into())).into());
            }
        });
        Ok(Self { child, input, living, started: AtomicU64::new(0), objection })
    }

    /// The CPU time that the process has used. Known on Linux only.
    pub fn cpu(&self) -> Option<Duration> {
        let stat = self.proc_file("stat")?;
        // User and system time follow the name, in hundredths of a second.
        let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        let hundredths: Option<u64> = times.map(|time| time.parse::<u64>().ok()).sum();
        Some(Duration::from_millis(hundredths? * 10))
    }

    /// The most memory that it has held, in bytes. Known on Linux only.
    pub fn peak_memory(&self) -> Option<u64> {
        let status = self.proc_file("status")?;
        let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        Some(kibibytes.parse::<u64>().ok()? * 1024)
    }

    fn proc_file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.id())).ok()
    }
}

impl Crew for Remote {
    fn start(&self, recipe: Recipe) -> Result<Handle> {
        let id = self.started.fetch_add(1, Ordering::Relaxed);
        let (reporter, reports) = mpsc::channel();
        (self.living.lock().unwrap().as_mut()).context(GONE)?.insert(id, reporter);
        send(&self.input, &Request::Start(id, recipe));
        let input = self.input.clone();
        let orders = Box::new(move |order| send(&input, &Request::Order(id, order)));
        Ok(Handle { orders, reports })
    }

    fn objection(&self, group: &GroupSpec) -> Option<&'static str> {
        (self.objection)(group)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// With this in its environment, a lab command runs [`serve`] on its cluster and nothing else.
pub const SERVE_CONSUMERS: &str = "WHYLAG_SERVE_CONSUMERS";

/// Makes the command line of a process that runs [`serve`].
pub type Server = Arc<dyn Fn() -> Command + Send + Sync>;

/// librdkafka consumers. It has no way to die without a goodbye, so each that may have to crash
/// gets a process of its own, to be killed.
pub struct Killable {
    pub threads: Librdkafka,
    pub server: Server,
}

impl Crew for Killable {
    fn start(&self, recipe: Recipe) -> Result<Handle> {
        if !recipe.mortal {
            return self.threads.start(recipe);
        }
        let process = Remote::spawn((self.server)(), Librdkafka::objection)?;
        let Handle { orders, reports } = process.start(recipe)?;
        let process = Cell::new(Some(process));
        let orders = Box::new(move |order| match order {
            Order::Crash => drop(process.take()),
            order => orders(order),
        });
        Ok(Handle { orders, reports })
    }

    fn objection(&self, group: &GroupSpec) -> Option<&'static str> {
        Librdkafka::objection(group)
    }
}

/// The other end of a [`Remote`], with librdkafka consumers. Returns when the input closes.
pub fn serve(connection: Connection) -> Result<()> {
    let crew = Librdkafka { connection };
    let mut consumers = HashMap::new();
    for line in std::io::stdin().lines() {
        match serde_json::from_str(&line?)? {
            Request::Start(id, recipe) => match crew.start(recipe) {
                Ok(Handle { orders, reports }) => {
                    consumers.insert(id, orders);
                    std::thread::spawn(move || reports.iter().for_each(|report| reply(id, report)));
                }
                Err(error) => reply(id, Deed::Ended(Some(format!("{error:#}"))).into()),
            },
            Request::Order(id, order) => {
                if let Some(orders) = consumers.get(&id) {
                    orders(order);
                }
            }
        }
    }
    Ok(())
}

fn reply(id: u64, report: Report) {
    let line = serde_json::to_string(&(id, report)).expect("plain data");
    let _ = writeln!(std::io::stdout(), "{line}");
}
