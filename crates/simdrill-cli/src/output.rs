//! Everything that a command prints or writes.
//!
//! Invariants: with `--json`, standard output gets one JSON value and nothing else. A closed pipe
//! changes no exit code. A regular file is replaced whole or not at all, and only as `guard`
//! allows. Nothing that is printed can steer a terminal.

use std::convert::Infallible;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::ArgMatches;
use serde::Serialize;
use serde_json::json;
use simdrill_support::{is_unprintable, printable, write_atomically};

use crate::error::Error;
use crate::guard::{self, Kind};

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

/// Where a timeline goes: a `FILE|-` argument.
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

    /// Refuses a subcommand's outputs if they clash, or would cost the user a file. Any other path
    /// among its `arguments` counts as an input.
    pub(crate) fn allow(&self, arguments: &ArgMatches) -> Result<(), Error> {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for name in arguments.ids().map(clap::Id::as_str) {
            let paths = arguments.try_get_many::<PathBuf>(name).ok().flatten();
            let mut paths: Vec<&Path> = paths.into_iter().flatten().map(AsRef::as_ref).collect();
            match arguments.try_get_one::<Destination>(name) {
                Ok(Some(Destination::File(path))) => paths.push(path),
                Ok(Some(Destination::StandardOutput)) if self.json => {
                    return Err(Error::new(
                        "`-` and --json both need standard output; name a file",
                    ));
                }
                _ => {}
            }
            match guard::OPTIONS.iter().find(|(option, _)| *option == name) {
                Some(&(_, kind)) => outputs.extend(paths.into_iter().map(|path| (path, kind))),
                None => inputs.extend(paths),
            }
        }
        guard::allow_all(&inputs, &outputs)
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
    pub(crate) fn write(&self, text: &str) -> Result<(), Error> {
        match self {
            Self::StandardOutput => print(text),
            Self::File(path) => write_file(path, Kind::Timeline, text),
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

/// Prints `text` on standard output.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(printable(text).as_bytes())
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
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

/// Indented JSON with a final line end.
pub(crate) fn to_json(value: &impl Serialize) -> Result<String, Error> {
    let mut json = String::new();
    for letter in serde_json::to_string_pretty(value)
        .map_err(Error::new)?
        .chars()
    {
        // serde_json leaves these as they are. They occur only within strings.
        if letter > '~' && is_unprintable(letter) {
            json += &format!("\\u{:04x}", letter as u32);
        } else {
            json.push(letter);
        }
    }
    Ok(json + "\n")
}

/// Writes a file atomically, and makes its directory if need be.
pub(crate) fn write_file(path: &Path, kind: Kind, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    guard::allow(path, kind)?;
    write_atomically(path, contents.as_ref())
        .map_err(|error| Error::at(path, format!("cannot be written: {error}")))
}

/// The name that this program was started under.
pub(crate) fn program() -> String {
    let path = std::env::args_os()
        .next()
        .unwrap_or_else(|| "simdrill".into());
    Path::new(&path)
        .file_stem()
        .unwrap_or_default()
        .display()
        .to_string()
}
