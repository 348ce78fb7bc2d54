//! The kinds of value that only drill files have.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, DeserializeOwned, Deserializer, SeqAccess, Visitor};

use crate::file::values::Share;

/// Text that the drill rules parse, such as a condition or a fault.
#[derive(Clone, Copy, Debug)]
pub(super) struct Parsed<T>(pub(super) T);

/// A date and time with its offset from UTC, such as 2026-10-28T19:41:00+08:00.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(super) struct Moment(pub(super) SystemTime);

/// One value, or a list of them.
#[derive(Clone, Debug)]
pub(super) struct Several<T>(pub(super) Vec<T>);

/// A value that a file may give once or in a list.
pub(super) trait Item: FromStr<Err: fmt::Display> + DeserializeOwned + JsonSchema {
    /// The name of the choice in the schema.
    const PLURAL: &str;
    const EXPECTED: &str;
}

impl Item for Share {
    const PLURAL: &str = "Ratios";
    const EXPECTED: &str = "a share, such as \"5%\"";
}

impl Item for String {
    const PLURAL: &str = "Urls";
    const EXPECTED: &str = "a URL in quotes";
}

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text =
            String::deserialize(deserializer)?.replace(simdrill_support::is_unprintable, " ");
        text.parse().map(Self).map_err(de::Error::custom)
    }
}

impl TryFrom<String> for Moment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        use toml::value::{Datetime, Offset};
        let Ok(Datetime {
            date: Some(date),
            time: Some(time),
            offset: Some(offset),
        }) = text.trim().parse()
        else {
            return Err(
                "write a date and a time with its offset from UTC, such as 2026-10-28T19:41:00+08:00",
            );
        };
        let local = format!(
            "{date}T{:02}:{:02}:{:02}Z",
            time.hour,
            time.minute,
            time.second.unwrap_or(0)
        );
        let local =
            humantime::parse_rfc3339(&local).map_err(|_| "the year must be from 1970 to 9999")?;
        let shift = |minutes: i16| Duration::from_secs(u64::from(minutes.unsigned_abs()) * 60);
        Ok(Self(match offset {
            Offset::Z => local,
            Offset::Custom { minutes } if minutes < 0 => local + shift(minutes),
            Offset::Custom { minutes } => local - shift(minutes),
        }))
    }
}

impl<'de, T: Item> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SeveralVisitor(PhantomData))
    }
}

struct SeveralVisitor<T>(PhantomData<T>);

impl<'de, T: Item> Visitor<'de> for SeveralVisitor<T> {
    type Value = Several<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, or a list of them", T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Several<T>, E> {
        text.parse()
            .map(|item| Several(vec![item]))
            .map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Several<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Several<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Several<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, list: S) -> Result<Several<T>, S::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Several)
    }
}

impl<T: Item> JsonSchema for Several<T> {
    fn schema_name() -> Cow<'static, str> {
        T::PLURAL.into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [item, { "type": "array", "items": item, "minItems": 1 }] })
    }
}
