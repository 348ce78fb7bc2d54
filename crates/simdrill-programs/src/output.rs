//! What a program prints, kept whole and cut into lines.

use std::cell::RefCell;

use simdrill_support::one_line;

const KEPT_BYTES_MAX: usize = 64 << 20;
const LAST_LINES: usize = 10;
const SHOWN_CHARS_MAX: usize = 300;
/// A longer line is passed on in pieces.
const LINE_BYTES_MAX: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Output(RefCell<Vec<u8>>);

/// The unfinished line of one stream.
#[derive(Default)]
pub(crate) struct Lines(RefCell<Vec<u8>>);

impl Output {
    pub(crate) fn keep(&self, bytes: &[u8]) {
        let kept = &mut *self.0.borrow_mut();
        kept.extend(bytes);
        if kept.len() > KEPT_BYTES_MAX {
            kept.drain(..kept.len() - KEPT_BYTES_MAX / 2);
        }
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        self.0.borrow().clone()
    }

    /// The end of a message about the program.
    pub(crate) fn last_lines(&self) -> String {
        let kept = self.0.borrow();
        let lines = kept
            .rsplit(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii_end)
            .filter(|line| !line.is_empty());
        let shown = |line| {
            one_line(
                &String::from_utf8_lossy(line)
                    .chars()
                    .take(SHOWN_CHARS_MAX)
                    .collect::<String>(),
            )
            .to_string()
        };
        let mut lines: Vec<String> = lines.take(LAST_LINES).map(shown).collect();
        lines.reverse();
        if lines.is_empty() {
            "; it printed nothing".to_owned()
        } else {
            format!("; its last lines:\n  {}", lines.join("\n  "))
        }
    }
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
