//! The state of a sealed thread, which both the seal and the nodes inside it use.

// Where nothing is interposed, nothing asks for a reading or a refusal.
#![cfg_attr(not(sealed), allow(dead_code))]

pub(crate) mod actor;
pub(crate) mod clocks;
pub(crate) mod guard;
#[allow(unsafe_code)]
pub(crate) mod identity;
#[allow(unsafe_code)]
pub(crate) mod lending;
#[allow(unsafe_code)]
pub(crate) mod local;

pub(crate) use local::run_local;
