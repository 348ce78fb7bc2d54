//! From Prometheus pages and health checks to the slices that the drill's state machine reads.
//!
//! Doubt is never turned into a number. A failed scrape or a restart leaves a gap, and a series
//! that is not there is `None`; the machine makes `insufficient` of both.

mod absent;
mod dose;
mod health;
mod mapping;
mod page;
mod probe;
mod reader;
mod reading;
mod selector;
#[cfg(test)]
mod tests;

pub(crate) use health::HealthCheck;
pub(crate) use page::Page;
pub(crate) use reader::Reader;
