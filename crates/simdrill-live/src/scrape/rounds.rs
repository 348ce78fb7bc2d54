//! Makes pages of the samples that Prometheus took, of each instance at its own time.
//!
//! Invariant: a page holds a new scrape of every instance. A sample that was seen before makes no
//! page, and an instance that is no longer scraped makes an error, until another takes its place.

use super::page::Page;
use super::selector::Labels;
use super::source::Wanted;
use std::collections::BTreeMap;
use std::time::Duration;

/// An instance is gone after this many intervals without a sample, so one scrape may fail.
const INTERVALS_SILENT_MAX: f64 = 2.5;

/// Times are in seconds, by the server's clock.
#[derive(Debug, Clone)]
pub(super) struct Series {
    pub(super) name: String,
    pub(super) labels: Labels,
    pub(super) times: Vec<f64>,
    /// A native histogram has none.
    pub(super) latest: Option<f64>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Rounds {
    interval: Duration,
    /// When each instance was scraped for the last page.
    taken: BTreeMap<String, f64>,
    /// How many instances there were at first.
    instances_min: usize,
}

impl Rounds {
    pub(super) fn new(interval: Duration) -> Self {
        Self {
            interval,
            ..Self::default()
        }
    }

    /// The longest of the usual gaps between a series' samples, of those that are still scraped.
    pub(super) fn interval(series: &[Series], wanted: &Wanted, now: f64) -> Option<Duration> {
        let usual = series
            .iter()
            .filter(|series| series.is_mapped(wanted))
            .filter_map(|series| {
                let mut gaps =
                    Vec::from_iter(series.times.windows(2).map(|pair| pair[1] - pair[0]));
                gaps.sort_by(f64::total_cmp);
                let gap = *gaps.get(gaps.len().checked_sub(1)? / 2)?;
                (now - series.times.last()? < gap * INTERVALS_SILENT_MAX).then_some(gap)
            });
        // Scrapes are a few milliseconds off their schedule.
        let tenths = (usual.reduce(f64::max)? * 10.0).round().clamp(1.0, 3000.0);
        Some(Duration::from_millis(100) * tenths as u32)
    }

    /// How far back the samples for [`Self::next`] must go.
    pub(super) fn patience(&self) -> Duration {
        self.interval.mul_f64(INTERVALS_SILENT_MAX)
    }

    /// The next page, with the time of its last scrape.
    pub(super) fn next(
        &mut self,
        series: Vec<Series>,
        wanted: &Wanted,
    ) -> Result<Option<(Page, f64)>, String> {
        let mut scraped = BTreeMap::<String, f64>::new();
        for series in series.iter().filter(|series| series.is_mapped(wanted)) {
            let time = scraped.entry(series.instance()).or_insert(f64::MIN);
            *time = series.times.iter().copied().fold(*time, f64::max);
        }
        if self.taken.is_empty() {
            self.instances_min = scraped.len().max(1);
            self.taken = (scraped.keys())
                .map(|name| (name.clone(), f64::MIN))
                .collect();
        }
        if scraped.len() < self.instances_min {
            let gone = self
                .taken
                .keys()
                .filter(|name| !scraped.contains_key(*name));
            return Err(format!(
                "it has had no sample for {:?} from {}",
                self.patience(),
                gone.cloned()
                    .reduce(|all, next| all + ", " + &next)
                    .unwrap_or("the service".into())
            ));
        }
        if !scraped.keys().eq(self.taken.keys()) {
            // A new instance's counters hold requests from before it was seen.
            self.taken = scraped;
            return Err("the instances have changed".into());
        }
        if scraped.iter().any(|(name, time)| *time <= self.taken[name]) {
            return Ok(None);
        }
        let mut page = Page::default();
        // A series that the instance's last scrape lacked is gone, though its old samples remain.
        let slack = self.interval.as_secs_f64() / 2.0;
        for series in series {
            let last = scraped.get(&series.instance());
            if last
                .zip(series.times.last())
                .is_some_and(|(last, time)| last - time < slack)
            {
                page.add_scraped(series.name, series.labels, series.latest)?;
            }
        }
        let times = || scraped.values().copied();
        let (first, last) = (
            times().fold(f64::MAX, f64::min),
            times().fold(f64::MIN, f64::max),
        );
        page.blur = Duration::try_from_secs_f64(last - first).ok();
        self.taken = scraped;
        Ok(Some((page, last)))
    }
}

impl Series {
    /// The instance that has these labels, if it is of the same job and its like series would be mapped.
    pub(super) fn sibling_at(&self, target: &Labels, wanted: &Wanted) -> Option<String> {
        let mut labels = self.labels.clone();
        labels.extend(target.clone());
        let sibling = Self {
            name: self.name.clone(),
            labels,
            times: Vec::new(),
            latest: None,
        };
        let is_same_job = self.labels.get("job") == target.get("job");
        (is_same_job && sibling.is_mapped(wanted)).then(|| sibling.instance())
    }

    fn instance(&self) -> String {
        let label = |name| self.labels.get(name).map_or("", String::as_str);
        format!(
            "{{job={:?},instance={:?}}}",
            label("job"),
            label("instance")
        )
    }

    /// Whether it is one of the service's own, and not another's with the same metric.
    fn is_mapped(&self, wanted: &Wanted) -> bool {
        (wanted.selectors.iter().chain(&wanted.mapped))
            .any(|selector| selector.name == self.name && selector.matches(&self.labels))
    }
}
