//! TCP and UDP between tokio nodes, under the names that `tokio::net` uses.
//!
//! Packets are simdrill messages, with the method names `Tcp` and `Udp`, so every fault applies to
//! them and timelines show them. A node's name is its host name.

#[cfg(any(feature = "axum", feature = "hyper"))]
mod adapters;
pub(crate) mod address;
mod listener;
pub(crate) mod stack;
mod stream;
mod udp;

#[cfg(feature = "hyper")]
pub use adapters::Connector;
pub use address::{ToSocketAddrs, lookup_host};
pub use listener::TcpListener;
pub use stream::TcpStream;
pub use udp::UdpSocket;

/// The halves of a [`TcpStream`].
pub mod tcp {
    pub use crate::net::stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, WriteHalf};
}
