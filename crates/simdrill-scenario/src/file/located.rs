//! Two wrappers that the reader knows by name: one keeps a position, one splits a table.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};

use super::error::Problem;

/// A value that remembers where it was written, for checks that need the whole file.
///
/// It may be a map's key. Comparisons ignore the position.
#[derive(Clone, Copy, Debug)]
pub struct Located<T> {
    offset: usize,
    value: T,
}

/// One table read as two types: the struct `A` takes the keys that it names, and `B` the rest.
#[derive(Clone, Debug)]
pub(crate) struct Parts<A, B>(pub(crate) A, pub(crate) B);

impl<T> Located<T> {
    /// A problem with this value.
    pub fn problem(&self, cause: impl fmt::Display) -> Problem {
        self.blame(Problem::new(cause))
    }

    /// Puts a problem on this value's line, unless it has a line already.
    pub fn blame(&self, problem: Problem) -> Problem {
        problem.or_at(self.offset)
    }

    /// The value alone.
    pub fn into_inner(self) -> T {
        self.value
    }

    /// Another value at the same position.
    pub(crate) fn with<U>(&self, value: U) -> Located<U> {
        Located {
            offset: self.offset,
            value,
        }
    }
}

pub(super) const LOCATED: &str = "$simdrill::Located";
pub(super) const PARTS: &str = "$simdrill::Parts";

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Located<T> {}

impl<T: Ord> PartialOrd for Located<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for Located<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.value.cmp(&other.value)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (offset, value) =
            deserializer.deserialize_tuple_struct(LOCATED, 2, Pair(PhantomData))?;
        Ok(Self { offset, value })
    }
}

impl<'de, A: Deserialize<'de>, B: Deserialize<'de>> Deserialize<'de> for Parts<A, B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (named, rest) = deserializer.deserialize_tuple_struct(PARTS, 2, Pair(PhantomData))?;
        Ok(Self(named, rest))
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// The schema of [`Parts`]: lets the table `schema` have the keys of the table `other` as well.
pub(crate) fn add_keys(schema: &mut serde_json::Value, other: &serde_json::Value) {
    for (key, property) in other["properties"].as_object().into_iter().flatten() {
        schema["properties"][key] = property.clone();
    }
}

struct Pair<A, B>(PhantomData<(A, B)>);

impl<'de, A: Deserialize<'de>, B: Deserialize<'de>> Visitor<'de> for Pair<A, B> {
    type Value = (A, B);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that is read straight from a `Source`")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut pair: S) -> Result<(A, B), S::Error> {
        let pair = pair.next_element()?.zip(pair.next_element()?);
        pair.ok_or_else(|| de::Error::invalid_length(0, &self))
    }
}
