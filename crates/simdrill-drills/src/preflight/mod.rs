//! Checks a plan before anything runs, and lists every problem at once.
//!
//! The checks that need a measured baseline are the machine's, at the end of that phase.

mod blast_radius;
mod exposure;
mod guards;
mod refusals;
mod warnings;

pub use blast_radius::BlastRadius;
pub(crate) use refusals::refusals;
pub(crate) use warnings::warnings;
