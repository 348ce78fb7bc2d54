//! A stock tokio runtime that hands control back whenever it has nothing to do.
//!
//! Sealed, the runtime is an ordinary one: it reads the node's clock through `Instant`, and when it
//! is idle it calls `epoll_wait` with the time to its next timer, which ends the turn. Unsealed,
//! nothing tells when that timer is, so the runtime is paused and advanced a tick at a time.
//!
//! Turns fall exactly on ticks, where a sleep of zero, or until the present, returns at once. A real
//! clock has always moved on a little. So a runtime that stays busy is given a little time.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use simdrill::{Control, FailureKind, Node, driver};
use tokio::runtime::{Builder, Handle, LocalOptions, LocalRuntime, RuntimeMetrics};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::ambient;
use crate::thread::{clocks, guard};

/// The resolution of tokio's timers, which count from the runtime's creation.
const TICK: Duration = Duration::from_millis(1);
/// How long a busy runtime is stopped: off the tick first, and then past a whole millisecond.
const RESTS: [Duration; 2] = [Duration::from_micros(1), TICK];
/// How often a runtime may look for I/O without falling idle, before each rest. It looks after 61
/// polls or 128 operations, so that ordinary bursts of work take no time.
const BUSY_PARKS_TO_REST: u32 = 2_000;
/// The same, once it has needed a rest, since each look costs real time.
const BUSY_PARKS_TO_REST_AGAIN: u32 = 16;
/// The same after the last rest, before it is a livelock.
const BUSY_PARKS_MAX: u32 = 250_000;

pub(super) struct Runtime {
    tokio: LocalRuntime,
    metrics: RuntimeMetrics,
    node: Node,
    control: Control,
    /// The time of its creation, by the node's clock and by tokio's.
    created: (Duration, Instant),
    is_sealed: bool,
    /// How many rests it has had since it was idle, and when the latest one ends.
    rests: (usize, Duration),
    has_rested: bool,
    /// Whether it has woken at every tick since a rest. It then wakes late, and so needs no more.
    runs_late: bool,
}

/// Why a turn ended.
#[derive(Clone, Copy)]
enum End {
    /// With the number of ticks to the next timer.
    Idle(Option<u32>),
    #[cfg_attr(not(sealed), allow(dead_code))]
    Spinning,
}

thread_local! {
    /// Wakes the future on which the running turn blocks.
    static TURN: RefCell<Option<Waker>> = const { RefCell::new(None) };
    static END: Cell<Option<End>> = const { Cell::new(None) };
    static BUSY_PARKS_LEFT: Cell<u32> = const { Cell::new(0) };
}

impl Runtime {
    pub(super) fn new(node: &Node, control: &Control) -> Self {
        let is_sealed = guard::is_sealed();
        let mut builder = Builder::new_current_thread();
        // tokio asks for a name just before it starts a thread.
        let name = node.name().to_owned();
        builder.thread_name_fn(move || refuse_blocking(&name));
        if is_sealed {
            builder.enable_all();
        } else {
            builder.enable_time().start_paused(true);
            builder.on_thread_park(|| end_turn(End::Idle(Some(1))));
        }
        let now = node.now();
        let _clocks = clocks::hold(now, node.wall_clock());
        let tokio = guard::allowing_descriptors(|| builder.build_local(LocalOptions::default()))
            .expect("the system lets a tokio runtime start");
        let created = (now, tokio.block_on(async { Instant::now() }));
        Self {
            metrics: tokio.metrics(),
            tokio,
            node: node.clone(),
            control: control.clone(),
            created,
            is_sealed,
            rests: (0, now),
            has_rested: false,
            runs_late: false,
        }
    }

    pub(super) fn spawn(&self, main: impl Future<Output = ()> + 'static) -> JoinHandle<()> {
        self.tokio.spawn_local(main)
    }

    pub(super) fn handle(&self) -> Handle {
        self.tokio.handle().clone()
    }

    pub(super) fn is_resting(&self) -> bool {
        self.rests.0 > 0
    }

    /// A task that is woken between turns goes to the global queue.
    pub(super) fn is_runnable(&self) -> bool {
        !self.is_resting() && self.metrics.global_queue_depth() > 0
    }

    /// Runs every task that is ready at `now`, and returns when the next timer may be due.
    pub(super) fn run_until_idle(&mut self, now: Duration) -> Option<Duration> {
        if now < self.rests.1 {
            return Some(self.rests.1);
        }
        let rest = RESTS.get(self.rests.0);
        let age = now - self.created.0;
        let instant = self.created.1 + age;
        BUSY_PARKS_LEFT.set(match rest {
            Some(_) if self.has_rested => BUSY_PARKS_TO_REST_AGAIN,
            Some(_) => BUSY_PARKS_TO_REST,
            None => BUSY_PARKS_MAX,
        });
        let (end, is_on_time) = self.tokio.block_on(async {
            if !self.is_sealed {
                tokio::time::advance(instant - Instant::now()).await;
            }
            let end = poll_fn(|context| match END.take() {
                Some(end) => Poll::Ready(end),
                None => {
                    TURN.set(Some(context.waker().clone()));
                    Poll::Pending
                }
            });
            (end.await, Instant::now() == instant)
        });
        match end {
            _ if !is_on_time => self.fail(
                FailureKind::Misuse,
                "moved tokio's clock with `pause` or `advance`; the simulator moves it, so use `sleep`",
            ),
            End::Spinning if let Some(&rest) = rest => {
                (self.rests, self.has_rested) = ((self.rests.0 + 1, now + rest), true);
                Some(now + rest)
            }
            End::Spinning => self.fail(
                FailureKind::Livelock,
                "never lets time advance: its tasks keep yielding or waking each other; a loop must sleep",
            ),
            End::Idle(ticks) => {
                self.runs_late = (self.runs_late || self.is_resting()) && ticks == Some(1);
                self.rests.0 = 0;
                let past_tick = Duration::from_nanos((age.subsec_nanos() % 1_000_000).into());
                Some(now - past_tick + TICK * ticks? + RESTS[0] * self.runs_late.into())
            }
        }
    }

    #[cold]
    fn fail(&self, kind: FailureKind, what: &str) -> Option<Duration> {
        let message = format!("{} {what}", self.node.name());
        driver::fail(&self.control, kind, "tokio", message);
        None
    }
}

/// Fails the run, and unwinds so that no thread starts.
fn refuse_blocking(node: &str) -> ! {
    let message = format!(
        "{node} called `spawn_blocking`, perhaps through `tokio::fs`, `tokio::io::stdout` or \
         `tokio::net::lookup_host`, and a real thread cannot be simulated; call the function \
         directly, and use `Node::disk`, `println!` and `simdrill_tokio::net`"
    );
    ambient::fail_as_misuse("spawn_blocking", &message);
    panic!("{message}")
}

/// Stands in for `epoll_wait` during a turn. False if there is no turn.
#[cfg(sealed)]
pub(crate) fn park(timeout_ms: i32) -> bool {
    if TURN.with_borrow(Option::is_none) {
        return false;
    }
    if timeout_ms != 0 {
        // mio rounds the timeout up, so it counts ticks from the latest one.
        end_turn(End::Idle(timeout_ms.try_into().ok()));
    } else if BUSY_PARKS_LEFT.replace(BUSY_PARKS_LEFT.get().saturating_sub(1)) == 0 {
        end_turn(End::Spinning);
    }
    true
}

fn end_turn(end: End) {
    if let Some(waker) = TURN.take() {
        END.set(Some(end));
        waker.wake();
    }
}
