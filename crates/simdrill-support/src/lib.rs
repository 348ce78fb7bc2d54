//! Helpers that simdrill's crates share. This crate is internal, and any release may change it.

mod file;
mod text;

pub use file::{AtomicWrite, write_atomically};
pub use text::{
    CUT_MARK, counted, grouped, headline, is_unprintable, nearest, one_line, printable,
};
