//! Gives time to an event loop that stays busy, and keeps a node's own runtime on its ticks.
//!
//! That runtime wakes exactly on ticks, where a sleep of zero, or until the present, returns at once.
//! A real clock has always moved on a little. So a loop that stays busy is stopped for a moment.

use std::cell::Cell;
use std::time::Duration;

use simdrill::FailureKind;

use super::waiting;
use crate::thread::guard;

/// The resolution of tokio's timers, which count from the runtime's creation.
const TICK: Duration = Duration::from_millis(1);
/// How long a busy loop is stopped: off the tick first, and then past a whole millisecond.
const RESTS: [Duration; 2] = [Duration::from_micros(1), TICK];
/// How often a loop may look for I/O without falling idle, before each rest. tokio looks after 61
/// polls or 128 operations, so that ordinary bursts of work take no time.
const LOOKS_TO_REST: u32 = 2_000;
/// The same, once it has needed a rest, since each look costs real time.
const LOOKS_TO_REST_AGAIN: u32 = 16;
/// The same after the last rest, before it is a livelock.
const LOOKS_MAX: u32 = 250_000;

#[derive(Default)]
pub(crate) struct Pace {
    /// When it was created, if it is the node's own runtime.
    origin: Option<Duration>,
    /// The instant of its latest look, and how many it has had in it.
    looks: Cell<(Duration, u32)>,
    /// How many it has had since it was idle.
    rests: Cell<usize>,
    has_rested: Cell<bool>,
    /// Whether it has woken at every tick since a rest. It then wakes late, and so needs no more.
    runs_late: Cell<bool>,
}

impl Pace {
    pub(crate) fn new(is_nodes_own: bool) -> Self {
        Self {
            origin: is_nodes_own.then(waiting::now),
            ..Self::default()
        }
    }

    pub(crate) fn is_nodes_own(&self) -> bool {
        self.origin.is_some()
    }

    /// Counts a look that did not wait, and gives the end of the rest that it calls for.
    pub(crate) fn stay_busy(&self) -> Option<Duration> {
        let (now, (instant, mut looks)) = (waiting::now(), self.looks.get());
        if now != instant {
            // It has waited for something else, such as a sleep of its thread.
            looks = 0;
            self.rests.set(0);
        }
        self.looks.set((now, looks + 1));
        let rest = RESTS.get(self.rests.get());
        let looks_max = match rest {
            Some(_) if self.has_rested.get() => LOOKS_TO_REST_AGAIN,
            Some(_) => LOOKS_TO_REST,
            None => LOOKS_MAX,
        };
        if looks < looks_max {
            return None;
        }
        if rest.is_none() {
            let what = "never lets time advance: its tasks keep yielding or waking each other; a loop must sleep";
            guard::fail(FailureKind::Livelock, "tokio", what);
        }
        self.rests.set(self.rests.get() + 1);
        self.has_rested.set(true);
        Some(now + *rest.unwrap_or(&TICK))
    }

    pub(crate) fn end_rest(&self) {
        self.looks.set((waiting::now(), 0));
    }

    /// Gives the end of a wait of this many milliseconds.
    pub(crate) fn fall_idle(&self, timeout_ms: Option<u32>) -> Option<Duration> {
        let (now, was_resting) = (waiting::now(), self.rests.replace(0) > 0);
        self.looks.set((now, 0));
        let Some(origin) = self.origin else {
            return Some(now + TICK * timeout_ms?);
        };
        let runs_late = (self.runs_late.get() || was_resting) && timeout_ms == Some(1);
        self.runs_late.set(runs_late);
        // mio rounds the timeout up, so it counts ticks from the latest one.
        let past_tick = Duration::from_nanos(((now - origin).subsec_nanos() % 1_000_000).into());
        Some(now - past_tick + TICK * timeout_ms? + RESTS[0] * runs_late.into())
    }
}
