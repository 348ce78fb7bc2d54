//! Simulated services: open-loop traffic, workers behind queues, and calls with deadlines, retries
//! and circuit breakers. Each service is a node of a [`simdrill::Sim`] and each call is an RPC, so
//! the simulator's network and faults apply to them.
//!
//! Describe a [`System`]. Then [`measure`](System::measure) it under steady traffic.
//!
//! ```
//! use simdrill::{Sim, ms, secs};
//! use simdrill_services::{Call, Service, ServiceTime, System};
//!
//! let mut web = Service::new("web", 64, ServiceTime::fixed(ms(2)));
//! let mut call = Call::to("db");
//! call.deadline = Some(ms(300));
//! web.calls.push(call);
//! let db = Service::new("db", 4, ServiceTime::exponential(ms(10)));
//! let system = System::new("web", 100.0, vec![web, db]);
//!
//! let mut sim = Sim::new(7);
//! let meter = system.measure(&mut sim, secs(10))?;
//! sim.run()?;
//! let web = &meter.figures()["web"];
//! assert!(web.requests > 900 && web.ok == web.requests);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod breaker;
mod caller;
mod cluster;
mod fixed;
mod fleet;
mod injector;
mod limits;
mod meter;
mod pool;
mod rehearsal;
mod retry;
mod sampler;
mod server;
mod system;
mod traffic;
mod work;

/// Rehearsals, for the `simdrill` command. **Any release may change any of it.**
pub mod internal {
    pub use crate::rehearsal::{RehearsalError, rehearse, topology};
}

pub use breaker::Breaker;
pub use limits::TooLarge;
pub use meter::{Figures, Meter};
pub use retry::{Jitter, Retry};
pub use sampler::ServiceTime;
pub use simdrill_drills::Tenant;
pub use system::{Call, HealthCheck, Service, System};
