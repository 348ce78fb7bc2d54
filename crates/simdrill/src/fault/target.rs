//! Whom a fault applies to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Stored in replay files: add variants only at the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Target {
    Name(String),
    Glob(String),
    Random,
    Role(String),
    /// The latest publisher of the role that has been taken least often. It lets a chaos profile
    /// aim at a leader without knowing what the protocol calls one.
    RarestRole,
    /// The server to which clients have sent the most messages: a primary, in a system without roles.
    Busiest,
}

/// What a fault's targets mean when it starts.
pub(crate) struct Victims {
    /// For each target, the sorted indices of its nodes.
    pub(crate) sets: Vec<Vec<u32>>,
    /// For each target, the words for them.
    pub(crate) words: Vec<String>,
}

impl Victims {
    pub(crate) fn all(&self) -> impl Iterator<Item = u32> {
        self.sets.iter().flatten().copied()
    }
}

impl Target {
    pub(crate) fn parse(text: &str) -> Self {
        match text.strip_prefix('@') {
            Some(word) if word.eq_ignore_ascii_case("random") => Target::Random,
            Some(role) => Target::Role(role.to_owned()),
            None if text.contains(['*', '?']) => Target::Glob(text.to_owned()),
            None => Target::Name(text.to_owned()),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::Name(text) | Target::Glob(text) => f.write_str(text),
            Target::Random => f.write_str("@random"),
            Target::Role(role) => write!(f, "@{role}"),
            Target::RarestRole => f.write_str("the holder of the rarest role"),
            Target::Busiest => f.write_str("the server that clients use most"),
        }
    }
}
