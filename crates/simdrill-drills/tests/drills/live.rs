//! The machine on counters and histogram buckets, as a live runner feeds it.

use simdrill_drills::internal::Verdict::{Holds, Insufficient, Refuted};
use simdrill_drills::internal::{Fault, Record, Status, StoppedBy, Verdict};

use crate::fixture::{assert_says, drill, guard, hypothesis, secs};
use crate::scrapes::{Scrape, buckets, run};

fn verdicts(claims: &[&str], change: impl Fn(&mut Scrape)) -> Vec<Verdict> {
    let mut plan = drill();
    plan.hypotheses = claims
        .iter()
        .map(|that| hypothesis("web", None, that))
        .collect();
    run(plan, change)
        .hypotheses
        .iter()
        .map(|finding| finding.verdict)
        .collect()
}

#[test]
fn a_healthy_target_passes_and_the_record_has_its_real_times() {
    let record = run(drill(), |_| {});
    assert_eq!(
        (record.exit_code(), record.requests, record.injected),
        (0, 1200, 30)
    );
    let times = [record.header.start, record.header.planned_end, record.end].map(Option::unwrap);
    assert_eq!(
        times,
        ["00:00:30", "00:01:30", "00:02:00"].map(|time| format!("1970-01-01T{time}Z"))
    );
}

#[test]
fn a_bucket_decides_only_a_threshold_that_it_does_not_straddle() {
    let claims = [
        "p99 < 100ms",
        "p99 < 99ms",
        "p99 < 11ms",
        "p99 <= 10ms",
        "mean < 60ms",
    ];
    assert_eq!(
        verdicts(&claims, |_| {}),
        [Holds, Insufficient, Insufficient, Refuted, Holds]
    );
}

#[test]
fn a_gap_or_a_missing_series_is_never_a_pass() {
    let claims = ["errors < 5%", "p99 < 1s", "unhealthy_checks == 0"];
    assert_eq!(verdicts(&claims, |_| {}), [Holds; 3]);
    for second in [1, 25, 60] {
        assert_eq!(
            verdicts(&claims, |scrape| drop(
                scrape.slice.take_if(|_| scrape.at == second)
            )),
            [Insufficient; 3]
        );
    }
    assert_eq!(
        verdicts(&claims, |scrape| scrape.slice().buckets = None),
        [Holds, Insufficient, Holds]
    );
    assert_eq!(
        verdicts(&claims, |scrape| scrape.slice().errors =
            (scrape.at != 9).then_some(0)),
        [Insufficient, Holds, Holds]
    );
    assert_eq!(
        verdicts(&claims, |scrape| scrape.slice().unhealthy_checks = None),
        [Holds, Holds, Insufficient]
    );

    let uncounted = run(
        {
            let mut drill = drill();
            drill.guards = vec![guard("web", None, "errors > 5%")];
            drill
        },
        |scrape| scrape.injected = false,
    );
    assert_eq!(uncounted.exit_code(), 3);
    assert_says(
        &uncounted.hypotheses[0].note,
        "no series shows that any request was injected",
    );
}

#[test]
fn a_breaker_that_saw_no_call_has_not_been_shown_to_stay_closed() {
    let record = run(drill(), |scrape| {
        if scrape.probe.of == "web->db".into() {
            scrape.slice().finished = Some(0);
        }
    });
    assert_eq!(record.hypotheses[1].verdict, Insufficient);
}

#[test]
fn a_few_hung_requests_leave_the_mean_unbounded_but_a_wavering_gauge_does_not() {
    let verdict = |waiting| {
        verdicts(&["mean < 1s"], |scrape| {
            scrape.slice().in_flight = Some(if scrape.at > 50 { waiting } else { 2 })
        })[0]
    };
    assert_eq!([4, 8].map(verdict), [Holds, Insufficient]);
}

#[test]
fn requests_that_pile_up_unfinished_are_not_counted_as_fine() {
    let piling =
        |scrape: &mut Scrape| scrape.slice().in_flight = Some(2 * scrape.at.clamp(0, 60) as u64);
    assert_eq!(
        verdicts(
            &["errors < 5%", "p99 < 1s", "mean < 1s", "p50 < 1s"],
            piling
        ),
        [Insufficient, Insufficient, Insufficient, Holds]
    );
}

#[test]
fn a_blackhole_with_no_deadline_and_no_gauge_confirms_nothing() {
    let verdict = |deadline, in_flight| {
        let mut plan = drill();
        (plan.injection.fault, plan.topology.calls[0].deadline) = (Fault::Blackhole, deadline);
        run(plan, |scrape| scrape.slice().in_flight = in_flight).hypotheses[0].verdict
    };
    assert_eq!(
        [
            verdict(None, None),
            verdict(None, Some(0)),
            verdict(Some(secs(1)), None)
        ],
        [Insufficient, Holds, Holds]
    );
}

#[test]
fn a_baseline_past_the_last_bound_cannot_show_a_recovery() {
    let with_errors = |errors| {
        run(drill(), |scrape| {
            (scrape.slice().buckets, scrape.slice().errors) = (buckets([0, 0, 0, 20]), errors)
        })
    };
    assert_says(
        &with_errors(Some(0)).warnings,
        "last bound, so recovery is checked without it",
    );
    assert_says(&with_errors(None).refusals, "recovery could not be checked");
}

#[test]
fn a_guard_takes_the_lower_bound_of_the_baseline_and_the_upper_bound_of_what_it_sees() {
    let mut plan = drill();
    plan.guards = vec![guard("web", None, "p99 > 20x baseline")];
    let record = run(plan, |scrape| {
        if (11..=20).contains(&scrape.at) {
            scrape.slice().buckets = buckets([0, 19, 1, 0]);
        }
    });
    assert_eq!(
        (record.guards[0].limit, record.guards[0].value),
        (Some(200.0), Some(1000.0))
    );
    assert_eq!(
        (record.status, record.rollback.started_s),
        (Status::Stopped, Some(20.0))
    );
}

#[test]
fn a_latency_past_the_last_bound_fires_a_guard_and_the_record_still_reads_back() {
    let mut plan = drill();
    plan.guards = vec![guard("web", None, "p99 > 1m")];
    plan.hypotheses = vec![hypothesis("web", None, "p99 < 1s")];
    let record = run(plan, |scrape| {
        scrape.slice().buckets = buckets(if scrape.at > 0 {
            [0, 0, 0, 20]
        } else {
            [0, 20, 0, 0]
        })
    });
    assert_eq!(
        (record.guards[0].fired, record.hypotheses[0].verdict),
        (true, Refuted)
    );
    assert_eq!(
        serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(),
        record
    );
}

#[test]
fn two_missed_snapshots_in_a_row_stop_the_drill_but_two_apart_do_not() {
    let stopped_by = |missed: [i64; 2]| {
        let record = run(drill(), |scrape| {
            drop(
                scrape
                    .slice
                    .take_if(|_| scrape.at > 0 && missed.contains(&((scrape.at - 1) / 10))),
            )
        });
        (
            record.stopped_by.unwrap(),
            record.rollback.started_s.unwrap(),
        )
    };
    assert_eq!(
        [[1, 2], [1, 3]].map(stopped_by),
        [(StoppedBy::Guard, 30.0), (StoppedBy::Watchdog, 60.0)]
    );
}

#[test]
fn a_growing_backlog_with_no_completions_stops_the_drill_but_an_idle_service_does_not() {
    let stopped_by = |waiting| {
        let record = run(drill(), |scrape| {
            if (11..40).contains(&scrape.at) {
                (scrape.slice().finished, scrape.slice().in_flight) = (Some(0), Some(waiting));
            }
        });
        record.stopped_by.unwrap()
    };
    assert_eq!(
        [8, 0].map(stopped_by),
        [StoppedBy::Guard, StoppedBy::Watchdog]
    );
}

#[test]
fn a_target_that_goes_silent_has_not_recovered() {
    let no_slices = run(drill(), |scrape| {
        drop(scrape.slice.take_if(|_| scrape.at > 61))
    });
    assert_says(&no_slices.rollback.failure, "has a gap");
    let no_count = run(drill(), |scrape| scrape.injected = scrape.at <= 61);
    assert_says(&no_count.rollback.failure, "cannot be read");
}

#[test]
fn the_baseline_refuses_a_blind_guard_an_absent_tenant_and_a_guard_already_passed() {
    let plan = || {
        let mut drill = drill();
        drill.guards = vec![guard("web", None, "errors > 5%")];
        drill
    };
    let blind = run(plan(), |scrape| scrape.slice().errors = None);
    let absent = run(plan(), |scrape| {
        scrape.slice().finished = Some(if scrape.probe.tenant.is_some() { 0 } else { 20 })
    });
    let passed = run(plan(), |scrape| scrape.slice().errors = Some(2));
    for (record, reason) in [
        (blind, "has no series"),
        (absent, "no traffic from test"),
        (passed, "already passed"),
    ] {
        assert_says(&record.refusals, reason);
        assert_eq!((record.exit_code(), record.affected), (2, 0));
    }
}

#[test]
fn what_was_seen_refutes_whatever_the_gaps() {
    let restarting = |scrape: &mut Scrape| {
        let (from, to) = (scrape.slice().from, scrape.slice().to);
        if (21..=27).contains(&scrape.at) {
            *scrape.slice() = Default::default();
            (scrape.slice().from, scrape.slice().to) = (from, to);
            scrape.slice().unhealthy_checks = Some(1);
        }
        drop(scrape.slice.take_if(|_| scrape.at == 28));
    };
    let claims = [
        "unhealthy_checks == 0",
        "p50 < 5ms",
        "unhealthy_checks < 9",
        "unhealthy_checks > 9",
    ];
    assert_eq!(
        verdicts(&claims, restarting),
        [Refuted, Refuted, Insufficient, Insufficient]
    );
    let snapshots = run(drill(), restarting).series.remove(0).snapshots;
    let rates = [4, 5, 6].map(|period| (snapshots[period].load, snapshots[period].goodput));
    assert_eq!(
        rates,
        [
            (Some(20.0), Some(20.0)),
            (None, None),
            (Some(20.0), Some(20.0))
        ]
    );
}

#[test]
fn a_claim_on_all_traffic_does_not_hold_where_the_injected_few_could_not_have_refuted_it() {
    // 30 of 1,200 requests are injected, and no series tells the tenants apart at the entry.
    let unlabelled = |scrape: &mut Scrape| {
        let is_part = scrape.probe.tenant.is_some() && scrape.probe.of == "web".into();
        drop(scrape.slice.take_if(|_| is_part));
    };
    assert_eq!(
        verdicts(
            &["errors < 5%", "p90 < 1s", "errors < 1%", "p99 < 1s"],
            unlabelled
        ),
        [Insufficient, Insufficient, Holds, Holds]
    );
}

#[test]
fn a_breaker_that_the_file_leaves_out_still_keeps_a_claim_from_holding() {
    let finding = |change: fn(&mut Scrape)| {
        let mut plan = drill();
        plan.topology.calls[0].breaker = None;
        plan.hypotheses[0] = hypothesis("db", None, "errors < 5%");
        run(plan, change).hypotheses.remove(0)
    };
    assert_eq!(finding(|_| {}).verdict, Holds);
    let counted = finding(|scrape| scrape.slice().breaker_opens = Some(u64::from(scrape.at == 5)));
    let uncounted = finding(|scrape| {
        if scrape.at > 5 && scrape.probe.of == "db".into() {
            scrape.slice().finished = Some(2);
        }
    });
    assert_eq!([counted.verdict, uncounted.verdict], [Insufficient; 2]);
    assert_says(&counted.note, "the breaker of web->db opened");
    assert_says(&uncounted.note, "under half its usual part");
}

#[test]
fn scrapes_that_straddle_a_window_can_neither_dilute_it_nor_hide_its_end() {
    // Each slice may hold requests from the 4 s before it, and the window is the first 8 s.
    let verdict = |that: &str, failing: std::ops::RangeInclusive<i64>, blur: Option<u64>| {
        let mut drill = crate::fixture::drill();
        drill.hypotheses = vec![crate::fixture::hypothesis("web", Some("test"), that)];
        drill.hypotheses[0].window = Some(secs(0)..secs(8));
        let record = crate::scrapes::run(drill, |scrape| {
            let errors = if failing.contains(&scrape.at) { 20 } else { 0 };
            (scrape.slice().errors, scrape.slice().blur) = (Some(errors), blur.map(secs));
        });
        record.hypotheses[0].verdict
    };
    assert_eq!(verdict("errors < 75%", 5..=12, None), Verdict::Insufficient);
    assert_eq!(verdict("errors < 75%", 5..=12, Some(4)), Verdict::Refuted);
    assert_eq!(verdict("errors < 15%", 9..=12, None), Verdict::Holds);
    assert_eq!(
        verdict("errors < 15%", 9..=12, Some(4)),
        Verdict::Insufficient
    );
    assert_eq!(verdict("errors < 15%", 20..=24, Some(4)), Verdict::Holds);
}

#[test]
fn a_guard_sees_a_scrape_that_was_taken_before_one_snapshot_and_arrived_after_it() {
    let harms: [(&str, crate::scrapes::Harm); 3] = [
        ("errors > 5%", |scrape| scrape.slice().errors = Some(20)),
        ("breaker_opens > 0", |scrape| {
            scrape.slice().breaker_opens = Some(1)
        }),
        ("unhealthy_checks > 0", |scrape| {
            scrape.slice().unhealthy_checks = Some(1)
        }),
    ];
    for (when, harm) in harms {
        for second in 8..=12 {
            let mut plan = drill();
            plan.guards.push(guard("web", None, when));
            let record = run(plan, |scrape| {
                scrape.slice().age = secs(2);
                if scrape.at == second {
                    harm(scrape);
                }
            });
            assert!(record.guards.last().unwrap().fired, "{when} at {second}");
        }
    }
}

#[test]
fn a_failed_check_that_came_with_a_scrape_from_before_the_window_is_counted() {
    let verdict = |second| {
        verdicts(&["unhealthy_checks == 0"], |scrape| {
            scrape.slice().age = secs(2);
            scrape.slice().unhealthy_checks = Some(u64::from(scrape.at == second));
        })[0]
    };
    assert_eq!([-15, 0].map(verdict), [Holds, Refuted]);
}
