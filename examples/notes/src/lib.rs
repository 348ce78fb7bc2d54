//! Keeps notes under the hash of their text.
//!
//! A [`Client`] speaks HTTP to the [`gateway`], which speaks gRPC to the [`store`].

mod client;
pub mod gateway;
mod rpc;
pub mod store;

pub use client::Client;

/// Why a server has stopped.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
