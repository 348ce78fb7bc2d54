//! The kinds of value that files and the command line share.
//!
//! Each is read from a file through `Deserialize` and from an argument through `FromStr`, by the
//! same code. A value that could mean two things is refused, never guessed.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use humantime::{DurationError, parse_duration};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::error::{Problem, shown};

/// The longest duration that can be written: 365 days.
pub(crate) const TIME_MAX: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A duration with its unit: `"500ms"`, `"1.5 s"`, `"5m"`. It is at most 365 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Duration);

/// `"1ms..10ms"` or `"1ms-10ms"`, both ends included, or one duration as a fixed value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeRange {
    /// The lower end.
    pub min: Duration,
    /// The upper end, never below the lower.
    pub max: Duration,
}

/// A fraction from 0 to 1, written `"10%"` or `0.1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Share(pub f64);

/// A seed. It is written out as a string, since JSON readers round large numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seed(pub u64);

/// `A..B`: the seeds from A up to, but without, B. `A..=B` includes B. It is never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seeds(pub Range<u64>);

/// How long a piece of work takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServiceTime {
    /// `"10ms"` or `"5ms..15ms"`.
    Uniform(TimeRange),
    /// `{ mean = "10ms" }`.
    Exponential {
        /// Above zero.
        mean: Duration,
    },
    /// `{ median = "40ms", p99 = "120ms" }`.
    LogNormal {
        /// Above zero.
        median: Duration,
        /// At least the median.
        p99: Duration,
    },
}

impl FromStr for Time {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (text, shown) = (plain(text)?, shown(unquoted(text)));
        if text.starts_with(['-', '−']) {
            return Err(Problem::new(format!("the duration `{shown}` is negative")));
        }
        if text.parse::<f64>().is_ok_and(f64::is_finite) {
            return Err(Problem::new(format!(
                "the duration `{shown}` has no unit; write \"{shown}ms\" or \"{shown}s\""
            )));
        }
        // In lower case, "5M" is five minutes, where humantime would read five months.
        match duration(&text.to_lowercase().replace('μ', "µ")) {
            Ok(duration) if duration <= TIME_MAX => Ok(Self(duration)),
            Ok(_) | Err(DurationError::NumberOverflow) => Err(Problem::new(format!(
                "the duration `{shown}` is over the limit of 365 days, or finer than 1ns"
            ))),
            Err(_) => Err(Problem::new(format!(
                "`{shown}` is not a duration; write a number and a unit (ns, us, ms, s, m, h or d), \
                 such as \"1.5s\""
            ))),
        }
    }
}

/// A shell passes curly quotes on as part of an argument.
fn unquoted(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || "“”‘’".contains(letter))
}

/// `text` with its leading number as Rust writes it: `.5` is `0.5`, and so is `0,5`.
pub(crate) fn plain(text: &str) -> Result<String, Problem> {
    let text = unquoted(text);
    let unit =
        text.trim_start_matches(|letter: char| letter.is_ascii_digit() || ".,".contains(letter));
    let number = &text[..text.len() - unit.len()];
    let (whole, has_point) =
        (number.split_once('.')).map_or((number, false), |(whole, _)| (whole, true));
    let groups: Vec<_> = whole.split(',').collect();
    let may_be_grouped = groups.len() > 1
        && (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let (grouped, decimal) = (
        groups.concat() + &text[whole.len()..],
        number.replace(',', ".") + unit,
    );
    Ok(match may_be_grouped {
        true if has_point || groups.len() > 2 => grouped,
        true => {
            return Err(Problem::new(format!(
                "the comma in `{}` could mark thousands or decimals; write \"{}\" or \"{}\"",
                shown(text),
                shown(&grouped),
                shown(&decimal)
            )));
        }
        false if decimal.starts_with('.') => format!("0{decimal}"),
        false => decimal,
    })
}

/// humantime refuses a fraction of an hour or day that is not whole seconds, such as `0.001h`. So a
/// lone decimal is read without its point, and then divided.
fn duration(text: &str) -> Result<Duration, DurationError> {
    let (whole, rest) = text.split_once('.').unwrap_or((text, ""));
    let unit = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let places = rest.len() - unit.len();
    let is_lone_decimal = (1..=9).contains(&places)
        && whole.parse::<u64>().is_ok()
        && unit.trim().chars().all(char::is_alphabetic);
    if !is_lone_decimal {
        return parse_duration(text);
    }
    let (scaled, scale) = (
        parse_duration(&format!("{whole}{rest}"))?,
        10u32.pow(places as u32),
    );
    let is_exact = scaled.as_nanos().is_multiple_of(scale.into());
    is_exact
        .then(|| scaled / scale)
        .ok_or(DurationError::NumberOverflow)
}

impl FromStr for TimeRange {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text.contains("...") {
            return Err(Problem::new(
                "three dots could be a range or end in a decimal point; write two, as in \"1ms..10ms\"",
            ));
        }
        // A dash with nothing before it is a minus sign.
        let dashed = text
            .split_once(['-', '–', '—'])
            .filter(|(low, _)| !low.trim().is_empty());
        let ends = (text.split_once("..=").or(text.split_once(".."))).or(dashed);
        let (low, high) = ends.unwrap_or((text, text));
        if ends.is_some() && (low.trim().is_empty() || high.trim().is_empty()) {
            return Err(Problem::new(
                "a range needs both ends, such as \"1ms..10ms\"",
            ));
        }
        let (Time(min), Time(max)) = (low.parse()?, high.parse()?);
        if min > max {
            let (low, high) = (low.trim(), high.trim());
            return Err(Problem::new(format!(
                "the range `{low}..{high}` is reversed; write \"{high}..{low}\""
            )));
        }
        Ok(Self { min, max })
    }
}

impl FromStr for Share {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (text, shown) = (&*plain(text)?, shown(unquoted(text)));
        let percent = text.strip_suffix(['%', '％']).map(str::trim_end);
        // Moving the point in the text makes "0.7%" the very same number as 0.007.
        let number = percent.map_or(Cow::from(text), |percent| format!("{percent}e-2").into());
        let cause = match number.parse::<f64>() {
            Ok(share) if share.is_finite() && share >= 1.0 && percent.is_none() => format!(
                "the share `{shown}` is ambiguous; write a percentage with its sign, such as \
                 \"{}%\", or a fraction below 1",
                share.min(100.0)
            ),
            Ok(share) if (0.0..=1.0).contains(&share) => return Ok(Self(share.abs())),
            Ok(share) if share.is_finite() => format!("the share `{shown}` is outside 0% to 100%"),
            _ => format!("`{shown}` is not a share; write \"10%\" or 0.1"),
        };
        Err(Problem::new(cause))
    }
}

impl FromStr for Seed {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        // A comma is taken out only before a group of three, since `1,2` may be meant as a list.
        let mut digits = unquoted(text).replace('_', "");
        if digits.split(',').skip(1).all(|group| group.len() == 3) {
            digits = digits.replace(',', "");
        }
        digits.parse().map(Self).map_err(|_| {
            let (shown, max) = (shown(text), u64::MAX);
            Problem::new(format!(
                "`{shown}` is not a seed; write a whole number from 0 to {max}"
            ))
        })
    }
}

impl FromStr for Seeds {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let ends = text.split_once("..");
        let (start, end) = ends.ok_or_else(|| Problem::new("write A..B, such as 0..1000"))?;
        let last = end.strip_prefix('=');
        let (Seed(start), Seed(end)) = (start.parse()?, last.unwrap_or(end).parse()?);
        let end = (end.checked_add(last.is_some().into()))
            .ok_or_else(|| Problem::new(format!("a range must end before seed {end}")))?;
        if start >= end {
            return Err(Problem::new(
                "there are no seeds in this range, since A..B excludes B",
            ));
        }
        Ok(Self(start..end))
    }
}

impl FromStr for ServiceTime {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        text.parse().map(Self::Uniform)
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Seed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A value that is written as text, or as a number that stands for its text.
trait Written: FromStr<Err = Problem> {
    const EXPECTED: &str;
    const KEYS: &[&str] = &[];

    fn from_table<'de, M: MapAccess<'de>>(_: M) -> Result<Self, M::Error> {
        Err(de::Error::invalid_type(
            de::Unexpected::Map,
            &Self::EXPECTED,
        ))
    }
}

impl Written for Time {
    const EXPECTED: &str = "a duration, such as \"500ms\"";
}

impl Written for TimeRange {
    const EXPECTED: &str = "a duration or a range, such as \"1ms..10ms\"";
}

impl Written for Share {
    const EXPECTED: &str = "a share, such as \"10%\" or 0.1";
}

impl Written for Seed {
    const EXPECTED: &str = "a seed, as a whole number or a decimal string";
}

impl Written for ServiceTime {
    const EXPECTED: &str = "a duration, a range, { mean } or { median, p99 }";
    const KEYS: &[&str] = &["mean", "median", "p99"];

    fn from_table<'de, M: MapAccess<'de>>(table: M) -> Result<Self, M::Error> {
        #[derive(Deserialize)]
        struct Shape {
            mean: Option<Time>,
            median: Option<Time>,
            p99: Option<Time>,
        }
        let shape = Shape::deserialize(MapAccessDeserializer::new(table))?;
        let cause = match (shape.mean, shape.median, shape.p99) {
            (Some(Time(Duration::ZERO)), None, None) => "`mean` must be above zero",
            (Some(Time(mean)), None, None) => return Ok(Self::Exponential { mean }),
            (None, Some(Time(Duration::ZERO)), Some(_)) => "`median` must be above zero",
            (None, Some(median), Some(p99)) if p99 < median => "`p99` is below `median`",
            (None, Some(Time(median)), Some(Time(p99))) => {
                return Ok(Self::LogNormal { median, p99 });
            }
            _ => "a service time takes either `mean`, or both `median` and `p99`",
        };
        Err(de::Error::custom(cause))
    }
}

struct WrittenVisitor<T>(PhantomData<T>);

impl<'de, T: Written> Visitor<'de> for WrittenVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        // `Debug` keeps the point, so a float, which may have been rounded, is never a seed.
        self.visit_str(&format!("{number:?}"))
    }

    fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<T, M::Error> {
        T::from_table(table)
    }
}

macro_rules! written {
    ($name:ident, $schema:tt) => {
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let visitor = WrittenVisitor(PhantomData);
                match Self::KEYS {
                    [] => deserializer.deserialize_any(visitor),
                    keys => deserializer.deserialize_struct(stringify!($name), keys, visitor),
                }
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let mut schema = json_schema!($schema);
                schema.insert("description".into(), Self::EXPECTED.into());
                schema
            }
        }
    };
}

written!(Time, { "type": "string" });
written!(TimeRange, { "type": "string" });
written!(Share, { "type": ["string", "number"], "minimum": 0, "exclusiveMaximum": 1 });
written!(Seed, { "type": ["string", "integer"], "minimum": 0, "pattern": "^[0-9_]+$" });
written!(ServiceTime, {
    "type": ["string", "object"],
    "properties": {
        "mean": { "type": "string" },
        "median": { "type": "string" },
        "p99": { "type": "string" }
    },
    "additionalProperties": false
});
