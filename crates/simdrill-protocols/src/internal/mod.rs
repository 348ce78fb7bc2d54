//! What only `simdrill-scenario` needs. It may change in any release.

pub mod echo;
