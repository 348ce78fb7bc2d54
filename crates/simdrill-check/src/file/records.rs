//! Tells the formats apart, and walks through a file one record at a time.
//!
//! EDN and JSON records follow one another, either bare or inside one pair of brackets. Reading
//! them singly gives each its line, and never holds the syntax tree of a whole file.

use super::error::{CUT_SHORT, Malformed, RECORD_BYTES_MAX, RECORD_TOO_LONG, ReadError};
use super::event::Fields;
use super::{edn, json, log};

/// Whether `text` is JSON, and so none of Jepsen's own formats.
pub(super) fn is_json(text: &str) -> bool {
    let text = edn::skip_filler(text);
    let first = edn::skip_filler(text.strip_prefix('[').unwrap_or(text));
    (first.strip_prefix('{')).is_some_and(|inside| inside.trim_start().starts_with(['"', '“']))
}

/// Calls `visit` with each record and its line. `text` has LF line ends.
pub(super) fn for_each(
    text: &str,
    mut visit: impl FnMut(usize, Fields) -> Result<(), String>,
) -> Result<(), ReadError> {
    let mut cursor = Cursor {
        rest: text,
        line: 1,
    };
    cursor.skip_filler();
    let opening_line = cursor.line;
    let closing = [('[', ']'), ('(', ')')]
        .into_iter()
        .find(|(open, _)| cursor.eat(*open));
    let closing = closing.map(|(_, close)| close);
    let parse = match cursor.rest.chars().next() {
        _ if is_json(text) => json::record,
        None | Some('{' | '#' | '[' | '(' | ']' | ')') => edn::record,
        _ => return log::for_each(text, visit),
    };

    while !closing.map_or(cursor.rest.is_empty(), |close| cursor.eat(close)) {
        if cursor.rest.is_empty() {
            let cause =
                format!("the file ends before the bracket on line {opening_line} is closed");
            return Err(ReadError::new(text.trim_end().lines().count(), cause));
        }
        let line = cursor.line;
        let (window, beyond) =
            (cursor.rest).split_at(cursor.rest.floor_char_boundary(RECORD_BYTES_MAX));
        let (fields, rest) = parse(window).map_err(|malformed| {
            let Malformed { cause, lines_below } = malformed;
            match lines_below {
                _ if !beyond.is_empty() && cause.starts_with(CUT_SHORT) => {
                    ReadError::new(line, format!("{RECORD_TOO_LONG}, or is never closed"))
                }
                0 => ReadError::new(line, cause),
                _ => ReadError::new(
                    line,
                    format!("{cause}, noticed on line {}", line + lines_below),
                ),
            }
        })?;
        if let Some(fields) = fields {
            visit(line, fields).map_err(|cause| ReadError::new(line, cause))?;
        }
        cursor.advance_to(&cursor.rest[window.len() - rest.len()..]);
        cursor.skip_filler();
    }
    match cursor.rest {
        "" => Ok(()),
        _ => Err(ReadError::new(
            cursor.line,
            "there is more after the history's closing bracket",
        )),
    }
}

struct Cursor<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Cursor<'a> {
    fn advance_to(&mut self, rest: &'a str) {
        self.line += self.rest[..self.rest.len() - rest.len()]
            .matches('\n')
            .count();
        self.rest = rest;
    }

    fn skip_filler(&mut self) {
        self.advance_to(edn::skip_filler(self.rest));
    }

    fn eat(&mut self, character: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(character) else {
            return false;
        };
        self.rest = rest;
        self.skip_filler();
        true
    }
}
