//! The subcommands. Each has one module with its `Args` and its `run`.

mod check;
mod diff;
mod drill;
#[cfg(all(feature = "live", unix))]
mod live;
#[cfg(all(feature = "live", unix))]
mod map;
mod merge;
#[cfg(feature = "live")]
mod proxy;
mod replay;
mod review;
mod run;
mod search;
mod sweep;
mod templates;

use simdrill_scenario::Registry;

use crate::error::Error;
use crate::exit::Exit;
use crate::output::Output;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Run one seed of a scenario
    Run(run::Args),
    /// Run many seeds of a scenario, and shrink the lowest that fails
    Sweep(sweep::Args),
    /// Vary the chaos of the runs that show something new, and shrink the first that fails
    Search(search::Args),
    /// Judge a sweep from the results of its shards
    Merge(merge::Args),
    /// Run a saved failure again
    Replay(replay::Args),
    /// Show where two timelines part
    Diff(diff::Args),
    /// Check recorded histories for linearizability
    Check(check::Args),
    /// Run a drill: state hypotheses, inject a fault, observe and roll back
    Drill(drill::Args),
    /// Show a drill's record, confirm it or add an action to it
    Review(review::Args),
    /// Put a fault injector in front of a real service or database
    #[cfg(feature = "live")]
    Proxy(proxy::Args),
    /// Propose a drill's `[live.service]` table for a page of metrics
    #[cfg(all(feature = "live", unix))]
    Map(map::Args),
    /// Print a commented starter file
    New(templates::FileArgs),
    /// Print the JSON Schema of a kind of file, for editors
    Schema(templates::FileArgs),
    /// Print a completion script for a shell
    Completions(templates::ShellArgs),
}

impl Command {
    pub(crate) fn run(
        self,
        registry: &Registry,
        output: &Output,
        syntax: fn() -> clap::Command,
    ) -> Result<Exit, Error> {
        match self {
            Self::Run(args) => run::run(args, registry, output),
            Self::Sweep(args) => sweep::run(args, registry, output),
            Self::Search(args) => search::run(args, registry, output),
            Self::Merge(args) => merge::run(args, output),
            Self::Replay(args) => replay::run(args, registry, output),
            Self::Diff(args) => diff::run(args, output),
            Self::Check(args) => check::run(args, output),
            Self::Drill(args) => drill::run(args, output),
            Self::Review(args) => review::run(args, output),
            #[cfg(feature = "live")]
            Self::Proxy(args) => proxy::run(args, output),
            #[cfg(all(feature = "live", unix))]
            Self::Map(args) => map::run(&args, output),
            Self::New(args) => templates::new(args, output),
            Self::Schema(args) => templates::schema(args, registry),
            Self::Completions(args) => templates::completions(args, syntax(), output),
        }
    }
}
