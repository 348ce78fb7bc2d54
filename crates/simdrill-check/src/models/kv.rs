//! A map from keys to strings, with get, put and append.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::reply::Reply;
use crate::model::{Effect, Model};

/// A key-value store. A get replies [`Reply::Value`]; a put or append replies [`Reply::Done`].
#[derive(Clone, Debug, Default)]
pub struct Kv {
    initial: String,
}

/// An operation on a [`Kv`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum KvInput {
    /// Reads a key.
    Get {
        /// The key to read.
        key: String,
    },
    /// Replaces a key's value.
    Put {
        /// The key to change.
        key: String,
        /// Its new value.
        value: String,
    },
    /// Adds to the end of a key's value.
    Append {
        /// The key to change.
        key: String,
        /// The text to add.
        value: String,
    },
}

impl Kv {
    /// A store in which every key starts as the empty string.
    pub fn new() -> Self {
        Self::default()
    }

    /// A store in which every key starts as `initial`.
    pub fn starting_with(initial: impl Into<String>) -> Self {
        Self {
            initial: initial.into(),
        }
    }
}

impl KvInput {
    /// Reads `key`.
    pub fn get(key: impl Into<String>) -> Self {
        Self::Get { key: key.into() }
    }

    /// Replaces the value of `key`.
    pub fn put(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self::Put {
            key: key.into(),
            value: value.into(),
        }
    }

    /// Adds to the end of the value of `key`.
    pub fn append(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self::Append {
            key: key.into(),
            value: value.into(),
        }
    }
}

impl Model for Kv {
    type State = String;
    type Input = KvInput;
    type Output = Reply<String>;

    fn initial(&self) -> String {
        self.initial.clone()
    }

    fn step(&self, state: &String, input: &KvInput) -> (String, Reply<String>) {
        match input {
            KvInput::Get { .. } => (state.clone(), Reply::Value(state.clone())),
            KvInput::Put { value, .. } => (value.clone(), Reply::Done),
            KvInput::Append { value, .. } => ([state.as_str(), value].concat(), Reply::Done),
        }
    }

    fn accepts(&self, state: &String, input: &KvInput, output: &Reply<String>) -> bool {
        match input {
            KvInput::Get { .. } => matches!(output, Reply::Value(seen) if seen == state),
            KvInput::Put { .. } | KvInput::Append { .. } => *output == Reply::Done,
        }
    }

    fn advance(&self, state: &mut String, input: &KvInput) {
        match input {
            KvInput::Get { .. } => {}
            KvInput::Put { value, .. } => state.clone_from(value),
            KvInput::Append { value, .. } => state.push_str(value),
        }
    }

    fn key<'a>(&self, input: &'a KvInput) -> Cow<'a, str> {
        let (KvInput::Get { key } | KvInput::Put { key, .. } | KvInput::Append { key, .. }) = input;
        Cow::Borrowed(key)
    }

    fn effect(&self, input: &KvInput, output: Option<&Reply<String>>) -> Effect {
        match (input, output) {
            (KvInput::Get { .. }, _) => Effect::Read,
            (KvInput::Put { .. }, None | Some(Reply::Done)) => Effect::Overwrite,
            (KvInput::Append { .. }, None | Some(Reply::Done)) => Effect::Update,
            _ => Effect::Any,
        }
    }

    fn may_lead_to(&self, state: &String, _: &KvInput, output: &Reply<String>) -> bool {
        // Without a put, a value only grows at its end.
        match output {
            Reply::Value(seen) => seen.starts_with(state.as_str()),
            Reply::Done | Reply::Mismatch => true,
        }
    }

    fn describe_input(&self, input: &KvInput) -> String {
        match input {
            KvInput::Get { key } => format!("get({key:?})"),
            KvInput::Put { key, value } => format!("put({key:?}, {value:?})"),
            KvInput::Append { key, value } => format!("append({key:?}, {value:?})"),
        }
    }

    fn describe_output(&self, output: &Reply<String>) -> String {
        output.describe()
    }
}
