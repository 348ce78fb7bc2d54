//! JSON records. serde_json refuses deep nesting, which bounds the recursion here.

use std::fmt;
use std::time::UNIX_EPOCH;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value as Json;

use super::error::{CUT_SHORT, Malformed};
use super::event::Fields;
use super::value::Value;
use crate::violation::shown;

/// Beyond this, different whole numbers round to the same float.
const EXACT_FLOAT_MAX: f64 = (1u64 << 53) as f64;

/// The names of an event's time, the preferred one first.
const TIME_FIELDS: [&str; 2] = ["time", "timestamp"];
const BILLION: i128 = 1_000_000_000;

/// The first record in `text`, and what follows it.
pub(super) fn record(text: &str) -> Result<(Option<Fields>, &str), Malformed> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let Entries(entries) = match stream.next() {
        Some(Ok(entries)) => entries,
        Some(Err(error)) if !error.is_eof() => {
            // The position is relative to this record, so it would mislead.
            let message = error.to_string();
            let cause = message
                .rsplit_once(" at line ")
                .map_or(&*message, |(cause, _)| cause);
            let lines_below = error.line().saturating_sub(1);
            let line = text.lines().nth(lines_below).unwrap_or_default();
            let cause = match line
                .get(error.column().saturating_sub(1)..)
                .and_then(|rest| rest.chars().next())
            {
                Some('“' | '”' | '„') => {
                    "text needs straight quotes, not curly ones".to_owned()
                }
                Some('\u{a0}') => "a no-break space stands in place of a space".to_owned(),
                _ => shown(cause).replace("recursion limit exceeded", "nested too deeply"),
            };
            return Err(Malformed {
                cause: format!("invalid JSON: {cause}"),
                lines_below,
            });
        }
        _ => {
            return Err(format!("{CUT_SHORT}: the file ends inside it").into());
        }
    };
    let time = TIME_FIELDS.iter().find_map(|known| {
        let is_time = |name: &str| name.trim().eq_ignore_ascii_case(known);
        entries
            .iter()
            .find(|(name, value)| is_time(name) && !value.is_null())
    });
    let mut fields = Fields {
        time: time.map(|(_, time)| instant(time).ok_or_else(|| shown(&time.to_string()))),
        ..Fields::default()
    };
    for (name, value) in entries {
        fields.set(&name, || convert(value))?;
    }
    Ok((Some(fields), &text[stream.byte_offset()..]))
}

/// A number, with or without quotes, or an RFC 3339 date and time, in billionths.
fn instant(time: &Json) -> Option<i128> {
    let text = time
        .as_str()
        .map_or_else(|| time.to_string(), |text| text.trim().to_owned());
    if let Ok(whole) = text.parse::<i128>() {
        return Some(whole.saturating_mul(BILLION));
    }
    if let Ok(number) = text.parse::<f64>() {
        let whole = (number as i128).saturating_mul(BILLION);
        return (number.is_finite()).then(|| whole.saturating_add((number.fract() * 1e9) as i128));
    }
    // humantime knows only UTC, so an offset such as `+01:00` is taken off first.
    let (local, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
    let (local, minutes_ahead) = match offset.split_once(':') {
        Some((hours, minutes)) if hours.starts_with(['+', '-']) => {
            let minutes = format!("{}{minutes}", &hours[..1]).parse::<i128>().ok()?;
            (local, hours.parse::<i128>().ok()? * 60 + minutes)
        }
        _ => (text.as_str(), 0),
    };
    let since_epoch = humantime::parse_rfc3339_weak(local)
        .ok()?
        .duration_since(UNIX_EPOCH);
    Some(since_epoch.ok()?.as_nanos() as i128 - minutes_ahead * 60 * BILLION)
}

fn convert(json: Json) -> Result<Value, String> {
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Other(truth.to_string()),
        Json::String(text) => Value::Text(text),
        Json::Number(number) => {
            match (number.as_i64(), number.as_f64().filter(|_| number.is_f64())) {
                (Some(integer), _) => Value::Integer(integer),
                (_, Some(float)) if float.abs() >= EXACT_FLOAT_MAX => {
                    return Err(format!(
                        "{number} is too large to compare exactly; write it as a string"
                    ));
                }
                // JSON has one kind of number, so 1.0 is 1.
                (_, Some(float)) if float.fract() == 0.0 => Value::Integer(float as i64),
                _ => Value::Other(number.to_string()),
            }
        }
        Json::Array(items) => {
            Value::List(items.into_iter().map(convert).collect::<Result<_, _>>()?)
        }
        Json::Object(map) => Value::Map(
            (map.into_iter())
                .map(|(name, value)| Ok((Value::Text(name), convert(value)?)))
                .collect::<Result<_, String>>()?,
        ),
    })
}

/// An object's entries. A map would silently drop one of two with the same name.
struct Entries(Vec<(String, Json)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
