//! Where a live drill finds its target. Plain data; the live runner checks URLs and selectors.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::topology::Subject;

/// The `[live]` table of a drill file.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Live {
    /// The base URL of the injector's admin routes.
    pub admin: String,
    /// The environment variable that holds the admin token, if not `SIMDRILL_TOKEN`.
    pub token_env: Option<String>,
    /// A URL to alert when a guard stops the drill.
    pub webhook: Option<String>,
    /// The time limit of each HTTP request.
    pub timeout: Option<Duration>,
    /// Services and calls that have metrics of their own.
    pub services: BTreeMap<Subject, LiveService>,
}

/// How to read one service or call. Series are Prometheus selectors.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LiveService {
    /// The URL of its Prometheus text.
    pub metrics: Option<String>,
    /// The URL of its health check.
    pub health: Option<String>,
    /// The word in a healthy reply.
    pub healthy: Option<String>,
    /// The label that holds the tenant.
    pub tenant_label: Option<String>,
    /// The counter of finished requests.
    pub requests: Option<String>,
    /// The counter of failed requests.
    pub errors: Option<String>,
    /// The counter of requests that missed a deadline.
    pub deadline_exceeded: Option<String>,
    /// The latency histogram, in seconds.
    pub latency: Option<String>,
    /// The gauge of unfinished requests.
    pub in_flight: Option<String>,
    /// The counter of circuit breaker openings.
    pub breaker_opens: Option<String>,
    /// The counter of injected requests.
    pub injected: Option<String>,
    /// The gauge of unfinished injected requests.
    pub injected_in_flight: Option<String>,
}
