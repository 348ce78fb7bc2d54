//! Where a live drill finds its target. Plain data; the live runner checks URLs and selectors.
//!
//! URLs, selectors and the request are as they were written, with each `${NAME}` still in them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::topology::Subject;
use crate::variables::Variables;

/// What a record has in the place of a secret.
pub const HIDDEN: &str = "[hidden]";

/// The `[live]` table of a drill file.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Live {
    /// The base URL of each injector's admin routes.
    pub admins: Vec<String>,
    /// The environment variable that holds the admin token, if not `SIMDRILL_TOKEN`.
    pub token_env: Option<String>,
    /// A URL that is told when the fault starts and stops, and why.
    pub webhook: Option<String>,
    /// The time limit of each HTTP request.
    pub timeout: Option<Duration>,
    /// Services and calls that have metrics of their own.
    pub services: BTreeMap<Subject, LiveService>,
    /// Where a mapped service is read if it has no page.
    pub prometheus: Option<Prometheus>,
    /// The requests that the runner sends itself.
    pub traffic: Option<OwnTraffic>,
    /// The values for the variables in all of the above.
    pub variables: Variables,
    /// What the programs' environments take from outside the file, as names and values.
    pub environment: Vec<(String, String)>,
}

/// A server with Prometheus's query API.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prometheus {
    /// The URL under which it has `/api/v1/query`.
    pub url: String,
    /// The environment variable that holds its bearer token, if it needs one.
    pub token_env: Option<String>,
}

/// One request, which the runner sends to the entry over and over.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct OwnTraffic {
    /// A method and a URL.
    pub request: String,
    /// Its header fields.
    pub headers: BTreeMap<String, String>,
    /// Its body.
    pub body: String,
    /// How long it may take.
    pub timeout: Option<Duration>,
    /// The test tenant that it comes from, if the drill has one.
    pub tenant: Option<String>,
    /// The header that names the tenant, if not `x-tenant`.
    pub tenant_header: Option<String>,
}

/// A URL or a selector that a live drill used, with no secret in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// What it was for, such as `admin` or `shop errors`.
    pub name: String,
    /// The URL or the selector.
    pub value: String,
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
    /// The latency histogram.
    pub latency: Option<String>,
    /// What 1 stands for in that histogram, if its name does not say.
    pub latency_unit: Option<Duration>,
    /// The gauge of unfinished requests.
    pub in_flight: Option<String>,
    /// The counter of circuit breaker openings.
    pub breaker_opens: Option<String>,
    /// The counter of injected requests.
    pub injected: Option<String>,
    /// The gauge of unfinished injected requests.
    pub injected_in_flight: Option<String>,
}

/// A URL, valid or not, without the parts that can hold a secret: its user, password and query.
pub fn shown_url(text: &str) -> String {
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |at| at + 3));
    let (place, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let place = match place.rsplit_once('@') {
        // A password may hold a `?`, and a query an `@`.
        _ if query.contains('@') => HIDDEN.to_owned(),
        Some((_, place)) => format!("{HIDDEN}@{place}"),
        None => place.to_owned(),
    };
    match query {
        _ if scheme.contains(['?', '@']) => HIDDEN.to_owned(),
        "" => format!("{scheme}{place}"),
        _ => format!("{scheme}{place}?{HIDDEN}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_keeps_its_place_and_loses_its_secrets() {
        assert_eq!(shown_url("GET http://${HOST}/a"), "GET http://${HOST}/a");
        for url in [
            "http://me:secret@host/",
            "me:secret@host",
            "http://me:secret?x@host/",
            "http://host/?to=a@b&key=secret",
            "host?key=secret&next=http://other",
        ] {
            assert!(!shown_url(url).contains("secret"), "{url}");
        }
    }
}
