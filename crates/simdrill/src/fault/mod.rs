//! Faults as plain data. The world applies them, wherever they came from.

mod builder;
pub(crate) mod chaos;
mod describe;
mod identity;
pub(crate) mod script;
pub(crate) mod spec;
#[cfg(test)]
mod stored_tests;
pub(crate) mod target;

pub use builder::Fault;
pub use chaos::{Chaos, Profile};
pub use spec::Trigger;
