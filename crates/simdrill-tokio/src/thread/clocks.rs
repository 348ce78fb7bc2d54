//! What the C library's clocks read on a sealed thread: the clocks of the node that is running.
//!
//! The test's own code, before and after a run, reads true virtual time.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use super::guard;
use super::local::run_local;

/// The monotonic clock at the start, as on a machine that has been up for a while.
const UPTIME: Duration = Duration::from_secs(86_400);

/// Keeps the clocks still until it is dropped.
pub(crate) struct Hold(bool);

run_local! {
    static LATEST: Cell<(Duration, SystemTime)> = Cell::new((Duration::ZERO, SystemTime::UNIX_EPOCH));
    static IS_HELD: Cell<bool> = Cell::new(false);
}

/// Fixes the clocks for a turn. That is faster than asking, and works for a node that is crashing.
#[inline]
pub(crate) fn hold(now: Duration, wall: SystemTime) -> Hold {
    LATEST.set((now, wall));
    Hold(IS_HELD.replace(true))
}

/// As `Node::now` gives it.
#[inline]
pub(crate) fn node_time() -> Duration {
    read().0
}

#[cfg(sealed)]
#[inline]
pub(crate) fn read_clock(clock: libc::clockid_t) -> Duration {
    match clock {
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI => wall(),
        _ => UPTIME + node_time(),
    }
}

/// Since the Unix epoch.
pub(crate) fn wall() -> Duration {
    (read().1.duration_since(SystemTime::UNIX_EPOCH)).unwrap_or_default()
}

#[inline]
fn read() -> (Duration, SystemTime) {
    if !IS_HELD.get() {
        refresh();
    }
    LATEST.get()
}

/// Cold, because tokio reads the clocks many times in each turn, while they are held.
#[cold]
pub(crate) fn refresh() {
    if let Some(reading) = guard::control().and_then(simdrill::driver::clocks) {
        LATEST.set(reading);
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        IS_HELD.set(self.0);
    }
}
