//! The simulated kernel of one incarnation: its processes, threads, signals and clocks.
//!
//! **Invariant: at most one real thread runs, and only while the supervisor waits for it.** So
//! all that a program can observe is decided here, in an order that follows from the seed.

mod cores;
mod delivery;
mod exec;
mod frame;
mod lifecycle;
mod proc;
mod process;
mod resolve;
mod signal;
mod state;
mod wait;

pub(super) use lifecycle::describe_ending;
pub(super) use process::{ALARM_TIMER, Attempt, Pid, Process, SignalTimer, State, Tid};
pub(super) use signal::{Action, Signal, SignalStack, UNBLOCKABLE, bit};
pub(super) use state::{Answer, Halt, Kernel, Segment, UPTIME_AT_START, Wait};
pub(super) use wait::{Awaited, FutexKey};
