//! Drill files.
//!
//! A file that cannot be understood is an error with a position. One that is understood but
//! incomplete or unsafe loads, so that preflight can list all its problems at once.

mod plan;
mod rehearse;
pub(crate) mod system;
mod tables;
mod values;

use std::path::Path;

use serde::de::IgnoredAny;
use simdrill_drills::internal::Drill;

use crate::file::{FileError, Problem, Source};
use rehearse::Stage;
use tables::DrillTables;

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
}

/// The JSON Schema of a drill file.
pub fn schema() -> serde_json::Value {
    // The same draft as a scenario's, which the common TOML editors understand.
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    generator.into_root_schema_for::<DrillTables>().to_value()
}
