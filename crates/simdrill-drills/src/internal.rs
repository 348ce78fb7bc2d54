//! The rules of a drill, for simdrill's own runners. **Any release may change any of it.**
//!
//! - A [`Drill`] is the plan, as plain data.
//! - [`Machine`] checks it and runs it. It has no clock and no I/O; its page says what a runner must
//!   feed it.
//! - A [`Record`] is the result. A [`Journal`] keeps it on disk, and a [`Review`] closes it.
//!
//! Wherever a measurement is a bare number, latency is in milliseconds, a share is a fraction and
//! goodput is per second. Recorded times are seconds from the start of injection, so those of the
//! baseline are negative.

pub use crate::condition::{Condition, ParseError, Unit};
pub use crate::live::{Live, LiveService};
pub use crate::machine::{Command, Input, Machine, Setup};
pub use crate::measure::{Measurements, Outcome, Slice, Ticket, Watch};
pub use crate::plan::{
    Drill, Fault, Guard, Hypothesis, Injection, KillSwitch, Level, Mode, Policy, Rehearsal,
    Rollback,
};
pub use crate::preflight::BlastRadius;
pub use crate::record::{
    Action, Finding, GuardState, Header, Journal, KillSwitchPlace, PhaseSpan, Record, RecordError,
    Review, ReviewError, RollbackReport, Series, Snapshot, Status, StoppedBy, Verdict,
};
pub use crate::timeline::{Entry, Phase, Timeline};
pub use crate::topology::{Dependency, Probe, Subject, Tenant, Topology};
