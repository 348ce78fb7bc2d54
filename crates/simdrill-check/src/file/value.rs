//! The values in a file, whatever its format.
//!
//! Invariant: values that a file tells apart stay apart, since merging two could hide a violation.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Debug, Display, Write};

use simdrill_support::one_line;

use crate::violation::shorten;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Value {
    Nil,
    Integer(i64),
    Text(String),
    Keyword(String),
    List(Vec<Value>),
    Map(BTreeMap<Value, Value>),
    Set(BTreeSet<Value>),
    Tagged(String, Box<Value>),
    /// Anything else, as its format prints it.
    Other(String),
}

impl Value {
    /// The name that EDN writes as a keyword and JSON as a string, in lower case.
    pub(super) fn word(&self) -> Option<String> {
        match self {
            Self::Keyword(word) | Self::Text(word) => {
                Some(word.trim().trim_start_matches(':').to_ascii_lowercase())
            }
            _ => None,
        }
    }
}

/// As EDN, with control characters escaped.
impl Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("nil"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Keyword(name) => write!(f, ":{}", one_line(name)),
            Self::List(items) => write_all(f, "[", items, ']'),
            Self::Map(map) => write_all(f, "{", map.iter().flat_map(<[_; 2]>::from), '}'),
            Self::Set(members) => write_all(f, "#{", members, '}'),
            Self::Tagged(tag, value) => write!(f, "#{} {value:?}", one_line(tag)),
            Self::Other(text) => f.write_str(&one_line(text)),
        }
    }
}

/// Short enough for a message.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shorten(&format!("{self:?}")))
    }
}

fn write_all<'a>(
    f: &mut fmt::Formatter<'_>,
    open: &str,
    items: impl IntoIterator<Item = &'a Value>,
    close: char,
) -> fmt::Result {
    f.write_str(open)?;
    for (index, item) in items.into_iter().enumerate() {
        write!(f, "{}{item:?}", if index == 0 { "" } else { " " })?;
    }
    f.write_char(close)
}
