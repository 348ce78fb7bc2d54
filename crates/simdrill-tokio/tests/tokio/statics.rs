//! Each incarnation has statics and thread-locals of its own.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};

use simdrill::{Failure, FailureKind, Fault, Node, Report, Sim, Sweep, SweepReport, ms};
use simdrill_tokio::{Seal, TokioNodes};

use crate::fixture::{OnDrop, alone, assert_fails};

/// Runs `main` in a tokio node and a native one, through a crash and a kill of each: six boots.
fn six_boots(sim: &mut Sim, main: impl AsyncFn(Node) + Clone + 'static) -> Result<Report, Failure> {
    let boots = Rc::new(Cell::new(0));
    let counted = boots.clone();
    let main = async move |node| {
        main(node).await;
        counted.update(|count| count + 1);
    };
    sim.tokio_node("tokio", main.clone());
    sim.node("native", main);
    for name in ["tokio", "native"] {
        sim.inject(Fault::crash(name).at(ms(10)).lasting(ms(1)));
        sim.inject(Fault::kill(name).at(ms(20)).lasting(ms(1)));
    }
    sim.run_for(ms(30))?;
    assert_eq!(boots.get(), 6);
    sim.finish()
}

#[track_caller]
fn passes(seal: Seal, test: impl Fn(&mut Sim) -> Result<Report, Failure> + Sync) -> SweepReport {
    let report = seal.run(&Sweep::new(0..2), test);
    assert!(report.is_pass(), "{report} {:?}", report.finding());
    report
}

#[test]
fn statics_and_thread_locals_are_fresh_in_each_incarnation_and_last_through_it() {
    static NUMBER: AtomicU32 = AtomicU32::new(7);
    static LIST: LazyLock<Mutex<Vec<String>>> = LazyLock::new(Mutex::default);
    static NAME: OnceLock<String> = OnceLock::new();
    thread_local!(static LOCAL: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });
    let report = passes(Seal::new().node_static("statics"), |sim| {
        sim.invariant("switches to the checks too", |_| Ok(()));
        six_boots(sim, async |node| {
            NAME.set(node.name().to_owned()).unwrap();
            for round in 0..5 {
                assert_eq!(NUMBER.fetch_add(1, Relaxed), 7 + round as u32);
                LIST.lock().unwrap().push(node.name().to_owned());
                LOCAL.with_borrow_mut(|list| list.push(node.name().to_owned()));
                node.sleep(ms(1)).await;
                let own = vec![NAME.get().unwrap().clone(); round + 1];
                assert_eq!((&*LIST.lock().unwrap(), &own[0][..]), (&own, node.name()));
                LOCAL.with_borrow(|list| assert_eq!(*list, own));
            }
        })
    });
    assert_eq!(report.warnings().count(), 0);
}

#[test]
fn what_the_test_sets_is_each_incarnations_first_value() {
    static LIMIT: AtomicU32 = AtomicU32::new(0);
    static ADDRESS: OnceLock<String> = OnceLock::new();
    static CACHE: LazyLock<Mutex<Vec<u8>>> = LazyLock::new(Mutex::default);
    thread_local!(static HAS_BUG: Cell<bool> = const { Cell::new(false) });
    ADDRESS.set("before the sweep".to_owned()).unwrap();
    let report = passes(Seal::new(), |sim| {
        LIMIT.store(3, Relaxed);
        CACHE.lock().unwrap().clear();
        HAS_BUG.set(true);
        six_boots(sim, async |_| {
            assert_eq!(LIMIT.fetch_add(1, Relaxed), 3);
            assert_eq!(ADDRESS.get().unwrap(), "before the sweep");
            assert!(std::mem::replace(&mut *CACHE.lock().unwrap(), vec![1]).is_empty());
            assert!(HAS_BUG.replace(false));
        })
    });
    // What is behind its pointer might be a cache, which a crash would then leave as it is.
    let warned = report.to_string();
    assert_eq!(
        warned.matches("a crash cannot reset").count(),
        1,
        "{warned}"
    );
    assert!(
        warned.contains("ADDRESS`, because the test has put"),
        "{warned}"
    );
}

#[test]
fn a_static_that_cannot_be_made_fresh_fails_the_run_once_a_node_changes_it() {
    static FILLED: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    let test = |sim: &mut Sim| {
        FILLED.lock().unwrap().push(0);
        let report = six_boots(sim, async |_| FILLED.lock().unwrap().push(1));
        assert_eq!(FILLED.lock().unwrap().len(), 7);
        report
    };
    let words = ["FILLED`", "`Seal::shared_static(\"FILLED\")`"];
    assert_fails(FailureKind::Misuse, &words, test);
    passes(Seal::new().shared_static("FILLED"), test);
}

#[test]
fn a_test_that_counts_wrongs_in_a_static_or_thread_local_still_sees_one() {
    static WRONGS: AtomicU32 = AtomicU32::new(0);
    thread_local!(static LOCAL_WRONGS: Cell<u32> = const { Cell::new(0) });
    let go_wrong = async |node: Node| {
        if (node.name(), node.incarnation()) == ("tokio", 0) {
            WRONGS.fetch_add(1, Relaxed);
            LOCAL_WRONGS.set(1);
        }
    };
    let report = passes(Seal::new(), |sim| {
        let report = six_boots(sim, go_wrong);
        assert_eq!((WRONGS.load(Relaxed), LOCAL_WRONGS.get()), (1, 1));
        report
    });
    assert_eq!(report.warnings().count(), 2, "{report}");
    assert_fails(FailureKind::Invariant, &["no wrongs"], |sim| {
        sim.invariant("no wrongs", |_| match WRONGS.load(Relaxed) {
            0 => Ok(()),
            count => Err(count.to_string()),
        });
        six_boots(sim, go_wrong)
    });
}

#[test]
fn counting_across_nodes_draws_a_warning_whose_step_mends_it() {
    static BOOTS: AtomicU32 = AtomicU32::new(0);
    thread_local!(static LOCAL_BOOTS: Cell<u32> = const { Cell::new(0) });
    let counts_to = |count| {
        move |sim: &mut Sim| {
            let report = six_boots(sim, async |_| {
                BOOTS.fetch_add(1, Relaxed);
                LOCAL_BOOTS.set(LOCAL_BOOTS.get() + 1);
            });
            assert_eq!((BOOTS.load(Relaxed), LOCAL_BOOTS.get()), (count, count));
            report
        }
    };
    let warned = passes(Seal::new(), counts_to(1)).to_string();
    for step in ["shared_static(\"BOOTS\")", "shared_static(\"LOCAL_BOOTS\")"] {
        assert!(warned.contains(step), "{warned}");
    }
    let seal = Seal::new()
        .shared_static("BOOTS")
        .shared_static("LOCAL_BOOTS");
    assert_eq!(passes(seal, counts_to(6)).warnings().count(), 0);
}

#[test]
fn an_invariant_never_compares_one_nodes_static_with_itself() {
    static TERM: AtomicU32 = AtomicU32::new(0);
    let test = |sim: &mut Sim| {
        for (name, term) in [("a", 1), ("b", 2)] {
            sim.tokio_client(name, async move |node| {
                TERM.store(term, Relaxed);
                node.expose(&TERM);
            });
        }
        sim.invariant("one term", |exposed| {
            let terms = exposed.all::<&AtomicU32>().map(|(_, it)| it.load(Relaxed));
            match terms.clone().min() == terms.max() {
                true => Ok(()),
                false => Err("they differ".to_owned()),
            }
        });
        sim.run()
    };
    assert_fails(FailureKind::Misuse, &["a reference into", "TERM`"], test);
    passes(Seal::new().shared_static("TERM"), test);
}

#[test]
#[should_panic = "no static is named `BOTS`"]
fn a_name_that_no_static_has_is_refused() {
    passes(Seal::new().shared_static("BOTS"), |sim| {
        alone(sim, async |_| {})
    });
}

#[test]
fn destructors_and_logs_see_their_own_incarnations_statics() {
    static WHO: OnceLock<String> = OnceLock::new();
    passes(Seal::new().node_static("WHO"), |sim| {
        sim.set_recording(simdrill::Recording::Recent);
        let report = six_boots(sim, async |node| {
            let own = format!("{} {}", node.name(), node.incarnation());
            let borrowed = WHO.get_or_init(|| own.clone());
            node.log(format_args!("I am {borrowed}"));
            tracing::info!("traced {}", WHO.get().unwrap());
            let guard = OnDrop(move || assert_eq!(*borrowed, own));
            node.spawn(async move {
                let _guard = guard;
                std::future::pending::<()>().await
            });
        })?;
        let timeline = report.timeline().to_string();
        for line in [
            "I am native 1",
            "I am tokio 2",
            "traced native 2",
            "traced tokio 1",
        ] {
            assert!(timeline.contains(line), "{timeline}");
        }
        Ok(report)
    });
}

#[test]
fn each_boot_can_install_a_global_subscriber() {
    passes(Seal::new(), |sim| {
        six_boots(sim, async |_| {
            let subscriber = tracing::subscriber::NoSubscriber::new();
            tracing::subscriber::set_global_default(subscriber).unwrap();
        })
    });
}

#[test]
fn a_round_number_in_a_static_is_not_taken_for_an_address() {
    const GIB: u64 = 1 << 30;
    static QUOTAS: Mutex<[u64; 3]> = Mutex::new([64 * GIB, 128 * GIB, 132 * GIB]);
    passes(Seal::new().node_static("QUOTAS"), |sim| {
        six_boots(sim, async |_| {
            assert_eq!(std::mem::take(&mut QUOTAS.lock().unwrap()[0]), 64 * GIB);
        })
    });
}

/// hashbrown's default hasher is foldhash's.
#[test]
#[expect(clippy::disallowed_types, reason = "their order is what is sealed")]
fn ahash_foldhash_and_fastrand_follow_the_seed_and_not_addresses() {
    use std::collections::HashSet;
    use std::hash::{BuildHasher, BuildHasherDefault};

    let draw = |node: &Node| {
        let keyed = [
            ahash::RandomState::new().hash_one(0),
            foldhash::fast::RandomState::default().hash_one(0),
            fastrand::u64(..),
        ];
        keyed
            .iter()
            .for_each(|value| node.sometimes(&value.to_string()));
        let fixed = BuildHasherDefault::<ahash::AHasher>::default();
        node.sometimes(&fixed.hash_one(0).to_string());
    };
    let earlier = HashSet::<u8, foldhash::fast::RandomState>::from_iter(0..32);
    // Each sweep has helpers of its own, at other addresses.
    let [first, second] = [(); 2].map(|()| {
        passes(Seal::new(), |sim| {
            let earlier = earlier.clone();
            six_boots(sim, async move |node| {
                assert!((0..32).all(|key| earlier.contains(&key)));
                draw(&node);
            })
        })
    });
    assert_eq!(first.labels(), second.labels());
    assert_eq!(first.labels().len(), 2 * 6 * 3 + 1);
}

/// As in a crate with unit tests, only this module counts as the test's code.
mod unit_tests {
    use super::*;

    #[test]
    fn the_products_thread_local_is_fresh_too_and_the_test_can_read_it() {
        let report = passes(Seal::new(), |sim| {
            let report = six_boots(sim, async |node| {
                if node.name() == "tokio" {
                    assert_eq!(PRODUCTS.replace(node.incarnation() + 1), 0);
                }
            });
            assert_eq!(PRODUCTS.get(), 3);
            report
        });
        assert_eq!(report.warnings().count(), 0);
    }
}

thread_local!(static PRODUCTS: Cell<u32> = const { Cell::new(0) });
