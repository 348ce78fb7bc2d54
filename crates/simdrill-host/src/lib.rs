//! The TCP, UDP, host names and files of a simulated node. Tests do not need this crate: it serves
//! simdrill's own front ends, and its API may change in any release.
//!
//! A [`Host`] is a state machine with no I/O, whose calls are Linux's non-blocking socket calls. An
//! [`Interface`] carries its packets over a [`simdrill::Node`], to the nodes in the run's [`Names`].
//! A front end takes turns: receive packets, handle [`Event`]s, run the application, and transmit.

mod address;
mod buffers;
mod connection;
mod detour;
mod error;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub mod files;
mod host;
mod interface;
mod names;
mod numbered;
mod options;
mod packet;
mod piece;
mod ports;
mod socket;
mod tcp;
mod timers;

pub use address::{decode_address, encode_address};
pub use detour::{Detour, Diverted};
pub use error::{Discard, Error};
pub use host::Host;
pub use interface::Interface;
pub use names::Names;
pub use options::{OptionName, Options};
pub use packet::Packet;
pub use socket::{Event, Protocol, Readiness, Socket};
