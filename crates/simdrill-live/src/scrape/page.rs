//! One scrape of a service, or one of each of its instances.
//!
//! A line of a wanted metric is read or fails the scrape; it is never skipped, since the skipped
//! line could be the one that counts the errors. One that is no finite number fails it only if a
//! selector matches it.

use super::selector::{Labels, Selector};
use crate::protocol::series;
use prometheus_scraper::{TextFormat, borrowed::MetricValue, text_parse_family};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Gauges that change when a process restarts, even if its counters have since caught up.
const START_TIMES: [&str; 2] = [series::START_TIME, "process_start_time_seconds"];

/// A series takes many times its text in memory, so the limit on a reply's size is not enough.
const SERIES_MAX: usize = 50_000;

/// Tells apart the series of several injectors, which are numbered from 1.
const PART_LABEL: &str = "injector";

/// A counter with fewer events than this may truly gain them all between two scrapes.
const RETURNING_MIN: f64 = 20.0;

#[derive(Debug, Default)]
pub(crate) struct Page {
    metrics: BTreeMap<String, BTreeMap<Labels, Sample>>,
    /// When it was asked for. Like a sample's timestamp, it counts from the Unix epoch.
    pub(super) asked: Duration,
    /// Of the whole text, wanted or not.
    pub(super) hash: u64,
    /// How long ago it was scraped, if someone else did that.
    pub(crate) age: Duration,
    /// How much earlier than that some of its instances may have been scraped.
    pub(super) blur: Option<Duration>,
    /// How many pages were joined to make it.
    parts: usize,
    kept: usize,
    not_finite: Vec<(String, Labels)>,
    native_histograms: BTreeSet<String>,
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
            asked,
            hash: xxhash_rust::xxh3::xxh3_64(text.as_bytes()),
            ..Self::default()
        };
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let name = name_on(line);
            if name.starts_with('#') || !(wanted.contains(name) || START_TIMES.contains(&name)) {
                continue;
            }
            let (labels, sample) =
                sample(line).ok_or_else(|| format!("line {number} is not a sample of {name}"))?;
            if !page.add(name.to_owned(), labels, sample)? {
                return Err(format!("line {number} repeats a series of {name}"));
            }
        }
        Ok(page)
    }

    /// Adds a series that Prometheus has scraped, which has no `value` if it is a native histogram.
    pub(super) fn add_scraped(
        &mut self,
        name: String,
        labels: Labels,
        value: Option<f64>,
    ) -> Result<(), String> {
        let Some(value) = value else {
            self.native_histograms.insert(name);
            return Ok(());
        };
        // Prometheus gives a new time to each scrape of a frozen page, so only values show one.
        self.hash = (self.hash).wrapping_add(xxhash_rust::xxh3::xxh3_64(&value.to_le_bytes()));
        let timestamp = None;
        self.add(name, labels, Sample { value, timestamp })
            .map(drop)
    }

    /// The pages of several injectors as one.
    pub(super) fn joined(mut pages: Vec<Self>) -> Self {
        if pages.len() == 1 {
            return pages.remove(0);
        }
        let mut whole = Self {
            parts: pages.len(),
            ..Self::default()
        };
        for (part, page) in (1..).zip(pages) {
            (whole.asked, whole.hash) = (page.asked, whole.hash.wrapping_add(page.hash));
            whole.not_finite.extend(page.not_finite);
            for (name, series) in page.metrics {
                let marked = series.into_iter().map(|(mut labels, sample)| {
                    labels.insert(PART_LABEL.into(), format!("{part}"));
                    (labels, sample)
                });
                whole.metrics.entry(name).or_default().extend(marked);
            }
        }
        whole
    }

    /// `selector`, narrowed to each of the pages that were joined.
    pub(super) fn in_each_part(&self, selector: &Selector) -> Vec<Selector> {
        match self.parts {
            0 => vec![selector.clone()],
            parts => (1..=parts)
                .map(|part| selector.clone().with(PART_LABEL, &part.to_string()))
                .collect(),
        }
    }

    /// Fails if one of the series that are read is not a finite number.
    pub(super) fn check(&self, read: &[Selector]) -> Result<(), String> {
        let is_read = |(name, labels): &&(String, Labels)| {
            (read.iter()).any(|selector| selector.name == *name && selector.matches(labels))
        };
        self.not_finite
            .iter()
            .find(is_read)
            .map_or(Ok(()), |(name, labels)| {
                Err(format!(
                    "{} is not a finite number",
                    series_name(name, labels)
                ))
            })
    }

    pub(super) fn is_native_histogram(&self, name: &str) -> bool {
        self.native_histograms.contains(name)
    }

    /// Says whether the series is new.
    fn add(&mut self, name: String, labels: Labels, sample: Sample) -> Result<bool, String> {
        self.kept += 1;
        if self.kept > SERIES_MAX {
            return Err(format!(
                "the metrics that the drill reads have over {SERIES_MAX} series"
            ));
        }
        if !sample.value.is_finite() {
            self.not_finite.push((name, labels));
            return Ok(true);
        }
        Ok(self
            .metrics
            .entry(name)
            .or_default()
            .insert(labels, sample)
            .is_none())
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
        fallen.or_else(|| self.new_start_time(before, &Selector::named("")))
    }

    /// A start time that has changed since `before`, among the series with the labels of `part`.
    pub(super) fn new_start_time(&self, before: &Self, part: &Selector) -> Option<String> {
        let mut start_times = before.metrics.keys().filter(|name| is_start_time(name));
        start_times.find_map(|name| {
            let (labels, _) = before.all(name).find(|(labels, then)| {
                part.matches(labels) && self.value(name, labels).is_some_and(|now| now != *then)
            })?;
            Some(series_name(name, labels))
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

/// The metric that a line of a page is a sample of, unless the line is a comment.
pub(super) fn name_on(line: &str) -> &str {
    let mut words = line.trim_start().split(['{', ' ', '\t']);
    words.next().unwrap_or_default()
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
    Some((labels.collect(), sample))
}
