//! Ctrl-C as a request to wrap up.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// `timeout` and a closing terminal send their one signal twice, this close together.
const ECHO: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Catches the first Ctrl-C, SIGTERM or SIGHUP. A second Ctrl-C ends the process.
    pub fn catch() -> Result<Self> {
        Self::on(&[SIGINT, SIGTERM, SIGHUP])
    }

    /// Leaves SIGHUP alone, so that a long run under `nohup` outlives its terminal.
    pub fn catch_all_but_hangup() -> Result<Self> {
        Self::on(&[SIGINT, SIGTERM])
    }

    fn on(signals: &[c_int]) -> Result<Self> {
        let mut signals = Signals::new(signals)?;
        let interrupt = Self::default();
        let came = interrupt.0.clone();
        std::thread::spawn(move || {
            let mut first = None;
            for signal in &mut signals {
                came.store(true, Ordering::Relaxed);
                if first.get_or_insert_with(Instant::now).elapsed() > ECHO && signal == SIGINT {
                    let _ = emulate_default_handler(signal);
                }
            }
        });
        Ok(interrupt)
    }

    pub fn came(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
