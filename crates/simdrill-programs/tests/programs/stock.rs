//! Stock servers.
