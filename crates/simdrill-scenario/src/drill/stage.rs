//! Runs a drill file's simulated system under the drill's state machine.

use std::time::Duration;

use simdrill::{Recording, Sim};
use simdrill_drills::internal::{Entry, Machine, Record, Topology};
use simdrill_services::System;
use simdrill_services::internal::{self, RehearsalError};

use super::tables::DrillTables;
use crate::file::Problem;
use crate::system::{self, TrafficTable};
use crate::tables::Conditions;

/// What only a simulated drill needs: the system, its network and its background faults.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    system: System,
    conditions: Conditions,
    traffic: TrafficTable,
}

impl Stage {
    pub(super) fn new(tables: &DrillTables) -> Result<Self, Problem> {
        let system = system::build(&tables.traffic, &tables.service, &tables.network)?;
        let conditions = Conditions::new(&tables.network, &tables.fault, &system::cast(&system))?;
        Ok(Self {
            system,
            conditions,
            traffic: tables.traffic.clone(),
        })
    }

    pub(super) fn topology(&self) -> Topology {
        internal::topology(&self.system)
    }

    pub(super) fn rehearse(
        &self,
        machine: Machine,
        on_entries: impl FnMut(&[Entry]),
    ) -> Result<Record, Problem> {
        let mut sim = Sim::new(machine.drill().seed);
        sim.set_recording(Recording::Off);
        sim.network().set_delay(Duration::ZERO, Duration::ZERO);
        self.conditions.apply(&mut sim);
        internal::rehearse(&self.system, sim, machine, on_entries).map_err(|error| match error {
            RehearsalError::TooLarge(limit) => self.traffic.rate_problem(limit),
            error => Problem::new(error),
        })
    }
}
