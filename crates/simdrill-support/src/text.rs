//! Numbers, hints and users' text, as messages show them.

/// Ends a line of which only the start is shown.
pub const CUT_MARK: &str = "[...]";

/// An edit distance costs the product of two lengths, and a name's start is enough for a hint.
const COMPARED_CHARACTERS_MAX: usize = 64;

/// `1,234`.
pub fn grouped(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1_000), count % 1_000),
    }
}

/// `1 seed`, `1,234 seeds`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", grouped(count))
}

/// The known name that is the fewest edits from `name`, whatever their case, and that number.
/// Ties go to the first in alphabetical order.
pub fn nearest<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<(usize, &'a str)> {
    let start = |text: &str| -> String {
        let letters = text.chars().flat_map(char::to_lowercase);
        letters.take(COMPARED_CHARACTERS_MAX).collect()
    };
    let name = start(name);
    let with_edits = |candidate| (strsim::osa_distance(&name, &start(candidate)), candidate);
    known.into_iter().map(with_edits).min()
}

/// Whether a character could steer a terminal, break or reorder a line, or spoil an XML document.
pub fn is_unprintable(letter: char) -> bool {
    let is_bidi_control = matches!(
        letter,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    letter.is_control()
        || is_bidi_control
        || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

/// Users' text on one line, with each unprintable character as an escape such as `\u{1b}`.
pub fn one_line(text: &str) -> String {
    escaped(text, is_unprintable)
}

/// The first line of a message, without a last clause that only leads to the next lines.
///
/// ```
/// use simdrill_support::headline;
/// assert_eq!(headline("db exited; its last lines:\n  oom"), "db exited");
/// assert_eq!(headline("db exited; it printed nothing"), "db exited; it printed nothing");
/// ```
pub fn headline(message: &str) -> &str {
    let line = message.lines().next().unwrap_or_default();
    let clauses = line.rsplit_once("; ").filter(|_| line.ends_with(':'));
    clauses.map_or(line, |(before, _)| before)
}

/// As [`one_line`], but it keeps line feeds and tabs.
pub fn printable(text: &str) -> String {
    escaped(text, |letter| {
        !matches!(letter, '\n' | '\t') && is_unprintable(letter)
    })
}

fn escaped(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_escaped(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_in_threes() {
        let shown = [1, 999, 1_000, 1_020_003].map(|count| counted(count, "seed"));
        let due = ["1 seed", "999 seeds", "1,000 seeds", "1,020,003 seeds"];
        assert_eq!(shown, due);
    }

    #[test]
    fn the_nearest_name_ignores_case_and_counts_a_swap_as_one_edit() {
        assert_eq!(nearest("LSOS", ["less", "loss"]), Some((1, "loss")));
        assert_eq!(nearest("loss", []), None);
    }

    #[test]
    fn controls_are_escaped_and_other_scripts_are_not() {
        let text = "é\u{1b}[2J\u{9b}\u{202e}\u{200f}\u{61c}שלום\r\n";
        let due = r"é\u{1b}[2J\u{9b}\u{202e}\u{200f}\u{61c}שלום\r";
        assert_eq!(one_line(text), format!("{due}\\n"));
        assert_eq!(printable(text), format!("{due}\n"));
    }
}
