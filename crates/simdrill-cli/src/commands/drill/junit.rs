//! A drill as JUnit XML: one test case for the drill as a whole, and one for each hypothesis.
//!
//! Invariant: a drill that exits with any code but 0 has a case that is not green. What is undecided
//! is an error, never a skip, since CI shows a skip as green.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use simdrill_drills::internal::{Record, Verdict};
use simdrill_support::one_line;

use super::outcome::exit;
use crate::error::Error;
use crate::exit::Exit;
use crate::guard::Kind;
use crate::output;
use crate::results::{Case, suite};

pub(super) fn write_record(path: &Path, record: &Record, took: Duration) -> Result<(), Error> {
    let whole = case("the drill", exit(record), &record.summary(), record);
    let findings = record
        .hypotheses
        .iter()
        .filter(|_| record.rollback.count > 0);
    let findings = findings.map(|finding| {
        let exit = match finding.verdict {
            Verdict::Holds => Exit::Passed,
            Verdict::Refuted => Exit::Failed,
            Verdict::Insufficient => Exit::Inconclusive,
        };
        let note = (finding.note.as_ref()).map_or(String::new(), |note| format!("; {note}"));
        let message = format!("{}: {}{note}", finding.verdict, finding.evidence());
        case(
            &format!("{}: {}", finding.id, finding.claim),
            exit,
            &message,
            &message,
        )
    });
    write(path, &record.header.id, whole, findings, took)
}

pub(super) fn write(
    path: &Path,
    id: &str,
    mut whole: Case,
    hypotheses: impl Iterator<Item = Case>,
    took: Duration,
) -> Result<(), Error> {
    // The first case has all the time, since readers add the cases up.
    whole.real_ms = took.as_millis() as u64;
    let cases = Vec::from_iter([whole].into_iter().chain(hypotheses));
    output::write_file(path, Kind::Junit, suite(&one_line(id), &cases))
}

pub(super) fn case(name: &str, exit: Exit, message: &str, text: &dyn Display) -> Case {
    Case {
        name: one_line(name),
        element: match exit {
            Exit::Passed => None,
            Exit::Failed | Exit::Stopped | Exit::RollbackFailed => Some("failure"),
            Exit::BadInput | Exit::Inconclusive => Some("error"),
        },
        message: one_line(message),
        text: (text.to_string().lines())
            .map(|line| one_line(line) + "\n")
            .collect(),
        real_ms: 0,
    }
}
