//! The simulated runner of a drill: it runs the simulation up to the machine's next step, feeds it
//! what the services saw, and carries out its commands. Both clocks start with the baseline.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Failure, FailureKind, Sim};
use simdrill_drills::internal::{
    Command, Dependency, Drill, Entry, Input, Machine, Outcome, Record, StoppedBy, Subject, Ticket,
    Topology, Watch,
};

use crate::cluster::Observer;
use crate::fleet::Fleet;
use crate::injector::Injector;
use crate::limits::TooLarge;
use crate::system::System;
use crate::traffic;

/// Why a rehearsal has no record.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RehearsalError {
    /// The run is past a limit.
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    /// The simulation failed, as when a call crosses a pair that the network does not have.
    #[error("the simulation failed: {}", .0.message())]
    Failed(#[from] Failure),
}

/// What a [`Drill`] needs to know of a system.
pub fn topology(system: &System) -> Topology {
    let calls = system.services.iter().flat_map(|service| {
        service.calls.iter().map(|call| {
            let mut dependency = Dependency::new(service.name.clone(), call.to.clone());
            dependency.deadline = call.deadline;
            dependency.attempts = call.retry.attempts;
            dependency.breaker = call.breaker.map(|breaker| breaker.open_for);
            dependency
        })
    });
    let mut topology = Topology::default();
    topology.entry = system.entry.clone();
    topology.rate = system.rate;
    topology.tenants = system.tenants.clone();
    topology.services = system
        .services
        .iter()
        .map(|service| service.name.clone())
        .collect();
    topology.calls = calls.collect();
    topology.checks_every = (system.services.iter())
        .map(|service| (service.name.clone(), service.health.every))
        .collect();
    topology
}

/// Drives `machine` to its end in virtual time. `on_entries` gets the timeline as it grows.
///
/// `sim` is a new simulation, with any network settings and faults. Panics unless its seed is
/// the drill's, and the drill's topology is [this system's](topology).
pub fn rehearse(
    system: &System,
    mut sim: Sim,
    mut machine: Machine,
    mut on_entries: impl FnMut(&[Entry]),
) -> Result<Record, RehearsalError> {
    let drill = machine.drill().clone();
    assert!(
        drill.topology == topology(system),
        "the drill was planned for another system"
    );
    assert!(
        sim.seed() == drill.seed,
        "the record would name the drill's seed, but the simulation has another"
    );
    on_entries(machine.new_entries());
    if machine.wake_at().is_none() {
        return Ok(machine.into_record());
    }
    let planned = drill.baseline + drill.duration.unwrap_or_default();
    let within = drill.rollback.as_ref().map(|rollback| rollback.within);
    // Requests during a long rollback are counted as they come, but checks are not.
    let checked = planned + within.unwrap_or_default();
    let checks =
        (system.services.iter()).map(|service| checked.div_duration_f64(service.health.every));
    system.check_planned(planned, checks.sum())?;

    let feed = Rc::new(RefCell::new(Feed::new(machine)));
    let fleet = install(system, &mut sim, &drill, feed.clone());
    let driven = drive(&mut sim, &fleet, &drill, &mut on_entries);
    let mut record = feed.borrow().machine.record().clone();
    let judged = sim.finish().map_err(|failure| (failure.kind(), failure));
    driven?;
    let digest = match judged {
        Ok(report) => report.digest(),
        Err((FailureKind::Inconclusive, failure)) => {
            // A drill that ended early had no time for its later faults.
            if record.stopped_by == Some(StoppedBy::Watchdog) {
                record
                    .errors
                    .extend(failure.message().lines().map(str::to_owned));
            }
            failure.digest()
        }
        Err((_, failure)) => return Err(failure.into()),
    };
    record.digest = Some(digest.to_string());
    record.model = Some(simdrill::MODEL_VERSION);
    Ok(record)
}

fn install(
    system: &System,
    sim: &mut Sim,
    drill: &Drill,
    feed: Rc<RefCell<Feed>>,
) -> Rc<Fleet<Feed>> {
    let injection = &drill.injection;
    let tenant = injection.tenant.as_ref().map(|name| {
        let position = system
            .tenants
            .iter()
            .position(|tenant| tenant.name == *name);
        position.expect("preflight refuses an unknown tenant")
    });
    let injector = Injector::new(
        system.position(&injection.target),
        drill,
        tenant,
        sim.rng("injection"),
    );
    let fleet = Fleet::install(sim, system, feed, Some(injector));
    let shared = fleet.clone();
    traffic::add_client(sim, system, async move |node| {
        for service in 0..shared.cluster.system.services.len() {
            let (fleet, checker) = (shared.clone(), node.clone());
            node.spawn(async move {
                let cluster = &fleet.cluster;
                let on_end = |passed| {
                    cluster
                        .observer
                        .borrow_mut()
                        .check_ended(cluster.now(), service, passed)
                };
                traffic::check_health(&fleet, &checker, service, on_end).await
            });
        }
        // It has no end of its own: the drill says when the run is over.
        let sender = node.clone();
        node.spawn(async move { traffic::send(&shared, &sender, Duration::MAX).await });
    });
    fleet
}

/// Steps the machine until it is done, and acts out the drill's `[rehearsal]` script.
fn drive(
    sim: &mut Sim,
    fleet: &Fleet<Feed>,
    drill: &Drill,
    on_entries: &mut impl FnMut(&[Entry]),
) -> Result<(), RehearsalError> {
    let (cluster, script) = (&fleet.cluster, &drill.rehearsal);
    let mut kill_at = script.kill_switch_at.map(|at| drill.baseline + at);
    let mut off_at = None;
    let wake_at = || cluster.observer.borrow().machine.wake_at();
    while let Some(tick_at) = wake_at() {
        let now = [kill_at, off_at]
            .into_iter()
            .flatten()
            .fold(tick_at, Duration::min)
            .max(sim.now());
        sim.run_for(now - sim.now())?;
        if let Some(limit) = cluster.halted.get() {
            return Err(limit.into());
        }
        let input = if kill_at.take_if(|at| *at <= now).is_some() {
            Input::KillSwitch
        } else if off_at.take_if(|at| *at <= now).is_some() {
            fleet.inject(None);
            Input::InjectionOff
        } else {
            Input::Tick
        };
        let commands = cluster.observer.borrow_mut().machine.step(now, input);
        on_entries(cluster.observer.borrow_mut().machine.new_entries());
        for command in commands {
            match command {
                Command::Inject { ratio } => fleet.inject(Some(ratio)),
                Command::EndInjection => fleet.inject(None),
                Command::RollBack if script.rollback_fails => {}
                Command::RollBack => off_at = Some(now + script.rollback_takes),
                other => panic!("the simulated services cannot carry out {other:?}"),
            }
        }
    }
    Ok(())
}

/// Passes observations on to the machine.
struct Feed {
    machine: Machine,
    subjects: Vec<(Subject, Option<Watch>)>,
}

impl Feed {
    fn new(mut machine: Machine) -> Self {
        let subjects = machine
            .drill()
            .topology
            .subjects()
            .into_iter()
            .map(|subject| {
                let watch = machine.measurements().watch(&subject);
                (subject, watch)
            });
        Self {
            subjects: subjects.collect(),
            machine,
        }
    }

    fn check_ended(&mut self, now: Duration, service: usize, passed: bool) {
        if let Some(watch) = self.subjects[service].1 {
            self.machine.measurements().check_ended(now, watch, passed);
        }
    }
}

impl Observer for Feed {
    type Ticket = Ticket;

    fn arrive(&mut self, now: Duration, subject: usize, tenant: usize) -> Option<Ticket> {
        let watch = self.subjects[subject].1?;
        Some(self.machine.measurements().arrive(now, watch, tenant))
    }

    fn finish(&mut self, now: Duration, ticket: Ticket, outcome: Outcome) {
        self.machine.measurements().finish(now, ticket, outcome);
    }

    fn queue_changed(&mut self, service: usize, waiting: u32) {
        if let Some(watch) = self.subjects[service].1 {
            self.machine.measurements().set_queue(watch, waiting.into());
        }
    }

    fn breaker_opened(&mut self, now: Duration, subject: usize) {
        self.machine
            .measurements()
            .breaker_opened(now, &self.subjects[subject].0);
    }

    fn injected(&mut self, now: Duration, total: u64, unfinished: u64) {
        self.machine
            .measurements()
            .set_injected(now, total, Some(unfinished));
    }
}
