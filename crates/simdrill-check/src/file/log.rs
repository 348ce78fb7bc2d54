//! Jepsen's log lines: `INFO jepsen.util - PROCESS TYPE F VALUE`, or just the last four columns.
//!
//! A log also holds messages and operations' errors, some of many lines. Those are skipped. Any
//! other line is an error, since it may be a damaged operation.

use super::edn;
use super::error::{CUT_SHORT, RECORD_BYTES_MAX, RECORD_TOO_LONG, ReadError};
use super::event::Fields;
use super::value::Value;

/// The loggers that write operations, in older and newer releases of Jepsen.
const OPERATION_LOGGERS: [&str; 2] = ["jepsen.util", "jepsen.print"];
const TYPES: [&str; 4] = ["invoke", "ok", "fail", "info"];
const LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];

pub(super) fn for_each(
    text: &str,
    mut visit: impl FnMut(usize, Fields) -> Result<(), String>,
) -> Result<(), ReadError> {
    let (mut in_other_message, mut has_logged_operations) = (false, false);
    let mut in_error = false;
    for (line, text) in (1..).zip(text.lines()) {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text.starts_with(';') {
            continue;
        }
        let columns = match classify(text) {
            Line::Operation(columns) => {
                has_logged_operations = true;
                columns
            }
            Line::Message => {
                in_other_message = true;
                continue;
            }
            // Jepsen's closing analysis quotes logged operations, which must not count twice.
            Line::Bare if in_other_message && has_logged_operations => continue,
            Line::Bare if in_error && !has_type(text) => continue,
            Line::Bare if begins_operation(text) => text,
            Line::Bare if in_other_message => continue,
            Line::Bare => {
                let cause = "expected an EDN map, a JSON object or a Jepsen log line";
                return Err(ReadError::new(line, cause));
            }
        };
        in_other_message = false;
        let at_line = |cause| ReadError::new(line, cause);
        let (fields, rest) = fields(columns).map_err(at_line)?;
        in_error = !rest.trim().is_empty();
        visit(line, fields).map_err(at_line)?;
    }
    Ok(())
}

enum Line<'a> {
    /// The columns of a logged operation.
    Operation(&'a str),
    /// Any other message of a logger.
    Message,
    /// A line with no logger's prefix.
    Bare,
}

fn classify(line: &str) -> Line<'_> {
    if begins_operation(line) {
        return Line::Bare;
    }
    let (mut separated, mut is_message) = (false, false);
    for (word, rest) in words(line) {
        let logger = word.trim_end_matches(':');
        if OPERATION_LOGGERS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(logger))
        {
            let rest = rest.strip_prefix('-').unwrap_or(rest).trim_start();
            // These loggers write other messages too. A lone process is an operation cut short.
            if rest.is_empty() || is_process(rest) || begins_operation(rest) || has_type(rest) {
                return Line::Operation(rest);
            }
            is_message = true;
        }
        if begins_operation(rest) && has_type(rest) && (word == "-" || word.contains('.')) {
            return Line::Operation(rest);
        }
        separated |= word == "-" || word.ends_with(':');
    }
    // A date and a time may come before the level.
    let has_level = words(line).take(3).any(|(word, _)| {
        LEVELS
            .iter()
            .any(|level| level.eq_ignore_ascii_case(word.trim_matches(['[', ']'])))
    });
    // A line with no separator may be an operation cut short.
    if is_message || (has_level && separated) {
        Line::Message
    } else {
        Line::Bare
    }
}

/// Whether `text` starts with a process and a keyword.
fn begins_operation(text: &str) -> bool {
    (words(text).next()).is_some_and(|(process, rest)| is_process(process) && rest.starts_with(':'))
}

fn is_process(word: &str) -> bool {
    word.parse::<i64>().is_ok() || (word.starts_with(':') && !word.contains(char::is_whitespace))
}

/// Whether the second word is an event's type: with its colon, or without it after a process.
fn has_type(text: &str) -> bool {
    let mut words = words(text).map(|(word, _)| word);
    words
        .next()
        .zip(words.next())
        .is_some_and(|(first, second)| {
            is_type(second) && (second.starts_with(':') || is_process(first))
        })
}

fn is_type(word: &str) -> bool {
    (TYPES.iter()).any(|known| known.eq_ignore_ascii_case(word.trim_start_matches(':')))
}

/// Each word, with the text after it.
fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    fn split(text: &str) -> Option<(&str, &str)> {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        (!word.is_empty()).then_some((word, rest.trim_start()))
    }
    std::iter::successors(split(text.trim_start()), |(_, rest)| split(rest))
}

/// An operation's fields, and the text of its error.
fn fields(mut columns: &str) -> Result<(Fields, &str), String> {
    if columns.len() > RECORD_BYTES_MAX {
        return Err(RECORD_TOO_LONG.to_owned());
    }
    // Jepsen prints an operation's error after its value. Another operation there is a lost line end.
    if holds_a_second_operation(columns) {
        return Err("there are two operations on this line".to_owned());
    }
    let mut next = |name| column(&mut columns, name).map(Some);
    let mut fields = Fields {
        process: next("process")?,
        ..Fields::default()
    };
    if !fields.is_aside() {
        (fields.kind, fields.function) = (next("type")?, next("f")?);
        // A remark may end in any text, but a line with no value at all was cut short.
        if !fields.is_aside() || columns.trim().is_empty() {
            fields.value = Some(column(&mut columns, "value")?);
        }
    }
    Ok((fields, columns))
}

/// Parses one column only, so that what follows may be any text.
fn column(columns: &mut &str, name: &str) -> Result<Value, String> {
    if columns.trim().is_empty() {
        return Err(format!("{CUT_SHORT}: `{name}` is missing"));
    }
    let (value, rest) = edn::value(columns)?;
    *columns = rest;
    Ok(value)
}

/// Whether a type and an operation's name follow a client's number again, outside any value.
fn holds_a_second_operation(columns: &str) -> bool {
    let after_type = words(columns).nth(1).map_or("", |(_, rest)| rest);
    let mut depth = 0isize;
    after_type.split('"').step_by(2).any(|unquoted| {
        words(unquoted).any(|(word, rest)| {
            depth += word.matches(['[', '(', '{']).count() as isize;
            depth -= word.matches([']', ')', '}']).count() as isize;
            let is_process = word.ends_with(|last: char| last.is_ascii_digit());
            let next = words(rest).next();
            depth <= 0
                && is_process
                && next.is_some_and(|(kind, rest)| {
                    kind.starts_with(':') && is_type(kind) && rest.starts_with(':')
                })
        })
    })
}
