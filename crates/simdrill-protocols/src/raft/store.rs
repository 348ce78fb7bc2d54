//! The replicated state machine: a key-value store that applies each write at most once.
//!
//! A client numbers its commands and sends one at a time, so its highest number identifies every
//! repeat. A repeated read simply reads again.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use simdrill_check::{Kv, KvInput, Model, Reply};
use smol_str::SmolStr;

use super::ids::ServerId;

/// What a client asks, and what a log entry holds.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Command {
    pub(super) client: usize,
    pub(super) number: u64,
    pub(super) input: Operation,
}

/// A [`KvInput`] whose short texts need no allocation, since each server decodes every entry.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operation {
    Get { key: SmolStr },
    Put { key: SmolStr, value: SmolStr },
    Append { key: SmolStr, value: SmolStr },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Answer {
    Ok(Reply<String>),
    /// The command may still take effect. Names the leader, if that is known.
    NotLeader(Option<ServerId>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Store {
    values: BTreeMap<SmolStr, String>,
    /// The number of each client's latest write.
    pub(super) sessions: BTreeMap<usize, u64>,
}

impl simdrill::Request for Command {
    const NAME: &str = "Command";
    type Reply = Answer;
}

impl From<&KvInput> for Operation {
    fn from(input: &KvInput) -> Self {
        match input {
            KvInput::Get { key } => Self::Get { key: key.into() },
            KvInput::Put { key, value } => Self::Put {
                key: key.into(),
                value: value.into(),
            },
            KvInput::Append { key, value } => Self::Append {
                key: key.into(),
                value: value.into(),
            },
            other => panic!("the store has no such operation as {other:?}"),
        }
    }
}

impl Store {
    pub(super) fn apply(&mut self, command: &Command) {
        let (key, text, replaces) = match &command.input {
            Operation::Get { .. } => return,
            _ if self.has_applied(command) => return,
            Operation::Put { key, value } => (key, value, true),
            Operation::Append { key, value } => (key, value, false),
        };
        match self.values.get_mut(key) {
            Some(value) if replaces => text.as_str().clone_into(value),
            Some(value) => value.push_str(text),
            None => _ = self.values.insert(key.clone(), text.as_str().to_owned()),
        }
        self.sessions.insert(command.client, command.number);
    }

    /// The reply to a command that has just been applied.
    pub(super) fn reply(&self, command: &Command) -> Reply<String> {
        match &command.input {
            Operation::Get { key } => self.read(key),
            _ => Reply::Done,
        }
    }

    pub(super) fn has_applied(&self, command: &Command) -> bool {
        self.sessions.get(&command.client) >= Some(&command.number)
    }

    pub(super) fn read(&self, key: &str) -> Reply<String> {
        Reply::Value(self.values.get(key).cloned().unwrap_or_default())
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        (self.values.iter()).map(|(key, value)| format!("{key} = {value:?}\n"))
    }
}

/// `c1.7 get("x")` is the seventh command of client 1.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let input = Kv::new().describe_input(&match self.input.clone() {
            Operation::Get { key } => KvInput::get(key),
            Operation::Put { key, value } => KvInput::put(key, value),
            Operation::Append { key, value } => KvInput::append(key, value),
        });
        write!(f, "c{}.{} {input}", self.client, self.number)
    }
}
