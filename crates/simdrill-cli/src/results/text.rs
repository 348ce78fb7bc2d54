//! Numbers, tables and commands, as results print them.

use std::fmt;

use simdrill_support::one_line;
use unicode_width::UnicodeWidthStr;

/// A longer cell juts out, so that one huge name does not pad every row.
const COLUMN_WIDTH_MAX: usize = 100;

/// A command of this program that can be pasted into a shell.
pub(crate) fn command_line(arguments: &[&str]) -> String {
    let program = crate::output::program();
    shell_words([&*program].into_iter().chain(arguments.iter().copied()))
}

pub(crate) fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new()
        .allow_nul(true)
        .join(words)
        .unwrap_or_default()
}

/// Writes a blank line and then the rows: the first column to the left, the others to the right.
pub(super) fn table(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| one_line(cell)).collect())
        .collect();
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.width()).max().unwrap_or_default()
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    writeln!(f)?;
    for row in &rows {
        let mut line = String::new();
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            let padding = " ".repeat(width.min(&COLUMN_WIDTH_MAX).saturating_sub(cell.width()));
            line += &if column == 0 {
                format!("  {cell}{padding}")
            } else {
                format!("  {padding}{cell}")
            };
        }
        writeln!(f, "{}", line.trim_end())?;
    }
    Ok(())
}
