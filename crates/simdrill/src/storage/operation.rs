//! A disk operation, as the digest and the timeline see it.

use super::trouble::DiskAccess;
use crate::kernel::hash::{mix, of_bytes, of_name};
use crate::trace::text::counted;

#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    Read,
    List,
    Write(Place, &'a [u8]),
    Truncate(u64),
    Rename(&'a str),
    Remove,
    Sync,
}

/// Where a write goes.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Whole,
    At(u64),
    End,
}

impl Place {
    pub(super) fn offset(self, file_length: u64) -> u64 {
        match self {
            Place::Whole => 0,
            Place::At(offset) => offset,
            Place::End => file_length,
        }
    }
}

impl Operation<'_> {
    pub(crate) fn access(&self) -> DiskAccess {
        match self {
            Operation::Write(..) => DiskAccess::Write,
            Operation::Sync => DiskAccess::Sync,
            _ => DiskAccess::Other,
        }
    }

    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Operation::Read => "read",
            Operation::List => "list",
            Operation::Write(..) => "write to",
            Operation::Truncate(_) => "truncate",
            Operation::Rename(_) => "rename",
            Operation::Remove => "remove",
            Operation::Sync => "sync",
        }
    }

    /// How long the file must be afterwards, at least.
    #[inline(always)]
    pub(super) fn reach(&self, file_length: impl FnOnce() -> u64) -> u64 {
        match *self {
            Operation::Write(place, bytes) => place
                .offset(file_length())
                .saturating_add(bytes.len() as u64),
            Operation::Truncate(length) => length,
            _ => 0,
        }
    }

    #[inline(always)]
    pub(super) fn hash(&self) -> u64 {
        let (tag, argument) = match *self {
            Operation::Read => (1, 0),
            Operation::List => (2, 0),
            Operation::Write(Place::Whole, bytes) => (3, of_bytes(bytes)),
            Operation::Write(Place::At(offset), bytes) => (4, mix(of_bytes(bytes), offset)),
            Operation::Write(Place::End, bytes) => (5, of_bytes(bytes)),
            Operation::Truncate(length) => (6, length),
            Operation::Rename(to) => (7, of_name(to)),
            Operation::Remove => (8, 0),
            Operation::Sync => (9, 0),
        };
        mix(argument, tag)
    }

    pub(super) fn describe(&self, name: &str) -> String {
        match *self {
            Operation::Read => format!("read {name}"),
            Operation::List => "list files".to_owned(),
            Operation::Write(Place::Whole, bytes) => {
                format!("write {} to {name}", counted(bytes.len() as u64, "byte"))
            }
            Operation::Write(Place::At(offset), bytes) => {
                format!(
                    "write {} at {offset} of {name}",
                    counted(bytes.len() as u64, "byte")
                )
            }
            Operation::Write(Place::End, bytes) => {
                format!("append {} to {name}", counted(bytes.len() as u64, "byte"))
            }
            Operation::Truncate(length) => format!("truncate {name} to {length}"),
            Operation::Rename(to) => format!("rename {name} to {to}"),
            Operation::Remove => format!("remove {name}"),
            Operation::Sync => format!("sync {name}"),
        }
    }
}
