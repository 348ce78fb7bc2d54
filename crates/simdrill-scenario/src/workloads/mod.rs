//! The bundled workloads.

pub(crate) mod echo;
pub(crate) mod kv;
pub(crate) mod raft_kv;
pub(crate) mod services;
