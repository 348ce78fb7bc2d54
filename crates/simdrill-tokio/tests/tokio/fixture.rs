//! Short forms that the tests share.

use serde::{Deserialize, Serialize};
use simdrill::{Failure, FailureKind, Node, Request, Sim, Sweep};
use simdrill_tokio::{Seal, TokioNodes};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Double(pub(crate) u64);

impl Request for Double {
    const NAME: &str = "Double";
    type Reply = u64;
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Note;

impl Request for Note {
    const NAME: &str = "Note";
    type Reply = ();
}

pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Asserts that seed 0 fails in this way, with these words in its message.
#[track_caller]
pub(crate) fn assert_fails(
    kind: FailureKind,
    words: &[&str],
    test: impl Fn(&mut Sim) -> Result<simdrill::Report, Failure> + Sync,
) {
    let report = Seal::new().run(&Sweep::new(0..1), test);
    let failure = report.finding().expect("the run fails").failure();
    assert_eq!(failure.kind(), kind, "{failure}");
    for word in words {
        assert!(failure.message().contains(word), "no {word:?} in {failure}");
    }
}

/// Runs a simulation of one tokio client.
pub(crate) fn alone(
    sim: &mut Sim,
    main: impl AsyncFnOnce(Node) + 'static,
) -> Result<simdrill::Report, Failure> {
    sim.tokio_client("client", main);
    sim.run()
}

/// Runs a future on a real runtime, where it can use real loopback sockets.
#[cfg(target_os = "linux")]
pub(crate) fn for_real(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let limited = async { tokio::time::timeout(simdrill::secs(60), test).await };
    runtime.unwrap().block_on(limited).expect("the test ends");
}

/// Runs blocking code on a thread of a tokio node under two seeds, and then on the real kernel.
#[cfg(sealed)]
pub(crate) fn on_both_kernels(test: fn()) {
    simdrill_tokio::sweep(0..2, |sim| {
        alone(sim, async move |_| {
            tokio::task::spawn_blocking(test).await.unwrap()
        })
    });
    test();
}
