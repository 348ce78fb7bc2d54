//! One scrape of a Prometheus text page.
//!
//! A line of a wanted metric is read or fails the scrape; it is never skipped, since the skipped
//! line could be the one that counts the errors.

use super::selector::{Labels, Selector};
use crate::protocol::series;
use prometheus_scraper::{TextFormat, borrowed::MetricValue, text_parse_family};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Gauges that change when a process restarts, even if its counters have since caught up.
const START_TIMES: [&str; 2] = [series::START_TIME, "process_start_time_seconds"];

/// A series takes many times its text in memory, so the limit on a reply's size is not enough.
const SERIES_MAX: usize = 50_000;

/// A counter with fewer events than this may truly gain them all between two scrapes.
const RETURNING_MIN: f64 = 20.0;

#[derive(Debug, Default)]
pub(crate) struct Page {
    metrics: BTreeMap<String, BTreeMap<Labels, Sample>>,
    /// When it was asked for. Like a sample's timestamp, it counts from the Unix epoch.
    pub(super) asked: Duration,
    /// Of the whole text, wanted or not.
    pub(super) hash: u64,
}

#[derive(Debug, Clone, Copy)]
struct Sample {
    value: f64,
    timestamp: Option<Duration>,
}

impl Page {
    /// Keeps the metrics named in `wanted`, and those that show a restart.
    pub(crate) fn parse(
        text: &str,
        wanted: &BTreeSet<String>,
        asked: Duration,
    ) -> Result<Self, String> {
        let mut page = Self {
            metrics: BTreeMap::new(),
            asked,
            hash: xxhash_rust::xxh3::xxh3_64(text.as_bytes()),
        };
        let mut kept = 0;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let name = line
                .trim_start()
                .split(['{', ' ', '\t'])
                .next()
                .unwrap_or_default();
            if name.starts_with('#') || !(wanted.contains(name) || START_TIMES.contains(&name)) {
                continue;
            }
            kept += 1;
            if kept > SERIES_MAX {
                return Err(format!(
                    "the metrics that the drill reads have over {SERIES_MAX} series"
                ));
            }
            let (labels, value) =
                sample(line).ok_or_else(|| format!("line {number} is not a sample of {name}"))?;
            if page
                .metrics
                .entry(name.to_owned())
                .or_default()
                .insert(labels, value)
                .is_some()
            {
                return Err(format!("line {number} repeats a series of {name}"));
            }
        }
        Ok(page)
    }

    pub(super) fn select(&self, selector: &Selector) -> impl Iterator<Item = (&Labels, f64)> {
        self.all(&selector.name)
            .filter(|(labels, _)| selector.matches(labels))
    }

    pub(super) fn value(&self, name: &str, labels: &Labels) -> Option<f64> {
        Some(self.metrics.get(name)?.get(labels)?.value)
    }

    pub(super) fn has(&self, selector: &Selector) -> bool {
        self.select(selector).next().is_some()
    }

    pub(super) fn sum(&self, selector: &Selector) -> f64 {
        self.select(selector).map(|(_, value)| value).sum()
    }

    /// Whether some series of the metric has each label that the selector names.
    pub(super) fn knows_labels_of(&self, selector: &Selector) -> bool {
        (selector.labels()).all(|label| {
            self.all(&selector.name)
                .any(|(labels, _)| labels.contains_key(label))
        })
    }

    /// The selected series with the latest timestamp, if they have any.
    pub(super) fn newest(&self, selectors: &[Selector]) -> Option<(String, Duration)> {
        let stamped = selectors.iter().flat_map(|selector| {
            let samples = self.metrics.get(&selector.name).into_iter().flatten();
            samples.filter_map(move |(labels, sample)| {
                let timestamp = sample.timestamp.filter(|_| selector.matches(labels))?;
                Some((timestamp, &selector.name, labels))
            })
        });
        let (timestamp, name, labels) = stamped.max_by_key(|(timestamp, ..)| *timestamp)?;
        Some((series_name(name, labels), timestamp))
    }

    /// A series which shows that the process, or one of these counters, began again since `before`.
    pub(super) fn restart_since(&self, before: &Self, counters: &[Selector]) -> Option<String> {
        let fallen = counters.iter().find_map(|counter| {
            let (labels, _) = (before.select(counter)).find(|(labels, then)| {
                (self.value(&counter.name, labels)).is_none_or(|now| now < *then)
            })?;
            Some(series_name(&counter.name, labels))
        });
        let mut start_times = before.metrics.keys().filter(|name| is_start_time(name));
        fallen.or_else(|| {
            start_times.find_map(|name| {
                let (labels, _) = before.all(name).find(|(labels, then)| {
                    self.value(name, labels).is_some_and(|now| now != *then)
                })?;
                Some(series_name(name, labels))
            })
        })
    }

    /// A counter that is back at what it was on a `former` page, from far less `before`. Another
    /// worker answered in between, or a page lacked it, so its rise is no count of new requests.
    pub(super) fn return_to(
        &self,
        former: &Self,
        before: &Self,
        counters: &[Selector],
    ) -> Option<String> {
        if self.restart_since(former, counters).is_some() {
            return None;
        }
        counters.iter().find_map(|counter| {
            let (labels, _) = former.select(counter).find(|(labels, was)| {
                let then = before.value(&counter.name, labels).unwrap_or(0.0);
                *was >= RETURNING_MIN && then < was / 2.0
            })?;
            Some(series_name(&counter.name, labels))
        })
    }

    /// Whether the metric has any series at all.
    pub(super) fn has_metric(&self, name: &str) -> bool {
        self.metrics.contains_key(name)
    }

    fn all(&self, name: &str) -> impl Iterator<Item = (&Labels, f64)> {
        let samples = self.metrics.get(name).into_iter().flatten();
        samples.map(|(labels, sample)| (labels, sample.value))
    }
}

fn series_name(name: &str, labels: &Labels) -> String {
    let whole = Selector::named(name);
    let exact = (labels.iter()).fold(whole, |exact, (label, value)| exact.with(label, value));
    exact.to_string()
}

fn is_start_time(name: &str) -> bool {
    START_TIMES.contains(&name) || name.ends_with("_created")
}

/// A line with no `# TYPE` before it parses as one untyped sample, under its own full name.
fn sample(line: &str) -> Option<(Labels, Sample)> {
    let metric = text_parse_family(line, TextFormat::Prometheus)
        .ok()?
        .metric
        .pop()?;
    let MetricValue::Untyped(value) = metric.value else {
        return None;
    };
    let labels = metric
        .label
        .into_iter()
        .map(|pair| (pair.name.into(), pair.value.into()));
    let sample = Sample {
        value: value.as_f64(),
        timestamp: metric.timestamp.map(|at| {
            let whole = Duration::from_secs(at.seconds.max(0).unsigned_abs());
            whole + Duration::from_nanos(at.nanos.unsigned_abs().into())
        }),
    };
    sample.value.is_finite().then(|| (labels.collect(), sample))
}
