//! From Prometheus pages and health checks to the slices that the drill's state machine reads.
//!
//! Doubt is never turned into a number. A failed scrape or a restart leaves a gap, and a series
//! that is not there is `None`; the machine makes `insufficient` of both.

mod absent;
mod dose;
mod health;
mod mapping;
mod page;
mod probe;
mod selector;
#[cfg(test)]
mod tests;

pub(crate) use health::HealthCheck;
pub(crate) use page::Page;

use crate::client::Url;
use dose::Dose;
use mapping::{InjectorSeries, Mapping};
use probe::ProbeState;
use simdrill_drills::internal::{Drill, Input, Live, Measurements, Probe, Slice};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Reads all that one drill measures. It does no I/O: it is handed each page as it arrives.
#[derive(Debug)]
pub(crate) struct Reader {
    probes: Vec<ProbeState>,
    dose: Dose,
    entry: Probe,
    /// The injected tenant at the target.
    injected: Probe,
    period: Duration,
    /// The latest good page of each URL, and its time unless a scrape has failed since.
    pages: BTreeMap<Url, (Option<Duration>, Page)>,
    entry_is_silent: bool,
    warned: BTreeSet<String>,
}

/// What one page showed.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    slices: Vec<(Probe, Slice)>,
    injected: Option<(Duration, u64, Option<u64>)>,
    /// What the state machine must be told.
    pub(crate) inputs: Vec<Input>,
    /// The injector's own counters began again, so it may have forgotten the injection.
    pub(crate) injector_restarted: bool,
    /// Under half as many requests got the fault as the last confirmed ratio asks for.
    pub(crate) underdosed: bool,
}

impl Reader {
    /// Fails with every mistake in the `[live.service]` tables.
    pub(crate) fn new(drill: &Drill, live: &Live, admin: &Url) -> Result<Self, Vec<String>> {
        let mut problems = Vec::new();
        let injected = Probe::new(&drill.injection.target, drill.injection.tenant.as_deref());
        let series = InjectorSeries::new(&injected.of, live, admin, &mut problems);
        let probes = (drill.probes().into_iter())
            .map(|probe| {
                let is_target = probe.of == injected.of;
                let mapping = Mapping::new(&probe.of, is_target, live, admin, &mut problems);
                ProbeState::new(probe, mapping)
            })
            .collect();
        if !problems.is_empty() {
            return Err(BTreeSet::from_iter(problems).into_iter().collect());
        }
        Ok(Self {
            probes,
            dose: Dose::new(series),
            entry: Probe::new(&drill.topology.entry, None),
            injected,
            period: drill.snapshot_every,
            pages: BTreeMap::new(),
            entry_is_silent: false,
            warned: BTreeSet::new(),
        })
    }

    /// Each page to scrape, with the metrics to keep from it.
    pub(crate) fn pages(&self) -> BTreeMap<Url, BTreeSet<String>> {
        let mut pages = BTreeMap::<_, BTreeSet<_>>::new();
        let of_probes = self
            .probes
            .iter()
            .map(|state| (&state.mapping.metrics, state.mapping.names()));
        let injector = &self.dose.series;
        for (url, names) in of_probes.chain([(&injector.metrics, injector.names())]) {
            pages.entry(url.clone()).or_default().extend(names);
        }
        pages
    }

    pub(crate) fn health_checks(&self) -> BTreeSet<HealthCheck> {
        self.probes
            .iter()
            .filter_map(|state| state.mapping.health.clone())
            .collect()
    }

    /// What the author of a mapping should know, now that `page` can be compared with it.
    /// Each warning is given once.
    pub(crate) fn warnings(&mut self, url: &Url, page: &Page) -> BTreeSet<String> {
        let mut warnings = BTreeSet::new();
        for ProbeState { probe, mapping, .. } in &self.probes {
            if mapping.metrics != *url {
                continue;
            }
            warnings.extend(mapping.warnings(&probe.of, page));
            if probe.of == self.injected.of && *url != self.dose.series.metrics {
                warnings.insert(format!(
                    "{} is measured apart from its injector; if that is a proxy, its figures leave out the fault",
                    probe.of
                ));
            }
        }
        warnings.retain(|warning| self.warned.insert(warning.clone()));
        warnings
    }

    /// A start or a ramp step is about to be sent. Injected requests count from the first on.
    pub(crate) fn ratio_asked(&mut self) {
        self.dose.asked();
    }

    pub(crate) fn ratio_confirmed(&mut self, ratio: f64, at: Duration) {
        self.dose.confirmed(ratio, at);
    }

    pub(crate) fn checked(&mut self, check: &HealthCheck, at: Duration, passed: bool) {
        for state in &mut self.probes {
            if state.mapping.health.as_ref() == Some(check) {
                state.checked(at, passed);
            }
        }
    }

    pub(crate) fn scrape_failed(&mut self, url: &Url) {
        if let Some((at, _)) = self.pages.get_mut(url) {
            *at = None;
        }
    }

    pub(crate) fn read(&mut self, url: &Url, at: Duration, page: Page) -> Reading {
        let mut reading = Reading::default();
        // A mistyped selector may show only with the first failure.
        let warnings = self.warnings(url, &page);
        reading
            .inputs
            .extend(warnings.into_iter().map(Input::Warning));
        let previous = self.pages.remove(url);
        if *url == self.dose.series.metrics {
            let before = previous.as_ref().map(|(_, before)| before);
            self.dose.read(at, before, &page, &mut reading);
        }
        if let Some((Some(from), before)) = &previous {
            self.slice(url, (*from, before), (at, &page), &mut reading);
        }
        self.pages.insert(url.clone(), (Some(at), page));
        reading
    }

    fn slice(
        &mut self,
        url: &Url,
        (from, before): (Duration, &Page),
        (to, after): (Duration, &Page),
        reading: &mut Reading,
    ) {
        let mut restarted = false;
        let states = self.probes.iter_mut();
        for state in states.filter(|state| state.mapping.metrics == *url) {
            let tenant = state.probe.tenant.as_deref();
            let Some(mut slice) = state.mapping.slice(tenant, before, after) else {
                restarted = true;
                continue;
            };
            (slice.from, slice.to) = (from, to);
            slice.unhealthy_checks = state.take_unhealthy(to, self.period, after);
            let has_gauge = slice.in_flight.is_some();
            // Counters show only finished requests. With no gauge of its own, a service would
            // look well while its requests hang, so those that the injector holds stand in.
            if state.probe.tenant.is_none() || state.probe.tenant == self.injected.tenant {
                slice.in_flight = slice.in_flight.or(self.dose.in_flight);
            }
            if state.probe == self.injected {
                let is_exact = has_gauge && *url == self.dose.series.metrics;
                self.dose.charge(&slice, is_exact);
            }
            // Nor can an entry that hangs for everyone be told from one that nobody calls.
            if state.probe == self.entry {
                let was_silent = self.entry_is_silent;
                self.entry_is_silent =
                    state.is_silent(&slice, self.period, !self.dose.has_started()) && !has_gauge;
                if self.entry_is_silent && !was_silent {
                    reading.inputs.push(Input::Note(format!(
                        "{} finishes no requests and has no `in_flight` to show why, which leaves a gap",
                        self.entry
                    )));
                }
            }
            // The entry is the first probe, so its tenants' probes come after it.
            if !(self.entry_is_silent && state.probe.of == self.entry.of) {
                reading.slices.push((state.probe.clone(), slice));
            }
        }
        if restarted {
            let note = format!("the counters at {url} began again, which leaves a gap");
            reading.inputs.push(Input::Note(note));
        }
    }
}

impl Reading {
    pub(crate) fn report_to(self, measurements: &mut Measurements) {
        for (probe, slice) in self.slices {
            measurements.add_slice(&probe, slice);
        }
        if let Some((at, total, in_flight)) = self.injected {
            measurements.set_injected(at, total, in_flight);
        }
    }
}
