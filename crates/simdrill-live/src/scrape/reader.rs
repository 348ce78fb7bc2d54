//! A drill's pages and health checks, one after another.

use super::dose::Dose;
use super::health::HealthCheck;
use super::mapping::{Failures, InjectorSeries, Mapping};
use super::page::Page;
use super::probe::{Frozen, ProbeState};
use super::reading::Reading;
use super::selector::Selector;
use crate::client::Url;
use simdrill_drills::internal::{Drill, Input, Live, Probe, Slice, Subject};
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
    /// Each selector of failures that something needs in order to keep the drill safe, and what.
    needs: Vec<(Subject, Failures, String)>,
    pages: BTreeMap<Url, Pages>,
    entry_is_silent: bool,
    warned: BTreeSet<String>,
}

/// What is kept of one URL.
#[derive(Debug)]
struct Pages {
    latest: Page,
    /// Its time, unless a scrape has failed since.
    at: Option<Duration>,
    /// The last page before the counters began again.
    former: Option<Page>,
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
            needs: needs(drill),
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
        for ProbeState { probe, mapping, .. } in &mut self.probes {
            if mapping.metrics != *url {
                continue;
            }
            warnings.extend(mapping.settle(&probe.of, page));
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

    /// Why no drill should rest on `url`, given its `first` page and some `later` ones.
    pub(crate) fn distrust(&self, url: &Url, first: &Page, later: &[Page]) -> Option<String> {
        let counters = self.counters_at(url);
        let restart = (later.iter()).find_map(|page| page.restart_since(first, &counters));
        restart.map(|series| unsteady(url, &series)).or_else(|| {
            let why =
                (self.probes_at(url)).find_map(|state| state.staleness(first, self.period))?;
            Some(format!("{url} {why}"))
        })
    }

    /// The doubts left at the end of the baseline. Each would blind a guard or the check of
    /// recovery, and so end in an alert whatever the service did.
    pub(crate) fn refusals(&self) -> Vec<String> {
        let refusal = |(of, failures, needer): &(Subject, Failures, String)| {
            let mapping = &self
                .probes
                .iter()
                .find(|state| state.probe.of == *of)?
                .mapping;
            let selector = mapping.doubted(*failures, &self.pages.get(&mapping.metrics)?.latest)?;
            Some(format!(
                "{needer} needs {selector}, the `{failures}` of {of}, which matches no series; correct \
                 it, have the service publish it at zero, or select what is not a success with !="
            ))
        };
        self.needs.iter().filter_map(refusal).collect()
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

    /// Health checks that failed meanwhile still count, whatever became of the page.
    pub(crate) fn scrape_failed(&mut self, url: &Url, at: Duration) -> Reading {
        let mut reading = Reading::default();
        if let Some(pages) = self.pages.get_mut(url) {
            pages.at = None;
            for state in (self.probes.iter_mut()).filter(|state| state.mapping.metrics == *url) {
                state.report(None, at, self.period, &pages.latest, &mut reading);
            }
        }
        reading
    }

    pub(crate) fn read(&mut self, url: &Url, at: Duration, page: Page) -> Reading {
        let mut reading = Reading::default();
        let warnings = self.warnings(url, &page);
        (reading.inputs).extend(warnings.into_iter().map(Input::Warning));
        let previous = self.pages.remove(url);
        if *url == self.dose.series.metrics {
            let before = previous.as_ref().map(|pages| &pages.latest);
            self.dose.read(at, before, &page, &mut reading);
        }
        let restart = (previous.as_ref())
            .and_then(|pages| pages.discontinuity(&page, &self.counters_at(url)));
        let before = (previous.as_ref().filter(|_| restart.is_none()))
            .and_then(|pages| Some((pages.at?, &pages.latest)));
        for index in 0..self.probes.len() {
            if self.probes[index].mapping.metrics == *url {
                let counted = self.count(index, before, (at, &page), &mut reading);
                self.probes[index].report(counted, at, self.period, &page, &mut reading);
            }
        }
        reading.inputs.dedup();
        let former = match restart {
            Some(series) => {
                reading.inputs.push(match self.dose.has_started() {
                    true => Input::Note(format!(
                        "the counters at {url} began again, as {series} shows, which leaves a gap"
                    )),
                    false => Input::Refuse(vec![unsteady(url, &series)]),
                });
                previous.map(|pages| pages.latest)
            }
            None => previous.and_then(|pages| pages.former),
        };
        let (latest, at) = (page, Some(at));
        self.pages.insert(url.clone(), Pages { latest, at, former });
        reading
    }

    /// What one probe did between two pages, with what the injector knows of it. `None` is a gap.
    fn count(
        &mut self,
        index: usize,
        before: Option<(Duration, &Page)>,
        (to, after): (Duration, &Page),
        reading: &mut Reading,
    ) -> Option<Slice> {
        let (state, in_baseline) = (&mut self.probes[index], !self.dose.has_started());
        let frozen = state.frozen(to, after, self.period, in_baseline);
        if let Some(Frozen::Newly { why, is_certain }) = &frozen {
            let url = &state.mapping.metrics;
            reading.inputs.push(match in_baseline && *is_certain {
                true => Input::Refuse(vec![format!("{url} {why}")]),
                false => Input::Note(format!("{url} {why}, which leaves a gap")),
            });
        }
        let (from, before) = before.filter(|_| frozen.is_none())?;
        let mut slice = (state.mapping).slice(state.probe.tenant.as_deref(), before, after);
        (slice.from, slice.to) = (from, to);
        let has_gauge = slice.in_flight.is_some();
        // Counters show only finished requests. With no gauge of its own, a service would
        // look well while its requests hang, so those that the injector holds stand in.
        if state.probe.tenant.is_none() || state.probe.tenant == self.injected.tenant {
            slice.in_flight = slice.in_flight.or(self.dose.in_flight);
        }
        if state.probe == self.injected {
            let is_exact = has_gauge && state.mapping.metrics == self.dose.series.metrics;
            self.dose.charge(&slice, is_exact);
        }
        // Nor can an entry that hangs for everyone be told from one that nobody calls.
        if state.probe == self.entry {
            let was_silent = self.entry_is_silent;
            self.entry_is_silent = state.is_silent(&slice, self.period, in_baseline) && !has_gauge;
            if self.entry_is_silent && !was_silent {
                reading.inputs.push(Input::Note(format!(
                    "{} finishes no requests and has no `in_flight` to show why, which leaves a gap",
                    self.entry
                )));
            }
        }
        // The entry is the first probe, so its tenants' probes come after it.
        (!(self.entry_is_silent && state.probe.of == self.entry.of)).then_some(slice)
    }

    fn counters_at(&self, url: &Url) -> Vec<Selector> {
        // A subject's tenants share its mapping.
        let subjects = self.probes_at(url).map(|state| (&state.probe.of, state));
        let states = BTreeMap::from_iter(subjects).into_values();
        states.flat_map(|state| state.mapping.counters()).collect()
    }

    fn probes_at(&self, url: &Url) -> impl Iterator<Item = &ProbeState> {
        (self.probes.iter()).filter(move |state| state.mapping.metrics == *url)
    }
}

impl Pages {
    /// A series because of which `next` cannot be compared with the latest page.
    fn discontinuity(&self, next: &Page, counters: &[Selector]) -> Option<String> {
        (next.restart_since(&self.latest, counters))
            .or_else(|| next.return_to(self.former.as_ref()?, &self.latest, counters))
    }
}

fn needs(drill: &Drill) -> Vec<(Subject, Failures, String)> {
    let of_guards = drill.guards.iter().filter_map(|guard| {
        let failures = (guard.when.reads_errors().then_some(Failures::Errors)).or(guard
            .when
            .reads_deadlines()
            .then_some(Failures::DeadlineExceeded))?;
        Some((guard.probe.of.clone(), failures, format!("guard `{guard}`")))
    });
    let entry = Subject::from(drill.topology.entry.as_str());
    let of_recovery = (entry, Failures::Errors, "the check of recovery".into());
    of_guards.chain([of_recovery]).collect()
}

fn unsteady(url: &Url, series: &str) -> String {
    format!(
        "the counters at {url} began again before the drill, as {series} shows; if several workers \
         or instances answer there, `metrics` needs a page that adds them up"
    )
}
