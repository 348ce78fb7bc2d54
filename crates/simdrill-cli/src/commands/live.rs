//! The real-time half of `simdrill drill --live`: it runs the drill and shows its progress.
//!
//! Standard error is written from a thread of its own, so that a paused terminal or a full pipe
//! cannot hold up a guard.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use simdrill_drills::internal::{Drill, Record};
use simdrill_live::internal::{Runner, Update};

use simdrill_support::one_line;

use crate::error::Error;
use crate::output::Output;
use crate::output::note;

enum Line {
    /// It stays on the screen.
    Kept(String),
    /// The next line replaces it.
    Status(String),
}

/// Returns the record, and the path of its JSON if it was saved.
pub(super) fn run(
    drill: Drill,
    dry_run: bool,
    output: &Output,
) -> Result<(Record, Option<PathBuf>), Error> {
    let on_terminal = io::stderr().is_terminal();
    let (lines, to_print) = mpsc::channel();
    let printer = thread::spawn(move || print(&to_print, on_terminal));
    let runner = Runner::new(drill, &output.out)
        .dry_run(dry_run)
        .stop_on_signals();
    let finished = runner.run(move |update| {
        let _ = lines.send(match update {
            Update::Alert(alert) => Line::Kept(format!("ALERT {alert}")),
            Update::Event(entry) => Line::Kept(entry.to_string()),
            Update::Warning(warning) => Line::Kept(format!("warning: {warning}")),
            Update::Status(status) if on_terminal => Line::Status(status.to_owned()),
            Update::Status(_) => return,
        });
    });
    let _ = printer.join();
    let finished =
        finished.map_err(|error| Error::new(format!("cannot start the drill: {error}")))?;
    if let Some(command) = &finished.manual_stop {
        note(format_args!(
            "THE FAULT MAY STILL BE ON. Stop it with:\n  {command}"
        ));
    }
    Ok((finished.record, finished.path))
}

fn print(lines: &Receiver<Line>, on_terminal: bool) {
    let erase = if on_terminal { "\r\x1b[K" } else { "" };
    let mut stderr = io::stderr();
    for line in lines {
        let text = match line {
            Line::Kept(text) => format!("{erase}{}\n", one_line(&text)),
            // With wrapping off, a line too long for the screen is still one line to erase.
            Line::Status(text) => format!("{erase}\x1b[?7l{}\x1b[?7h", one_line(&text)),
        };
        let _ = stderr.write_all(text.as_bytes());
    }
    let _ = stderr.write_all(erase.as_bytes());
}
