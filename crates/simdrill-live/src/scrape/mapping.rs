//! Which series stand for a service, and what they did between two pages.

use super::selector::Selector;
use super::{absent, health::HealthCheck, page::Page};
use crate::client::Url;
use crate::protocol::series;
use simdrill_drills::internal::{Live, LiveService, Slice, Subject};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

#[derive(Debug)]
pub(super) struct Mapping {
    pub(super) metrics: Url,
    pub(super) health: Option<HealthCheck>,
    /// The health check is the admin's, which speaks only for services that it has series for.
    health_is_borrowed: bool,
    tenant_label: String,
    requests: Option<Selector>,
    errors: Option<Selector>,
    deadline_exceeded: Option<Selector>,
    latency: Option<Selector>,
    in_flight: Selector,
    breaker_opens: Selector,
    /// The selectors that a page has shown to be right. They stay so, even through a restart.
    settled: BTreeSet<Failures>,
}

/// The selectors whose series may not exist until something fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Failures {
    Errors,
    DeadlineExceeded,
}

/// The series that show what was injected.
#[derive(Debug)]
pub(super) struct InjectorSeries {
    pub(super) metrics: Url,
    pub(super) total: Selector,
    pub(super) in_flight: Selector,
    pub(super) hold_overflow: Selector,
}

/// Reads the values of one `[live.service]` table, and notes each mistake.
struct Table<'a> {
    of: &'a Subject,
    problems: &'a mut Vec<String>,
}

impl Mapping {
    pub(super) fn new(
        of: &Subject,
        is_target: bool,
        live: &Live,
        admin: &Url,
        problems: &mut Vec<String>,
    ) -> Self {
        let own = live.services.get(of).cloned().unwrap_or_default();
        let mut table = Table { of, problems };
        let default = |name| Selector::named(name).with("service", &of.to_string());
        // A share of one family's requests over another's would mean nothing, so these go together.
        let LiveService {
            requests,
            errors,
            deadline_exceeded,
            latency,
            ..
        } = &own;
        let is_mapped = [requests, errors, deadline_exceeded, latency]
            .iter()
            .any(|key| key.is_some());
        let mut counted = |key, text, default| {
            table
                .selector(key, text)
                .or((!is_mapped).then_some(default))
        };
        let all = default(series::REQUESTS);
        let latency =
            counted("latency", latency, default(series::DURATION)).map(Selector::histogram);
        let errors = counted("errors", errors, all.clone().without("outcome", "ok"));
        let late = all.clone().with("outcome", "deadline_exceeded");
        let deadline_exceeded = counted("deadline_exceeded", deadline_exceeded, late);
        let requests = counted("requests", requests, all);

        let metrics = table.url("metrics", &own.metrics);
        let health = match table.url("health", &own.health) {
            Some(url) => Some(HealthCheck {
                url,
                word: own.healthy.clone(),
            }),
            None if is_target || metrics.is_none() => Some(HealthCheck {
                url: admin.route("/healthz"),
                word: Some(own.healthy.clone().unwrap_or("SERVING".into())),
            }),
            None => None,
        };
        let breakers = match of {
            Subject::Service(name) => {
                Selector::named(series::BREAKER_OPENS).starting("service", &format!("{name}->"))
            }
            _ => default(series::BREAKER_OPENS),
        };
        Self {
            metrics: metrics.unwrap_or(admin.route("/metrics")),
            health,
            health_is_borrowed: own.health.is_none() && !is_target,
            tenant_label: own.tenant_label.clone().unwrap_or("tenant".into()),
            requests: requests.or(latency.as_ref().map(|latency| latency.part("_count"))),
            errors,
            deadline_exceeded,
            latency,
            in_flight: table
                .selector("in_flight", &own.in_flight)
                .unwrap_or(default(series::IN_FLIGHT)),
            breaker_opens: table
                .selector("breaker_opens", &own.breaker_opens)
                .unwrap_or(breakers),
            settled: BTreeSet::new(),
        }
    }

    /// The metrics that it reads, and those that say when each counter was created.
    pub(super) fn names(&self) -> Vec<String> {
        let counters = self
            .counters()
            .into_iter()
            .flat_map(|counter| [counter.created(), counter.name]);
        let sum = self
            .latency
            .as_ref()
            .map(|latency| latency.part("_sum").name);
        counters
            .chain(sum)
            .chain([self.in_flight.name.clone()])
            .collect()
    }

    pub(super) fn has_health(&self, page: &Page) -> bool {
        self.health.is_some() && (self.has_requests(page) || !self.health_is_borrowed)
    }

    /// Takes what `page` proves of the selectors of failures, and warns of each that stays in doubt.
    pub(super) fn settle(&mut self, of: &Subject, page: &Page) -> Vec<String> {
        let mut warnings = Vec::new();
        for key in [Failures::Errors, Failures::DeadlineExceeded] {
            let is_right = |part: &Selector| {
                page.has(part)
                    || (self.requests.as_ref())
                        .is_some_and(|requests| absent::means_zero(part, requests, page))
            };
            if !self.settled.contains(&key) && self.failures(key).is_some_and(is_right) {
                self.settled.insert(key);
            }
            warnings.extend(self.doubted(key, page).map(|selector| {
                format!("the `{key}` selector of {of} matches no series: check the name, labels and values of {selector}")
            }));
        }
        warnings
    }

    /// The selector, if the page counts requests and it can be neither found nor taken for zero.
    pub(super) fn doubted(&self, key: Failures, page: &Page) -> Option<&Selector> {
        let is_mapped = |part: &&Selector| part.name != series::REQUESTS;
        let has_traffic = self.requests.as_ref().is_none_or(|all| page.has(all));
        (self.failures(key).filter(is_mapped))
            .filter(|_| has_traffic && !self.settled.contains(&key))
    }

    /// What changes for as long as the page is alive and its service has traffic, if anything does.
    pub(super) fn fingerprint(&self, page: &Page) -> Option<u64> {
        if let Some((_, timestamp)) = page.newest(&self.counters()) {
            return Some(timestamp.as_millis() as u64);
        }
        // An injector writes its page when it is asked, and has nothing on it that idleness moves.
        (self.has_requests(page) && !page.has_metric(series::START_TIME)).then_some(page.hash)
    }

    /// What happened between two pages, whose counters have not begun again.
    pub(super) fn slice(&self, tenant: Option<&str>, before: &Page, after: &Page) -> Slice {
        let narrow = |selector: &Selector| match tenant {
            Some(tenant) => Some(selector.clone().with(&self.tenant_label, tenant))
                .filter(|part| after.knows_labels_of(part) || !after.has_metric(&part.name)),
            None => Some(selector.clone()),
        };
        let rise = |selector: &Selector| after.sum(selector) - before.sum(selector);
        let count = |selector: &Selector| Some(rise(&narrow(selector)?).round() as u64);
        let has_requests = self.has_requests(before) && self.has_requests(after);
        let failures = |key| {
            let is_zero_if_absent = has_requests && self.settled.contains(&key);
            let is_known = |part: &&Selector| is_zero_if_absent || before.has(part);
            count(self.failures(key).filter(is_known)?)
        };
        let latency = |part| {
            let whole = self.latency.as_ref()?.part(part);
            narrow(&whole).filter(|_| before.has(&whole) && after.has(&whole))
        };
        let to_ms = self
            .latency
            .as_ref()
            .map_or(1.0, Selector::milliseconds_per_unit);
        let deadline_exceeded = failures(Failures::DeadlineExceeded);
        let mut slice = Slice::default();
        slice.finished = self
            .requests
            .as_ref()
            .filter(|_| has_requests)
            .and_then(count);
        slice.errors =
            failures(Failures::Errors).map(|errors| errors.max(deadline_exceeded.unwrap_or(0)));
        slice.deadline_exceeded = deadline_exceeded;
        slice.buckets =
            latency("_bucket").and_then(|series| buckets(&series, to_ms, before, after));
        slice.latency_sum_ms = latency("_sum").map(|sum| rise(&sum) * to_ms);
        // A breaker serves all tenants.
        slice.breaker_opens = (before.has(&self.breaker_opens) && after.has(&self.breaker_opens))
            .then(|| rise(&self.breaker_opens).round() as u64);
        slice.in_flight = (narrow(&self.in_flight).filter(|_| after.has(&self.in_flight)))
            .map(|gauge| after.sum(&gauge) as u64);
        slice
    }

    fn failures(&self, key: Failures) -> Option<&Selector> {
        match key {
            Failures::Errors => self.errors.as_ref(),
            Failures::DeadlineExceeded => self.deadline_exceeded.as_ref(),
        }
    }

    fn has_requests(&self, page: &Page) -> bool {
        self.requests.as_ref().is_some_and(|all| page.has(all))
    }

    pub(super) fn counters(&self) -> Vec<Selector> {
        let buckets = self.latency.as_ref().map(|latency| latency.part("_bucket"));
        let counted = [
            &self.requests,
            &self.errors,
            &self.deadline_exceeded,
            &buckets,
        ];
        counted
            .into_iter()
            .flatten()
            .chain([&self.breaker_opens])
            .cloned()
            .collect()
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Errors => "errors",
            Self::DeadlineExceeded => "deadline_exceeded",
        })
    }
}

impl InjectorSeries {
    pub(super) fn new(of: &Subject, live: &Live, admin: &Url, problems: &mut Vec<String>) -> Self {
        let own = live.services.get(of).cloned().unwrap_or_default();
        let mut table = Table { of, problems };
        let default = |name| Selector::named(name).with("service", &of.to_string());
        let metrics = table
            .url("metrics", &own.metrics)
            .filter(|_| own.injected.is_some());
        Self {
            metrics: metrics.unwrap_or(admin.route("/metrics")),
            total: table
                .selector("injected", &own.injected)
                .unwrap_or(default(series::INJECTED)),
            in_flight: (table.selector("injected_in_flight", &own.injected_in_flight))
                .unwrap_or(default(series::INJECTED_IN_FLIGHT)),
            hold_overflow: default(series::HOLD_OVERFLOW),
        }
    }

    pub(super) fn names(&self) -> Vec<String> {
        [&self.total, &self.in_flight, &self.hold_overflow]
            .map(|series| series.name.clone())
            .into()
    }
}

impl Table<'_> {
    fn selector(&mut self, key: &str, text: &Option<String>) -> Option<Selector> {
        self.value(key, text.as_ref()?.parse())
    }

    fn url(&mut self, key: &str, text: &Option<String>) -> Option<Url> {
        self.value(key, Url::parse(text.as_ref()?))
    }

    fn value<T>(&mut self, key: &str, parsed: Result<T, String>) -> Option<T> {
        let note = |why| {
            self.problems.push(format!(
                "[live.service.{:?}] `{key}` {why}",
                self.of.to_string()
            ))
        };
        parsed.map_err(note).ok()
    }
}

/// The requests in each bucket alone. Series are added up at the bounds that all of them have.
fn buckets(series: &Selector, to_ms: f64, before: &Page, after: &Page) -> Option<Vec<(f64, u64)>> {
    // The bits of a float that is not negative sort as the float does.
    let mut bounds = BTreeMap::<u64, (usize, f64)>::new();
    for (labels, now) in after.select(series) {
        let bound = labels
            .get("le")?
            .parse::<f64>()
            .ok()
            .filter(|bound| *bound >= 0.0)?;
        let (series_count, rise) = bounds.entry(bound.abs().to_bits()).or_default();
        *series_count += 1;
        *rise += now - before.value(&series.name, labels).unwrap_or(0.0);
    }
    if bounds.is_empty() {
        // The histogram exists, and this tenant has sent nothing yet.
        return Some(Vec::new());
    }
    let &(series_count, total) = bounds.get(&f64::INFINITY.to_bits())?;
    let mut below = 0.0;
    let shared = bounds
        .into_iter()
        .filter(|(_, (count, _))| *count == series_count);
    let alone = shared.map(|(bound, (_, rise))| {
        // A page written while requests finish can show more under a bound than under the next.
        let up_to = rise.min(total).max(below);
        let requests = (up_to - std::mem::replace(&mut below, up_to)).round() as u64;
        // Rounded to a nanosecond, so that 0.3 s is exactly the 300 ms of a threshold.
        (
            (f64::from_bits(bound) * to_ms * 1e6).round() / 1e6,
            requests,
        )
    });
    Some(alone.collect())
}
