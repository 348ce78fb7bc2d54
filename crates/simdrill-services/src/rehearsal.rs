//! The simulated runner of a drill: it runs the simulation up to the machine's next step, feeds it
//! what the services saw, and carries out its commands. Both clocks start with the baseline.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Failure, FailureKind, Sim};
use simdrill_drills::internal::{
    Command, Drill, Entry, Input, Machine, Outcome, Record, Status, Subject, Ticket, Watch,
};

use crate::cluster::{Cluster, Observer};
use crate::injector::Injector;
use crate::{System, TooLarge, traffic};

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

impl System {
    /// Drives `machine` to its end in virtual time. `on_entries` gets the timeline as it grows.
    ///
    /// `sim` is a new simulation, with any network settings and faults. Panics unless its seed is
    /// the drill's, and the drill's topology is [this system's](Self::topology).
    pub fn rehearse(
        &self,
        mut sim: Sim,
        mut machine: Machine,
        mut on_entries: impl FnMut(&[Entry]),
    ) -> Result<Record, RehearsalError> {
        let drill = machine.drill().clone();
        assert!(
            drill.topology == self.topology(),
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
            (self.services.iter()).map(|service| checked.div_duration_f64(service.health.every));
        self.check_planned(planned, checks.sum())?;

        let feed = Rc::new(RefCell::new(Feed::new(machine)));
        let cluster = self.install(&mut sim, &drill, feed.clone());
        let driven = drive(&mut sim, &cluster, &drill, &mut on_entries);
        let mut record = feed.borrow().machine.record().clone();
        let judged = sim.finish().map_err(|failure| (failure.kind(), failure));
        driven?;
        let digest = match judged {
            Ok(report) => report.digest(),
            Err((FailureKind::Inconclusive, failure)) => {
                // A drill that ended early had no time for its later faults.
                if record.status == Status::Completed {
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

    fn install(&self, sim: &mut Sim, drill: &Drill, feed: Rc<RefCell<Feed>>) -> Rc<Cluster<Feed>> {
        let injection = &drill.injection;
        let tenant = injection.tenant.as_ref().map(|name| {
            let position = self.tenants.iter().position(|tenant| tenant.name == *name);
            position.expect("preflight refuses an unknown tenant")
        });
        let injector = Injector::new(
            self.position(&injection.target),
            injection.fault,
            tenant,
            sim.rng("injection"),
        );
        let cluster = Cluster::install(sim, self, feed, Some(injector));
        let shared = cluster.clone();
        traffic::add_client(sim, self, async move |node| {
            for service in 0..shared.system.services.len() {
                let (cluster, checker) = (shared.clone(), node.clone());
                node.spawn(async move {
                    let on_end = |passed| {
                        cluster
                            .observer
                            .borrow_mut()
                            .check_ended(cluster.now(), service, passed)
                    };
                    traffic::check_health(&cluster, &checker, service, on_end).await
                });
            }
            // It has no end of its own: the drill says when the run is over.
            let sender = node.clone();
            node.spawn(async move { traffic::send(&shared, &sender, Duration::MAX).await });
        });
        cluster
    }
}

/// Steps the machine until it is done, and acts out the drill's `[rehearsal]` script.
fn drive(
    sim: &mut Sim,
    cluster: &Cluster<Feed>,
    drill: &Drill,
    on_entries: &mut impl FnMut(&[Entry]),
) -> Result<(), RehearsalError> {
    let script = &drill.rehearsal;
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
            cluster.inject(None);
            Input::InjectionOff
        } else {
            Input::Tick
        };
        let commands = cluster.observer.borrow_mut().machine.step(now, input);
        on_entries(cluster.observer.borrow_mut().machine.new_entries());
        for command in commands {
            match command {
                Command::Inject { ratio } => cluster.inject(Some(ratio)),
                Command::EndInjection => cluster.inject(None),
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
