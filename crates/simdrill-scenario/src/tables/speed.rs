//! The value of a `bandwidth` fault.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::Problem;
use crate::file::values::plain;

const UNITS: [(&str, f64); 7] = [
    ("", 1.0),
    ("k", 1e3),
    ("m", 1e6),
    ("g", 1e9),
    ("ki", 1_024.0),
    ("mi", 1_048_576.0),
    ("gi", 1_073_741_824.0),
];

/// Bytes or bits in a second: `"100kB/s"`, `"1.5 MiB/s"`, `"10Mbit/s"` or `"10Mbps"`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(super) struct Speed(pub(super) u64);

impl TryFrom<String> for Speed {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        let text: String = plain(&text)?.split_whitespace().collect();
        let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let number = text[..text.len() - unit.len()].parse::<f64>().ok();
        let lower = unit.to_lowercase();
        // Only here does case matter, since it alone tells `MB/s` from `Mb/s`.
        let (prefix, bits) = match ["bit/s", "bps", "b/s"].map(|end| lower.strip_suffix(end)) {
            [Some(prefix), ..] => (Some(prefix), 1.0),
            [_, Some(prefix), _] if !unit.contains('B') => (Some(prefix), 1.0),
            [.., Some(prefix)] if unit.contains('B') => (Some(prefix), 8.0),
            [_, None, None] => (None, 0.0),
            _ => {
                let problem = Problem::new("this unit could mean bits or bytes");
                return Err(problem.help("write \"10Mbit/s\" for bits, or \"10MB/s\" for bytes"));
            }
        };
        let scale = UNITS.iter().find(|(name, _)| Some(*name) == prefix);
        match number
            .zip(scale)
            .map(|(number, (_, scale))| number * scale * bits / 8.0)
        {
            Some(bytes) if bytes >= 1.0 => Ok(Self(bytes.round() as u64)),
            Some(_) => Err(Problem::new("the least bandwidth is 1B/s")
                .help("to stop all messages, use `hold`")),
            None => Err(Problem::new(
                "this is not a bandwidth; write a number and a unit, such as \"100kB/s\" or \"10Mbit/s\"",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Speed;

    #[test]
    fn a_speed_is_in_bits_or_bytes_and_is_refused_if_it_could_be_either() {
        let read = |text: &str| Speed::try_from(text.to_owned()).ok().map(|speed| speed.0);
        for text in [
            "125kB/s",
            " 125 KB / s",
            "0,125MB/s",
            "1Mbit/s",
            "1 MBIT/S",
            "1mbps",
        ] {
            assert_eq!(read(text), Some(125_000), "{text}");
        }
        assert_eq!(read("1.5KiB/s"), Some(1_536));
        for text in [
            "1mb/s", "1MBps", "1MB", "1000", "0B/s", "-1kB/s", "1TB/s", "kB/s", "",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
