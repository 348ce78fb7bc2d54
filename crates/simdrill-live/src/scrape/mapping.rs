//! Which series stand for a service, and what they did between two pages.

use super::selector::Selector;
use super::{HealthCheck, Page, absent};
use crate::client::Url;
use crate::protocol::series;
use simdrill_drills::internal::{Live, LiveService, Slice, Subject};
use std::collections::BTreeMap;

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
        let has_series = self
            .requests
            .as_ref()
            .is_some_and(|requests| page.has(requests));
        self.health.is_some() && (has_series || !self.health_is_borrowed)
    }

    /// Names each selector of failures that can be neither found nor taken for zero.
    pub(super) fn warnings(&self, of: &Subject, page: &Page) -> Vec<String> {
        let parts = [
            ("errors", &self.errors),
            ("deadline_exceeded", &self.deadline_exceeded),
        ];
        let is_missing =
            |part: &Selector| part.name != series::REQUESTS && !self.is_known(part, page);
        (parts.iter())
            .filter(|(_, part)| part.as_ref().is_some_and(is_missing))
            .map(|(key, _)| format!("the `{key}` selector of {of} matches no series; check its name, labels and values"))
            .collect()
    }

    /// What happened between two pages, or `None` if the counters began again.
    pub(super) fn slice(&self, tenant: Option<&str>, before: &Page, after: &Page) -> Option<Slice> {
        if after.restarted_since(before, &self.counters()) {
            return None;
        }
        let narrow = |selector: &Selector| match tenant {
            Some(tenant) => Some(selector.clone().with(&self.tenant_label, tenant))
                .filter(|narrowed| after.knows_labels_of(narrowed)),
            None => Some(selector.clone()),
        };
        let known =
            |selector: &Selector| self.is_known(selector, before) && self.is_known(selector, after);
        let rise = |selector: &Selector| after.sum(selector) - before.sum(selector);
        let count = |selector: &Option<Selector>| {
            Some(
                rise(&narrow(
                    selector.as_ref().filter(|selector| known(selector))?,
                )?)
                .round() as u64,
            )
        };
        let latency = |part| {
            let whole = self.latency.as_ref()?.part(part);
            narrow(&whole).filter(|_| before.has(&whole) && after.has(&whole))
        };
        let to_ms = self
            .latency
            .as_ref()
            .map_or(1.0, Selector::milliseconds_per_unit);
        let deadline_exceeded = count(&self.deadline_exceeded);
        let mut slice = Slice::default();
        slice.finished = count(&self.requests);
        slice.errors = count(&self.errors).map(|errors| errors.max(deadline_exceeded.unwrap_or(0)));
        slice.deadline_exceeded = deadline_exceeded;
        slice.buckets =
            latency("_bucket").and_then(|series| buckets(&series, to_ms, before, after));
        slice.latency_sum_ms = latency("_sum").map(|sum| rise(&sum) * to_ms);
        // A breaker serves all tenants.
        slice.breaker_opens = (before.has(&self.breaker_opens) && after.has(&self.breaker_opens))
            .then(|| rise(&self.breaker_opens).round() as u64);
        slice.in_flight = (narrow(&self.in_flight).filter(|_| after.has(&self.in_flight)))
            .map(|gauge| after.sum(&gauge) as u64);
        Some(slice)
    }

    fn is_known(&self, selector: &Selector, page: &Page) -> bool {
        page.has(selector)
            || (self.requests.as_ref())
                .is_some_and(|requests| absent::means_zero(selector, requests, page))
    }

    fn counters(&self) -> Vec<Selector> {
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
