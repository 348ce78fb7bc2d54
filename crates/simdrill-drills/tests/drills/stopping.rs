use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use simdrill_drills::internal::{Command, Drill, Guard, Input, Outcome, Status, StoppedBy};

use crate::fixture::{FAILS, FINE, Script, assert_says, drill, fail_injected, guard, run, secs};

fn guarded(guard: Guard) -> Drill {
    let mut drill = drill();
    drill.guards = vec![guard];
    drill
}

#[test]
fn an_undisturbed_drill_runs_to_its_watchdog_and_recovers_once_enough_requests_show_it() {
    let ran = Script::new(drill()).run(fail_injected);
    assert_eq!(
        ran.commands,
        [
            (30, Command::Inject { ratio: 0.05 }),
            (90, Command::RollBack)
        ]
    );
    let record = ran.record;
    assert_eq!(
        (record.status, record.stopped_by, record.exit_code()),
        (Status::Completed, Some(StoppedBy::Watchdog), 0)
    );
    assert_eq!(
        (
            record.requests,
            record.injected,
            record.rollback.recovered_s
        ),
        (1200, 30, Some(30.0))
    );
    let phases: Vec<_> = record
        .phases
        .iter()
        .map(|span| (span.from, span.to))
        .collect();
    assert_eq!(phases, [(-30.0, 0.0), (0.0, 60.0), (60.0, 90.0)]);
    let errors: Vec<_> = record.series[0]
        .snapshots
        .iter()
        .map(|snapshot| snapshot.errors.unwrap())
        .collect();
    assert_eq!(
        errors,
        [
            0.0, 0.0, 0.0, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.0, 0.0, 0.0
        ]
    );
}

#[test]
fn a_guard_stops_the_drill_at_the_first_snapshot_past_its_limit() {
    let record = run(guarded(guard("web", None, "affected > 12")), fail_injected);
    assert_eq!(
        (
            record.stopped_by,
            record.rollback.started_s,
            record.exit_code()
        ),
        (Some(StoppedBy::Guard), Some(30.0), 4)
    );
    assert_eq!(
        (record.guards[0].fired, record.guards[0].value),
        (true, Some(15.0))
    );
}

#[test]
fn a_guard_looks_further_back_until_it_has_its_samples() {
    let stop_with = |min_samples| {
        let plan = guarded({
            let mut guard = guard("web", None, "errors > 60%");
            guard.min_samples = min_samples;
            guard
        });
        run(plan, |request| {
            if (0.0..60.0).contains(&request.at) {
                FAILS
            } else {
                FINE
            }
        })
        .rollback
        .started_s
    };
    assert_eq!([100, 600].map(stop_with), [Some(10.0), Some(20.0)]);
}

#[test]
fn a_guard_is_armed_only_in_its_window() {
    let plan = guarded({
        let mut guard = guard("web", None, "errors > 1%");
        guard.window = Some(secs(30)..secs(50));
        guard
    });
    assert_eq!(
        run(plan.clone(), fail_injected).rollback.started_s,
        Some(40.0)
    );
    let outside = run(plan, |request| {
        if (0.0..30.0).contains(&request.at) || (50.0..60.0).contains(&request.at) {
            FAILS
        } else {
            FINE
        }
    });
    assert_eq!(outside.stopped_by, Some(StoppedBy::Watchdog));
}

#[test]
fn a_guard_sees_the_age_of_an_unfinished_request_and_failures_that_outlast_a_period() {
    let hung = run(guarded(guard("web", None, "p99 > 15s")), |request| {
        if request.injected { None } else { FINE }
    });
    assert_eq!(hung.rollback.started_s, Some(30.0));
    assert_says(&hung.rollback.failure, "have not drained");

    let slow_failure = Some((12_000, Outcome::DeadlineExceeded));
    let late = run(guarded(guard("web", None, "errors > 1%")), |request| {
        if request.injected { slow_failure } else { FINE }
    });
    assert_eq!(late.rollback.started_s, Some(20.0));
}

#[test]
fn an_entry_that_completes_nothing_for_a_period_stops_the_drill() {
    let record = run(
        drill(),
        |request| if request.at < 20.0 { FINE } else { None },
    );
    assert_eq!(
        (record.stopped_by, record.rollback.started_s),
        (Some(StoppedBy::Guard), Some(30.0))
    );
    assert_says(&record.stop_reason, "no completions");
}

#[test]
fn a_ramp_waits_for_a_snapshot_that_shows_its_step() {
    let steps = |ratios: &[f64]| {
        let mut plan = guarded(guard("web", None, "affected > 1000"));
        plan.injection.ratios = ratios.into();
        let ran = Script::new(plan).run(|_| FINE);
        (
            ran.commands
                .iter()
                .map(|(at, _)| at - 30)
                .collect::<Vec<_>>(),
            ran.record,
        )
    };
    assert_eq!(steps(&[0.02, 0.05, 0.1]).0, [0, 20, 40, 60]);
    // The first request of this step is injected after 25 s.
    assert_eq!(steps(&[0.004, 0.05, 0.1]).0, [0, 30, 40, 60]);
    let (times, stuck) = steps(&[0.05, 0.0001, 0.1]);
    assert_eq!((times, stuck.exit_code()), (vec![0, 20, 60], 3));
    assert_says(&stuck.hypotheses[0].note, "only step 2 of 3");
}

#[test]
fn an_injection_that_ends_early_is_still_rolled_back_at_the_end() {
    let mut plan = drill();
    plan.injection.length = Some(secs(15));
    let ran = Script::new(plan).run(fail_injected);
    assert_eq!(
        ran.commands[1..],
        [(45, Command::EndInjection), (90, Command::RollBack)]
    );
}

#[test]
fn each_part_of_the_rollback_check_can_fail_it() {
    let unconfirmed = Script {
        confirms_stop: false,
        ..Script::new(drill())
    }
    .run(fail_injected)
    .record;
    let rising = Script {
        stop_works: false,
        ..Script::new(drill())
    }
    .run(|_| FINE)
    .record;
    let slow = run(drill(), |request| {
        if request.at < 30.0 {
            FINE
        } else {
            Some((13, Outcome::Ok))
        }
    });
    let failing = run(drill(), |request| {
        if request.at > 30.0 && request.number % 25 == 0 {
            FAILS
        } else {
            FINE
        }
    });
    let given_up = Script {
        confirms_stop: false,
        ..Script::new(drill())
    }
    .with(95, Input::StopFailed("403".into()))
    .run(fail_injected)
    .record;
    let cases = [
        (unconfirmed, "not confirmed off"),
        (rising, "still rises"),
        (slow, "p99 13ms (limit 12.5ms)"),
        (failing, "errors 4% (limit 1%)"),
        (given_up, "403"),
    ];
    for (record, reason) in cases {
        assert_says(&record.rollback.failure, reason);
        assert_eq!(
            (
                record.status,
                record.exit_code(),
                record.rollback.recovered_s
            ),
            (Status::RollbackFailed, 5, None)
        );
    }
}

#[test]
fn a_period_shorter_than_the_usual_latency_still_shows_that_it_has_not_recovered() {
    let status = |slowest| {
        let mut plan = drill();
        plan.snapshot_every = secs(1);
        let millis = |at: f64, number: u64| {
            if at > 30.0 && number % 2 == 1 {
                slowest
            } else {
                900
            }
        };
        run(plan, |request| {
            Some((millis(request.at, request.number), Outcome::Ok))
        })
        .status
    };
    assert_eq!(
        [900, 8_000].map(status),
        [Status::Completed, Status::RollbackFailed]
    );
}

#[test]
fn a_guard_keeps_seeing_requests_that_hung_thousands_of_requests_ago() {
    let mut plan = guarded(guard("web", None, "p99 > 45s"));
    plan.topology.rate = 200.0;
    let record = run(plan, |request| {
        if (0.0..1.0).contains(&request.at) {
            None
        } else {
            FINE
        }
    });
    assert_eq!(record.rollback.started_s, Some(50.0));
}

#[test]
fn it_is_an_incident_only_if_the_affected_limit_is_passed_and_the_rollback_fails() {
    let status = |limit, stop_works| {
        let plan = guarded(guard("web", None, &format!("affected > {limit}")));
        Script {
            stop_works,
            ..Script::new(plan)
        }
        .run(fail_injected)
        .record
        .status
    };
    // 30 are injected in the drill, and 15 more during a rollback that does nothing.
    assert_eq!(
        [status(10, true), status(40, false), status(50, false)],
        [Status::Stopped, Status::Incident, Status::RollbackFailed]
    );
}

#[test]
fn a_stop_during_the_baseline_or_at_its_very_end_injects_nothing() {
    for (at, input, code) in [
        (5, Input::Signal("SIGINT".into()), 4),
        (30, Input::KillSwitch, 4),
        (30, Input::Error("disk".into()), 2),
    ] {
        let ran = Script::new(drill()).with(at, input).run(fail_injected);
        assert_eq!(
            (
                ran.commands,
                ran.record.rollback.count,
                ran.record.exit_code()
            ),
            (vec![], 0, code)
        );
    }
}

#[test]
fn a_start_that_the_injector_refused_is_not_rolled_back() {
    let ran = Script::new(drill())
        .with(31, Input::StartRefused("409".into()))
        .run(|_| FINE);
    assert_eq!(
        (
            ran.commands.len(),
            ran.record.rollback.count,
            ran.record.exit_code()
        ),
        (1, 0, 2)
    );
}

fn stop_input() -> impl Strategy<Value = Input> {
    proptest::sample::select(vec![
        Input::Tick,
        Input::KillSwitch,
        Input::Signal("SIGTERM".into()),
        Input::Error("broken".into()),
        Input::Refuse(vec!["late".into()]),
        Input::InjectionOff,
        Input::StopFailed("refused".into()),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    /// Times lie on the snapshot grid, so inputs often coincide with each other, with the guard,
    /// with ramp steps and with the watchdog.
    #[test]
    fn in_any_order_of_stops_rollback_runs_once_and_nothing_is_injected_after_it(
        mut inputs in proptest::collection::vec(((3..11u64).prop_map(|step| step * 10), stop_input()), 0..6),
        limit in 0..40u32,
        length in proptest::option::of(1..7u64),
        confirms_stop: bool,
    ) {
        let mut plan = guarded(guard("web", None, &format!("affected > {limit}")));
        plan.topology.rate = 2.0;
        (plan.injection.ratios, plan.injection.length) = (vec![0.2, 0.5, 1.0], length.map(|steps| secs(steps * 10)));
        inputs.sort_by_key(|(at, _)| *at);
        let erred = inputs.iter().any(|(_, input)| matches!(input, Input::Error(_)));
        let ran = Script { inputs, confirms_stop, ..Script::new(plan) }.run(|_| FINE);

        let rollbacks = ran.commands.iter().filter(|(_, command)| *command == Command::RollBack).count();
        prop_assert_eq!(rollbacks, usize::from(!ran.commands.is_empty()));
        prop_assert_eq!(ran.record.rollback.count as usize, rollbacks);
        if let Some(&(at, last)) = ran.commands.last() {
            prop_assert_eq!(last, Command::RollBack);
            prop_assert!(at <= 90);
        }
        prop_assert!(!erred || ran.record.exit_code() != 0);
    }
}
