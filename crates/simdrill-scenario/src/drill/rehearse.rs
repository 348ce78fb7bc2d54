//! Runs a drill file's simulated system under the drill's state machine.

use std::time::Duration;

use simdrill::{Recording, Sim};
use simdrill_drills::internal::{Entry, Machine, Record, Topology};
use simdrill_services::{RehearsalError, System};

use super::system::{self, TrafficTable};
use super::{DrillFile, DrillTables};
use crate::file::{FileError, Problem};
use crate::tables::Conditions;

/// What only a simulated drill needs: the system, its network and its background faults.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    system: System,
    conditions: Conditions,
    traffic: TrafficTable,
}

impl DrillFile {
    /// Drives `machine` to its end in virtual time, with the seed of its own plan. `on_entries`
    /// gets the timeline as it grows.
    pub fn rehearse(
        &self,
        machine: Machine,
        on_entries: impl FnMut(&[Entry]),
    ) -> Result<Record, FileError> {
        let Stage {
            system,
            conditions,
            traffic,
        } = &self.stage;
        let mut sim = Sim::new(machine.drill().seed);
        sim.set_recording(Recording::Off);
        sim.network().set_delay(Duration::ZERO, Duration::ZERO);
        conditions.apply(&mut sim);
        system.rehearse(sim, machine, on_entries).map_err(|error| {
            self.source.error(match error {
                RehearsalError::TooLarge(limit) => traffic.rate_problem(limit),
                error => Problem::new(error),
            })
        })
    }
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
        self.system.topology()
    }
}
