//! Sweeps: their tallies, their limits and the determinism check.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use simdrill::{Failure, FailureKind, Fault, Node, Report, Sim, Sweep, ms, secs};

use crate::fixture::{Note, assert_contains, counter, panic_text, receiver};

/// Of every ten seeds, 3 panics here, 5 panics there, and 7 is inconclusive.
fn by_last_digit(sim: &mut Sim) -> Result<Report, Failure> {
    let digit = sim.seed() % 10;
    if digit == 7 {
        sim.inject(Fault::isolate("a"));
    }
    sim.client("a", async move |node| {
        node.sometimes(if digit < 2 { "low" } else { "high" });
        assert!(digit != 3, "three");
        assert!(digit != 5, "five");
    });
    sim.run()
}

#[test]
fn a_sweep_groups_failures_by_cause_and_counts_labels_alike_on_any_number_of_jobs() {
    let reports = [1, 2, 7].map(|jobs| Sweep::new(4..104).jobs(jobs).run(by_last_digit));
    let causes: Vec<_> = reports[0]
        .causes()
        .iter()
        .map(|cause| (cause.kind(), cause.seeds(), cause.lowest_seed()))
        .collect();
    assert_eq!(
        causes,
        [
            (FailureKind::Panic, 10, 5),
            (FailureKind::Inconclusive, 10, 7),
            (FailureKind::Panic, 10, 13)
        ]
    );
    assert_eq!(
        (
            reports[0].passed(),
            reports[0].labels()["low"],
            &reports[0].inconclusive()[..2]
        ),
        (70, 20, &[7, 17][..])
    );
    for report in &reports {
        assert_eq!(
            (report.to_string(), report.failed()),
            (reports[0].to_string(), reports[0].failed())
        );
        assert_eq!(report.finding().unwrap().failure().seed(), 5);
    }
}

#[test]
fn shards_cover_every_seed_once() {
    let shards = [1, 2, 3].map(|shard| Sweep::new(4..104).shard(shard, 3).run(by_last_digit));
    let mut failed: Vec<_> = shards
        .iter()
        .flat_map(|report| report.failed().to_vec())
        .collect();
    failed.sort_unstable();
    assert_eq!(
        (shards.map(|report| report.seeds()), &failed[..]),
        ([34, 33, 33], Sweep::new(4..104).run(by_last_digit).failed())
    );
}

#[test]
fn a_sweep_that_proves_nothing_does_not_pass() {
    let refusal = |sweep: Sweep| panic_text(|| sweep.assert(by_last_digit));
    assert_contains(&refusal(Sweep::new(5..5)), &["no seed was run"]);
    assert_contains(
        &refusal(Sweep::new(7..8)),
        &["no seed passed", "inconclusive seeds: 7", "isolate a"],
    );
    assert_contains(
        &refusal(Sweep::new(0..2).expect("low").expect("high")),
        &["\"high\" was never reached"],
    );
    assert!(Sweep::new(6..13).expect("low").run(by_last_digit).is_pass());
}

#[test]
fn a_test_cannot_pass_by_swallowing_its_failure_or_by_never_running() {
    let kind =
        |test: fn(&mut Sim) -> Result<(), Failure>| Sweep::new(3..4).run(test).causes()[0].kind();
    assert_eq!(
        kind(|sim| by_last_digit(sim).map(drop).or(Ok(()))),
        FailureKind::Panic
    );
    assert_eq!(kind(|_| Ok(())), FailureKind::Misuse);
    assert_eq!(
        kind(|sim| sim.run_for(ms(1)).map(|()| panic!("after the run"))),
        FailureKind::Panic
    );
    let idle_fault = |sim: &mut Sim| {
        sim.node("a", async |_| {});
        sim.inject(Fault::crash("@leader"));
        sim.run_for(ms(1))
    };
    assert_eq!(kind(idle_fault), FailureKind::Inconclusive);
}

#[test]
fn a_sweep_passes_only_if_half_of_its_seeds_are_conclusive() {
    let sweep = |conclusive: u64| {
        Sweep::new(0..10).run(|sim| {
            if sim.seed() >= conclusive {
                sim.inject(Fault::crash("@nobody"));
            }
            counter(sim, true)
        })
    };
    assert!(sweep(5).is_pass());
    assert!(!sweep(4).is_pass());
    assert_contains(&sweep(4).to_string(), &["only 4 of 10 seeds", "`until`"]);
}

#[test]
fn an_inconclusive_seed_does_not_vouch_for_an_expected_label() {
    let report = Sweep::new(0..4).expect("rare").run(|sim| {
        if sim.seed() == 0 {
            sim.client("lucky", async |node| node.sometimes("rare"));
            sim.check("hard", || simdrill::Verdict::Unknown("gave up".to_owned()));
        }
        counter(sim, true)
    });
    assert_contains(&report.shortfalls()[0], &["\"rare\" was never reached"]);
}

#[test]
fn an_error_inside_ok_is_no_pass_and_any_other_value_is_ignored() {
    fn kind<T>(value: fn() -> T) -> Option<FailureKind> {
        let report = Sweep::new(0..1).run(|sim| counter(sim, true).map(|_| value()));
        report.finding().map(|finding| finding.failure().kind())
    }
    struct Opaque;
    type Checked = Result<(u8, u8), std::fmt::Error>;
    let (failed, refused) = (Some(FailureKind::Check), Some(FailureKind::Misuse));
    assert_eq!(kind::<Checked>(|| Err(std::fmt::Error)), failed);
    assert_eq!(kind::<Result<String, ()>>(|| Err(())), failed);
    assert_eq!(
        kind::<Result<Checked, ()>>(|| Ok(Err(std::fmt::Error))),
        refused
    );
    assert_eq!(kind(|| vec![Ok(1), Err(2)]), refused);
    assert_eq!(kind(|| (1, Some(std::fmt::Error))), refused);
    assert_eq!(kind(|| false), refused);
    assert_eq!(kind::<Checked>(|| Ok((1, 2))), None);
    assert_eq!(kind(|| (Opaque, Some("Err"))), None);
}

#[test]
fn a_stopped_sweep_reports_what_was_done_and_does_not_pass() {
    let flag = Arc::new(AtomicBool::new(false));
    let stop = flag.clone();
    let sweep = Sweep::new(0..u64::MAX)
        .jobs(1)
        .stop_on(flag)
        .on_progress(move |done, _| stop.store(done == 25, Relaxed));
    let report = sweep.run(|sim| counter(sim, true));
    assert_eq!(
        (report.passed(), report.was_stopped(), report.is_pass()),
        (25, true, false)
    );
}

#[test]
fn a_time_budget_or_a_first_failure_ends_an_endless_sweep() {
    let report = Sweep::new(0..u64::MAX)
        .time_budget(ms(30))
        .run(|sim| counter(sim, true));
    assert_eq!(report.passed(), report.seeds());
    assert_eq!(
        Sweep::new(6..u64::MAX)
            .stop_at_failure()
            .run(by_last_digit)
            .failed()[0],
        13
    );
}

/// The failure of a sweep whose node first sends a harmless note, and then does `act`.
fn nondeterministic(act: fn(&Node)) -> String {
    let report = Sweep::new(0..20).run(|sim| {
        for name in ["p", "q", "r", "s", "t", "u"] {
            receiver(sim, name);
        }
        sim.client("gossip", async move |node| {
            node.send("p", &Note(0));
            node.sleep(ms(50)).await;
            act(&node);
            node.sleep(secs(1)).await;
        });
        sim.run()
    });
    let failure = report
        .finding()
        .expect("the sweep should not pass")
        .failure();
    assert_eq!(failure.kind(), FailureKind::Nondeterministic);
    let words = [
        "part at gossip",
        "first:   50.0ms  gossip -> ",
        "second:  50.0ms  gossip -> ",
        "HashMap",
        "real clock",
        "unseeded",
        "static",
    ];
    assert_contains(failure.message(), &words);
    failure.message().to_owned()
}

#[test]
#[expect(clippy::disallowed_types, reason = "it is the planted bug")]
fn a_hash_map_a_real_clock_and_a_static_are_each_reported_at_the_right_event() {
    let by_hash = nondeterministic(|node| {
        let peers =
            std::collections::HashMap::from(["p", "q", "r", "s", "t", "u"].map(|name| (name, 9)));
        peers
            .iter()
            .for_each(|(peer, value)| node.send(peer, &Note(*value)));
    });
    assert_eq!(by_hash.matches("Note(9)").count(), 2);
    nondeterministic(|node| {
        node.send(
            "q",
            &Note(
                std::time::SystemTime::UNIX_EPOCH
                    .elapsed()
                    .unwrap()
                    .as_nanos() as u64,
            ),
        )
    });
    nondeterministic(|node| {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        node.send("q", &Note(COUNT.fetch_add(1, Relaxed)));
    });
}

#[test]
fn a_failure_that_does_not_come_again_is_nondeterministic_and_keeps_its_message() {
    let is_first = AtomicBool::new(true);
    let report = Sweep::new(0..1).run(|sim| {
        let fails = is_first.swap(false, Relaxed);
        sim.client("a", async move |_| assert!(!fails, "only once"));
        sim.run()
    });
    assert_eq!(report.causes()[0].kind(), FailureKind::Nondeterministic);
    assert_contains(
        report.finding().unwrap().failure().message(),
        &["only once", "passed"],
    );
}

#[test]
fn runs_that_part_long_before_their_end_are_reported_at_the_right_event() {
    let count = AtomicU64::new(0);
    let report = Sweep::new(0..1).run(|sim| {
        let value = count.fetch_add(1, Relaxed);
        receiver(sim, "b");
        sim.client("a", async move |node| {
            node.send("b", &Note(value));
            (0..200_000).for_each(|_| node.log(""));
        });
        sim.run()
    });
    let failure = report.finding().unwrap().failure();
    assert_contains(failure.message(), &["first:   0.0ms  a -> b  Note("]);
}

#[test]
fn a_test_that_reads_a_timeline_it_did_not_ask_for_is_told_so_and_not_called_nondeterministic() {
    let report = Sweep::new(0..1).run(|sim| Ok(counter(sim, true)?.timeline().len()));
    let failure = report.finding().unwrap().failure();
    assert_eq!(failure.kind(), FailureKind::Panic, "{failure}");
    assert_contains(&failure.to_string(), &["set_recording", "client -> server"]);
}

#[test]
fn a_storm_names_its_seed_and_shrinks_to_its_rate_in_a_few_runs() {
    let runs = AtomicU64::new(0);
    let sweep = Sweep::new(7..u64::MAX).jobs(1).stop_at_failure();
    let report = sweep.run(|sim| {
        runs.fetch_add(1, Relaxed);
        sim.network().set_in_flight_max(2_000);
        sim.inject(Fault::pause("a").lasting(ms(1)).shrinkable());
        sim.inject(Fault::duplicate(0.5).shrinkable());
        for (name, peer) in [("a", "b"), ("b", "a")] {
            sim.node(name, async move |node| {
                let mut inbox = node.inbox::<Note>();
                loop {
                    node.send(peer, &Note(0));
                    inbox.recv().await;
                }
            });
        }
        sim.run_for(secs(2))
    });
    let finding = report.finding().unwrap();
    let failure = finding.failure();
    assert_eq!((failure.kind(), failure.seed()), (FailureKind::Storm, 7));
    assert_eq!((finding.faults_before(), finding.faults_after()), (2, 1));
    assert_contains(&finding.replay().faults()[0], &["duplicate 50%"]);
    assert!(runs.into_inner() <= 12);
}
