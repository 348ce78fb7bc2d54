//! The kinds of thing that a node does, without the details that differ each time.
//!
//! A stored fault may wait for a sign by its hash, so the hashes are part of the model.

use std::fmt;

use crate::kernel::hash::{mix, of_name};
use crate::kernel::request::{Class, Method};

/// The rest of a line seldom says what kind of line it is.
const SHAPE_WORDS_MAX: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Sign<'a> {
    /// A message, with its length in bytes.
    Sent(&'static Method, Class, usize),
    Got(&'static Method, Class, usize),
    Role(Option<&'a str>),
    Label(&'a str),
    /// The user's own: a name and its value.
    Value(&'a str, u64),
    /// What is being done, and to which file.
    Disk(&'static str, &'a str),
    Synced,
    Restarted,
    Printed(&'a str),
    /// A system call, and whether it failed.
    Call(&'a str, bool),
}

impl Sign<'_> {
    /// How many kinds of sign there are whose order is followed apart from the others'.
    pub(super) const LANES: usize = 3;

    pub(super) fn lane(self) -> usize {
        match self {
            Sign::Printed(_) => 1,
            Sign::Call(..) => 2,
            _ => 0,
        }
    }

    pub(super) fn hash(self) -> u64 {
        // The length tells a heartbeat from a batch, and is all that tells TCP segments apart.
        let message = |method: &Method, class, length: usize| {
            let size = u64::from((length / 4).max(1).ilog2() / 2);
            mix(method.hash, 2 * size + u64::from(class == Class::Reply))
        };
        let shaped = |text| shape(text).fold(0, |hash, word| mix(hash, of_name(word)));
        let (tag, word) = match self {
            Sign::Sent(method, class, length) => (1, message(method, class, length)),
            Sign::Got(method, class, length) => (2, message(method, class, length)),
            Sign::Role(role) => (3, role.map_or(0, of_name)),
            Sign::Label(label) => (4, of_name(label)),
            Sign::Value(name, value) => (5, mix(of_name(name), value)),
            Sign::Disk(verb, file) => (6, mix(of_name(verb), shaped(file))),
            Sign::Synced => (7, 0),
            Sign::Restarted => (8, 0),
            Sign::Printed(line) => (9, shaped(line)),
            Sign::Call(name, has_failed) => (10, mix(of_name(name), has_failed.into())),
        };
        mix(word, tag)
    }
}

/// The words of a text that have no digit, since those that do are times, ids and counts.
fn shape(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic));
    words.take(SHAPE_WORDS_MAX)
}

/// To follow "just after it".
impl fmt::Display for Sign<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reply = |class| match class {
            Class::Reply => "a reply to ",
            _ => "",
        };
        match *self {
            Sign::Sent(method, class, _) => write!(f, "sent {}{}", reply(class), method.name),
            Sign::Got(method, class, _) => write!(f, "got {}{}", reply(class), method.name),
            Sign::Role(Some(role)) => write!(f, "became {role}"),
            Sign::Role(None) => f.write_str("gave up its role"),
            Sign::Label(label) => write!(f, "reached {label:?}"),
            Sign::Value(name, value) => write!(f, "noted {name:?} as {value}"),
            Sign::Disk(verb, "") => write!(f, "began to {verb} its disk"),
            Sign::Disk(verb, file) => write!(f, "began to {verb} {file}"),
            Sign::Synced => f.write_str("finished a sync"),
            Sign::Restarted => f.write_str("restarted"),
            Sign::Printed(line) => write!(f, "printed {:?}", Vec::from_iter(shape(line)).join(" ")),
            Sign::Call(name, false) => write!(f, "called {name}"),
            Sign::Call(name, true) => write!(f, "called {name} in vain"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_differ_only_in_times_ids_and_counts_are_one_sign() {
        let hash = |line| Sign::Printed(line).hash();
        let first = hash("12:00:01.5 8e9e05c5 became leader at term 2");
        assert_eq!(first, hash("12:07:44.1 91bc3c39 became leader at term 17"));
        assert_ne!(first, hash("12:00:01.5 8e9e05c5 became follower at term 2"));
    }
}
