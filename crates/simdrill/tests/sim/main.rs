//! The simulator, tested through its public API. Each test is named as the claim that it checks.

mod chaos;
mod clocks;
mod codec;
mod crashes;
mod determinism;
mod disk;
mod distributions;
mod endless;
mod extremes;
mod false_passes;
mod fixture;
mod harness;
mod kills;
mod message_faults;
mod network;
mod observing;
mod pictures;
mod plans;
mod replay;
mod rpc;
mod shrinking;
mod sweeps;
mod targets;
mod tasks;
mod tutorial;
mod verdicts;
