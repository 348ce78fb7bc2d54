//! A drill file as a whole.

use std::path::Path;

use serde::de::IgnoredAny;
use simdrill_drills::internal::{Drill, Entry, Machine, Record};

use super::plan;
use super::stage::Stage;
use super::tables::DrillTables;
use crate::file::{FileError, Problem, Source};

/// A commented drill that runs as it is.
pub const STARTER: &str = include_str!("starter.toml");

/// A drill, and the simulated system to rehearse it on.
#[derive(Clone, Debug)]
pub struct DrillFile {
    /// The plan.
    pub drill: Drill,
    source: Source,
    stage: Stage,
}

impl DrillFile {
    /// Reads the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::read(Source::open(path)?)
    }

    /// Reads text that is already in memory.
    pub fn read(source: Source) -> Result<Self, FileError> {
        source.version(1)?;
        if source.read_key::<IgnoredAny>("workload")?.is_some() {
            let problem = Problem::new("this is a scenario, not a drill");
            return Err(source.error(problem.help("run it with `simdrill run`")));
        }
        let tables: DrillTables = source.read()?;
        let stage = Stage::new(&tables).map_err(|problem| source.error(problem))?;
        let drill = plan::build(&tables, stage.topology(), &source)
            .map_err(|problem| source.error(problem))?;
        Ok(Self {
            drill,
            source,
            stage,
        })
    }

    /// Drives `machine` to its end in virtual time, with the seed of its own plan. `on_entries`
    /// gets the timeline as it grows.
    pub fn rehearse(
        &self,
        machine: Machine,
        on_entries: impl FnMut(&[Entry]),
    ) -> Result<Record, FileError> {
        (self.stage.rehearse(machine, on_entries)).map_err(|problem| self.source.error(problem))
    }
}

/// The JSON Schema of a drill file.
pub fn schema() -> serde_json::Value {
    // The same draft as a scenario's, which the common TOML editors understand.
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    generator.into_root_schema_for::<DrillTables>().to_value()
}
