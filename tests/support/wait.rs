//! Waiting for conditions, and names that let tests overlap.

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Far more than anything needs, because the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Tries until `attempt` succeeds, and panics with its last error after `limit`.
#[track_caller]
pub fn wait_for<T, E: Debug>(
    what: &str,
    limit: Duration,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) if start.elapsed() > limit => {
                panic!("waited {limit:?} for {what}: {error:#?}")
            }
            Err(_) => std::thread::sleep(Duration::from_millis(250)),
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, PATIENCE, || holds().then_some(()).ok_or("not yet"));
}

/// A topic or group name that no other test in this binary has, nor has as a prefix.
pub fn unique(stem: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{stem}-{:03}", NEXT.fetch_add(1, Ordering::Relaxed))
}
