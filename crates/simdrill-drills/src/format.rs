//! Numbers and names as people read them. Display only: nothing is computed from this text.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use simdrill_support::grouped;
use unicode_normalization::UnicodeNormalization;

/// About three significant digits, without trailing zeros.
pub(crate) fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 1000.0 => return grouped(value.round() as u64),
        size if size >= 100.0 => 0,
        size if size >= 10.0 => 1,
        size if size >= 1.0 => 2,
        size if size >= 0.01 => 3,
        _ => 6,
    };
    let text = format!("{value:.decimals$}");
    match decimals {
        0 => text,
        _ => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
    }
}

pub(crate) fn share(fraction: f64) -> String {
    // Rounding must not turn "nearly all" into "all".
    match (0.999..1.0).contains(&fraction) {
        true => format!("{:.2}%", (fraction * 100.0).min(99.99)),
        false => format!("{}%", number(fraction * 100.0)),
    }
}

pub(crate) fn millis(value: f64) -> String {
    if value >= 1000.0 {
        format!("{}s", number(value / 1000.0))
    } else {
        format!("{}ms", number(value))
    }
}

pub(crate) fn duration(value: Duration) -> String {
    match value.as_secs() {
        0 if value.is_zero() => "0s".to_owned(),
        seconds if seconds >= 180 && seconds % 60 == 0 => format!("{}m", seconds / 60),
        _ => millis(value.as_secs_f64() * 1000.0),
    }
}

/// RFC 3339 in UTC, held to the years that the format can express.
pub(crate) fn instant(time: SystemTime) -> String {
    let latest = UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(time.clamp(UNIX_EPOCH, latest)).to_string()
}

/// Users' text on one line, with nothing in it that a terminal would obey.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(simdrill_support::is_unprintable, " ")
}

/// Two spellings of a person's name are the same person if only case, spacing or Unicode form differ.
pub(crate) fn person_key(name: &str) -> String {
    let words: Vec<&str> = name.split_whitespace().collect();
    let name: String = words.join(" ").nfkc().collect();
    name.to_uppercase().to_lowercase()
}

/// Whether `name` is one that the starter file or the command's help shows in place of a person's.
pub(crate) fn is_placeholder(name: &str) -> bool {
    let letters = person_key(name).replace(|letter: char| !letter.is_alphanumeric(), "");
    ["theoperatorsname", "asecondpersonsname", "name"].contains(&letters.as_str())
}

/// ` (file:line)`, if that is known.
pub(crate) fn position(position: Option<&String>) -> String {
    position.map_or_else(String::new, |position| format!(" ({position})"))
}

/// A hint that names the nearest known spelling; empty if nothing is known.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    simdrill_support::nearest(name, known).map_or_else(String::new, |(_, best)| {
        format!("; the nearest is `{best}`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_group_thousands() {
        let shown = [0.0, 0.0004, 0.1, 5.0, 99.96, 100.0, 124.4, 1234567.0].map(number);
        assert_eq!(
            shown,
            ["0", "0.0004", "0.1", "5", "100", "100", "124", "1,234,567"]
        );
        assert_eq!(
            [0.9996, 0.999999, 1.0].map(share),
            ["99.96%", "99.99%", "100%"]
        );
    }
}
