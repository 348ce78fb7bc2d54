//! Small systems and probes that the tests share.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use serde::{Deserialize, Serialize};
use simdrill::{Failure, FailureKind, Node, Report, Request, Sim, ms};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Echo(pub(crate) u64);

impl Request for Echo {
    const NAME: &str = "Echo";
    type Reply = u64;
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Note(pub(crate) u64);

impl Request for Note {
    const NAME: &str = "Note";
    type Reply = ();
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Add(pub(crate) u64);

impl Request for Add {
    const NAME: &str = "Add";
    type Reply = u64;
}

/// A list that nodes write and the test reads.
pub(crate) struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T: Clone> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Rc::default())
    }

    pub(crate) fn push(&self, item: T) {
        self.0.borrow_mut().push(item);
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.borrow().clone()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Runs its closure when dropped.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Every message takes exactly 5 ms, so that tests can name instants.
pub(crate) fn steady(seed: u64) -> Sim {
    let sim = Sim::new(seed);
    sim.network().set_delay(ms(5), ms(5));
    sim
}

/// Adds a server, and gives the values that its handler has seen.
pub(crate) fn echo_server(sim: &mut Sim, name: &str) -> Log<u64> {
    let seen = Log::new();
    let log = seen.clone();
    sim.node(name, async move |node| {
        let log = log.clone();
        node.serve(async move |Echo(value)| {
            log.push(value);
            value
        });
    });
    seen
}

/// Adds a node, and gives each note that reaches it, with the time.
pub(crate) fn receiver(sim: &mut Sim, name: &str) -> Log<(u64, Duration)> {
    let (arrivals, control) = (Log::new(), sim.control());
    let log = arrivals.clone();
    sim.node(name, async move |node| {
        let (log, control) = (log.clone(), control.clone());
        node.serve(async move |Note(value)| log.push((value, control.now())));
    });
    arrivals
}

/// Adds a client that sends notes `0..count`, one each `gap`, and then waits for them to land.
pub(crate) fn sender(
    sim: &mut Sim,
    name: &str,
    to: &'static [&'static str],
    count: u64,
    gap: Duration,
) {
    sim.client(name, async move |node| {
        for value in 0..count {
            to.iter().for_each(|peer| node.send(peer, &Note(value)));
            if !gap.is_zero() {
                node.sleep(gap).await;
            }
        }
        node.sleep(ms(10_000)).await;
    });
}

pub(crate) fn values(arrivals: &Log<(u64, Duration)>) -> Vec<u64> {
    arrivals.all().into_iter().map(|(value, _)| value).collect()
}

pub(crate) async fn reaches(node: &Node, peer: &str) -> bool {
    node.call(peer, &Echo(0), ms(50)).await.is_ok()
}

/// Three nodes that call each other on a bad network.
pub(crate) fn busy(sim: &mut Sim) {
    sim.network().set_unreliable(0.1);
    sim.network().set_duplicate(0.1);
    sim.network().set_reorder(0.1, ms(10), ms(50));
    for name in ["a", "b"] {
        echo_server(sim, name);
    }
    sim.client("c", async |node| {
        for value in 0..20 {
            let peer = *node.rng().choose(&["a", "b"]);
            let _ = node.call(peer, &Echo(value), ms(40)).await;
        }
    });
}

/// A counter whose client retries. Unless `is_fixed`, a lost reply makes it count twice.
pub(crate) fn counter(sim: &mut Sim, is_fixed: bool) -> Result<Report, Failure> {
    sim.network().set_unreliable(0.1);
    sim.network().set_delay(ms(1), ms(20));
    sim.node("server", async move |node| {
        let total = Cell::new(0);
        node.serve(async move |Add(n)| {
            total.set(if is_fixed { n } else { total.get() + n });
            total.get()
        });
    });
    sim.client("client", async |node| {
        let total = loop {
            if let Ok(total) = node.call("server", &Add(1), ms(100)).await {
                break total;
            }
        };
        assert_eq!(total, 1);
    });
    sim.run()
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(
    result: Result<T, Failure>,
    kind: FailureKind,
    words: &[&str],
) {
    let failure = result.expect_err("the run should not pass");
    assert_eq!(failure.kind(), kind, "{failure}");
    assert_contains(failure.message(), words);
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

#[track_caller]
pub(crate) fn panic_text<T>(body: impl FnOnce() -> T) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(body)) else {
        panic!("it should have panicked")
    };
    payload
        .downcast_ref::<String>()
        .cloned()
        .or_else(|| {
            payload
                .downcast_ref::<&str>()
                .map(|text| (*text).to_owned())
        })
        .unwrap()
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
