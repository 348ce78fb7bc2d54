//! Proposes the `[live.service]` table for a page of metrics.
//!
//! It names only series that are on the page. A label's value is the service's own text, so none
//! reaches the table.

use super::page::{Page, name_on};
use super::selector::Selector;
use super::{feed, histogram};
use crate::client::{Client, Url};
use std::collections::BTreeSet;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The latency of the requests that a service takes, and who publishes it under that name.
const LATENCIES: [(&str, &str); 7] = [
    ("http_server_requests_seconds", "Micrometer"),
    ("http_server_request_duration_seconds", "OpenTelemetry"),
    ("http_server_request_duration", "OpenTelemetry"),
    ("http_server_duration_milliseconds", "OpenTelemetry"),
    (UNITLESS_MILLISECONDS, "OpenTelemetry"),
    (ENVOY_LATENCY, "Envoy"),
    (
        "http_request_duration_seconds",
        "a Prometheus client library",
    ),
];
/// OpenTelemetry's older name, from an exporter that adds no unit.
const UNITLESS_MILLISECONDS: &str = "http_server_duration";
const ENVOY_LATENCY: &str = "envoy_http_downstream_rq_time";

/// A metric of requests has one of these in its name.
const REQUEST_WORDS: [&str; 3] = ["request", "http", "_rq_"];
/// These mark the requests that a service makes, and those of the metrics page itself.
const OTHER_WORDS: [&str; 4] = ["client", "upstream", "promhttp", "listener"];
const GAUGE_WORDS: [&str; 5] = [
    "in_flight",
    "inprogress",
    "in_progress",
    "active_requests",
    "rq_active",
];
const ROUTE_LABELS: [&str; 6] = ["uri", "http_route", "route", "handler", "path", "endpoint"];
const TENANT_LABELS: [&str; 5] = ["tenant", "tenant_id", "x_tenant", "org", "org_id"];
/// Scrapes and health checks are no user's requests, and would dilute every figure.
const HOUSEKEEPING: &str = "/(metrics|healthz?|readyz?|livez?|actuator)(/.*)?";

/// The table for the service with this name, whose metrics are at `url`, as TOML with comments.
pub async fn propose_mapping(url: &str, service: &str) -> Result<String, String> {
    let parsed = Url::parse(url).map_err(|why| format!("the page {why}"))?;
    let text = feed::fetch(&Client::new(TIMEOUT), &parsed).await;
    (text.and_then(|text| table(&text, url.trim(), service)))
        .map_err(|why| format!("cannot map the metrics at {parsed}: {why}"))
}

pub(super) fn table(text: &str, url: &str, service: &str) -> Result<String, String> {
    let has_any = |name: &str, words: &[&str]| words.iter().any(|word| name.contains(word));
    let names = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(name_on)
        .filter(|name| {
            has_any(name, &REQUEST_WORDS)
                && !has_any(name, &OTHER_WORDS)
                && name.parse::<Selector>().is_ok()
        });
    let names = BTreeSet::from_iter(names.map(str::to_owned));
    let page = Page::parse(text, &names, Duration::ZERO)?;
    let timed = || {
        let families = names.iter().filter_map(|name| name.strip_suffix("_count"));
        families.filter(|name| has_any(name, &["seconds", "duration", "latency", "_time"]))
    };
    let known = (LATENCIES.into_iter()).find(|(name, _)| timed().any(|found| found == *name));
    let has_buckets = |name: &&str| page.has_metric(&format!("{name}_bucket"));
    let guessed = timed().find(has_buckets).or_else(|| timed().next());
    let latency = known.map(|(name, _)| name).or(guessed);
    let counters = names
        .iter()
        .filter(|name| name.ends_with("_total") || name.ends_with("_rq_xx"));
    let counters = Vec::from_iter(
        latency
            .map(|name| format!("{name}_count"))
            .into_iter()
            .chain(counters.cloned()),
    );
    let judged = counters
        .iter()
        .find_map(|name| Some((name, failure_test(&page, name)?)));
    let Some(requests) = judged.as_ref().map(|(name, _)| *name).or(counters.first()) else {
        return Err("it has no metric of HTTP requests; many libraries publish none until the first request".into());
    };

    let select = |name: &str, sample: &str, test: Option<&String>| {
        let tests = Vec::from_iter(users_test(&page, sample).into_iter().chain(test.cloned()));
        match tests.is_empty() {
            true => quoted(name),
            false => format!("'{name}{{{}}}'", tests.join(",")),
        }
    };
    let mut lines = vec![
        match known {
            Some((_, library)) => format!("# These are the names of {library}."),
            None => "# These names are the service's own, so check that they count its users' requests.".into(),
        },
        format!("[live.service.{}]", key(service)),
        format!("metrics = {}", quoted(url)),
        format!("requests = {}", select(requests, requests, None)),
        match &judged {
            Some((_, test)) => format!("errors = {}", select(requests, requests, Some(test))),
            None => "# No label holds an HTTP status. Add `errors` yourself, or nothing on errors can be decided.".into(),
        },
    ];
    let mut gauges = names.iter().filter(|name| has_any(name, &GAUGE_WORDS));
    lines.push(match gauges.next() {
        Some(gauge) => format!("in_flight = {}", select(gauge, gauge, None)),
        None => {
            "# No gauge counts unfinished requests, so those that hang show only as lost goodput."
                .into()
        }
    });
    lines.push(
        match TENANT_LABELS
            .iter()
            .find(|label| has_label(&page, requests, label))
        {
            Some(label) => format!("tenant_label = \"{label}\""),
            None => {
                "# No label names a tenant, so these series decide nothing that has a `tenant`."
                    .into()
            }
        },
    );
    match latency {
        Some(name) => {
            lines.push(format!(
                "latency = {}",
                select(name, &format!("{name}_count"), None)
            ));
            lines.extend((name == UNITLESS_MILLISECONDS).then(|| "latency_unit = \"1ms\"".into()));
            lines.push(thresholds(&page, name));
        }
        None => {
            lines.push("# There is no latency, so no percentile and no mean can be decided.".into())
        }
    }
    Ok(lines.join("\n") + "\n")
}

/// The test that picks a counter's failures, by whichever label holds a status or its class.
fn failure_test(page: &Page, counter: &str) -> Option<String> {
    let all = Selector::named(counter);
    let mut labels = page.select(&all).flat_map(|(labels, _)| labels);
    labels.find_map(|(label, value)| {
        let pattern = match value.as_bytes() {
            [b'1'..=b'5'] if label == "envoy_response_code_class" => "=\"5\"",
            _ if !label.contains("status") && !label.contains("code") => return None,
            [b'1'..=b'5', b'x', b'x'] => "=\"5xx\"",
            [b'1'..=b'5', b'0'..=b'9', b'0'..=b'9'] => "=~\"5..\"",
            _ => return None,
        };
        Some(format!("{label}{pattern}"))
    })
}

/// The test that leaves out the requests which come from no user.
fn users_test(page: &Page, metric: &str) -> Option<String> {
    if has_label(page, metric, "envoy_http_conn_manager_prefix") {
        return Some("envoy_http_conn_manager_prefix!=\"admin\"".into());
    }
    let label = ROUTE_LABELS
        .iter()
        .find(|label| has_label(page, metric, label))?;
    Some(format!("{label}!~\"{HOUSEKEEPING}\""))
}

fn has_label(page: &Page, metric: &str, label: &str) -> bool {
    page.knows_labels_of(&Selector::named(metric).with(label, ""))
}

fn thresholds(page: &Page, name: &str) -> String {
    let latency = Selector::named(name);
    if let Some(why) = histogram::lack(&latency, page) {
        let hint = match name == LATENCIES[0].0 {
            true => {
                "\n# In Spring Boot: management.metrics.distribution.percentiles-histogram.http.server.requests=true"
            }
            false => "",
        };
        return format!("# No percentile can be decided: it {why}.{hint}");
    }
    let to_ms = if name == UNITLESS_MILLISECONDS {
        1.0
    } else {
        latency.milliseconds_per_unit()
    };
    let buckets =
        histogram::buckets(&latency.part("_bucket"), to_ms, page, page).unwrap_or_default();
    let bounds = buckets
        .iter()
        .map(|(bound, _)| *bound)
        .filter(|bound| *bound > 0.0 && bound.is_finite());
    let bounds = Vec::from_iter(bounds.map(|bound| format!("{bound}ms")));
    let rows = bounds
        .chunks(10)
        .map(|row| format!("\n#   {}", row.join(" ")));
    format!(
        "# The buckets can decide a percentile against these thresholds. Against any other, it is\n\
         # undecided whenever it falls in the same bucket:{}",
        String::from_iter(rows)
    )
}

/// A basic string of TOML, which takes JSON's escapes. A drill file would read `${` as a variable.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text.replace("${", "$${")).to_string()
}

fn key(name: &str) -> String {
    let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    match !name.is_empty() && name.bytes().all(is_bare) {
        true => name.to_owned(),
        false => serde_json::Value::from(name).to_string(),
    }
}
