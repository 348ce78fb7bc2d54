//! What a scenario's `[workload]` table can name.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use simdrill::{Failure, Report, Sim};

use crate::cast::Cast;
use crate::file::values::{Time, TimeRange};
use crate::file::{Located, Problem};
use crate::tables::NetworkTable;

/// A system and the work that is put on it. Add one with [`Registry::with`](crate::Registry::with).
///
/// A run goes in this order: [`start`](Self::start) adds the nodes, the scenario applies its
/// network, faults and chaos, and [`run`](Self::run) runs and judges. One value serves every seed
/// and every thread of a sweep, so whatever changes during a run belongs in [`State`](Self::State).
pub trait Workload: Sized + Send + Sync + 'static {
    /// What a file writes as `kind`, in lower case.
    const KIND: &str;

    /// Raise it whenever a seed would give another digest. Results and replay files carry it.
    const VERSION: u32;

    /// The other keys of `[workload]`, as a struct, or `()`.
    type Settings: DeserializeOwned + JsonSchema;

    /// Top-level tables of this workload's own, as a struct, or `()`.
    type Tables: DeserializeOwned + JsonSchema;

    /// What one run keeps outside its nodes, such as counts and histories.
    type State;

    /// Checks the settings. A problem that has no line is blamed on `[workload]`.
    fn new(settings: Self::Settings, tables: Self::Tables, setup: &Setup) -> Result<Self, Problem>;

    /// The nodes that `start` adds, so that a misspelt name is caught before anything runs.
    fn cast(&self) -> Cast;

    /// About how long it issues work. Chaos keeps to the first three quarters of that.
    fn busy_for(&self) -> Duration;

    /// Adds the nodes, invariants and checks. Whatever it sets on the network, the file can override.
    fn start(&self, sim: &mut Sim) -> Self::State;

    /// Runs the simulation to its end and judges it.
    fn run(&self, sim: &mut Sim, _: &Self::State) -> Result<Report, Failure> {
        sim.run()
    }

    /// The `workload` part of the JSON output, whether or not the run passed.
    fn summary(&self, _: &Self::State) -> Value {
        Value::Object(serde_json::Map::new())
    }
}

/// What the rest of the file says that a workload may need to know.
#[derive(Debug)]
pub struct Setup {
    pub(crate) duration: Option<Located<Time>>,
    pub(crate) is_duration_used: AtomicBool,
    pub(crate) network: NetworkTable,
    pub(crate) faults_end: Option<Duration>,
    /// When the last written fault is due to end or, if it never does, to start.
    pub(crate) last_change: Duration,
    /// When a node is first crashed or paused for good.
    pub(crate) endless_outage: Option<Duration>,
    /// A `[chaos]` table that does not say when it ends.
    pub(crate) open_chaos: Option<Located<()>>,
    /// The folder of the scenario's file.
    pub(crate) folder: PathBuf,
}

impl Setup {
    /// The file's `duration`: how long a workload without a fixed count issues work. Never zero.
    /// If the workload does not ask for it, the user is warned that it has no effect.
    pub fn duration(&self) -> Option<Duration> {
        self.is_duration_used.store(true, Ordering::Relaxed);
        self.duration.map(|duration| duration.0)
    }

    /// A problem with the file's `duration`.
    pub fn duration_problem(&self, cause: impl std::fmt::Display) -> Problem {
        match self.duration {
            Some(duration) => duration.problem(cause),
            None => Problem::new(cause),
        }
    }

    /// When the written faults, and chaos with a stated `until`, are due to be over. It is `None` if
    /// a fault lasts to the end. One that waits for a role or a moment ends later by that wait.
    pub fn faults_end(&self) -> Option<Duration> {
        self.faults_end
    }

    /// How long a message travels: the file's `delay`, or the simulator's default.
    pub fn delay(&self) -> TimeRange {
        self.network.delay()
    }
}
