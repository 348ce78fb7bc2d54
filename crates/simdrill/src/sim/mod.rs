//! `Sim` builds a world, runs it and judges it.

mod build;
mod run;
mod verdict;

pub use build::{Sim, Verdict};
