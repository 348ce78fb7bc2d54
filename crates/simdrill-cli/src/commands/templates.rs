//! `simdrill new`, `schema` and `completions`: text for editors and shells.

use clap_complete::Shell;
use serde_json::json;
use simdrill_scenario::{PROGRAMS_STARTER, Registry, STARTER, drill};

use crate::error::Error;
use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct FileArgs {
    /// Which kind of file
    #[arg(ignore_case = true)]
    kind: FileKind,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ShellArgs {
    /// Which shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum FileKind {
    Scenario,
    Programs,
    Drill,
}

pub(crate) fn new(args: FileArgs, output: &Output) -> Result<Exit, Error> {
    let text = match args.kind {
        FileKind::Scenario => STARTER,
        FileKind::Programs => PROGRAMS_STARTER,
        FileKind::Drill => drill::STARTER,
    };
    output
        .result(&json!({ "text": text }), text)
        .map(|()| Exit::Passed)
}

pub(crate) fn schema(args: FileArgs, registry: &Registry) -> Result<Exit, Error> {
    let schema = match args.kind {
        FileKind::Scenario | FileKind::Programs => registry.schema(),
        FileKind::Drill => drill::schema(),
    };
    output::print(&output::to_json(&schema)?).map(|()| Exit::Passed)
}

pub(crate) fn completions(
    args: ShellArgs,
    mut syntax: clap::Command,
    output: &Output,
) -> Result<Exit, Error> {
    // Into memory first, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut syntax, output::program(), &mut script);
    let text = String::from_utf8_lossy(&script);
    output
        .result(&json!({ "text": text }), &text)
        .map(|()| Exit::Passed)
}
