//! What the injector really did, against what the drill asked of it.
//!
//! A service that got less of the fault than planned makes every hypothesis look true, and an
//! injector's "yes" to the start proves nothing, so its counters are checked on each scrape.

use super::mapping::InjectorSeries;
use super::{page::Page, reading::Reading, selector::Selector};
use simdrill_drills::internal::{Input, Slice};
use std::time::Duration;

/// Each of the tenant's requests is charged half its chance of a fault. An injector that keeps to
/// the ratio falls this many requests behind that with a chance under 1 in 10^10.
const DEBT_MAX: f64 = 15.0;

#[derive(Debug)]
pub(super) struct Dose {
    pub(super) series: InjectorSeries,
    /// The last reading of each injector's counter; none before the first page.
    counted: Vec<f64>,
    /// The injectors' own count of requests, on their first page and on their latest, and when.
    requests: Option<[(f64, Duration); 2]>,
    /// What this drill has injected; `None` until it starts to.
    total: Option<f64>,
    pub(super) in_flight: Option<u64>,
    /// The ratio that the injector confirmed, and when it did.
    ratio: Option<(f64, Duration)>,
    /// Requests injected, less those charged.
    credit: f64,
    overflowed: bool,
}

impl Dose {
    pub(super) fn new(series: InjectorSeries) -> Self {
        Self {
            series,
            counted: Vec::new(),
            requests: None,
            total: None,
            in_flight: None,
            ratio: None,
            credit: 0.0,
            overflowed: false,
        }
    }

    pub(super) fn has_started(&self) -> bool {
        self.total.is_some()
    }

    /// Whether the injectors count requests, and have seen none for `time` from their first page.
    pub(super) fn is_bypassed(&self, time: Duration) -> bool {
        self.requests
            .is_some_and(|[(first, from), (latest, to)]| latest <= first && to >= from + time)
    }

    /// A start or a ramp step is on its way, so the ratio is unknown until it is confirmed.
    pub(super) fn asked(&mut self) {
        self.total.get_or_insert(0.0);
        self.ratio = None;
    }

    pub(super) fn confirmed(&mut self, ratio: f64, at: Duration) {
        self.ratio = Some((ratio, at));
    }

    /// Takes what the target did for the injected tenant. `is_exact` says that the slice's gauge
    /// is the target's own, and was read together with the injected counter.
    pub(super) fn charge(&mut self, slice: &Slice, is_exact: bool) {
        // A request is injected when it arrives and charged when it finishes.
        let unfinished = slice.in_flight.unwrap_or(0) as f64;
        match self.ratio {
            Some((ratio, since)) if slice.from >= since => {
                self.credit -= slice.finished.unwrap_or(0) as f64 * ratio / 2.0;
                // Otherwise a good first half would pay for a second half with no fault.
                if is_exact {
                    self.credit = self.credit.min(unfinished);
                }
            }
            _ => self.credit = self.credit.max(unfinished),
        }
    }

    pub(super) fn read(
        &mut self,
        at: Duration,
        before: Option<&Page>,
        page: &Page,
        reading: &mut Reading,
    ) {
        let series = &self.series;
        let counters = page.in_each_part(&series.total);
        let (mut counted, mut rise) = (Vec::new(), 0.0);
        for (counter, part) in counters.iter().zip(page.in_each_part(&Selector::named(""))) {
            let last = self.counted.get(counted.len()).copied();
            let now = page.has(counter).then(|| page.sum(counter));
            let has_restarted = before
                .is_some_and(|before| page.new_start_time(before, &part).is_some())
                || now.is_some_and(|now| Some(now) < last);
            reading.injector_restarted |= has_restarted;
            let then = if has_restarted {
                0.0
            } else {
                last.or(now).unwrap_or(0.0)
            };
            // A counter that is missing from one page has not gone back to zero.
            counted.push(now.unwrap_or(then));
            rise += now.unwrap_or(then) - then;
        }
        self.counted = counted;
        let is_counted = counters.iter().all(|counter| page.has(counter));
        if page.has(&series.requests) {
            let now = (page.sum(&series.requests), at);
            self.requests.get_or_insert([now; 2])[1] = now;
        }
        self.in_flight = (page.has(&series.in_flight)).then(|| page.sum(&series.in_flight) as u64);

        match &mut self.total {
            Some(total) => {
                *total += rise;
                self.credit += rise;
            }
            None if rise > 0.0 => reading.inputs.push(Input::Refuse(vec![
                "the target injected faults during the baseline; stop that injection first".into(),
            ])),
            None => {}
        }
        let total = self.total.unwrap_or(0.0) as u64;
        reading.injected = is_counted.then_some((at, total, self.in_flight));
        reading.underdosed = is_counted && self.credit < -DEBT_MAX;

        let overflows = |page: &Page| page.sum(&series.hold_overflow);
        let overflowed = before.is_some_and(|before| overflows(page) > overflows(before));
        if overflowed && !std::mem::replace(&mut self.overflowed, true) {
            reading.inputs.push(Input::Error(
                "the injector reached its hold limit, so some requests did not get the fault; \
                 lower the ratio or raise the limit"
                    .into(),
            ));
        }
    }
}
