//! What a runner has observed.
//!
//! A simulation reports each request ([`samples`]); a live runner reports differences between
//! scrapes ([`slices`]). Both reduce to a [`Window`], so guards and verdicts have one definition.
//! Data that is missing is never read as zero.

mod interval;
mod measurements;
mod moments;
mod samples;
mod slices;
mod window;

pub(crate) use interval::{MEAN_SAMPLES_MIN, count_bounds, samples_needed};
pub use measurements::{Measurements, Ticket, Watch};
pub use samples::Outcome;
pub use slices::Slice;
pub(crate) use window::{Estimate, Reading, Side, Window};
