//! The description of a system, as plain data.

use std::time::Duration;

use simdrill::secs;
use simdrill_drills::Tenant;

use crate::breaker::Breaker;
use crate::retry::Retry;
use crate::sampler::ServiceTime;

/// Services, and the traffic that reaches them.
///
/// Running one panics if it names a service that it lacks, if a service's name is not one that a
/// node may have, or if a number is out of range: a rate or a count that is not above zero, or
/// shares that do not sum to 1. Calls that form a cycle make it [`TooLarge`](crate::TooLarge).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct System {
    /// The service at which traffic arrives.
    pub entry: String,
    /// Requests a second. They arrive as a Poisson process, whether or not earlier ones were answered.
    pub rate: f64,
    /// Who sends them. The shares sum to 1.
    pub tenants: Vec<Tenant>,
    /// Every service.
    pub services: Vec<Service>,
}

/// A pool of workers behind a first-in, first-out queue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Service {
    /// Its name, which is also its node's.
    pub name: String,
    /// How many requests it works on at once.
    pub workers: u32,
    /// How long its own work takes.
    pub time: ServiceTime,
    /// How many requests may wait; `None` is any number.
    pub queue: Option<u32>,
    /// Whether it skips a request whose caller has given up by the time a worker is free.
    pub drop_expired: bool,
    /// The calls that a request makes after its own work, one by one, holding its worker. The first
    /// that fails ends the request.
    pub calls: Vec<Call>,
    /// How a drill checks its health.
    pub health: HealthCheck,
}

/// A call to another service.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The service called.
    pub to: String,
    /// How long the caller waits for each attempt; `None` is for ever.
    pub deadline: Option<Duration>,
    /// What it does when an attempt fails.
    pub retry: Retry,
    /// The breaker that each attempt must pass.
    pub breaker: Option<Breaker>,
}

/// A check joins the back of the queue, and passes if a worker is free for it in time. It takes
/// neither a waiting place nor any of that worker's time. The default is a second for both fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HealthCheck {
    /// The time between checks, above zero. A check never overlaps the one before.
    pub every: Duration,
    /// How long a check may wait.
    pub timeout: Duration,
}

impl System {
    /// A system whose traffic all comes from one tenant, named `default`.
    pub fn new(entry: &str, rate: f64, services: Vec<Service>) -> Self {
        let tenant = Tenant::new("default", 1.0);
        Self {
            entry: entry.to_owned(),
            rate,
            tenants: vec![tenant],
            services,
        }
    }

    /// A number out of range would not fail a run, only make it simulate something else.
    pub(crate) fn assert_in_range(&self) {
        let is_share = |share: f64| (0.0..=1.0).contains(&share);
        assert!(self.rate > 0.0, "the rate must be above zero");
        let shares = self.tenants.iter().map(|tenant| tenant.share);
        assert!(
            shares.clone().all(is_share) && (shares.sum::<f64>() - 1.0).abs() < 1e-6,
            "the tenants' shares must be fractions that sum to 1"
        );
        for service in &self.services {
            let from = &service.name;
            assert!(service.workers > 0, "{from} must have a worker");
            for Call {
                to, retry, breaker, ..
            } in &service.calls
            {
                assert!(
                    retry.attempts > 0 && retry.budget.is_none_or(is_share),
                    "{from}->{to} must have an attempt, and any budget must be a fraction"
                );
                assert!(
                    breaker
                        .is_none_or(|it| it.window > 0 && it.probes > 0 && is_share(it.opens_at)),
                    "the breaker of {from}->{to} must have a window and a probe, and open at a fraction"
                );
            }
        }
    }

    pub(crate) fn position(&self, name: &str) -> usize {
        let position = self
            .services
            .iter()
            .position(|service| service.name == name);
        position.unwrap_or_else(|| panic!("the system has no service {name:?}"))
    }

    /// Where a service's first call stands in `Topology::subjects`, which begins with the services.
    pub(crate) fn first_call_subject(&self, service: usize) -> usize {
        let earlier = self.services[..service]
            .iter()
            .map(|service| service.calls.len());
        self.services.len() + earlier.sum::<usize>()
    }
}

impl Service {
    /// A service with an unbounded queue and no calls.
    pub fn new(name: &str, workers: u32, time: ServiceTime) -> Self {
        Self {
            name: name.to_owned(),
            workers,
            time,
            queue: None,
            drop_expired: false,
            calls: Vec::new(),
            health: HealthCheck::default(),
        }
    }
}

impl Call {
    /// A call with one attempt, no deadline and no breaker.
    pub fn to(service: &str) -> Self {
        Self {
            to: service.to_owned(),
            deadline: None,
            retry: Retry::default(),
            breaker: None,
        }
    }
}

impl Default for HealthCheck {
    fn default() -> Self {
        Self {
            every: secs(1),
            timeout: secs(1),
        }
    }
}
