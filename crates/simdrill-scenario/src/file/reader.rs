//! The serde deserializer behind `Source`, over toml's parsed tree.
//!
//! Invariants: every problem that leaves it has a position, and no key is silently ignored.

use std::cell::RefCell;
use std::rc::Rc;

use serde::de::value::SeqDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor};
use toml::Spanned;
use toml::de::{DeInteger, DeValue};

use super::error::Problem;
use super::located::{LOCATED, PARTS};

type Value<'a> = Spanned<DeValue<'a>>;

/// Whether the user's text is `keyword`.
pub(super) fn is_keyword(text: &str, keyword: &str) -> bool {
    text.trim().eq_ignore_ascii_case(keyword)
}

#[derive(Clone)]
pub(super) struct Reader<'a> {
    item: Item<'a>,
    offset: usize,
    /// The keys of this table that an earlier part has read.
    taken: Rc<RefCell<Vec<&'static str>>>,
    /// Whether a later part will read the keys that this one does not name.
    partial: bool,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Value(&'a DeValue<'a>),
    Key(&'a str),
    Offset,
}

impl<'a> Reader<'a> {
    pub(super) fn new(value: &'a Value<'a>) -> Self {
        Self::of(Item::Value(value.get_ref()), value.span().start)
    }

    fn of(item: Item<'a>, offset: usize) -> Self {
        Self {
            item,
            offset,
            taken: Rc::default(),
            partial: false,
        }
    }

    fn text(&self) -> Option<&'a str> {
        match self.item {
            Item::Value(value) => value.as_str(),
            Item::Key(key) => Some(key),
            Item::Offset => None,
        }
    }

    /// A table's keys that are still to be read, in the file's order, with their values.
    fn entries(&self) -> Option<Vec<(Self, Self)>> {
        let Item::Value(DeValue::Table(table)) = self.item else {
            return None;
        };
        let taken = self.taken.borrow();
        let mut entries: Vec<_> = table
            .iter()
            .filter(|(key, _)| !taken.iter().any(|name| is_keyword(key.get_ref(), name)))
            .map(|(key, value)| {
                (
                    Self::of(Item::Key(key.get_ref()), key.span().start),
                    Self::new(value),
                )
            })
            .collect();
        entries.sort_by_key(|(key, _)| key.offset);
        Some(entries)
    }

    fn keyword(&self, choices: &[&'static str]) -> Option<&'static str> {
        let text = self.text()?;
        choices
            .iter()
            .copied()
            .find(|choice| is_keyword(text, choice))
    }

    fn unknown(&self, what: &str, known: &[&str]) -> Problem {
        match self.text() {
            Some(text) => Problem::unknown(what, text, known),
            None => Problem::new(format!("expected one of \"{}\"", known.join("\", \""))),
        }
        .or_at(self.offset)
    }

    fn fields(&self, fields: &'static [&'static str]) -> Result<Entries<'a>, Problem> {
        let entries = self
            .entries()
            .ok_or_else(|| Problem::new("expected a table"))?;
        let mut named = Vec::new();
        for (key, value) in entries {
            match key.keyword(fields) {
                Some(field)
                    if named
                        .iter()
                        .any(|(key, _): &(Self, _)| key.text() == Some(field)) =>
                {
                    return Err(Problem::duplicate_field(field).or_at(key.offset));
                }
                Some(field) => named.push((Self::of(Item::Key(field), key.offset), value)),
                None if self.partial => {}
                None => return Err(key.unknown("key", &[&self.taken.borrow(), fields].concat())),
            }
        }
        self.taken.borrow_mut().extend(fields);
        Ok(Entries::new(named))
    }

    fn variant(&self, variants: &'static [&'static str]) -> Result<&'static str, Problem> {
        if self.entries().is_none() {
            return self
                .keyword(variants)
                .ok_or_else(|| self.unknown("value", variants));
        }
        let part = Self {
            partial: true,
            ..self.clone()
        };
        let (_, kind) = part.fields(&["kind"])?.rest.next().ok_or_else(|| {
            Problem::missing_field("kind").help(format!("choose from `{}`", variants.join("`, `")))
        })?;
        kind.keyword(variants)
            .ok_or_else(|| kind.unknown("kind", variants))
    }

    fn placed<T>(&self, read: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
        read().map_err(|problem| problem.or_at(self.offset))
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(|| match self.item {
            Item::Offset => visitor.visit_u64(self.offset as u64),
            Item::Key(key) => visitor.visit_str(key),
            Item::Value(DeValue::String(text)) => visitor.visit_str(text),
            Item::Value(DeValue::Integer(integer)) => visit_integer(integer, visitor),
            Item::Value(DeValue::Float(float)) => match float.as_str().parse::<f64>() {
                Ok(number) if number.is_finite() => visitor.visit_f64(number),
                _ => Err(Problem::new(format!("`{float}` is not a finite number"))),
            },
            Item::Value(DeValue::Boolean(flag)) => visitor.visit_bool(*flag),
            Item::Value(DeValue::Datetime(time)) => visitor.visit_string(time.to_string()),
            Item::Value(DeValue::Array(items)) => {
                SeqDeserializer::new(items.iter().map(Reader::new)).deserialize_any(visitor)
            }
            Item::Value(DeValue::Table(_)) => {
                visitor.visit_map(Entries::new(self.entries().unwrap_or_default()))
            }
        })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(|| visitor.visit_some(self.clone()))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.placed(|| visitor.visit_newtype_struct(self.clone()))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let first = match name {
            LOCATED => Self::of(Item::Offset, self.offset),
            PARTS => Self {
                partial: true,
                ..self.clone()
            },
            _ => return self.deserialize_any(visitor),
        };
        self.placed(|| visitor.visit_seq(SeqDeserializer::new([first, self.clone()].into_iter())))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.item {
            Item::Value(DeValue::Table(_)) => {
                self.placed(|| visitor.visit_map(self.fields(fields)?))
            }
            // serde would read a list as the fields in order.
            Item::Value(DeValue::Array(_)) => {
                self.placed(|| Err(Problem::invalid_type(de::Unexpected::Seq, &visitor)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.placed(|| {
            let variant = Self::of(Item::Key(self.variant(variants)?), self.offset);
            if self.entries().is_none() {
                let variant = variant.text().unwrap_or_default();
                return visitor.visit_enum(variant.into_deserializer());
            }
            visitor.visit_enum(Variant {
                name: variant,
                table: self.clone(),
            })
        })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(|| self.fields(&[]).and_then(|_| visitor.visit_unit()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit_struct seq tuple map identifier
    }
}

impl IntoDeserializer<'_, Problem> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// TOML's integers end at 2^63, but seeds go on to 2^64.
fn visit_integer<'de, V: Visitor<'de>>(
    integer: &DeInteger<'_>,
    visitor: V,
) -> Result<V::Value, Problem> {
    let (digits, radix) = (integer.as_str(), integer.radix());
    match (
        u64::from_str_radix(digits, radix),
        i64::from_str_radix(digits, radix),
    ) {
        (Ok(number), _) => visitor.visit_u64(number),
        (_, Ok(number)) => visitor.visit_i64(number),
        _ => Err(Problem::new("this number does not fit in 64 bits")),
    }
}

struct Entries<'a> {
    rest: std::vec::IntoIter<(Reader<'a>, Reader<'a>)>,
    value: Option<Reader<'a>>,
}

impl<'a> Entries<'a> {
    fn new(entries: Vec<(Reader<'a>, Reader<'a>)>) -> Self {
        Self {
            rest: entries.into_iter(),
            value: None,
        }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = Some(value);
        key.placed(|| seed.deserialize(key.clone())).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let value = self
            .value
            .take()
            .expect("serde asks for a key before its value");
        // A `try_from` fails after the deserializer has returned, so the position is added here too.
        value.placed(|| seed.deserialize(value.clone()))
    }
}

/// A table whose `kind` names an enum's variant.
struct Variant<'a> {
    name: Reader<'a>,
    table: Reader<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Problem;
    type Variant = Reader<'a>;

    fn variant_seed<V: DeserializeSeed<'de>>(
        self,
        seed: V,
    ) -> Result<(V::Value, Reader<'a>), Problem> {
        Ok((seed.deserialize(self.name)?, self.table))
    }
}

impl<'de> de::VariantAccess<'de> for Reader<'_> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Problem> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_struct("", fields, visitor)
    }
}
