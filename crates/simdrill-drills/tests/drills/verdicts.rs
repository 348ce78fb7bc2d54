use simdrill_drills::internal::Verdict::{Holds, Insufficient, Refuted};
use simdrill_drills::internal::{Drill, Finding, Input, Outcome, Verdict};

use crate::fixture::{
    FAILS, FINE, Fate, Request, Script, assert_says, drill, fail_injected, hypothesis, run, secs,
};
use crate::queue::{TRUE_P99_MS, drill_on_queue};

fn claiming(claims: &[&str]) -> Drill {
    let mut drill = drill();
    drill.hypotheses = claims
        .iter()
        .map(|that| hypothesis("web", None, that))
        .collect();
    drill
}

fn judge(that: &str, fate: impl Fn(Request) -> Fate) -> Finding {
    run(claiming(&[that]), fate).hypotheses.remove(0)
}

fn verdicts(findings: &[Finding]) -> Vec<Verdict> {
    findings.iter().map(|finding| finding.verdict).collect()
}

#[test]
fn sixty_clean_samples_do_not_prove_under_one_percent_but_six_hundred_do() {
    let with_rate = |rate| {
        let mut plan = claiming(&["errors < 1%"]);
        plan.topology.rate = rate;
        plan.rollback.as_mut().unwrap().within = secs(60);
        let record = run(plan, |_| FINE);
        (
            record.hypotheses[0].samples,
            record.hypotheses[0].verdict,
            record.exit_code(),
        )
    };
    assert_eq!(
        [1.0, 10.0].map(with_rate),
        [(60, Insufficient, 3), (600, Holds, 0)]
    );
}

#[test]
fn every_metric_can_hold_be_refuted_and_be_undecided() {
    let fate = |request: Request| {
        Some((
            1 + request.number * 37 % 100,
            if request.injected {
                Outcome::DeadlineExceeded
            } else {
                Outcome::Ok
            },
        ))
    };
    for claims in [
        ["p50 < 60ms", "p50 < 40ms", "p50 < 51ms"],
        ["p99 > 90ms", "p99 > 110ms", "p99 > 99ms"],
        ["mean < 70ms", "mean < 35ms", "mean < 51ms"],
        ["errors < 8%", "errors < 1%", "errors < 2.6%"],
        [
            "deadline_exceeded > 1%",
            "deadline_exceeded > 5%",
            "deadline_exceeded > 2.4%",
        ],
        ["goodput > 17", "goodput > 22", "goodput > 19.4"],
        [
            "p50 < 2x baseline",
            "p50 < 0.5x baseline",
            "p50 < 1.05x baseline",
        ],
    ] {
        let findings = run(claiming(&claims), fate).hypotheses;
        assert_eq!(
            verdicts(&findings),
            [Holds, Refuted, Insufficient],
            "{findings:#?}"
        );
    }
}

#[test]
fn evenly_spread_failures_get_wilsons_interval_and_no_narrower() {
    // 30 of 1,200, by the formula with continuity correction.
    let (low, high) = judge("errors < 5%", fail_injected).interval.unwrap();
    assert_eq!(format!("{low:.4} {:.4}", high.unwrap()), "0.0172 0.0359");
}

#[test]
fn failures_in_one_burst_prove_less_than_as_many_spread_out() {
    let burst = judge("errors < 8%", |request| {
        if (20.0..21.5).contains(&request.at) {
            FAILS
        } else {
            FINE
        }
    });
    assert_eq!((burst.value, burst.verdict), (Some(0.025), Insufficient));
    assert_eq!(judge("errors < 8%", fail_injected).verdict, Holds);
}

#[test]
fn a_request_that_never_finishes_is_neither_fast_nor_a_success() {
    let fate = |request: Request| if request.injected { None } else { FINE };
    let findings = run(
        claiming(&[
            "p99 < 1s",
            "p99 < 1h",
            "mean < 1h",
            "errors < 1%",
            "p90 < 1s",
        ]),
        fate,
    )
    .hypotheses;
    assert_eq!(
        verdicts(&findings),
        [Refuted, Insufficient, Insufficient, Insufficient, Holds]
    );
}

#[test]
fn a_rejection_is_an_error_and_does_not_flatter_latency() {
    let fate = |request: Request| {
        Some(if request.at < 0.0 || request.number.is_multiple_of(4) {
            (100, Outcome::Ok)
        } else {
            (0, Outcome::Rejected)
        })
    };
    assert_eq!(
        [
            judge("p50 < 50ms", fate).value,
            judge("errors < 1%", fate).value
        ],
        [Some(100.0), Some(0.75)]
    );
}

#[test]
fn a_request_belongs_to_the_window_in_which_it_arrived() {
    let windowed = |id: &str, start, end| {
        let mut hypothesis = hypothesis("web", None, "errors < 5%");
        hypothesis.id = id.into();
        hypothesis.window = Some(secs(start)..secs(end));
        hypothesis
    };
    let mut plan = drill();
    plan.hypotheses = vec![windowed("early", 0, 20), windowed("late", 20, 60)];
    let record = run(plan, |request| {
        if (10.0..20.0).contains(&request.at) && request.number % 2 == 0 {
            Some((15_000, Outcome::Error))
        } else {
            FINE
        }
    });
    assert_eq!(
        [record.hypotheses[0].value, record.hypotheses[1].value],
        [Some(0.25), Some(0.0)]
    );
}

#[test]
fn a_drill_that_stopped_early_refutes_but_confirms_only_a_window_that_had_ended() {
    let mut plan = claiming(&[
        "errors < 50%",
        "errors < 0.5%",
        "affected < 1000",
        "affected > 1000",
        "errors < 40%",
        "errors < 30%",
    ]);
    plan.hypotheses[4].window = Some(secs(0)..secs(40));
    plan.hypotheses[5].window = Some(secs(50)..secs(60));
    let record = Script::new(plan)
        .with(70, Input::KillSwitch)
        .run(fail_injected)
        .record;
    assert_eq!(
        verdicts(&record.hypotheses),
        [
            Insufficient,
            Refuted,
            Insufficient,
            Insufficient,
            Holds,
            Insufficient
        ]
    );
    assert_eq!(record.exit_code(), 4);
}

#[test]
fn without_an_injected_request_nothing_holds() {
    let mut plan = drill();
    plan.injection.ratios = vec![0.0001];
    let record = run(plan, |_| FINE);
    assert_eq!(
        (verdicts(&record.hypotheses), record.exit_code()),
        (vec![Insufficient; 3], 3)
    );
    assert_says(&record.hypotheses[1].note, "no request was injected");
}

#[test]
fn counts_are_exact_and_leave_out_the_baseline() {
    let mut script = Script::new(drill());
    let data = script.machine.measurements();
    let [web, db] = ["web", "db"].map(|name| data.watch(&name.into()).unwrap());
    (1..29).for_each(|second| data.check_ended(secs(second), web, second != 5));
    // This one ends at the very instant that the baseline does.
    data.check_ended(secs(30), web, false);
    data.check_ended(secs(35), db, false);
    data.breaker_opened(secs(40), &"web->db".into());
    let record = script.run(fail_injected).record;
    assert_eq!(
        (verdicts(&record.hypotheses), record.exit_code()),
        (vec![Holds, Refuted, Holds], 1)
    );
    assert_eq!(record.hypotheses[1].interval, Some((1.0, Some(1.0))));
}

#[test]
fn a_hypothesis_that_holds_only_by_dilution_is_insufficient() {
    let mut plan = claiming(&["errors < 15%", "errors < 50%"]);
    (plan.injection.ratios, plan.guards[0].when) = (vec![0.2], "affected > 500".parse().unwrap());
    let findings = run(plan, fail_injected).hypotheses;
    assert_eq!(verdicts(&findings), [Insufficient, Holds]);
    assert_says(
        &findings[0].note,
        "only by dilution: for test alone, errors is 20%",
    );
    assert_says(&findings[0].note, "add `tenant = \"test\"`");
    assert_eq!(findings[1].note, None);
}

#[test]
fn a_service_that_was_never_checked_has_not_been_shown_healthy() {
    let mut plan = drill();
    plan.hypotheses = vec![hypothesis("db", None, "unhealthy_checks == 0")];
    let finding = run(plan, fail_injected).hypotheses.remove(0);
    assert_eq!((finding.verdict, finding.samples), (Insufficient, 0));
    assert_says(&finding.note, "no health check");
}

/// `errors < 50%` in a window, when no request fails.
fn judge_window(start: u64, end: u64, change: impl FnOnce(&mut Script), ratios: &[f64]) -> Finding {
    let mut plan = claiming(&["errors < 50%"]);
    plan.hypotheses[0].window = Some(secs(start)..secs(end));
    plan.guards[0].when = "affected > 5000".parse().unwrap();
    plan.injection.ratios = ratios.into();
    let mut script = Script::new(plan);
    change(&mut script);
    script.run(|_| FINE).record.hypotheses.remove(0)
}

#[test]
fn nothing_holds_in_a_window_that_the_fault_spared_unless_a_breaker_did_that() {
    // At this ratio, requests are injected at 25 s and at 50 s.
    assert_eq!(judge_window(20, 40, |_| {}, &[0.004]).verdict, Holds);
    let spared = judge_window(30, 45, |_| {}, &[0.004]);
    assert_eq!(spared.verdict, Insufficient);
    assert_says(&spared.note, "no request was injected in its window");
    let open = |script: &mut Script| {
        script
            .machine
            .measurements()
            .breaker_opened(secs(56), &"web->db".into())
    };
    assert_eq!(judge_window(30, 45, open, &[0.004]).verdict, Holds);
}

#[test]
fn nothing_holds_for_a_ramp_step_that_came_late_or_injected_nothing() {
    // The second step is due at 20 s and begins at 30 s.
    let late = judge_window(20, 30, |_| {}, &[0.004, 0.5, 0.6]);
    let empty = judge_window(0, 60, |_| {}, &[0.05, 0.0001]);
    assert_eq!([late.verdict, empty.verdict], [Insufficient; 2]);
    assert_says(&late.note, "only step 1 of 3");
    assert_says(&empty.note, "step 2 of the ramp injected no request");
    assert_eq!(
        judge_window(20, 30, |_| {}, &[0.05, 0.5, 0.6]).verdict,
        Holds
    );
}

#[test]
fn a_latency_that_holds_over_failed_requests_says_so() {
    let finding = judge(
        "p99 < 1s",
        |request| if request.at > 0.0 { FAILS } else { FINE },
    );
    assert_eq!(finding.verdict, Holds);
    assert_says(&finding.note, "100% of these requests failed");
    assert_eq!(judge("p99 < 1s", fail_injected).note, None);
}

#[test]
fn a_breaker_keeps_a_claim_from_holding_only_if_it_was_open_for_long_enough_in_the_window() {
    let verdict = |open_for, from| {
        let mut plan = drill();
        plan.topology.calls[0].breaker = Some(secs(open_for));
        plan.hypotheses = vec![hypothesis("web->db", None, "deadline_exceeded < 10%")];
        plan.hypotheses[0].window = Some(secs(from)..secs(60));
        let mut script = Script::new(plan);
        (script.machine.measurements()).breaker_opened(secs(35), &"web->db".into());
        script.run(fail_injected).record.hypotheses[0].verdict
    };
    assert_eq!(
        [
            verdict(20, 0),
            verdict(20, 10),
            verdict(20, 30),
            verdict(1, 0)
        ],
        [Insufficient, Insufficient, Holds, Holds]
    );
}

/// The `calibration` example does the same over 1,000 seeds.
#[test]
fn verdicts_on_a_busy_queue_are_calibrated() {
    let claims = [0.9, 1.1, 2.0].map(|factor| format!("p99 < {:.1}ms", TRUE_P99_MS * factor));
    let drills: Vec<_> = (0..20)
        .map(|seed| verdicts(&drill_on_queue(seed, 300, &claims).hypotheses))
        .collect();
    let count = |claim: usize, verdict| {
        drills
            .iter()
            .filter(|drill| drill[claim] == verdict)
            .count()
    };
    assert!(
        count(0, Holds) <= 1 && count(1, Refuted) <= 1 && count(2, Holds) >= 18,
        "{drills:?}"
    );
}
