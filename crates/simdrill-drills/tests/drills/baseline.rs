//! What the baseline measured outranks what the file says.

use std::time::UNIX_EPOCH;

use simdrill_drills::internal::{Drill, Fault, Machine, Record, Setup, Status, StoppedBy};

use crate::fixture::{FAILS, FINE, assert_says, drill, fail_injected, guard, run, secs};
use crate::scrapes::{self, Harm, buckets};

#[track_caller]
fn assert_refused(record: &Record, reason: &str) {
    assert_says(&record.refusals, reason);
    assert_eq!((record.exit_code(), record.affected), (2, 0));
}

/// The test tenant sends one request a second, and each that is injected fails.
fn quiet_tenant(min_samples: u64, baseline: u64) -> Record {
    let mut plan = drill();
    (plan.topology.rate, plan.injection.ratios, plan.baseline) = (2.0, vec![1.0], secs(baseline));
    plan.guards = vec![guard("web", Some("test"), "errors > 70%")];
    plan.guards[0].min_samples = min_samples;
    run(plan, fail_injected)
}

#[test]
fn a_guard_that_would_get_its_samples_too_late_refuses_the_drill_and_its_advice_arms_it() {
    // After a long baseline it has 100 samples at once, but most stay good ones to the end.
    for baseline in [30, 120] {
        assert_refused(
            &quiet_tenant(100, baseline),
            "at the measured 1/s, its 100 samples take 100s, and it needs them within 30s; set `min_samples = 21`",
        );
    }
    assert_refused(&quiet_tenant(21, 5), "needs them within 15s");
    assert_eq!(quiet_tenant(21, 30).rollback.started_s, Some(20.0));
}

#[test]
fn a_guard_is_armed_by_the_measured_rate_and_not_by_the_files() {
    let mut plan = drill();
    plan.guards = vec![guard("web", Some("test"), "errors > 50%")];
    let record = scrapes::run(plan, |scrape| {
        if scrape.probe.tenant.is_some() {
            scrape.slice().finished = Some(1);
        }
    });
    assert_refused(&record, "is not armed: at the measured 1/s");
    assert_says(
        &record.warnings,
        "measured 1/s at db [test], where [traffic] gives 10/s",
    );
    assert_says(
        &record.warnings,
        "at the measured traffic, only about 3 requests",
    );
}

#[test]
fn a_guard_that_goes_blind_because_its_requests_hang_stops_the_drill() {
    let mut plan = drill();
    plan.guards = vec![guard("web", Some("test"), "errors > 50%")];
    let live = scrapes::run(plan.clone(), |scrape| {
        if scrape.probe.tenant.is_some() && scrape.at > 0 {
            (scrape.slice().finished, scrape.slice().in_flight) =
                (Some(0), Some(10 * scrape.at as u64));
        }
    });
    let rehearsed = run(plan, |request| {
        if request.at > 0.0 && request.number % 2 == 0 {
            None
        } else {
            FINE
        }
    });
    for record in [live, rehearsed] {
        assert_says(
            &record.stop_reason,
            "sees requests only as they end, and none did",
        );
        assert_eq!(record.rollback.started_s, Some(20.0));
    }
}

#[test]
fn traffic_far_above_the_files_is_refused_and_a_little_above_sets_the_blast_radius() {
    let planned_at = |rate| {
        let mut plan = drill();
        plan.topology.rate = rate;
        scrapes::run(plan, |_| {})
    };
    assert_refused(&planned_at(2.0), "would inject about 60 requests and not 3");
    let radius = planned_at(25.0).header.blast_radius;
    assert_eq!(
        (radius.requests.round(), radius.planned),
        (60.0, Some(37.5))
    );
}

#[test]
fn the_blast_radius_counts_the_retries_that_the_fault_causes() {
    let requests = |fault: &str, ratio| {
        let mut plan = drill();
        (plan.injection.fault, plan.injection.ratios) = (fault.parse().unwrap(), vec![ratio]);
        plan.topology.calls[0].attempts = 3;
        Machine::new(plan, Setup::simulated())
            .record()
            .header
            .blast_radius
            .requests
    };
    // The tenant sends 600 requests, and the call's deadline is 300 ms.
    assert_eq!(
        [
            ("error:503", 1.0),
            ("blackhole", 0.5),
            ("delay:500", 0.5),
            ("delay:100", 0.5)
        ]
        .map(|(fault, ratio)| requests(fault, ratio)),
        [1800.0, 525.0, 525.0, 300.0]
    );
}

#[test]
fn a_drill_that_injects_far_past_its_blast_radius_stops_with_no_guard_on_that() {
    let mut plan = drill();
    (plan.injection.fault, plan.injection.ratios) = (Fault::Error(503), vec![0.001]);
    // The scripted injector hits a request every two seconds, whatever the ratio.
    let record = scrapes::run(plan, |_| {});
    assert_eq!(record.stopped_by, Some(StoppedBy::Guard));
    assert_says(
        &record.stop_reason,
        "far past the blast radius of about 1.2",
    );
}

#[test]
fn an_unhealthy_baseline_is_refused_in_a_rehearsal_and_live() {
    assert_refused(
        &run(drill(), |_| FAILS),
        "unhealthy: 100% of the requests at web failed",
    );
    let cases: [(Harm, &str); _] = [
        (
            |scrape| scrape.slice().errors = Some(3),
            "15% of the requests at web failed",
        ),
        (
            |scrape| scrape.slice().errors = Some(if scrape.at > -10 { 5 } else { 0 }),
            "25% of the requests at web",
        ),
        (
            |scrape| {
                scrape.slice().errors = Some(if scrape.probe.tenant.is_some() { 20 } else { 0 })
            },
            "100% of the requests at db [test]",
        ),
        (
            |scrape| scrape.slice().unhealthy_checks = Some(u64::from(scrape.at > -3)),
            "health checks of web failed",
        ),
        (
            |scrape| drop(scrape.slice.take_if(|_| scrape.at < -10)),
            "measured for only 11s",
        ),
    ];
    for (harm, reason) in cases {
        assert_refused(&scrapes::run(drill(), harm), reason);
    }
}

#[test]
fn a_policy_can_allow_a_baseline_with_errors_but_not_a_guard_that_they_put_past_all() {
    let with_guard = |when| {
        let mut plan = drill();
        (plan.policy.max_baseline_errors, plan.guards) = (0.3, vec![guard("web", None, when)]);
        run(
            plan,
            |request| if request.number % 4 == 1 { FAILS } else { FINE },
        )
    };
    let allowed = with_guard("errors > 2x baseline");
    assert_eq!(
        (allowed.refusals.len(), allowed.header.policy.join("")),
        (0, "max_baseline_errors = 30%".into())
    );
    assert_refused(
        &with_guard("errors > 5x baseline"),
        "can never fire: the baseline is 25% and the limit 125%",
    );
    assert_refused(&with_guard("errors > 5%"), "is already passed");
}

#[test]
fn the_starters_placeholder_names_may_rehearse_but_not_run_live() {
    let plan = || -> Drill {
        let mut plan = drill();
        plan.observer = "A second person\u{2019}s name".into();
        plan
    };
    assert_eq!(run(plan(), fail_injected).status, Status::Completed);
    let live = Machine::new(plan(), Setup::live(UNIX_EPOCH)).into_record();
    assert_refused(&live, "`observer` is still the placeholder");
}

#[test]
fn a_bucket_is_never_printed_as_a_measurement() {
    let mut plan = drill();
    plan.guards = vec![guard("web", None, "p99 > 400ms")];
    plan.hypotheses[0].that = "p99 < 50ms".parse().unwrap();
    let record = scrapes::run(plan, |scrape| {
        if (1..=10).contains(&scrape.at) {
            scrape.slice().buckets = buckets([0, 0, 20, 0]);
        }
    });
    let text = [format!("{record}{}", record.timeline)];
    for part in [
        "fired at 100ms to 1s, a histogram bucket that includes its limit",
        "(limit 400ms, baseline 10ms to 100ms, FIRED at 100ms to 1s)",
        "p99 < 50ms: 100ms to 1s (95%",
        "baseline   web: p99 10ms to 100ms",
        "observe    web: p99 100ms to 1s",
        "drained, p99 10ms to 100ms",
    ] {
        assert_says(&text, part);
    }
}

#[test]
fn the_kill_switchs_place_is_in_the_record_and_told_at_the_start() {
    let mut plan = drill();
    plan.kill_switch.as_mut().unwrap().host = Some("box".into());
    let record = Machine::new(plan, Setup::live(UNIX_EPOCH)).into_record();
    assert_eq!(record.header.kill_switch.unwrap().host.unwrap(), "box");
    assert_says(
        &[record.timeline.to_string()],
        "kill switch: create stop on box",
    );
}

#[test]
fn a_few_requests_that_fit_the_file_do_not_lower_its_blast_radius() {
    let mut plan = drill();
    plan.topology.rate = 0.2;
    // The file leads one to expect three requests from the tenant.
    let record = scrapes::run(plan, |scrape| {
        if scrape.probe.tenant.is_some() {
            scrape.slice().finished = Some(u64::from(scrape.at == -5));
        }
    });
    let radius = record.header.blast_radius;
    assert_eq!(
        (radius.rate, radius.tenant_share, radius.planned),
        (0.2, 0.5, None)
    );
}
