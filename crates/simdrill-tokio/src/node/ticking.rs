//! A node's runtime outside a seal, which hands control back whenever it has nothing to do.
//!
//! Nothing tells when its next timer is, so it is paused and advanced a tick at a time.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use simdrill::{FailureKind, Node, driver};
use tokio::runtime::{Builder, Handle, LocalOptions, LocalRuntime, RuntimeMetrics};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::runtime::{Main, Runtime};
use crate::ambient;
use crate::thread::guard::MOVED_CLOCK;

/// The resolution of tokio's timers, which count from the runtime's creation.
const TICK: Duration = Duration::from_millis(1);

pub(super) struct Ticking {
    tokio: LocalRuntime,
    metrics: RuntimeMetrics,
    node: Node,
    /// The time of its creation, by the node's clock and by tokio's.
    created: (Duration, Instant),
    next_tick: Option<Duration>,
}

thread_local! {
    /// Wakes the future on which the running turn blocks, and is taken when the runtime is idle.
    static TURN: RefCell<Option<Waker>> = const { RefCell::new(None) };
}

impl Ticking {
    pub(super) fn new(node: &Node) -> Self {
        let mut builder = Builder::new_current_thread();
        // tokio asks for a name just before it starts a thread.
        let name = node.name().to_owned();
        builder.thread_name_fn(move || refuse_blocking(&name));
        builder.enable_time().start_paused(true);
        builder.on_thread_park(|| TURN.take().into_iter().for_each(Waker::wake));
        let tokio = (builder.build_local(LocalOptions::default()))
            .expect("a runtime without I/O asks nothing of the system");
        Self {
            metrics: tokio.metrics(),
            node: node.clone(),
            created: (node.now(), tokio.block_on(async { Instant::now() })),
            tokio,
            next_tick: None,
        }
    }
}

impl Runtime for Ticking {
    fn spawn(&self, main: Main) -> JoinHandle<()> {
        self.tokio.spawn_local(main)
    }

    fn handle(&self) -> Handle {
        self.tokio.handle().clone()
    }

    fn has_work(&self, now: Duration) -> bool {
        self.is_runnable() || self.next_tick.is_some_and(|tick| tick <= now)
    }

    fn run_until_idle(&mut self, now: Duration) {
        let age = now - self.created.0;
        let (instant, mut has_begun) = (self.created.1 + age, false);
        let is_on_time = self.tokio.block_on(async {
            tokio::time::advance(instant - Instant::now()).await;
            let idle = poll_fn(|context| {
                if std::mem::replace(&mut has_begun, true) && TURN.with_borrow(Option::is_none) {
                    return Poll::Ready(());
                }
                TURN.set(Some(context.waker().clone()));
                Poll::Pending
            });
            idle.await;
            Instant::now() == instant
        });
        let past_tick = Duration::from_nanos((age.subsec_nanos() % 1_000_000).into());
        self.next_tick = Some(now - past_tick + TICK);
        if !is_on_time {
            let message = format!("{} {MOVED_CLOCK}", self.node.name());
            driver::fail(&ambient::control(), FailureKind::Misuse, "tokio", message);
        }
    }

    fn end_turn(&mut self, _: &Waker) -> Option<Duration> {
        self.next_tick
    }

    /// A task that is woken between turns goes to the global queue.
    fn is_runnable(&self) -> bool {
        self.metrics.global_queue_depth() > 0
    }

    fn needs_asking(&self) -> bool {
        true
    }
}

/// Fails the run, and unwinds so that no thread starts.
fn refuse_blocking(node: &str) -> ! {
    let message = format!(
        "{node} called `spawn_blocking`, perhaps through `tokio::fs`, `tokio::io::stdout` or \
         `tokio::net::lookup_host`, and only a sealed run can simulate a thread; call the function \
         directly, and use `Node::disk`, `println!` and `simdrill_tokio::net`"
    );
    ambient::fail_as_misuse("spawn_blocking", &message);
    panic!("{message}")
}
