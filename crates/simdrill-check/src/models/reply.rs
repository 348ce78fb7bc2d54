//! The reply type that the bundled models share.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

/// What a client of a bundled model is told.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reply<T> {
    /// A read or get saw this value.
    Value(T),
    /// A write, put, append, add or compare-and-set took effect.
    Done,
    /// A compare-and-set saw another value than it expected, and changed nothing.
    Mismatch,
}

impl<T: Debug> Reply<T> {
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Value(value) => format!("{value:?}"),
            Self::Done => "ok".to_owned(),
            Self::Mismatch => "mismatch".to_owned(),
        }
    }
}
