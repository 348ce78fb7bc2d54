//! A drill on a machine that stalls is rightly refused or stopped, which proves nothing of the code.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);
/// One scrape's share of these drills' snapshot period.
const STALL_MIN: Duration = Duration::from_millis(100);
const REPEATS_MAX: usize = 2;

/// Cases that run again take turns, so as not to starve each other once more.
static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    static IS_REPEAT: Cell<bool> = const { Cell::new(false) };
}

/// Runs `case`, and again if it fails on a machine that is seen to hold threads up. Any other
/// failure stands.
pub(super) fn despite_stalls(case: impl Fn()) {
    for repeats in 0.. {
        IS_REPEAT.set(repeats > 0);
        let _turn = is_repeat().then(|| TURN.lock());
        let (running, ended) = mpsc::channel::<()>();
        let timer = thread::spawn(move || {
            let (mut longest, mut start) = (Duration::ZERO, Instant::now());
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                longest = longest.max(std::mem::replace(&mut start, Instant::now()).elapsed());
            }
            longest.saturating_sub(TICK)
        });
        let Err(panic) = catch_unwind(AssertUnwindSafe(&case)) else {
            return;
        };
        drop(running);
        let stall = timer.join().unwrap().max(time_lost_when_busy());
        if stall < STALL_MIN || repeats == REPEATS_MAX {
            resume_unwind(panic);
        }
        println!("the machine stalled for {stall:?}, so that case runs again");
    }
}

pub(super) fn is_repeat() -> bool {
    IS_REPEAT.get()
}

/// How much of 200 ms a thread with work to do is kept waiting. A scheduler still wakes a timer
/// promptly when it starves such a thread.
fn time_lost_when_busy() -> Duration {
    let (start, mut lost) = (Instant::now(), Duration::ZERO);
    let mut last = start;
    while last - start < STALL_MIN * 2 {
        let gap = std::mem::replace(&mut last, Instant::now()).elapsed();
        if gap > Duration::from_millis(1) {
            lost += gap;
        }
    }
    lost
}
