//! What preflight knows of the system: its traffic, and who calls whom. Calls form no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

/// The traffic and the call graph.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Topology {
    /// The service at which requests arrive.
    pub entry: String,
    /// Requests a second at the entry.
    pub rate: f64,
    /// Who sends them. The shares sum to 1.
    pub tenants: Vec<Tenant>,
    /// The name of every service.
    pub services: Vec<String>,
    /// Every call.
    pub calls: Vec<Dependency>,
    /// The time between a simulated service's health checks, by its name.
    pub checks_every: BTreeMap<String, Duration>,
    /// The file models no service, so the calls are only those that its names imply.
    pub is_outline: bool,
}

/// One source of traffic.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tenant {
    /// Its name.
    pub name: String,
    /// Its fraction of the traffic.
    pub share: f64,
    /// Whether it exists to be experimented on.
    pub test: bool,
}

/// One service's dependency on another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Dependency {
    /// The caller.
    pub from: String,
    /// The service called.
    pub to: String,
    /// How often each request makes this call. In a model, that is once.
    pub times: f64,
    /// How long the caller waits for each attempt.
    pub deadline: Option<Duration>,
    /// The most attempts, the first included.
    pub attempts: u32,
    /// How long its circuit breaker stays open, if it has one.
    pub breaker: Option<Duration>,
}

/// What a measurement is about, written `linkd` or `linkd->libraryd`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Subject {
    /// Requests as a service sees them.
    Service(String),
    /// Attempts as the caller (first) sees them, to the service called (second).
    Call(String, String),
}

/// Whose requests are measured.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Probe {
    /// The service or call.
    pub of: Subject,
    /// One tenant, or `None` for all traffic.
    pub tenant: Option<String>,
}

impl Probe {
    /// A probe of `of`, written as in a file.
    pub fn new(of: &str, tenant: Option<&str>) -> Self {
        Self {
            of: of.into(),
            tenant: tenant.map(str::to_owned),
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tenant {
            Some(tenant) => write!(f, "{} [{tenant}]", self.of),
            None => write!(f, "{}", self.of),
        }
    }
}

impl From<&str> for Subject {
    fn from(text: &str) -> Self {
        match text.split_once("->") {
            Some((from, to)) => Self::Call(from.trim().to_owned(), to.trim().to_owned()),
            None => Self::Service(text.trim().to_owned()),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(name) => f.write_str(name),
            Self::Call(from, to) => write!(f, "{from}->{to}"),
        }
    }
}

impl Subject {
    /// The service that does the work.
    pub(crate) fn server(&self) -> &str {
        match self {
            Self::Service(name) | Self::Call(_, name) => name,
        }
    }
}

impl Topology {
    /// Every service and call.
    pub fn subjects(&self) -> Vec<Subject> {
        let services = self.services.iter().cloned().map(Subject::Service);
        services
            .chain(self.calls.iter().map(Dependency::subject))
            .collect()
    }

    pub(crate) fn call(&self, subject: &Subject) -> Option<&Dependency> {
        self.calls.iter().find(|call| call.subject() == *subject)
    }

    /// The calls with a breaker whose openings count for `subject`.
    pub(crate) fn breakers(&self, subject: &Subject) -> impl Iterator<Item = &Dependency> {
        self.calls.iter().filter(move |call| {
            call.breaker.is_some()
                && match subject {
                    Subject::Service(name) => call.from == *name,
                    Subject::Call(from, to) => call.from == *from && call.to == *to,
                }
        })
    }

    /// Whether a request of `subject` has a deadline to miss: its caller's, or one further down.
    pub(crate) fn has_deadline(&self, subject: &Subject) -> bool {
        let mut calls = self.calls_from(subject.server());
        match subject {
            Subject::Service(name) => {
                calls.extend(self.calls.iter().filter(|call| call.to == *name))
            }
            Subject::Call(..) => calls.extend(self.call(subject)),
        }
        calls.iter().any(|call| call.deadline.is_some())
    }

    /// The fraction of traffic that `tenant` sends; all of it for `None`.
    pub fn share(&self, tenant: Option<&str>) -> f64 {
        tenant.map_or(1.0, |name| {
            let tenant = self.tenants.iter().find(|tenant| tenant.name == name);
            tenant.map_or(0.0, |tenant| tenant.share)
        })
    }

    /// Requests a second that reach `subject` when nothing fails.
    pub(crate) fn rate_at(&self, subject: &Subject, tenant: Option<&str>) -> f64 {
        let (Subject::Service(service) | Subject::Call(service, _)) = subject;
        self.rate * self.share(tenant) * self.visits(&self.entry, service)
    }

    /// How many requests reach `to` for each one at `from`, when nothing fails.
    pub fn visits(&self, from: &str, to: &str) -> f64 {
        self.visits_to(to, |call| call.times)
            .get(from)
            .copied()
            .unwrap_or(0.0)
    }

    /// The same, if every call uses all its attempts.
    pub(crate) fn visits_max(&self, from: &str, to: &str) -> f64 {
        self.visits_to(to, |call| call.times * f64::from(call.attempts))
            .get(from)
            .copied()
            .unwrap_or(0.0)
    }

    /// The calls through which a request at `from` reaches `to`.
    pub(crate) fn calls_between(&self, from: &str, to: &str) -> Vec<&Dependency> {
        let visits = self.visits_to(to, |_| 1.0);
        let mut calls = self.calls_from(from);
        calls.retain(|call| visits[call.to.as_str()] > 0.0);
        calls
    }

    /// Every call that a request at `service` leads to.
    fn calls_from(&self, service: &str) -> Vec<&Dependency> {
        let onward = self.calls_by_caller();
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![service], BTreeSet::new());
        while let Some(service) = pending.pop() {
            if seen.insert(service) {
                for &call in onward.get(service).into_iter().flatten() {
                    pending.push(&call.to);
                    found.push(call);
                }
            }
        }
        found
    }

    pub(crate) fn calls_by_caller(&self) -> BTreeMap<&str, Vec<&Dependency>> {
        let mut calls: BTreeMap<&str, Vec<&Dependency>> = BTreeMap::new();
        for call in &self.calls {
            calls.entry(&call.from).or_default().push(call);
        }
        calls
    }

    /// For `to` and both ends of every call, the weighted number of paths to `to`.
    fn visits_to<'a>(
        &'a self,
        to: &'a str,
        weight: fn(&Dependency) -> f64,
    ) -> BTreeMap<&'a str, f64> {
        let calls = self.calls_by_caller();
        let mut known = BTreeMap::from([(to, 1.0)]);
        for service in self.calls.iter().flat_map(|call| [&call.from, &call.to]) {
            count_paths(service, &calls, weight, &mut known);
        }
        known
    }
}

fn count_paths<'a>(
    from: &'a str,
    calls: &BTreeMap<&str, Vec<&'a Dependency>>,
    weight: fn(&Dependency) -> f64,
    known: &mut BTreeMap<&'a str, f64>,
) -> f64 {
    if let Some(&paths) = known.get(from) {
        return paths;
    }
    // The placeholder ends the walk even in a hand-built topology with a cycle.
    known.insert(from, 0.0);
    let onward = calls.get(from).into_iter().flatten();
    let paths = onward.fold(0.0, |sum, call| {
        sum + weight(call) * count_paths(&call.to, calls, weight, known)
    });
    known.insert(from, paths);
    paths
}

impl Tenant {
    /// A tenant of real users, with this fraction of the traffic.
    pub fn new(name: impl Into<String>, share: f64) -> Self {
        Self {
            name: name.into(),
            share,
            test: false,
        }
    }
}

impl Dependency {
    /// A call with one attempt, no deadline and no breaker.
    pub fn new(from: impl Into<String>, to: impl Into<String>) -> Self {
        Self {
            from: from.into(),
            to: to.into(),
            times: 1.0,
            deadline: None,
            attempts: 1,
            breaker: None,
        }
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Call(self.from.clone(), self.to.clone())
    }
}
