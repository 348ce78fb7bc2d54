//! Drills on an M/M/1 queue at 80% load, whose true figures are known: the time in
//! the system is exponential with a mean of 50 ms. A request that takes longer than the true p99
//! counts as having missed its deadline, so the true share of those is 1%.

use std::collections::VecDeque;
use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use simdrill_drills::internal::{
    Command, Drill, Fault, Guard, Hypothesis, Injection, Input, KillSwitch, Machine, Outcome,
    Probe, Record, Rollback, Setup, Tenant, Topology,
};

/// 50 ms × ln 100.
pub(crate) const TRUE_P99_MS: f64 = 230.2585;

/// Judges each of `claims` on one drill. The fault is nominal: it leaves the queue as it is.
pub(crate) fn drill_on_queue(seed: u64, seconds: u64, claims: &[String]) -> Record {
    let mut machine = Machine::new(plan(seconds, claims), Setup::simulated());
    let watch = machine.measurements().watch(&"queue".into()).unwrap();
    let mut exponential = exponential_times(seed);
    let (mut arrival, mut free) = (exponential(80.0), Duration::ZERO);
    let mut waiting = VecDeque::new();
    while let Some(now) = machine.wake_at() {
        while arrival < now {
            free = free.max(arrival) + exponential(100.0);
            let late = (free - arrival).as_secs_f64() * 1000.0 > TRUE_P99_MS;
            let outcome = if late {
                Outcome::DeadlineExceeded
            } else {
                Outcome::Ok
            };
            waiting.push_back((
                free,
                machine.measurements().arrive(arrival, watch, 0),
                outcome,
            ));
            arrival += exponential(80.0);
        }
        while let Some((at, ticket, outcome)) = waiting.pop_front_if(|(at, ..)| *at <= now) {
            machine.measurements().finish(at, ticket, outcome);
        }
        match machine.step(now, Input::Tick)[..] {
            [Command::Inject { .. }] => machine.measurements().set_injected(now, 1, Some(0)),
            [Command::RollBack] => drop(machine.step(now, Input::InjectionOff)),
            _ => {}
        }
    }
    machine.into_record()
}

/// Draws times whose rate a second is the argument.
pub(crate) fn exponential_times(seed: u64) -> impl FnMut(f64) -> Duration {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    move |rate| {
        let uniform = ((random.next_u64() >> 11) + 1) as f64 / (1u64 << 53) as f64;
        Duration::from_secs_f64(-libm::log(uniform) / rate)
    }
}

pub(crate) fn plan(seconds: u64, claims: &[String]) -> Drill {
    let probe = Probe::new("queue", None);
    let mut topology = Topology::default();
    topology.entry = "queue".into();
    topology.rate = 80.0;
    topology.tenants = vec![{
        let mut tenant = Tenant::new("test", 1.0);
        tenant.test = true;
        tenant
    }];
    topology.services = vec!["queue".into()];
    let mut injection = Injection::new("queue", Fault::Error(503), vec![0.01]);
    injection.tenant = Some("test".into());
    let hypothesis =
        |claim: &String| Hypothesis::new(claim.clone(), probe.clone(), claim.parse().unwrap());
    let mut drill = Drill::new("queue", topology, injection);
    drill.duration = Some(Duration::from_secs(seconds));
    drill.snapshot_every = Duration::from_secs(30);
    drill.operator = "A".into();
    drill.observer = "B".into();
    drill.hypotheses = claims.iter().map(hypothesis).collect();
    drill.guards = vec![Guard::new(probe.clone(), "affected > 10".parse().unwrap())];
    drill.kill_switch = Some(KillSwitch::new("stop"));
    drill.rollback = Some(Rollback::new("stop", Duration::from_secs(60)));
    drill
}
