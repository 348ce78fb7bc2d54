//! Why text is not a history.

use std::fmt::Display;

/// Text that is not a history of the chosen model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ReadError {
    line: usize,
    cause: String,
}

impl ReadError {
    /// The line at fault, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    pub(super) fn new(line: usize, cause: impl Display) -> Self {
        Self {
            line,
            cause: cause.to_string(),
        }
    }
}

/// A record's syntax tree is dozens of times the size of its text.
pub(super) const RECORD_BYTES_MAX: usize = 4 << 20;
pub(super) const RECORD_TOO_LONG: &str = "this event is longer than the limit of 4 MiB";
/// How the cause begins when the text ends inside a record.
pub(super) const CUT_SHORT: &str = "this is cut short";

/// Why a record could not be parsed.
pub(super) struct Malformed {
    pub(super) cause: String,
    /// How many lines below the record's first the parser stopped.
    pub(super) lines_below: usize,
}

impl From<String> for Malformed {
    fn from(cause: String) -> Self {
        Self {
            cause,
            lines_below: 0,
        }
    }
}
