use std::time::{Duration, UNIX_EPOCH};

use simdrill_drills::internal::{Drill, Fault, Level, Machine, Record, Setup, Status};

use crate::fixture::{Script, assert_says, drill, fail_injected, guard, hypothesis, run, secs};

type Change = fn(&mut Drill);

fn preflight(change: impl FnOnce(&mut Drill)) -> Record {
    let mut drill = drill();
    change(&mut drill);
    Machine::new(drill, Setup::simulated()).into_record()
}

fn release(drill: &mut Drill, seconds_from_start: i64) {
    let at = |offset| UNIX_EPOCH + secs(1_000_000u64.saturating_add_signed(offset));
    (drill.start, drill.releases) = (Some(at(0)), vec![at(seconds_from_start)]);
}

fn via(drill: &mut Drill, service: &str) {
    drill.kill_switch.as_mut().unwrap().via = Some(service.into());
}

#[test]
fn a_sound_drill_draws_no_remark_and_its_blast_radius_is_the_product() {
    let Record {
        header,
        refusals,
        warnings,
        ..
    } = preflight(|_| {});
    assert_eq!((refusals, warnings), (vec![], vec![]));
    assert_eq!(header.blast_radius.requests, 20.0 * 0.5 * 0.05 * 60.0);
}

#[test]
fn each_unsafe_plan_is_refused_for_that_reason_alone_and_injects_nothing() {
    let cases: [(Change, &str); _] = [
        (
            |drill| drill.topology.tenants[0].share = 0.0,
            "test sends no traffic",
        ),
        (
            |drill| {
                drill.topology.calls[0].deadline = None;
                drill
                    .hypotheses
                    .push(hypothesis("web", None, "deadline_exceeded < 1%"));
            },
            "web has no deadline to exceed",
        ),
        (
            |drill| {
                (drill.topology.rate, drill.guards[0].min_samples) = (1e4, 900_000);
                drill.snapshot_every = Duration::from_millis(20);
            },
            "lower `min_samples`",
        ),
        (
            |drill| (drill.operator, drill.observer) = ("Jos\u{e9}".into(), "JOSE\u{301}".into()),
            "the observer is the operator",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "errors > 100%")],
            "can never fire",
        ),
        (
            |drill| drill.snapshot_every = secs(60),
            "no guard could fire before the end",
        ),
        (|drill| drill.duration = None, "no end time"),
        (|drill| drill.hypotheses.clear(), "no hypothesis"),
        (|drill| drill.guards.clear(), "no guard"),
        (|drill| drill.kill_switch = None, "no kill switch"),
        (|drill| drill.rollback = None, "no rollback"),
        (
            |drill| drill.observer = " ANA ".into(),
            "the observer is the operator",
        ),
        (|drill| drill.observer.clear(), "no observer"),
        (
            |drill| drill.duration = Some(secs(301)),
            "over the limit of 5m",
        ),
        (
            |drill| drill.policy.max_level = Level::L0,
            "level L1, above the limit of L0",
        ),
        (
            |drill| drill.injection.tenant = Some("public".into()),
            "public, not a test tenant",
        ),
        (
            |drill| drill.injection.tenant = None,
            "all tenants, not a test tenant",
        ),
        (|drill| release(drill, -1800), "within 30 minutes"),
        (|drill| release(drill, 30), "within 30 minutes"),
        (|drill| release(drill, 60 + 1800), "within 30 minutes"),
        (|drill| via(drill, "db"), "depends on the target"),
        (|drill| via(drill, "web"), "depends on the target"),
        (
            |drill| drill.rehearsal.rollback_takes = secs(31),
            "over the limit of 30s",
        ),
        (
            |drill| drill.injection.target = "dbb".into(),
            "unknown service `dbb`; the nearest is `db`",
        ),
        (
            |drill| drill.guards.push(guard("db->web", None, "errors > 5%")),
            "unknown call `db->web`",
        ),
        (
            |drill| drill.hypotheses[0].probe.tenant = Some("tset".into()),
            "unknown tenant `tset`",
        ),
        (
            |drill| drill.injection.target = "ops".into(),
            "no call leads",
        ),
        (
            |drill| drill.topology.calls[0].breaker = None,
            "has no breaker",
        ),
        (
            |drill| drill.hypotheses[0].window = Some(secs(30)..secs(61)),
            "within `duration`",
        ),
        (
            |drill| drill.hypotheses[1].id = drill.hypotheses[0].id.clone(),
            "two hypotheses",
        ),
        (
            |drill| drill.hypotheses[1].probe.tenant = Some("test".into()),
            "not counted by tenant",
        ),
        (|drill| drill.injection.ratios.clear(), "`ratio`"),
        (|drill| drill.baseline = Duration::ZERO, "no baseline"),
        (|drill| drill.baseline = Duration::MAX, "over 7 days"),
        (
            |drill| drill.snapshot_every = Duration::ZERO,
            "`snapshot_every` is too short",
        ),
    ];
    for (change, reason) in cases {
        let mut plan = drill();
        change(&mut plan);
        let ran = Script::new(plan).run(fail_injected);
        assert_says(&ran.record.refusals, reason);
        assert_eq!(ran.record.refusals.len(), 1, "{:?}", ran.record.refusals);
        assert_eq!((ran.record.exit_code(), ran.commands), (2, vec![]));
    }
}

#[test]
fn a_plan_just_inside_each_limit_is_allowed() {
    let cases: [Change; _] = [
        |drill| {
            let claim = |of| {
                let mut hypothesis = hypothesis(of, None, "deadline_exceeded < 1%");
                hypothesis.id = format!("{of} in time");
                hypothesis
            };
            drill.hypotheses = ["web", "web->db", "db"].map(claim).into();
        },
        |drill| drill.duration = Some(secs(300)),
        |drill| release(drill, -1801),
        |drill| release(drill, 60 + 1801),
        |drill| via(drill, "ops"),
        |drill| drill.rehearsal.rollback_takes = secs(30),
    ];
    for change in cases {
        assert_eq!(preflight(change).refusals, [""; 0]);
    }
}

#[test]
fn every_problem_is_listed_at_once_and_a_policy_that_allows_them_is_recorded() {
    let mut plan = drill();
    plan.duration = Some(secs(600));
    (
        plan.injection.fault,
        plan.injection.tenant,
        plan.injection.ratios,
    ) = (Fault::Outage, None, vec![1.0]);
    assert_eq!(preflight(|drill| *drill = plan.clone()).refusals.len(), 3);

    (
        plan.policy.max_duration,
        plan.policy.max_level,
        plan.policy.any_tenant,
    ) = (secs(600), Level::L3, true);
    let record = Machine::new(plan, Setup::simulated()).into_record();
    assert_eq!(record.refusals, [""; 0]);
    assert_eq!(
        record.header.policy,
        ["max_duration = 10m", "max_level = L3", "any_tenant = true"]
    );
}

#[test]
fn the_blast_radius_and_the_kill_switch_follow_calls_through_other_services() {
    let preflight = preflight(|drill| {
        let call = drill.topology.calls[0].clone();
        drill.topology.services.push("cache".into());
        for (from, to) in [("web", "ops"), ("ops", "cache"), ("cache", "db")] {
            drill.topology.calls.push({
                let mut dependency = call.clone();
                dependency.from = from.into();
                dependency.to = to.into();
                dependency
            });
        }
        via(drill, "ops");
    });
    assert_eq!(preflight.header.blast_radius.requests, 60.0);
    assert_says(&preflight.refusals, "depends on the target");
}

#[test]
fn a_live_drill_checks_releases_against_the_real_time() {
    let mut plan = drill();
    release(&mut plan, 86_400);
    let status = |now| Machine::new(plan.clone(), Setup::live(now)).record().status;
    assert_eq!(status(plan.releases[0] - secs(600)), Status::Refused);
    assert_eq!(status(plan.start.unwrap()), Status::Interrupted);
}

#[test]
fn each_weak_plan_gets_its_warning_and_is_still_allowed() {
    let cases: [(Change, &str); _] = [
        (
            |drill| drill.injection.ratios = vec![0.005],
            "only about 3 requests",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "breaker_opens > 1")],
            "cannot fire: it counts one snapshot period at a time, and that holds at most 1",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "unhealthy_checks > 10")],
            "holds at most 10",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "p99 < 1ms")],
            "the wrong way",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "goodput > 1000")],
            "the wrong way",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "affected == 40")],
            "can step over",
        ),
        (
            |drill| {
                drill
                    .hypotheses
                    .push(hypothesis("web", None, "errors <= 100%"))
            },
            "no drill can refute it",
        ),
        (|drill| drill.hypotheses.truncate(2), "fewer than 3"),
        (
            |drill| {
                drill
                    .hypotheses
                    .extend((1..5).map(|n| hypothesis("web", None, &format!("mean < {n}s"))))
            },
            "more than 6",
        ),
        (|drill| drop(drill.hypotheses.remove(0)), "what users see"),
        (
            |drill| drop(drill.hypotheses.remove(1)),
            "a protection mechanism",
        ),
        (|drill| drop(drill.hypotheses.remove(2)), "liveness"),
        (|drill| drill.injection.ratios = vec![0.06], "above 5%"),
        (
            |drill| drill.guards = vec![guard("web", None, "affected > 5000")],
            "cannot fire: about 30",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "errors > 20%")],
            "cannot fire: injected requests are 2.5%",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "p50 > 5x baseline")],
            "cannot fire: injected",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "goodput < 5")],
            "cannot fire: injected",
        ),
        (
            |drill| drill.guards = vec![guard("web->db", None, "p99 > 1s")],
            "its 300ms deadline",
        ),
        (
            |drill| drill.guards = vec![guard("web", None, "affected > 20")],
            "tripped by the expected blast radius",
        ),
        (
            |drill| drill.guards = vec![guard("web", Some("test"), "errors > 2%")],
            "errors should reach 5%",
        ),
        (
            |drill| {
                (drill.injection.fault, drill.guards) = (
                    Fault::Delay(secs(1)),
                    vec![guard("web", None, "p99 > 200ms")],
                )
            },
            "p99 should reach 300ms",
        ),
        (
            |drill| {
                drill
                    .hypotheses
                    .push(hypothesis("web", Some("test"), "errors < 0.1%"))
            },
            "too few requests",
        ),
        (
            |drill| {
                drill
                    .hypotheses
                    .push(hypothesis("web", Some("test"), "p99.9 < 1s"))
            },
            "too few requests",
        ),
        (
            |drill| {
                drill
                    .hypotheses
                    .push(hypothesis("web", None, "errors < 3%"))
            },
            "even if every injected request failed",
        ),
        (
            |drill| drill.hypotheses.push(hypothesis("web", None, "p90 < 1s")),
            "even if every injected request failed",
        ),
        (
            |drill| drill.rollback.as_mut().unwrap().within = secs(5),
            "recovery will be unproven",
        ),
        (
            |drill| drill.injection.ratios = vec![0.01; 7],
            "the ramp will fall behind",
        ),
        (|drill| drill.releases = vec![UNIX_EPOCH], "without `start`"),
    ];
    for (change, warning) in cases {
        let preflight = preflight(change);
        assert_says(&preflight.warnings, warning);
        assert_eq!(preflight.refusals, [""; 0]);
    }
}

#[test]
fn a_count_guard_that_one_period_can_reach_draws_no_warning() {
    let guards =
        ["breaker_opens > 0", "unhealthy_checks >= 10"].map(|when| guard("web", None, when));
    assert_eq!(
        preflight(|drill| drill.guards = guards.into()).warnings,
        [""; 0]
    );
}

#[test]
fn a_dry_run_sets_the_limits_warns_of_a_tight_latency_guard_and_injects_nothing() {
    let mut plan = drill();
    plan.guards = ["p99 > 14ms", "p99 > 1.2x baseline", "p99 > 5x baseline"]
        .map(|when| guard("web", None, when))
        .into();
    let machine = Machine::new(plan.clone(), Setup::simulated().dry_run(true));
    let ran = Script {
        machine,
        ..Script::new(plan)
    }
    .run(fail_injected);
    assert_eq!(
        (ran.record.status, ran.record.exit_code(), ran.commands),
        (Status::Ready, 0, vec![])
    );
    let limits: Vec<_> = ran
        .record
        .guards
        .iter()
        .map(|guard| guard.limit.unwrap())
        .collect();
    assert_eq!(limits, [14.0, 12.0, 50.0]);
    let tight = ran
        .record
        .warnings
        .iter()
        .filter(|warning| warning.contains("within 1.5 times the baseline"));
    assert_eq!(tight.count(), 2);
}

#[test]
fn a_relative_guard_with_no_baseline_is_refused() {
    let mut plan = drill();
    plan.guards = vec![guard("ops", None, "p99 > 5x baseline")];
    assert_says(&run(plan, fail_injected).refusals, "has no baseline");
}
