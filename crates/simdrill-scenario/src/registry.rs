//! The workloads that a program knows, by kind.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::file::{FileError, Source};
use crate::scenario::{self, Scenario};
use crate::schema;
use crate::workload::Workload;
use crate::workloads::{echo::Echo, kv::Kv, raft_kv::RaftKv, services::Services};

/// The workloads that scenario files can name. The default holds the bundled ones.
#[derive(Clone)]
pub struct Registry {
    entries: BTreeMap<&'static str, Entry>,
}

impl Registry {
    /// Adds a workload. Panics if its kind is taken, or is not in lower case.
    #[must_use]
    #[track_caller]
    pub fn with<W: Workload>(mut self) -> Self {
        assert_eq!(
            W::KIND,
            W::KIND.to_lowercase(),
            "a workload's kind is written in lower case"
        );
        let entry = Entry {
            read: scenario::read::<W>,
            schemas: schema::of_workload::<W>,
        };
        let taken = self.entries.insert(W::KIND, entry);
        assert!(taken.is_none(), "two workloads have the kind `{}`", W::KIND);
        self
    }

    /// Reads a scenario and checks all that can be checked without running it.
    pub fn read(&self, source: Source) -> Result<Scenario, FileError> {
        self.read_as(source, false)
    }

    /// Reads the scenario inside a replay file. Nobody can edit that one, so a fault in it that can
    /// never act is left out instead of refused.
    pub fn read_saved(&self, source: Source) -> Result<Scenario, FileError> {
        self.read_as(source, true)
    }

    /// The JSON Schema of a scenario file with any of these workloads.
    pub fn schema(&self) -> Value {
        schema::of_scenario(
            self.entries
                .iter()
                .map(|(kind, entry)| (*kind, entry.schemas)),
        )
    }

    fn read_as(&self, source: Source, is_saved: bool) -> Result<Scenario, FileError> {
        let header = scenario::programs_header(&source)?;
        if let Some(header) = header
            && source.read_key::<IgnoredAny>("workload")?.is_none()
        {
            return scenario::read_programs(source, header, is_saved);
        }
        let kind = scenario::kind(&source, self.entries.keys().copied())?;
        // A user's workload may have a table of its own by that name.
        let both = "a scenario has either `[workload]` or `[[program]]` tables, not both";
        let both = header.map(|header| source.error(header.problem(both)));
        (self.entries[kind].read)(source, is_saved).map_err(|error| both.unwrap_or(error))
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
        }
        .with::<Echo>()
        .with::<Kv>()
        .with::<RaftKv>()
        .with::<Services>()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.entries.keys()).finish()
    }
}

#[derive(Clone, Copy)]
struct Entry {
    read: fn(Source, bool) -> Result<Scenario, FileError>,
    schemas: schema::OfWorkload,
}
