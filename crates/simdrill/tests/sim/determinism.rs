//! What makes a seed give one run.

use std::collections::BTreeSet;

use simdrill::{Chaos, Fault, Profile, Recording, Sim, ms, secs};

use crate::fixture::{Echo, Log, Note, busy, echo_server, receiver, sender, steady};

fn busy_run(seed: u64, recording: Recording) -> simdrill::Report {
    let mut sim = Sim::new(seed);
    sim.set_recording(recording);
    busy(&mut sim);
    sim.run().unwrap()
}

#[test]
fn time_is_whole_nanoseconds_and_jumps_to_the_next_event() {
    let mut sim = Sim::new(1);
    let (year, nanosecond) = (secs(365 * 86_400), std::time::Duration::from_nanos(1));
    sim.set_time_limit(year * 2);
    sim.client("a", async move |node| node.sleep(year + nanosecond).await);
    let report = sim.run().unwrap();
    assert_eq!((report.now(), report.events()), (year + nanosecond, 2));
}

#[test]
fn events_of_one_instant_run_in_an_order_drawn_from_the_seed() {
    let order = |seed| {
        let (mut sim, log) = (Sim::new(seed), Log::new());
        for name in ["a", "b", "c"] {
            let log = log.clone();
            sim.client(name, async move |node| {
                node.sleep(ms(1)).await;
                log.push(name);
            });
        }
        sim.run().unwrap();
        log.all()
    };
    assert_eq!((0..100).map(order).collect::<BTreeSet<_>>().len(), 6);
    assert_eq!(order(5), order(5));
}

#[test]
fn a_long_chain_of_ready_tasks_can_run_before_or_after_a_single_one() {
    let position = |seed| {
        let (mut sim, log) = (Sim::new(seed), Log::new());
        for (name, steps) in [("chain", 5), ("single", 1)] {
            let log = log.clone();
            sim.client(name, async move |node| {
                for _ in 0..steps {
                    node.sleep(ms(0)).await;
                    log.push(name);
                }
            });
        }
        sim.run().unwrap();
        log.all().iter().position(|name| *name == "single").unwrap()
    };
    assert_eq!(
        (0..300).map(position).collect::<BTreeSet<_>>(),
        (0..=5).collect()
    );
}

#[test]
fn a_fault_elsewhere_leaves_the_order_of_an_instant_alone() {
    let order = |seed, with_fault| {
        let (mut sim, log) = (steady(seed), Log::new());
        receiver(&mut sim, "far");
        sender(&mut sim, "noise", &["far"], 20, ms(1));
        if with_fault {
            sim.inject(Fault::crash("far").at(ms(3)).lasting(ms(4)));
        }
        for name in ["a", "b", "c"] {
            let log = log.clone();
            sim.client(name, async move |node| {
                for pause in [1, 0, 1, 0, 1, 1, 1, 0, 1, 1, 0] {
                    node.sleep(ms(pause)).await;
                    log.push(name);
                }
            });
        }
        sim.run().unwrap();
        log.all()
    };
    (0..30).for_each(|seed| assert_eq!(order(seed, true), order(seed, false)));
}

#[test]
fn no_ready_task_starves() {
    for seed in 0..200 {
        let (mut sim, turns) = (Sim::new(seed), Log::new());
        let log = turns.clone();
        sim.node("spinner", async move |node| {
            loop {
                log.push(());
                node.sleep(ms(0)).await;
            }
        });
        sim.client("patient", async move |node| {
            node.sleep(ms(0)).await;
            assert!(turns.all().len() < 100);
        });
        sim.run().unwrap();
    }
}

#[test]
fn the_samplers_match_their_golden_vectors() {
    let rng = Sim::new(7).rng("golden");
    let mut deck = [0, 1, 2, 3, 4, 5];
    let drawn = (
        rng.next_u64(),
        rng.below(1_000),
        rng.between(ms(1), ms(10)),
        [0.1, 0.5, 0.9].map(|rate| rng.chance(rate)),
    );
    rng.shuffle(&mut deck);
    insta::assert_snapshot!(format!("{drawn:?} {deck:?} {}", rng.fork("child").next_u64()), @"(9119520545118020048, 703, 3.480288ms, [true, false, false]) [2, 4, 3, 0, 5, 1] 13597613256338263909");
}

#[test]
fn streams_are_keyed_by_name_and_never_by_the_order_of_adding() {
    let run = |names: [&'static str; 3]| {
        let mut sim = Sim::new(3);
        sim.network().set_unreliable(0.2);
        sim.chaos(Chaos::new(Profile::Hostile, ms(500)));
        for name in names {
            sim.node(name, async |node| {
                node.serve(async |Echo(value)| value);
                for peer in ["a", "b", "c"].repeat(10) {
                    let _ = node.call(peer, &Echo(node.rng().next_u64()), ms(30)).await;
                }
            });
        }
        sim.run_for(secs(2)).unwrap();
        let report = sim.finish().unwrap();
        (report.digest(), report.timeline().to_string())
    };
    assert_eq!(run(["a", "b", "c"]), run(["c", "a", "b"]));
}

#[test]
fn asking_again_for_a_stream_of_the_test_continues_it() {
    let (sim, whole) = (Sim::new(1), Sim::new(1).rng("size"));
    for _ in 0..3 {
        assert_eq!(sim.rng("size").next_u64(), whole.next_u64());
        sim.rng("another").next_u64();
    }
}

#[test]
fn each_node_and_incarnation_has_its_own_stream() {
    let (mut sim, draws) = (Sim::new(1), Log::new());
    for name in ["a", "b"] {
        let draws = draws.clone();
        sim.node(name, async move |node| {
            draws.push(node.rng().next_u64());
            draws.push(node.rng().next_u64());
        });
    }
    sim.inject(Fault::crash("a").at(ms(1)).lasting(ms(1)));
    sim.run_for(ms(5)).unwrap();
    assert_eq!(draws.all().into_iter().collect::<BTreeSet<_>>().len(), 6);
}

#[test]
fn a_fate_depends_only_on_the_link_and_the_number_on_it() {
    let arrivals = |peers: &'static [&'static str]| {
        let mut sim = Sim::new(9);
        sim.network().set_unreliable(0.3);
        sim.network().set_duplicate(0.3);
        sim.network().set_reorder(0.3, ms(1), ms(50));
        let log = receiver(&mut sim, "b");
        receiver(&mut sim, "other");
        sender(&mut sim, "a", peers, 100, ms(1));
        sim.run().unwrap();
        log.all()
    };
    assert_eq!(arrivals(&["b"]), arrivals(&["other", "b", "other"]));
}

#[test]
fn looking_changes_nothing() {
    let digest = |is_watched: bool| {
        let mut sim = Sim::new(4);
        busy(&mut sim);
        let control = sim.control();
        sim.client("watcher", async move |node| {
            for _ in 0..50 {
                node.sleep(ms(3)).await;
                if is_watched {
                    node.log(format_args!("{:?} {:?}", node.now(), node.wall_clock()));
                    node.expose(control.network().link_counters("a", "b").sent());
                    node.sometimes("looked");
                }
            }
        });
        if is_watched {
            sim.invariant("reads", |exposed| {
                exposed.all::<u64>().try_for_each(|_| Ok(()))
            });
        }
        sim.run().unwrap().digest()
    };
    assert_eq!(digest(true), digest(false));
}

#[test]
fn the_recording_level_leaves_the_digest_alone() {
    for seed in 0..20 {
        let digests = [Recording::Off, Recording::Recent, Recording::Full]
            .map(|level| busy_run(seed, level).digest());
        assert_eq!(digests, [digests[0]; 3]);
    }
    let calm = [Recording::Off, Recording::Full].map(|level| {
        let mut sim = Sim::new(1);
        sim.set_recording(level);
        receiver(&mut sim, "b");
        sender(&mut sim, "a", &["b"], 10, ms(1));
        sim.run().unwrap().digest()
    });
    assert_eq!(calm[0], calm[1]);
}

#[test]
fn different_seeds_give_different_runs() {
    assert_eq!(
        (0..200)
            .map(|seed| busy_run(seed, Recording::Off).digest())
            .collect::<BTreeSet<_>>()
            .len(),
        200
    );
}

#[test]
fn the_digest_covers_payload_bytes() {
    let digest = |value| {
        let mut sim = Sim::new(1);
        receiver(&mut sim, "b");
        sim.client("a", async move |node| node.send("b", &Note(value)));
        sim.run().unwrap().digest()
    };
    assert_ne!(digest(1), digest(2));
}

#[test]
fn panic_text_and_source_locations_stay_out_of_the_digest() {
    let digest = |fail: fn()| {
        let mut sim = Sim::new(1);
        echo_server(&mut sim, "b");
        sim.client("a", async move |node| {
            node.call("b", &Echo(1), secs(1)).await.unwrap();
            fail();
        });
        sim.run().unwrap_err().digest()
    };
    let here = digest(|| panic!("one text"));
    assert_eq!(here, digest(|| panic!("another text, on another line")));
}

#[test]
fn within_a_model_version_a_seed_keeps_its_digest_and_timeline() {
    assert_eq!(simdrill::MODEL_VERSION, 2);
    let digests = [0, 1, u64::MAX].map(|seed| busy_run(seed, Recording::Off).digest());
    insta::assert_snapshot!(format!("{digests:?}"), @"[5e2838dfb4866a2d, e8761bac29090c6e, b6a4ce3929fbbf1b]");
    insta::assert_snapshot!(busy_run(0, Recording::Full).timeline().during(..ms(200)));
}
