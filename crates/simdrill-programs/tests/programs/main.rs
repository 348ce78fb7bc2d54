//! Programs as nodes. The programs are this test binary itself and the machine's shell, so nothing
//! has to be installed, except for the tests in `stock`, which are ignored unless asked for.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
// The guests are ordinary programs, which make raw system calls and read what they take for real clocks.
#![allow(
    unsafe_code,
    clippy::undocumented_unsafe_blocks,
    clippy::disallowed_methods,
    clippy::disallowed_types
)]

#[macro_use]
mod fixture;

mod calls;
mod containment;
mod determinism;
mod disk;
mod network;
mod nonsense;
mod outcomes;
mod stock;
mod time;
