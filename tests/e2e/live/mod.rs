//! Live drills, with the runner and the proxy as real processes on loopback.
//!
//! A drill runs on the real clock, so the cases of a test run side by side. They wait for
//! conditions, and assert nothing about how long anything takes.
#![cfg(unix)]
#![allow(
    clippy::disallowed_methods,
    reason = "a live drill runs on the real clock"
)]

mod http;
mod stage;
mod stalls;

mod endings;
mod instances;
mod observer;
mod preflight;
mod prometheus;
mod traffic;
mod verdicts;
