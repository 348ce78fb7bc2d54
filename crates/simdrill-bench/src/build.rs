//! Builds a side's program in release mode.
//!
//! Each program has a cargo invocation to itself, so no side turns on features for another. A side
//! with a `cfg` also has its own target directory, so the flag reaches no other side.

use crate::row::{Side, repository};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{collections::BTreeMap, env};

/// Builds each distinct program once.
#[derive(Default)]
pub(crate) struct Builder {
    programs: BTreeMap<String, PathBuf>,
}

impl Builder {
    /// The path of the program that `side` runs.
    pub(crate) fn build(&mut self, side: &Side) -> Result<PathBuf> {
        let command = command(side);
        let key = format!("{command:?}");
        if let Some(program) = self.programs.get(&key) {
            return Ok(program.clone());
        }
        let program = run(command).with_context(|| format!("cannot build {}", side.name))?;
        self.programs.insert(key, program.clone());
        Ok(program)
    }
}

fn command(side: &Side) -> Command {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(env!("CARGO"));
    command
        .current_dir(repository())
        .args(["build", "--release"])
        .arg("--message-format=json-render-diagnostics")
        .arg("--manifest-path")
        .arg(side.manifest.clone().unwrap_or(here.join("Cargo.toml")))
        .args(&side.build)
        .stderr(Stdio::inherit());
    if let Some(cfg) = &side.cfg {
        let inherited = env::var("RUSTFLAGS").unwrap_or_default();
        command
            .env("RUSTFLAGS", format!("{inherited} --cfg {cfg}").trim())
            .arg("--target-dir")
            .arg(here.join("target").join(cfg));
    }
    command
}

fn run(mut command: Command) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Message {
        executable: Option<PathBuf>,
    }

    let output = command.output()?;
    ensure!(output.status.success(), "cargo failed");
    let mut programs = Vec::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Message>() {
        programs.extend(message?.executable);
    }
    match <[PathBuf; 1]>::try_from(programs) {
        Ok([program]) => Ok(program),
        Err(programs) => bail!("`build` selects {} programs, not one", programs.len()),
    }
}
