//! A system under steady traffic, with no drill: counts and exact latencies for each service.
//!
//! A request that never finishes is not left out: its age at the end stands in for its latency.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use simdrill::{Sim, Verdict, secs};
use simdrill_drills::internal::Outcome;

use crate::cluster::{Cluster, Observer};
use crate::fleet::Fleet;
use crate::limits::TooLarge;
use crate::sampler::nanos;
use crate::system::System;
use crate::traffic;

/// How long the run waits for unfinished requests once the traffic has ended.
const DRAIN_MAX: Duration = secs(3_600);

/// The measurements of one run. Made by [`System::measure`].
#[derive(Clone)]
pub struct Meter(Rc<Cluster<Tallies>>);

/// What one service saw. Each request is counted once: as `ok`, `rejected`, `failed` or `unfinished`.
///
/// Latency is from arrival to finish, over the requests that were not rejected, if there are any.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The requests that arrived. Each attempt of a caller is one.
    pub requests: u64,
    /// Those that succeeded before their caller's deadline.
    pub ok: u64,
    /// Those that met a full queue.
    pub rejected: u64,
    /// Those that ended in an error, missed a deadline or were lost in a crash.
    pub failed: u64,
    /// Those that had not ended when the run did.
    pub unfinished: u64,
    /// The mean latency.
    pub mean_ms: Option<f64>,
    /// The median latency.
    pub p50_ms: Option<f64>,
    /// The 99th percentile of latency, by nearest rank.
    pub p99_ms: Option<f64>,
}

impl System {
    /// Adds the services and `duration` of traffic to `sim`, and sets its time limit to match.
    ///
    /// [`Sim::run`] then ends when every request has, or an hour after the traffic. The run is
    /// inconclusive if no request arrived, or if it was halted at a limit.
    pub fn measure(&self, sim: &mut Sim, duration: Duration) -> Result<Meter, TooLarge> {
        self.check_size(duration)?;
        let tallies = Tallies {
            services: vec![Tally::default(); self.services.len()],
            ended_at: None,
        };
        let fleet = Fleet::install(sim, self, Rc::new(RefCell::new(tallies)), None);
        let cluster = fleet.cluster.clone();
        let shared = cluster.clone();
        traffic::add_client(sim, self, async move |node| {
            traffic::send(&fleet, &node, duration).await;
            if shared.halted.get().is_none() {
                let _ = node.timeout(DRAIN_MAX, shared.until_idle()).await;
            }
            shared.observer.borrow_mut().ended_at = Some(shared.now());
        });
        // Faults may slow the traffic's own clock, so the limit leaves room.
        sim.set_time_limit(duration.saturating_add(DRAIN_MAX).saturating_mul(20));
        let shared = cluster.clone();
        sim.check("the traffic ran", move || {
            let is_empty = shared
                .observer
                .borrow()
                .services
                .iter()
                .all(|tally| tally.counts.requests == 0);
            match shared.halted.get() {
                Some(limit) => Verdict::Unknown(limit.to_string()),
                None if is_empty => {
                    Verdict::Unknown("no request arrived; raise `rate` or `duration`".to_owned())
                }
                None => Verdict::Holds,
            }
        });
        Ok(Meter(cluster))
    }
}

impl Meter {
    /// Each service's figures so far, by name.
    pub fn figures(&self) -> BTreeMap<String, Figures> {
        let tallies = self.0.observer.borrow();
        let now = tallies.ended_at.unwrap_or_else(|| self.0.now());
        let names = self
            .0
            .system
            .services
            .iter()
            .map(|service| service.name.clone());
        names
            .zip(tallies.services.iter().map(|tally| tally.figures(now)))
            .collect()
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meter").finish_non_exhaustive()
    }
}

struct Tallies {
    services: Vec<Tally>,
    /// Nothing counts after it: not a request that arrives while the run winds down, nor the end of
    /// one that closing the simulation drops.
    ended_at: Option<Duration>,
}

#[derive(Clone, Default)]
struct Tally {
    counts: Figures,
    latencies: Vec<u64>,
    /// The arrival time of each unfinished request, by its number.
    unfinished: BTreeMap<u64, Duration>,
}

impl Observer for Tallies {
    type Ticket = (usize, u64);

    fn arrive(&mut self, now: Duration, subject: usize, _tenant: usize) -> Option<Self::Ticket> {
        let tally = (self.services.get_mut(subject)).filter(|_| self.ended_at.is_none())?;
        tally.counts.requests += 1;
        tally.unfinished.insert(tally.counts.requests, now);
        Some((subject, tally.counts.requests))
    }

    fn finish(&mut self, now: Duration, (service, number): Self::Ticket, outcome: Outcome) {
        if self.ended_at.is_some() {
            return;
        }
        let tally = &mut self.services[service];
        let arrived = tally
            .unfinished
            .remove(&number)
            .expect("a request ends once");
        match outcome {
            Outcome::Rejected => return tally.counts.rejected += 1,
            Outcome::Ok => tally.counts.ok += 1,
            _ => tally.counts.failed += 1,
        }
        tally.latencies.push(nanos(now - arrived));
    }
}

impl Tally {
    fn figures(&self, now: Duration) -> Figures {
        let ages = self
            .unfinished
            .values()
            .map(|&arrived| nanos(now.saturating_sub(arrived)));
        let mut latencies: Vec<u64> = self.latencies.iter().copied().chain(ages).collect();
        let count = latencies.len();
        let sum: u128 = latencies.iter().copied().map(u128::from).sum();
        let mut percentile = |percent: usize| {
            let rank = (count * percent).div_ceil(100).checked_sub(1)?;
            Some(*latencies.select_nth_unstable(rank).1 as f64 / 1e6)
        };
        Figures {
            unfinished: self.unfinished.len() as u64,
            mean_ms: sum.checked_div(count as u128).map(|mean| mean as f64 / 1e6),
            p50_ms: percentile(50),
            p99_ms: percentile(99),
            ..self.counts
        }
    }
}
