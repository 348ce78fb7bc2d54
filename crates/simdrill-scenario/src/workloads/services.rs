//! The `services` workload: a drill's simulated system under steady traffic, with no drill.

use std::rc::Rc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use simdrill::{Sim, Verdict, secs};
use simdrill_services::{Meter, System};

use crate::cast::Cast;
use crate::file::Problem;
use crate::system::{self, TrafficTable};
use crate::workload::{Setup, Workload};

const DURATION_DEFAULT: Duration = secs(60);

pub(crate) struct Services {
    system: System,
    duration: Duration,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Tables {
    traffic: TrafficTable,
    /// The services, by name.
    service: system::Services,
}

impl Workload for Services {
    const KIND: &str = "services";
    const VERSION: u32 = 1;
    type Settings = ();
    type Tables = Tables;
    type State = Rc<Meter>;

    fn new((): (), tables: Tables, setup: &Setup) -> Result<Self, Problem> {
        let system = system::build(&tables.traffic, &tables.service, &setup.network)?;
        let duration = setup.duration().unwrap_or(DURATION_DEFAULT);
        system
            .check_size(duration)
            .map_err(|limit| tables.traffic.rate_problem(limit))?;
        Ok(Self { system, duration })
    }

    fn cast(&self) -> Cast {
        system::cast(&self.system)
    }

    fn busy_for(&self) -> Duration {
        self.duration
    }

    fn start(&self, sim: &mut Sim) -> Rc<Meter> {
        sim.network().set_delay(Duration::ZERO, Duration::ZERO);
        let meter = self.system.measure(sim, self.duration);
        let meter = Rc::new(meter.expect("the size was checked when the file was read"));
        let (figures, entry) = (Rc::clone(&meter), self.system.entry.clone());
        let network = sim.network();
        sim.check("answered", move || match &figures.figures()[&entry] {
            all if all.ok > 0 => Verdict::Holds,
            // Errors that travel between services are answers too, and may be what is to be shown.
            all if all.failed > 0 && network.counters().delivered() > 0 => Verdict::Holds,
            _ => Verdict::Unknown(format!("no request to {entry} was answered")),
        });
        meter
    }

    fn summary(&self, meter: &Rc<Meter>) -> Value {
        json!({ "services": meter.figures() })
    }
}
