//! What the C library's clocks read on a sealed thread: the clocks of the node that is running.
//!
//! The test's own code, before and after a run, reads true virtual time.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use super::guard;

/// The monotonic clock at the start, as on a machine that has been up for a while.
const UPTIME: Duration = Duration::from_secs(86_400);
/// The wall clock at the start of every run: 2026-01-01T00:00:00Z.
const EPOCH: Duration = Duration::from_secs(1_767_225_600);

#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) monotonic: Duration,
    /// Since the Unix epoch.
    pub(crate) wall: Duration,
}

/// Keeps the clocks still until it is dropped.
pub(crate) struct Hold(bool);

thread_local! {
    static LATEST: Cell<Reading> = const { Cell::new(Reading { monotonic: UPTIME, wall: EPOCH }) };
    static IS_HELD: Cell<bool> = const { Cell::new(false) };
}

/// Fixes the clocks for a turn. That is faster than asking, and works for a node that is crashing.
pub(crate) fn hold(now: Duration, wall: SystemTime) -> Hold {
    set(now, wall);
    Hold(IS_HELD.replace(true))
}

pub(crate) fn read() -> Reading {
    if !IS_HELD.get() {
        ask();
    }
    LATEST.get()
}

/// tokio reads the clock a dozen times in each turn, when it is held.
#[cold]
fn ask() {
    if let Some((now, wall)) = guard::control().and_then(simdrill::driver::clocks) {
        set(now, wall);
    }
}

fn set(now: Duration, wall: SystemTime) {
    LATEST.set(Reading {
        monotonic: UPTIME + now,
        wall: wall
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default(),
    });
}

impl Drop for Hold {
    fn drop(&mut self) {
        IS_HELD.set(self.0);
    }
}
