//! A stock tokio runtime that hands control back whenever it has nothing to do.
//!
//! Sealed, the runtime is an ordinary one: it reads the node's clock through `Instant`, and when it
//! is idle it calls `epoll_wait` with the time to its next timer, which ends the turn. Unsealed,
//! nothing tells when that timer is, so the runtime is paused and advanced a tick at a time.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use simdrill::{Control, FailureKind, Node, driver};
use tokio::runtime::{Builder, LocalOptions, LocalRuntime, RuntimeMetrics};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::ambient;
use crate::seal::{self, clocks};

/// The resolution of tokio's timers, which count from the runtime's creation.
const TICK: Duration = Duration::from_millis(1);
/// How often the runtime may look for I/O in one turn without ever falling idle.
#[cfg(sealed)]
const BUSY_PARKS_MAX: u32 = 250_000;

pub(super) struct Runtime {
    tokio: LocalRuntime,
    metrics: RuntimeMetrics,
    node: Node,
    control: Control,
    /// The time of its creation, by the node's clock and by tokio's.
    created: (Duration, Instant),
    is_sealed: bool,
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
    static BUSY_PARKS: Cell<u32> = const { Cell::new(0) };
}

impl Runtime {
    pub(super) fn new(node: &Node, control: &Control) -> Self {
        let is_sealed = seal::guard::is_sealed();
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
        let tokio =
            seal::guard::allowing_descriptors(|| builder.build_local(LocalOptions::default()))
                .expect("the system lets a tokio runtime start");
        let created = (now, tokio.block_on(async { Instant::now() }));
        Self {
            metrics: tokio.metrics(),
            tokio,
            node: node.clone(),
            control: control.clone(),
            created,
            is_sealed,
        }
    }

    pub(super) fn spawn(&self, main: impl Future<Output = ()> + 'static) -> JoinHandle<()> {
        self.tokio.spawn_local(main)
    }

    /// A task that is woken between turns goes to the global queue.
    pub(super) fn is_runnable(&self) -> bool {
        self.metrics.global_queue_depth() > 0
    }

    /// Runs every task that is ready at `now`, and returns when the next timer may be due.
    pub(super) fn run_until_idle(&self, now: Duration) -> Option<Duration> {
        let age = now - self.created.0;
        let instant = self.created.1 + age;
        BUSY_PARKS.set(0);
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
            End::Spinning => self.fail(
                FailureKind::Livelock,
                "never lets time advance: its tasks keep yielding or waking each other; a loop must sleep",
            ),
            End::Idle(ticks) => {
                let past_tick = Duration::from_nanos((age.subsec_nanos() % 1_000_000).into());
                Some(now - past_tick + TICK * ticks?)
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
    } else if BUSY_PARKS.replace(BUSY_PARKS.get() + 1) == BUSY_PARKS_MAX {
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
