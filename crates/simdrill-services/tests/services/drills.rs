//! The injections, health checks and the rehearsal script, under the drill's machine.

use simdrill::{ms, secs};
use simdrill_drills::internal::{
    Drill, Guard, Hypothesis, Injection, KillSwitch, Level, Machine, Probe, Record, Rollback,
    Setup, Status, StoppedBy, Tenant,
};
use simdrill_services::internal::{RehearsalError, rehearse, topology};
use simdrill_services::{Call, Retry, System};

use crate::fixture::{DB, WEB, assert_near, db_within, instant_network, web_and_db};

/// Two seconds of baseline, then ten of `fault` at `db`.
struct Rehearsal {
    system: System,
    drill: Drill,
    background: Option<simdrill::Fault>,
}

impl Rehearsal {
    fn new(call: Call, fault: &str, ratio: f64) -> Self {
        let system = web_and_db(call);
        let injection = Injection::new("db", fault.parse().unwrap(), vec![ratio]);
        let mut drill = Drill::new("test", topology(&system), injection);
        drill.seed = 1;
        drill.duration = Some(secs(10));
        drill.baseline = secs(2);
        drill.snapshot_every = secs(5);
        drill.operator = "A".to_owned();
        drill.observer = "B".to_owned();
        drill.guards = vec![Guard::new(
            Probe::new("web", None),
            "affected > 100000".parse().unwrap(),
        )];
        drill.kill_switch = Some(KillSwitch::new("stop"));
        drill.rollback = Some(Rollback::new("stop", secs(15)));
        (drill.policy.max_level, drill.policy.any_tenant) = (Level::L3, true);
        Self {
            system,
            drill,
            background: None,
        }
    }

    /// Each question is `SUBJECT METRIC` or `SUBJECT METRIC TENANT`.
    fn try_run(mut self, questions: &[&str]) -> Result<Record, RehearsalError> {
        self.drill.topology = topology(&self.system);
        for &question in questions {
            let words: Vec<&str> = question.split(' ').collect();
            let threshold = match words[1] {
                "errors" | "deadline_exceeded" => "< 50%",
                "unhealthy_checks" => "== 0",
                _ => "< 1s",
            };
            self.drill.hypotheses.push(Hypothesis::new(
                question,
                Probe::new(words[0], words.get(2).copied()),
                format!("{} {threshold}", words[1]).parse().unwrap(),
            ));
        }
        let mut sim = instant_network(1);
        self.background.map(|fault| sim.inject(fault));
        let mut entries = Vec::new();
        let machine = Machine::new(self.drill, Setup::simulated());
        let record = rehearse(&self.system, sim, machine, |new| {
            entries.extend_from_slice(new)
        })?;
        assert_eq!(entries, record.timeline.entries());
        assert_eq!(record.refusals, [""; 0]);
        Ok(record)
    }

    fn run<const N: usize>(self, questions: [&str; N]) -> (Record, [f64; N]) {
        let record = self.try_run(&questions).unwrap();
        let values = std::array::from_fn(|index| record.hypotheses[index].value.unwrap());
        (record, values)
    }
}

#[test]
fn a_delay_adds_to_the_latency_and_takes_no_worker() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "delay:500", 0.5);
    // Fifty delays a second would need 25 workers.
    (
        rehearsal.system.services[DB].workers,
        rehearsal.system.services[DB].queue,
    ) = (8, Some(0));
    let (record, [p25, p99, errors]) = rehearsal.run(["web p25", "web p99", "web errors"]);
    assert_eq!(
        (p25, p99, errors, record.status),
        (11.0, 511.0, 0.0, Status::Completed)
    );
}

#[test]
fn a_delay_counts_against_the_deadline() {
    let (_, [missed, p99]) = Rehearsal::new(db_within(300), "delay:500", 0.2)
        .run(["web->db deadline_exceeded", "web p99"]);
    assert_near(missed, 0.2, 0.04);
    assert_eq!(p99, 301.0);
}

#[test]
fn an_error_is_drawn_for_each_attempt() {
    let mut call = db_within(300);
    call.retry = {
        let mut retry = Retry::default();
        retry.attempts = 2;
        retry
    };
    let (_, [attempts, requests, missed]) = Rehearsal::new(call, "error:503", 0.5).run([
        "web->db errors",
        "web errors",
        "web deadline_exceeded",
    ]);
    assert_near(attempts, 0.5, 0.04);
    assert_near(requests, 0.25, 0.04);
    assert_eq!(missed, 0.0);
}

#[test]
fn only_the_named_tenant_is_hit() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "error:503", 1.0);
    let tenant = |(name, share): (&str, f64)| {
        let mut tenant = Tenant::new(name, share);
        tenant.test = true;
        tenant
    };
    rehearsal.system.tenants = [("a", 0.5), ("nobody", 0.0), ("b", 0.2), ("c", 0.3)]
        .map(tenant)
        .into();
    rehearsal.drill.injection.tenant = Some("b".to_owned());
    let (record, errors) = rehearsal.run(["web errors a", "web errors b", "web errors c"]);
    assert_eq!(errors, [0.0, 1.0, 0.0]);
    for (finding, expected) in record.hypotheses.iter().zip([500.0, 200.0, 300.0]) {
        assert_near(finding.samples as f64, expected, 60.0);
    }
}

#[test]
fn a_blackhole_holds_a_request_until_its_caller_gives_up() {
    let (record, [missed, held]) =
        Rehearsal::new(db_within(300), "blackhole", 0.2).run(["web deadline_exceeded", "db p99"]);
    assert_near(missed, 0.2, 0.04);
    assert_eq!((held, record.status), (300.0, Status::Completed));
}

#[test]
fn without_a_deadline_a_blackhole_takes_every_worker_until_the_rollback() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "blackhole", 0.2);
    rehearsal.system.services[WEB].workers = 10;
    let (record, [unhealthy]) = rehearsal.run(["web unhealthy_checks"]);
    assert_eq!(
        (record.injected, record.stopped_by),
        (10, Some(StoppedBy::Guard))
    );
    assert!(
        unhealthy >= 7.0 && record.rollback.recovered_s.is_some(),
        "{record}"
    );
}

#[test]
fn an_outage_queues_arrivals_fails_checks_and_loses_nothing() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "outage", 1.0);
    rehearsal.drill.injection.length = Some(ms(4_500));
    let (record, [errors, p99, db_checks, web_checks]) = rehearsal.run([
        "web errors",
        "web p99",
        "db unhealthy_checks",
        "web unhealthy_checks",
    ]);
    assert_near(record.injected as f64, 450.0, 65.0);
    assert_near(p99, 4_400.0, 110.0);
    // The checks at 1, 2 and 3 s time out, and the one at 4 s is answered at 4.5 s.
    assert_eq!((errors, db_checks, web_checks), (0.0, 3.0, 0.0));
}

#[test]
fn a_check_fails_while_its_service_is_down_or_paused() {
    for (fault, expected) in [
        (simdrill::Fault::crash("db"), 3.0),
        (simdrill::Fault::pause("db"), 2.0),
    ] {
        let mut rehearsal = Rehearsal::new(db_within(50), "delay:1", 0.5);
        rehearsal.background = Some(fault.at(ms(3_500)).lasting(secs(3)));
        assert_eq!(rehearsal.run(["db unhealthy_checks"]).1, [expected]);
    }
}

#[test]
fn an_outage_outlives_a_crash_of_its_target() {
    let mut rehearsal = Rehearsal::new(db_within(50), "outage", 1.0);
    rehearsal.background = Some(simdrill::Fault::crash("db").at(secs(3)).lasting(secs(1)));
    let (record, [errors]) = rehearsal.run(["web errors"]);
    assert!(
        errors > 0.99 && record.status == Status::Completed,
        "{record}"
    );
}

#[test]
fn injection_goes_on_for_as_long_as_the_rollback_takes() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "error:500", 0.5);
    rehearsal.drill.rehearsal.kill_switch_at = Some(secs(3));
    rehearsal.drill.rehearsal.rollback_takes = secs(2);
    let (record, _) = rehearsal.run(["web errors"]);
    assert_eq!(record.stopped_by, Some(StoppedBy::KillSwitch));
    assert_eq!(
        (record.rollback.started_s, record.rollback.injection_off_s),
        (Some(3.0), Some(2.0))
    );
    assert_near((record.affected - record.injected) as f64, 100.0, 30.0);
}

#[test]
fn a_rollback_that_is_scripted_to_fail_leaves_the_fault_on() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "error:500", 0.5);
    rehearsal.drill.rehearsal.rollback_fails = true;
    let (record, _) = rehearsal.run(["web errors"]);
    assert_eq!(
        (record.status, record.rollback.injection_off_s),
        (Status::RollbackFailed, None)
    );
    assert_near((record.affected - record.injected) as f64, 750.0, 90.0);
}

#[test]
fn a_background_fault_that_never_took_effect_keeps_the_drill_from_passing() {
    let exit_with = |background| {
        let rehearsal = Rehearsal {
            background,
            ..Rehearsal::new(Call::to("db"), "delay:1", 0.5)
        };
        rehearsal.run(["web errors"]).0.exit_code()
    };
    assert_eq!(exit_with(None), 0);
    assert_eq!(
        exit_with(Some(simdrill::Fault::crash("db").at(secs(999)))),
        3
    );
}

#[test]
fn a_drill_past_the_size_limit_is_refused() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "delay:1", 0.5);
    rehearsal.system.rate = 1e6;
    assert!(matches!(
        rehearsal.try_run(&["web errors"]),
        Err(RehearsalError::TooLarge(_))
    ));
}

#[test]
fn health_checks_during_a_long_rollback_count_towards_the_size_limit() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "delay:1", 0.5);
    rehearsal.system.services[DB].health.every = ms(1);
    rehearsal.drill.rollback = Some(Rollback::new("stop", secs(40_000)));
    assert!(matches!(
        rehearsal.try_run(&["web errors"]),
        Err(RehearsalError::TooLarge(_))
    ));
}

#[test]
fn an_outage_between_two_health_checks_does_not_show_a_healthy_service() {
    let mut rehearsal = Rehearsal::new(db_within(50), "outage", 1.0);
    rehearsal.system.services[DB].health.every = secs(600);
    assert_eq!(rehearsal.run(["db unhealthy_checks"]).0.exit_code(), 3);
}

#[test]
#[should_panic(expected = "the simulation has another")]
fn a_record_never_names_a_seed_that_did_not_run() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "delay:5", 0.5);
    rehearsal.drill.seed = 2;
    let _ = rehearsal.try_run(&["web errors"]);
}

#[test]
fn a_fault_on_the_reply_lets_the_work_be_done_and_one_on_the_request_does_not() {
    for (fault, share_served) in [("reset", 0.5), ("cut_body", 1.0), ("lose_reply", 1.0)] {
        let mut rehearsal = Rehearsal::new(Call::to("db"), fault, 0.5);
        rehearsal.drill.injection.target = "web".into();
        let (record, [errors, _]) = rehearsal.run(["web errors", "db errors"]);
        assert_near(errors, 0.5, 0.05);
        let [web, db] = [WEB, DB].map(|service| record.hypotheses[service].samples as f64);
        assert_near(db / web, share_served, 0.05);
    }
}

#[test]
fn jitter_a_slow_body_and_a_narrow_pipe_add_their_time_and_fail_nothing() {
    for (fault, added) in [
        ("jitter:200", 100.0),
        ("slow_body:300", 300.0),
        ("bandwidth:50", 400.0),
    ] {
        let mut rehearsal = Rehearsal::new(Call::to("db"), fault, 1.0);
        rehearsal.drill.rehearsal.reply_bytes = Some(20_000);
        let (_, [errors, mean]) = rehearsal.run(["web errors", "db mean"]);
        assert_eq!(errors, 0.0);
        assert_near(mean, 10.0 + added, 6.0);
    }
}

#[test]
fn a_route_narrows_a_rehearsal_and_its_blast_radius_by_the_share_that_matches() {
    let mut rehearsal = Rehearsal::new(Call::to("db"), "reset", 0.5);
    (
        rehearsal.drill.injection.route,
        rehearsal.drill.injection.matching,
    ) = (Some("/pay".into()), 0.4);
    let (record, [errors]) = rehearsal.run(["db errors"]);
    assert_near(errors, 0.2, 0.04);
    assert_eq!(record.header.blast_radius.ratio, 0.2);
}
