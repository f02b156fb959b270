//! Ctrl-C as a request to wrap up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Catches the first Ctrl-C, SIGTERM or SIGHUP. A second Ctrl-C ends the process.
    pub fn catch() -> Result<Self> {
        let came = Arc::<AtomicBool>::default();
        // Only Ctrl-C: `timeout` and a closing terminal send their one signal twice.
        flag::register_conditional_default(SIGINT, came.clone())?;
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            flag::register(signal, came.clone())?;
        }
        Ok(Self(came))
    }

    pub fn came(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
