//! What a program prints, kept whole and cut into lines.

use std::cell::{Cell, RefCell};

use simdrill_support::{CUT_MARK, one_line};

const KEPT_BYTES_MAX: usize = 64 << 20;
const LAST_LINES: usize = 10;
/// Go and Redis print these before a dump of many pages, whose last lines say nothing.
const DUMP_OPENINGS: [&str; 3] = ["panic: ", "fatal error: ", "=== REDIS BUG REPORT START"];
const OPENING_LINES: usize = 3;
const SHOWN_CHARS_MAX: usize = 300;
/// A longer line is passed on in pieces.
const LINE_BYTES_MAX: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Output {
    kept: RefCell<Vec<u8>>,
    /// How many bytes the program has printed since it was last started.
    recent: Cell<usize>,
}

/// The unfinished line of one stream.
#[derive(Default)]
pub(crate) struct Lines(RefCell<Vec<u8>>);

impl Output {
    pub(crate) fn note_start(&self) {
        self.recent.set(0);
    }

    pub(crate) fn keep(&self, bytes: &[u8]) {
        let kept = &mut *self.kept.borrow_mut();
        kept.extend(bytes);
        if kept.len() > KEPT_BYTES_MAX {
            kept.drain(..kept.len() - KEPT_BYTES_MAX / 2);
        }
        self.recent
            .set(kept.len().min(self.recent.get() + bytes.len()));
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        self.kept.borrow().clone()
    }

    /// The end of a message about the program.
    pub(crate) fn last_lines(&self) -> String {
        let kept = self.kept.borrow();
        let mut lines: Vec<&[u8]> = lines_of(&kept).rev().take(LAST_LINES).collect();
        if lines.is_empty() {
            return "; it printed nothing".to_owned();
        }
        let mut earlier = lines_of(&kept[kept.len() - self.recent.get()..]);
        earlier.nth_back(LAST_LINES - 1);
        let opens_dump = |line: &[u8]| {
            (DUMP_OPENINGS.iter()).any(|opening| line.starts_with(opening.as_bytes()))
        };
        let dump = earlier.skip_while(|line| !opens_dump(line));
        let opening: Vec<&[u8]> = dump.take(OPENING_LINES).collect();
        if !opening.is_empty() {
            lines.push(b"...");
            lines.extend(opening.iter().rev());
        }
        let lines: Vec<String> = lines.into_iter().rev().map(shown).collect();
        format!("; its last lines:\n  {}", lines.join("\n  "))
    }
}

fn lines_of(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let lines = bytes.split(|&byte| byte == b'\n');
    lines
        .map(<[u8]>::trim_ascii_end)
        .filter(|line| !line.is_empty())
}

fn shown(line: &[u8]) -> String {
    let mut line = String::from_utf8_lossy(line).replace('\t', "    ");
    if let Some((end, _)) = line.char_indices().nth(SHOWN_CHARS_MAX) {
        line.replace_range(end.., CUT_MARK);
    }
    one_line(&line).to_string()
}

impl Lines {
    /// The lines that `bytes` complete, without their ends.
    pub(crate) fn push(&self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.0.borrow_mut().extend(piece);
            if piece.ends_with(b"\n") || self.0.borrow().len() >= LINE_BYTES_MAX {
                lines.extend(self.finish());
            }
        }
        lines
    }

    /// What there is of a line.
    pub(crate) fn unfinished(&self) -> Option<String> {
        let line = self.0.borrow();
        (!line.is_empty()).then(|| {
            String::from_utf8_lossy(&line)
                .trim_end_matches(['\n', '\r'])
                .to_owned()
        })
    }

    /// Takes that, once its writer has ended.
    pub(crate) fn finish(&self) -> Option<String> {
        let line = self.unfinished();
        self.0.take();
        line
    }
}
