//! Each incarnation draws its own entropy, and so does all that only looks.
#![expect(clippy::disallowed_types, reason = "they are what is sealed")]

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::future::ready;
use std::hash::BuildHasher;

use rand::RngExt;
use simdrill::{Failure, FailureKind, Fault, Node, Recording, Report, Sim, Sweep, Verdict, ms};
use simdrill_tokio::{Seal, TokioNodes};

use crate::fixture::{Double, alone};

/// What std, rand and the system give, of which the first two are cached in thread-locals.
fn draw() -> [String; 3] {
    [
        format!("{:?}", (0..32).collect::<HashSet<u8>>()),
        rand::rng().random::<u64>().to_string(),
        uuid::Uuid::new_v4().to_string(),
    ]
}

async fn label_draws(node: &Node) {
    let mut branches = String::new();
    for _ in 0..64 {
        branches.push(tokio::select! { a = ready('a') => a, b = ready('b') => b });
    }
    for value in draw().into_iter().chain([branches]) {
        node.sometimes(&value);
    }
}

/// The labels of one seed.
#[track_caller]
fn labels(test: impl Fn(&mut Sim) -> Result<Report, Failure> + Sync) -> BTreeSet<String> {
    let report = Seal::new().assert(&Sweep::new(0..1), test);
    report.labels().keys().cloned().collect()
}

struct Drawing;

impl fmt::Display for Drawing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", draw())
    }
}

#[test]
fn an_invariant_that_makes_a_hash_set_leaves_a_saved_failure_a_failure() {
    let test = |has_invariant: bool| {
        move |sim: &mut Sim| {
            if has_invariant {
                sim.invariant("looks", |_| {
                    drop(HashSet::<u8>::new());
                    Ok(())
                });
            }
            sim.client("client", async |node| {
                node.sleep(ms(1)).await;
                let order: HashSet<u8> = (0..8).collect();
                assert_ne!(order.iter().next(), Some(&0));
            });
            sim.run()
        }
    };
    let report = Seal::new().run(&Sweep::new(0..100).jobs(1), test(false));
    let saved = report.finding().expect("some seed fails").replay();
    let replayed = Seal::new().replay(saved, test(true));
    assert_eq!(
        replayed.into_result().err().map(|failure| failure.kind()),
        Some(FailureKind::Panic)
    );
}

#[test]
fn a_crash_elsewhere_changes_nothing_that_a_node_draws() {
    let [calm, crashed] = [false, true].map(|crashes| {
        labels(move |sim| {
            sim.tokio_node("other", async |_| drop(draw()));
            if crashes {
                sim.inject(Fault::crash("other").at(ms(1)).lasting(ms(1)));
            }
            // Its second runtime is built after all of the other's.
            sim.tokio_node("server", async |node| label_draws(&node).await);
            sim.inject(Fault::crash("server").at(ms(3)).lasting(ms(1)));
            sim.client("native", async |node| {
                node.sleep(ms(5)).await;
                draw().iter().for_each(|value| node.sometimes(value));
            });
            sim.run()
        })
    });
    assert_eq!(calm, crashed);
    // No two nodes or incarnations drew alike.
    assert_eq!(calm.len(), 4 + 4 + 3);
}

#[test]
fn nothing_that_only_looks_changes_what_a_node_or_the_test_draws() {
    let [unseen, seen] = [false, true].map(|looks| {
        labels(move |sim| {
            let look = move || drop(looks.then(draw));
            sim.set_recording(if looks {
                Recording::Recent
            } else {
                Recording::Off
            });
            sim.show(|(): &()| format!("{:?}", draw()));
            sim.filter_tracing(|_| !draw().is_empty());
            sim.invariant("looks", move |_| {
                look();
                Ok(())
            });
            sim.check("looks", move || {
                look();
                Verdict::Holds
            });
            sim.inject(Fault::delay(ms(1), ms(1)).requests(move |_: &Double| {
                look();
                true
            }));
            sim.node("server", async |node| node.serve(async |Double(n)| n));
            sim.node("sender", async |node| {
                drop(node.call("server", &Double(1), ms(50)))
            });
            sim.run_for(ms(1))?;
            sim.finish()?;
            let from_test = draw();
            sim.tokio_client("client", async move |node| {
                node.log(Drawing);
                node.expose(());
                let _span = tracing::info_span!("span", argument = ?draw(), formatted = %Drawing);
                tracing::info!(argument = ?draw(), formatted = %Drawing);
                node.call("server", &Double(1), ms(50)).await.unwrap();
                label_draws(&node).await;
                from_test.iter().for_each(|value| node.sometimes(value));
            });
            sim.run_until(|| {
                look();
                true
            })?;
            sim.run()
        })
    });
    assert_eq!((unseen.len(), &unseen), (4 + 3, &seen));
}

/// Seeds start different numbers of threads and print or not, which their helper remembers.
#[test]
fn a_seed_draws_the_same_alone_and_after_others() {
    let test = |sim: &mut Sim| {
        let seed = sim.seed();
        let draws = move || {
            let hashes = [
                ahash::RandomState::new().hash_one(0),
                foldhash::fast::RandomState::default().hash_one(0),
            ];
            let thread = std::thread::current().id();
            format!("{seed} {:?}", (draw(), hashes, fastrand::u64(..), thread))
        };
        if seed % 3 == 1 {
            println!("{seed}");
        }
        let from_test = draws();
        alone(sim, async move |node| {
            let threads = (0..seed * 5 % 7).map(|_| std::thread::spawn(draws).join().unwrap());
            (threads.chain([draws(), from_test])).for_each(|value| node.sometimes(&value));
        })
    };
    let of_last_seed = |sweep: Sweep| {
        let report = Seal::new().run(&sweep, test);
        assert!(report.finding().is_none(), "{report}");
        let labels = report.labels().keys().cloned();
        Vec::from_iter(labels.filter(|label| label.starts_with("9 ")))
    };
    let by_itself = of_last_seed(Sweep::new(9..10));
    assert_eq!(by_itself.len(), 3 + 2);
    for jobs in [1, 3] {
        assert_eq!(of_last_seed(Sweep::new(0..10).jobs(jobs)), by_itself);
    }
}
