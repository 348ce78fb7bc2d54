//! Links, the messages on them, and each node's handlers.
//!
//! It carries out a message's fate, but does not decide it, and does not keep time.

mod counters;
mod handlers;
mod lineage;
mod links;
mod message;
mod route_cache;
mod storm;
mod wires;

pub(crate) use counters::Tally;
pub use counters::{Counters, LinkCounters};
pub(crate) use handlers::{Handler, Served};
pub(crate) use lineage::Lineage;
pub(crate) use message::{Envelope, Message, Spares};
pub(crate) use wires::Wires;
