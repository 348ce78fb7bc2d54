//! Everything that a command prints or writes.
//!
//! Invariants: with `--json`, standard output gets one JSON value and nothing else. A closed pipe
//! changes no exit code. A regular file is replaced whole or not at all.

use std::convert::Infallible;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use serde_json::json;

use crate::Error;

/// The options that every command shares.
#[derive(Debug, clap::Args)]
pub(crate) struct Output {
    /// Print one JSON value, and nothing else, on standard output
    #[arg(long, global = true, display_order = 100)]
    pub(crate) json: bool,
    /// Where replay files and records go
    #[arg(
        long,
        global = true,
        display_order = 101,
        value_name = "DIR",
        default_value = "simdrill-out"
    )]
    pub(crate) out: PathBuf,
}

/// A `FILE|-` argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    StandardOutput,
    File(PathBuf),
}

impl Output {
    /// Prints a command's result: `value` with `--json`, and otherwise `text` and a line end.
    pub(crate) fn result(&self, value: &impl Serialize, text: impl Display) -> Result<(), Error> {
        if self.json {
            return print(&to_json(value)?);
        }
        print(&format!("{}\n", text.to_string().trim_end()))
    }

    /// Refuses `-` beside `--json`. Call it before the work starts.
    pub(crate) fn allow(&self, destination: Option<&Destination>) -> Result<(), Error> {
        if self.json && destination == Some(&Destination::StandardOutput) {
            return Err(Error::new(
                "`-` and --json both need standard output; name a file",
            ));
        }
        Ok(())
    }

    pub(crate) fn error(&self, error: &Error) {
        note(format_args!("error: {error}"));
        if self.json {
            let value = match error {
                Error::File(error) => json!({
                    "message": error.cause(),
                    "file": error.file(),
                    "line": error.line(),
                    "help": error.help(),
                }),
                _ => json!({ "message": error.to_string() }),
            };
            // The error is on standard error already, and there is nowhere else to report this one.
            let _ = self.result(&json!({ "error": value }), "");
        }
    }
}

impl Destination {
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::StandardOutput => None,
            Self::File(path) => Some(path),
        }
    }

    pub(crate) fn write(&self, text: &str) -> Result<(), Error> {
        match self {
            Self::StandardOutput => print(text),
            Self::File(path) => write_file(path, text),
        }
    }
}

impl FromStr for Destination {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(if text == "-" {
            Self::StandardOutput
        } else {
            Self::File(text.into())
        })
    }
}

/// Refuses to write to `written` if that is the file `input`. Call it before the work starts.
pub(crate) fn spare(input: &Path, written: Option<&Path>) -> Result<(), Error> {
    match (input.canonicalize(), written.map(Path::canonicalize)) {
        (Ok(read), Some(Ok(written))) if read == written && read.is_file() => Err(Error::at(
            input,
            "this is an input, and the output would overwrite it",
        )),
        _ => Ok(()),
    }
}

/// Prints `text`, as it is, on standard output.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::new(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Indented JSON with a final line end.
pub(crate) fn to_json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string_pretty(value)
        .map(|json| json + "\n")
        .map_err(Error::new)
}

/// Writes a file atomically, and makes its directory if need be.
pub(crate) fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    simdrill_support::write_atomically(path, contents.as_ref())
        .map_err(|error| Error::at(path, format!("cannot be written: {error}")))
}
