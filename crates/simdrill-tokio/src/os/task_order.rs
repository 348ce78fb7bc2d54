//! Draws what happens to a task that its runtime is about to poll.

use std::cell::Cell;
use std::time::Duration;

use simdrill::Rng;

use crate::thread::run_local;

/// Each incarnation draws one of each, since some races need many switches, and others need a long
/// stretch with one in the right place.
const POSTPONING_RATES: [f64; 4] = [0.0, 0.03, 0.15, 0.5];
const CUTTING_RATES: [f64; 4] = [0.0, 0.03, 0.15, 0.5];
/// A length is drawn up to a power of two, whose exponent is below this.
const SCALES: u64 = 6;
/// Past this many in one instant, tasks run in tokio's order, so that no burst looks like a livelock.
const UPSETS_IN_INSTANT_MAX: u32 = 500;

pub(super) enum Fate {
    Runs,
    /// It goes to the back of the queue.
    Postponed,
    /// It yields after this many operations on tokio's locks, channels, sockets and timers. Zero
    /// matters: a task that yields at a lock has already taken it, which makes others queue.
    Cut(u64),
}

/// The id of a task's runtime or `LocalSet`, and its address. A queued task is freed only with the
/// former, so it makes no difference whether the allocator gives its address to another.
type Task = (u64, usize);

pub(super) struct TaskOrder {
    draws: Rng,
    postponing_rate: f64,
    cutting_rate: f64,
    /// A task that is kept back, and for how many more rounds of the queue.
    laggard: Cell<(Task, u64)>,
    /// The instant of the latest upset, and how many it has had.
    upsets: Cell<(Duration, u32)>,
}

run_local! {
    static IS_KEPT: Cell<bool> = Cell::new(false);
}

/// Leaves the order to tokio for the rest of the run.
pub(crate) fn keep() {
    IS_KEPT.set(true);
}

pub(crate) fn is_kept() -> bool {
    IS_KEPT.get()
}

impl TaskOrder {
    pub(super) fn new(draws: Rng) -> Self {
        Self {
            postponing_rate: *draws.choose(&POSTPONING_RATES),
            cutting_rate: *draws.choose(&CUTTING_RATES),
            draws,
            laggard: Cell::default(),
            upsets: Cell::default(),
        }
    }

    pub(super) fn fate(&self, task: Task, now: Duration) -> Fate {
        let (instant, upsets) = self.upsets.get();
        let upsets = if instant == now { upsets } else { 0 };
        if upsets == UPSETS_IN_INSTANT_MAX || is_kept() {
            self.laggard.take();
            return Fate::Runs;
        }
        let fate = self.draw(task);
        if !matches!(fate, Fate::Runs) {
            self.upsets.set((now, upsets + 1));
        }
        fate
    }

    fn draw(&self, task: Task) -> Fate {
        let (laggard, rounds) = self.laggard.get();
        if rounds > 0 && laggard == task {
            self.laggard.set((task, rounds - 1));
            Fate::Postponed
        } else if self.hits(self.postponing_rate) {
            if rounds == 0 && self.hits(0.25) {
                self.laggard.set((task, 1 + self.length()));
            }
            Fate::Postponed
        } else if self.hits(self.cutting_rate) {
            Fate::Cut(self.length())
        } else {
            Fate::Runs
        }
    }

    fn hits(&self, rate: f64) -> bool {
        rate > 0.0 && self.draws.chance(rate)
    }

    /// Mostly short.
    fn length(&self) -> u64 {
        self.draws.below(1 << self.draws.below(SCALES))
    }
}
