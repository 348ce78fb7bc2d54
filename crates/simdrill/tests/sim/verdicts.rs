//! A run fails when it should, and a pass means something.

use simdrill::{FailureKind, Fault, Recording, Sim, Verdict, ms, secs};

use crate::fixture::{
    Echo, Note, OnDrop, assert_contains, assert_fails, echo_server, panic_text, reaches,
};

fn one_call(seed: u64) -> Sim {
    let mut sim = Sim::new(seed);
    echo_server(&mut sim, "server");
    sim.client("client", async |node| {
        assert!(reaches(&node, "server").await)
    });
    sim
}

#[test]
fn a_run_with_no_client_fails() {
    let mut sim = Sim::new(1);
    echo_server(&mut sim, "server");
    assert_fails(sim.run(), FailureKind::Misuse, &["no client"]);
}

#[test]
fn a_panic_in_a_task_that_nobody_awaits_fails_the_run_for_good() {
    let mut sim = one_call(7);
    sim.node("worker", async |node| {
        drop(node.spawn(async { panic!("unseen") }))
    });
    let failure = sim.run().unwrap_err();
    assert_contains(
        &format!("{failure:?}"),
        &[
            "failed at seed 7",
            "worker panicked at 0.0ms",
            file!(),
            "unseen",
            "Sim::new(7)",
        ],
    );
    assert_fails(sim.run_for(secs(1)), FailureKind::Panic, &["unseen"]);
    assert_eq!(sim.now(), ms(0));
}

#[test]
fn a_deadlock_names_who_waits_and_on_what() {
    let mut sim = Sim::new(1);
    sim.client("reader", async |node| {
        drop(node.inbox::<Note>().recv().await)
    });
    sim.client("parent", async |node| {
        node.spawn(std::future::pending()).await
    });
    // A cancelled timer is no reason to go on.
    sim.node("idle", async |node| drop(node.sleep(secs(1))));
    let words = [
        "deadlock at 0.0ms",
        "reader waits for a Note message",
        "parent waits for the task spawned at",
        "a channel or a lock",
    ];
    assert_fails(sim.run(), FailureKind::Deadlock, &words);
}

#[test]
fn a_run_that_outlasts_its_time_limit_fails_and_names_who_waits() {
    let mut sim = Sim::new(1);
    sim.set_time_limit(secs(10));
    sim.network().set_unreliable(1.0);
    echo_server(&mut sim, "server");
    sim.client("client", async |node| {
        while node.call("server", &Echo(0), secs(3)).await.is_err() {}
    });
    assert_fails(
        sim.run(),
        FailureKind::TimeLimit,
        &[
            "limit of 10s",
            "client waits for a reply to Echo #4 from server",
        ],
    );
}

#[test]
fn a_loop_that_never_lets_time_advance_is_stopped_and_named() {
    let mut sim = one_call(1);
    sim.node("yielder", async |_| {
        std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            std::task::Poll::Pending
        })
        .await
    });
    assert_fails(
        sim.run(),
        FailureKind::Livelock,
        &["stuck at 0.0ms", "yielder"],
    );

    let mut sim = one_call(1);
    sim.node("poller", async |node| while node.now() < secs(1) {});
    assert_fails(
        sim.run(),
        FailureKind::Livelock,
        &["poller loops without ever awaiting"],
    );
}

#[test]
fn a_fault_that_never_took_effect_makes_the_run_inconclusive_and_is_named() {
    let idle = [
        (
            Fault::loss(0.5).method("Ecko"),
            "`lose 50% of Ecko messages` never took effect: no message matched",
        ),
        (Fault::cut("server", "server"), "no message matched"),
        (
            Fault::crash("@leader"),
            "`crash @leader` never took effect: no node held the role",
        ),
        (
            Fault::pause("sever-*"),
            "no node held the role or matched the target",
        ),
        (
            Fault::crash("server").at(secs(5)),
            "the run ended before it started",
        ),
        (
            Fault::crash("server").after(simdrill::Trigger::Sync),
            "never reached that moment",
        ),
        (Fault::full_disk("server"), "no disk operation matched"),
        (Fault::corrupt_disk("server"), "there was no synced data"),
    ];
    for (fault, words) in idle {
        let mut sim = one_call(1);
        sim.inject(fault);
        assert_fails(sim.run(), FailureKind::Inconclusive, &[words]);
    }
}

#[test]
fn a_check_can_fail_the_run_or_leave_it_inconclusive_and_a_violation_outranks_a_doubt() {
    let with = |verdicts: Vec<Verdict>| {
        let mut sim = one_call(1);
        verdicts
            .into_iter()
            .for_each(|verdict| sim.check("history", move || verdict.clone()));
        sim.run()
    };
    let (violated, unknown) = (
        Verdict::Violated("stale read".into()),
        Verdict::Unknown("out of budget".into()),
    );
    with(vec![Verdict::Holds]).unwrap();
    assert_fails(
        with(vec![unknown.clone()]),
        FailureKind::Inconclusive,
        &["\"history\" could not decide: out of budget"],
    );
    assert_fails(
        with(vec![unknown, violated]),
        FailureKind::Check,
        &["\"history\" failed: stale read"],
    );
}

#[test]
fn an_invariant_that_reads_a_type_nobody_exposes_makes_the_run_inconclusive() {
    let mut sim = one_call(1);
    sim.node("a", async |node| node.expose(1u32));
    sim.invariant("small", |exposed| {
        exposed
            .all::<u64>()
            .try_for_each(|_| Err("unreachable".to_owned()))
    });
    assert_fails(
        sim.run(),
        FailureKind::Inconclusive,
        &["`u64`, which no node ever exposed"],
    );
}

#[test]
fn dropping_a_simulation_panics_with_a_bad_verdict_that_nobody_saw() {
    let idle_fault = panic_text(|| {
        let mut sim = one_call(1);
        sim.inject(Fault::crash("@leader"));
        sim.run_for(secs(1)).unwrap();
    });
    assert_contains(&idle_fault, &["inconclusive", "crash @leader"]);
    let destructor = panic_text(|| {
        let mut sim = one_call(1);
        sim.node("a", async |node| {
            node.expose(OnDrop(|| panic!("at the very end")))
        });
        sim.run().unwrap();
    });
    assert_contains(&destructor, &["at the very end"]);
}

#[test]
fn asking_for_a_timeline_that_was_not_recorded_panics() {
    let mut sim = one_call(1);
    sim.set_recording(Recording::Off);
    let report = sim.run().unwrap();
    assert_contains(&panic_text(|| report.timeline().len()), &["not recorded"]);
}

#[test]
fn a_name_that_is_taken_or_reads_as_a_target_is_refused() {
    for (name, words) in [
        ("server", "already a node"),
        ("@a", "cannot name"),
        ("a*", "cannot name"),
        ("", "cannot name"),
    ] {
        assert_contains(
            &panic_text(|| one_call(1).node(name, async |_| {})),
            &[words],
        );
    }
}

#[test]
fn a_client_that_never_started_gives_no_pass() {
    let forgotten = panic_text(|| drop(one_call(1)));
    assert_contains(&forgotten, &["never run"]);

    let mut sim = one_call(1);
    sim.run_until(|| true).unwrap();
    let words = ["the client client has not returned"];
    assert_fails(sim.finish(), FailureKind::Inconclusive, &words);

    let added_late = panic_text(|| {
        let mut sim = one_call(1);
        sim.run().unwrap();
        sim.client("late", async |_| panic!("it does fail"));
    });
    assert_contains(&added_late, &["it does fail"]);
}

#[test]
fn a_run_that_ends_before_its_chaos_begins_is_inconclusive() {
    let under = |until| {
        let mut sim = one_call(1);
        sim.chaos(simdrill::Chaos::new(simdrill::Profile::Standard, until));
        sim.run()
    };
    for until in [secs(1_000_000), std::time::Duration::MAX] {
        let words = ["before the first fault of its chaos"];
        assert_fails(under(until), FailureKind::Inconclusive, &words);
    }
    assert_contains(&panic_text(|| under(ms(0))), &["at least 1 ms"]);
}
