//! Every way in which a run could end green having shown nothing.

use simdrill::{Chaos, FailureKind, Fault, Profile, Sim, ms, secs};

use crate::fixture::{
    Echo, Note, assert_contains, assert_fails, echo_server, panic_text, reaches, steady,
};

fn calls_for_a_second(seed: u64) -> Sim {
    let mut sim = steady(seed);
    echo_server(&mut sim, "server");
    sim.client("client", async |node| {
        while node.now() < secs(1) {
            reaches(&node, "server").await;
            node.sleep(ms(90)).await;
        }
    });
    sim
}

fn fragile_server(sim: &mut Sim, name: &str) {
    sim.node(name, async |node| {
        node.serve(async |Note(_)| panic!("reached"))
    });
}

#[test]
fn a_client_that_has_not_returned_gives_no_pass_until_it_has() {
    let mut sim = calls_for_a_second(1);
    sim.run_for(ms(500)).unwrap();
    assert_fails(
        sim.finish(),
        FailureKind::Inconclusive,
        &["the client client has not returned"],
    );
    sim.run_for(secs(1)).unwrap();
    sim.finish().unwrap();
}

#[test]
fn a_run_that_is_stopped_at_once_gives_no_pass() {
    let stopped = |delay| {
        let mut sim = Sim::new(1);
        sim.node("a", async move |node| {
            if delay > 0 {
                node.sleep(ms(delay)).await;
            }
            panic!("in boot");
        });
        sim.run_until(|| true).unwrap();
        sim.finish()
    };
    assert_fails(stopped(0), FailureKind::Panic, &["in boot"]);
    assert_fails(
        stopped(1),
        FailureKind::Inconclusive,
        &["before any node had taken a step"],
    );
}

#[test]
fn a_simulation_with_no_node_gives_no_pass() {
    let mut sim = Sim::new(1);
    sim.run_for(secs(1)).unwrap();
    assert_fails(sim.finish(), FailureKind::Misuse, &["no node"]);
}

#[test]
fn what_a_client_sent_last_arrives_before_the_run_is_judged() {
    let faults = [
        None,
        Some(Fault::delay(secs(90), secs(90))),
        Some(Fault::hold().lasting(secs(5))),
        Some(Fault::pause("server").lasting(secs(5))),
    ];
    for (fault, is_call) in faults
        .into_iter()
        .flat_map(|fault| [(fault.clone(), false), (fault, true)])
    {
        let mut sim = Sim::new(1);
        fragile_server(&mut sim, "server");
        sim.client("client", async move |node| match is_call {
            true => drop(node.call("server", &Note(1), ms(50))),
            false => node.send("server", &Note(1)),
        });
        fault.into_iter().for_each(|fault| drop(sim.inject(fault)));
        assert_fails(
            sim.run(),
            FailureKind::Panic,
            &["server panicked", "reached"],
        );
    }
}

#[test]
fn what_that_message_sets_off_is_followed_through_handlers_disks_and_other_nodes() {
    let mut sim = Sim::new(1);
    sim.node("first", async |node| {
        node.clone().serve(async move |Note(value)| {
            node.sleep(ms(200)).await;
            node.send("second", &Note(value));
        });
    });
    sim.node("second", async |node| {
        let (_, note) = node.inbox::<Note>().recv().await;
        node.disk().sync("log").await.unwrap();
        node.send("third", &note);
    });
    fragile_server(&mut sim, "third");
    sim.client("client", async |node| node.send("first", &Note(1)));
    assert_fails(sim.run(), FailureKind::Panic, &["third panicked"]);
}

#[test]
fn what_a_call_or_a_task_left_under_way_is_followed_too() {
    let mut sim = steady(1);
    fragile_server(&mut sim, "replica");
    sim.node("primary", async |node| {
        node.clone().serve(async move |Echo(value)| {
            node.send("replica", &Note(value));
            value
        });
    });
    sim.inject(Fault::delay(ms(50), ms(50)).to("replica"));
    sim.client("client", async |node| {
        assert!(reaches(&node, "primary").await)
    });
    assert_fails(sim.run(), FailureKind::Panic, &["replica panicked"]);

    let mut sim = Sim::new(1);
    sim.client("client", async |node| {
        let disk = node.disk();
        node.spawn(async move { disk.read("missing").await.unwrap() });
    });
    assert_fails(sim.run(), FailureKind::Panic, &["NotFound"]);
}

#[test]
fn a_clients_message_that_outlasts_the_time_limit_gives_no_pass() {
    let mut sim = Sim::new(1);
    sim.set_time_limit(secs(5));
    fragile_server(&mut sim, "server");
    sim.inject(Fault::delay(secs(10), secs(10)));
    sim.client("client", async |node| node.send("server", &Note(1)));
    assert_fails(
        sim.run(),
        FailureKind::Inconclusive,
        &["Note message from client was still in flight"],
    );
}

#[test]
fn a_boot_function_that_faults_kept_from_running_gives_no_pass() {
    let mut sim = Sim::new(1);
    sim.node("a", async |_| panic!("in boot"));
    sim.inject(Fault::crash("a"));
    sim.run_for(secs(5)).unwrap();
    assert_fails(
        sim.finish(),
        FailureKind::Inconclusive,
        &["before any node had taken a step"],
    );

    let mut sim = calls_for_a_second(1);
    sim.node("a", async |_| panic!("in boot"));
    sim.inject(Fault::pause("a").lasting(secs(9)));
    assert_fails(
        sim.run(),
        FailureKind::Inconclusive,
        &["while a was paused, before it had booted"],
    );
}

#[test]
fn a_task_that_a_client_spawned_or_woke_last_runs_before_the_run_is_judged() {
    let mut sim = Sim::new(1);
    sim.client("client", async |node| {
        drop(node.spawn(async { panic!("spawned") }))
    });
    assert_fails(sim.run(), FailureKind::Panic, &["spawned"]);

    let mut sim = Sim::new(1);
    sim.client("client", async |node| {
        let (sender, receiver) = futures_channel::oneshot::channel();
        node.spawn(async { assert_eq!(receiver.await, Ok(1), "woken") });
        node.sleep(ms(1)).await;
        sender.send(2).unwrap();
    });
    assert_fails(sim.run(), FailureKind::Panic, &["woken"]);
}

#[test]
fn work_in_the_background_neither_keeps_a_run_going_nor_fails_it() {
    let ended_at = |fault: Option<Fault>| {
        let mut sim = steady(1);
        sim.network().set_ordered(true);
        sim.node("server", async |node| node.serve(async |Note(_)| ()));
        sim.client("client", async |node| {
            let own = node.clone();
            node.spawn(async move {
                loop {
                    own.send("server", &Note(0));
                    own.sleep(ms(1)).await;
                }
            });
            node.sleep(secs(1)).await;
        });
        fault.into_iter().for_each(|fault| drop(sim.inject(fault)));
        sim.run().unwrap().now()
    };
    assert!(ended_at(None) <= ms(2_005));
    // These messages can never land, so nothing waits for them.
    assert_eq!(ended_at(Some(Fault::hold())), secs(1));
    assert_eq!(ended_at(Some(Fault::hold().once())), secs(1));
    assert_eq!(ended_at(Some(Fault::pause("server").at(ms(1)))), secs(1));
}

#[test]
fn a_failure_that_the_test_ignores_still_fails_it() {
    let broken = || {
        let mut sim = calls_for_a_second(1);
        sim.node("a", async |_| panic!("unseen"));
        sim
    };
    assert_contains(
        &panic_text(|| drop(broken().run())),
        &["ignored", "a panicked", "unseen"],
    );
    let inconclusive = panic_text(|| {
        let mut sim = calls_for_a_second(1);
        sim.inject(Fault::crash("@leader"));
        let _ = sim.run();
    });
    assert_contains(&inconclusive, &["ignored", "crash @leader"]);

    // It is enough to read it once, and that may be after the simulation has gone.
    let mut sim = broken();
    let _ = sim.run_for(secs(1));
    let result = sim.finish();
    drop(sim);
    assert_eq!(result.unwrap_err().kind(), FailureKind::Panic);
}

#[test]
fn a_fault_that_can_never_act_gives_no_pass() {
    let void = [
        Fault::loss(0.0),
        Fault::duplicate(0.0),
        Fault::delay(ms(0), ms(0)),
        Fault::reorder(0.0, ms(1), ms(9)),
        Fault::reorder(0.5, ms(0), ms(0)),
        Fault::pause("server").lasting(ms(0)),
        Fault::clock_ahead("server", ms(0)),
        Fault::clock_drift("server", 0.0),
        Fault::slow_disk("server", ms(0), ms(0)),
        Fault::disk_errors("server", 0.0),
    ];
    for fault in void {
        let mut sim = calls_for_a_second(1);
        sim.inject(fault);
        assert_fails(sim.run(), FailureKind::Inconclusive, &["can never act"]);
    }
}

#[test]
fn a_restart_that_is_due_after_the_end_gives_no_pass() {
    let under = |fault: Fault| {
        let mut sim = calls_for_a_second(1);
        sim.inject(fault.at(ms(500)));
        sim.run()
    };
    for fault in [Fault::crash("server"), Fault::kill("server")] {
        assert_fails(
            under(fault.clone().lasting(secs(60))),
            FailureKind::Inconclusive,
            &["before its restart at 60.5s"],
        );
        under(fault.clone().lasting(ms(100))).unwrap();
        under(fault).unwrap();
    }
}

#[test]
fn a_repeated_fault_is_judged_as_a_whole() {
    let flapping = |starts: &[u64]| {
        let mut sim = calls_for_a_second(1);
        for &start in starts {
            sim.inject(
                Fault::disconnect("client", "server")
                    .at(ms(start))
                    .lasting(ms(10)),
            );
        }
        sim.run()
    };
    // Calls are under way for the first 10 ms of each 100.
    flapping(&[50, 150, 195]).unwrap();
    assert_fails(
        flapping(&[50, 150]),
        FailureKind::Inconclusive,
        &["no message matched"],
    );
    assert_fails(
        flapping(&[195, 9_000]),
        FailureKind::Inconclusive,
        &["at 9s", "ended before it started"],
    );
}

#[test]
fn disconnecting_by_hand_must_drop_something_too() {
    let cutting = |peers: &[&str]| {
        let mut sim = calls_for_a_second(1);
        echo_server(&mut sim, "idle");
        peers
            .iter()
            .for_each(|peer| sim.network().disconnect("client", peer));
        sim.run()
    };
    assert_fails(
        cutting(&["idle"]),
        FailureKind::Inconclusive,
        &["`disconnect client and idle` never took effect"],
    );
    assert!(
        cutting(&["idle", "server"])
            .unwrap()
            .counters()
            .dropped_partition()
            > 0
    );
}

#[test]
fn chaos_that_meets_nothing_gives_no_pass() {
    let mut sim = Sim::new(1);
    sim.node("server", async |node| node.serve(async |Echo(value)| value));
    sim.client("client", async |node| node.sleep(secs(2)).await);
    sim.chaos(Chaos::new(Profile::Network, secs(1)));
    assert_fails(
        sim.run(),
        FailureKind::Inconclusive,
        &["no fault of its chaos met"],
    );
}
