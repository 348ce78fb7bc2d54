//! The `simdrill` command, as a library, so that you can add workloads of your own.
//!
//! Implement [`Workload`] and call [`main`]. Your binary then has every subcommand, and your
//! workload gets scenario files, faults, sweeps, shrinking and replay files.
//!
//! ```no_run
#![doc = include_str!("../examples/own_workload.rs")]
//! ```

mod commands;
mod error;
mod exit;
mod guard;
mod input;
mod output;
mod pages;
mod results;
mod saved;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
pub use simdrill_scenario::file::{Located, Problem, values};
pub use simdrill_scenario::{Cast, Registry, Setup, Workload};
use simdrill_support::is_unprintable;

use crate::exit::Exit;
use crate::output::Output;

/// Runs the command that the process's arguments name, with the workloads in `registry`.
pub fn main(registry: &Registry) -> ExitCode {
    let parsed = Arguments::command().try_get_matches();
    let parsed = parsed.and_then(|matches| Ok((Arguments::from_arg_matches(&matches)?, matches)));
    let (Arguments { command, output }, matches) = match parsed {
        Ok(parsed) => parsed,
        // clap would repeat the wrong argument as it is.
        Err(error)
            if error.use_stderr()
                && std::env::args_os()
                    .any(|word| word.to_string_lossy().contains(is_unprintable)) =>
        {
            output::note(error.to_string().trim_end());
            return Exit::BadInput.into();
        }
        Err(error) => error.exit(),
    };
    let allowed = (matches.subcommand()).map_or(Ok(()), |(_, arguments)| output.allow(arguments));
    let ran = allowed.and_then(|()| command.run(registry, &output, Arguments::command));
    let exit = ran.unwrap_or_else(|error| {
        output.error(&error);
        Exit::BadInput
    });
    exit.into()
}

/// Runs distributed systems under a virtual clock and a seeded, hostile network.
#[derive(Debug, Parser)]
#[command(name = "simdrill", version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    output: Output,
}
