//! Finds a field that `skip_serializing_if` leaves out.
//!
//! postcard writes no field names, so the bytes after such a gap can decode, without any error, as
//! a different value. This serializer writes nothing, and for most types it compiles to nothing.

use std::fmt::Display;

use serde::ser::{self, Serialize};

pub(super) fn skipped_field<T: Serialize>(value: &T) -> Option<&'static str> {
    value.serialize(Probe).err()?.0
}

struct Probe;

/// With no field, it is the value's own error, which postcard will meet and report.
#[derive(Debug, thiserror::Error)]
#[error("a field was skipped")]
struct Stop(Option<&'static str>);

impl ser::Error for Stop {
    fn custom<T: Display>(_: T) -> Self {
        Stop(None)
    }
}

type Outcome<T = ()> = Result<T, Stop>;

/// Methods that look at nothing and return the given value.
macro_rules! ignore {
    ($output:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {
        $(#[inline] fn $method(self, $(_: $argument),*) -> Outcome<$output> { Ok($value) })*
    };
}

/// Methods that look into their last argument.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($argument:ty),*))*) => {
        $(#[inline] fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $argument,)* value: &T) -> Outcome {
            value.serialize(Probe)
        })*
    };
}

type Name = &'static str;

impl ser::Serializer for Probe {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    ignore! { () = ();
        serialize_bool(bool) serialize_char(char) serialize_f32(f32) serialize_f64(f64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_str(&str) serialize_bytes(&[u8]) serialize_none() serialize_unit()
        serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }
    ignore! { Self = Probe;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    }
    descend! { Self; serialize_some() serialize_newtype_struct(Name) serialize_newtype_variant(Name, u32, Name) }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Outcome {
        Ok(())
    }

    /// As postcard answers, so that a value takes the same path through both.
    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compound {
    ($($name:ident { $($methods:tt)* } $($skip:ident)?;)*) => {
        $(impl ser::$name for Probe {
            type Ok = ();
            type Error = Stop;
            descend! { &mut Self; $($methods)* }
            ignore! { () = (); end() }
            $(fn $skip(&mut self, field: Name) -> Outcome {
                Err(Stop(Some(field)))
            })?
        })*
    };
}

compound! {
    SerializeSeq { serialize_element() };
    SerializeTuple { serialize_element() };
    SerializeTupleStruct { serialize_field() };
    SerializeTupleVariant { serialize_field() };
    SerializeMap { serialize_key() serialize_value() };
    SerializeStruct { serialize_field(Name) } skip_field;
    SerializeStructVariant { serialize_field(Name) } skip_field;
}
