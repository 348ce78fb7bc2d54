//! Runs a drill file's simulated system under the drill's state machine.

use std::time::Duration;

use simdrill::{Recording, Sim};
use simdrill_drills::internal::{Dependency, Entry, Machine, Record, Subject, Topology};
use simdrill_services::System;
use simdrill_services::internal::{self, RehearsalError};

use super::tables::DrillTables;
use crate::file::{Parts, Problem};
use crate::system::{self, TrafficTable};
use crate::tables::Conditions;

/// The most services that the names in a file with no model may imply.
const SERVICES_MAX: usize = 200;

/// What preflight knows of the system, and what a rehearsal needs besides.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub(super) topology: Topology,
    /// The simulated system, with its network and its background faults.
    model: Option<(System, Conditions)>,
    traffic: TrafficTable,
}

impl Stage {
    pub(super) fn new(tables: &DrillTables) -> Result<Self, Problem> {
        let Parts(own, traffic) = &tables.traffic;
        let mut system = match &tables.service {
            Some(services) => system::build(traffic, services, &tables.network)?,
            None if tables.live.is_some() => system::outline(traffic)?,
            None => {
                return Err(Problem::new("missing key `service`")
                    .help("describe the system in [service.NAME] tables, or add [live]"));
            }
        };
        // All the traffic is then the drill's own, which makes its tenant a test tenant.
        if let (Some(_), Some(name), false) =
            (&own.request, &tables.inject.tenant, traffic.lists_tenants())
        {
            (system.tenants[0].name, system.tenants[0].test) = ((**name).clone(), true);
        }
        let conditions = Conditions::new(&tables.network, &tables.fault, &system::cast(&system))?;
        let mut topology = internal::topology(&system);
        match (&tables.service, &tables.inject.calls) {
            (None, _) => imply_calls(&mut topology, tables)?,
            (Some(_), None) => {}
            (Some(_), Some(calls)) => {
                return Err(calls.problem("`calls` is for a file with no [service] tables"));
            }
        }
        Ok(Self {
            topology,
            model: tables.service.is_some().then_some((system, conditions)),
            traffic: traffic.clone(),
        })
    }

    pub(super) fn model(&self) -> Result<&(System, Conditions), Problem> {
        self.model.as_ref().ok_or_else(|| {
            Problem::new("there is no [service.NAME] table to rehearse on")
                .help("describe the system, or run against the real one with --live")
        })
    }

    pub(super) fn rehearse(
        &self,
        machine: Machine,
        on_entries: impl FnMut(&[Entry]),
    ) -> Result<Record, Problem> {
        let (system, conditions) = self.model()?;
        let mut sim = Sim::new(machine.drill().seed);
        sim.set_recording(Recording::Off);
        sim.network().set_delay(Duration::ZERO, Duration::ZERO);
        conditions.apply(&mut sim);
        internal::rehearse(system, sim, machine, on_entries).map_err(|error| match error {
            RehearsalError::TooLarge(limit) => self.traffic.rate_problem(limit),
            error => Problem::new(error),
        })
    }
}

/// With no model, the system is what the file names: the entry, the target and whatever has a
/// `[live.service]` table. The entry calls each service that nothing else does.
fn imply_calls(topology: &mut Topology, tables: &DrillTables) -> Result<(), Problem> {
    let (entry, inject) = (topology.entry.clone(), &tables.inject);
    let mut services = vec![entry.clone(), (*inject.target).clone()];
    let mapped = tables.live.iter().flat_map(|live| live.service.keys());
    for (count, name) in (1..).zip(mapped) {
        if count > SERVICES_MAX {
            return Err(name.problem(format!(
                "a file maps at most {SERVICES_MAX} services and calls"
            )));
        }
        match Subject::from(name.as_str()) {
            Subject::Call(from, to) if to == entry || topology.visits(&to, &from) > 0.0 => {
                return Err(name.problem("with this call, the calls form a cycle"));
            }
            Subject::Call(from, to) => {
                topology.calls.push(Dependency::new(&from, &to));
                services.extend([from, to]);
            }
            service => services.push(service.to_string()),
        }
    }
    services.sort();
    services.dedup();
    for service in services.iter().filter(|service| **service != entry) {
        if !topology.calls.iter().any(|call| call.to == *service) {
            topology.calls.push(Dependency::new(&entry, service));
        }
    }
    if let Some(calls) = &inject.calls {
        if !(1e-6..=1e6).contains(&**calls) || *inject.target == entry {
            return Err(calls.problem(
                "`calls` is how many requests reach a target behind the entry for each one there, above 0 and at most 1,000,000",
            ));
        }
        let times = **calls / topology.visits(&entry, &inject.target);
        let inward = topology
            .calls
            .iter_mut()
            .filter(|call| call.to == *inject.target);
        inward.for_each(|call| call.times = times);
    }
    (topology.services, topology.is_outline) = (services, true);
    Ok(())
}
