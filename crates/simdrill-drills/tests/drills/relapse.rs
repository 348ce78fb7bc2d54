//! Drills on a service whose true state after the rollback is known, to calibrate recovery on.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use simdrill_drills::internal::{Command, Input, Machine, Outcome, Record, Setup, Slice, Ticket};

use crate::queue::{exponential_times, plan};

/// Prometheus's default buckets, in milliseconds.
const BOUNDS: [f64; 12] = [
    5.,
    10.,
    25.,
    50.,
    100.,
    250.,
    500.,
    1e3,
    2.5e3,
    5e3,
    1e4,
    f64::INFINITY,
];

/// Arrivals are Poisson, and times are exponential with a mean of 20 ms unless there is a queue.
#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub(crate) rate: f64,
    pub(crate) snapshot_seconds: u64,
    /// The drill sees only counters and histogram buckets, and no gauge.
    pub(crate) is_live: bool,
    /// The load on its one worker, if requests queue.
    pub(crate) load: Option<f64>,
    pub(crate) errors: f64,
    /// From the injection on, for ever: the share that fails.
    pub(crate) errors_after: f64,
    /// Likewise, a factor on every latency.
    pub(crate) slowdown_after: f64,
    /// Likewise, the share that is never answered.
    pub(crate) hangs_after: f64,
}

pub(crate) const HEALTHY: Service = Service {
    rate: 100.0,
    snapshot_seconds: 10,
    is_live: false,
    load: None,
    errors: 0.0,
    errors_after: 0.0,
    slowdown_after: 1.0,
    hangs_after: 0.0,
};

impl Service {
    /// One drill, with a 30 s baseline, the default limits and 60 s to recover in.
    pub(crate) fn drill(self, seed: u64) -> Record {
        let mut drill = plan(self.snapshot_seconds + 1, &["errors < 90%".to_owned()]);
        drill.topology.rate = self.rate;
        drill.snapshot_every = Duration::from_secs(self.snapshot_seconds);
        let (scrape_every, baseline) = (drill.snapshot_every / 10, drill.baseline);
        let setup = if self.is_live {
            Setup::live(UNIX_EPOCH)
        } else {
            Setup::simulated()
        };
        let mut machine = Machine::new(drill, setup);
        let watch = machine.measurements().watch(&"queue".into());
        let mut exponential = exponential_times(seed);
        let (mut arrival, mut free) = (exponential(self.rate), Duration::ZERO);
        let (mut now, mut injected, mut open) = (Duration::ZERO, 0, BTreeMap::new());
        while machine.wake_at().is_some() {
            now += scrape_every;
            while arrival < now {
                let (errors, slowdown, hangs) = match arrival < baseline {
                    true => (self.errors, 1.0, 0.0),
                    false => (self.errors_after, self.slowdown_after, self.hangs_after),
                };
                let latency = match self.load {
                    None => exponential(50.0),
                    Some(load) => {
                        free = free.max(arrival) + exponential(self.rate / load);
                        free - arrival
                    }
                };
                let latency = latency.mul_f64(slowdown);
                let uniform = libm::exp(-exponential(1.0).as_secs_f64());
                let ticket = watch.map(|watch| machine.measurements().arrive(arrival, watch, 0));
                if uniform <= 1.0 - hangs {
                    open.insert((arrival + latency, arrival), (ticket, uniform < errors));
                }
                arrival += exponential(self.rate);
            }
            let later = open.split_off(&(now, Duration::MAX));
            let ended = std::mem::replace(&mut open, later);
            report(&mut machine, now - scrape_every..now, ended);
            machine.measurements().set_injected(now, injected, Some(0));
            match machine.step(now, Input::Tick)[..] {
                [Command::Inject { .. }] => injected = 1,
                [Command::RollBack] => drop(machine.step(now, Input::InjectionOff)),
                _ => {}
            }
        }
        machine.into_record()
    }
}

/// `ended` is keyed by each request's end and arrival, and says whether it failed.
fn report(
    machine: &mut Machine,
    span: std::ops::Range<Duration>,
    ended: BTreeMap<(Duration, Duration), (Option<Ticket>, bool)>,
) {
    let (mut slice, mut buckets, mut errors) =
        (Slice::default(), BOUNDS.map(|bound| (bound, 0)), 0);
    slice.finished = Some(ended.len() as u64);
    for ((end, arrival), (ticket, has_failed)) in ended {
        let millis = (end - arrival).as_secs_f64() * 1000.0;
        buckets[BOUNDS.partition_point(|&bound| bound < millis)].1 += 1;
        errors += u64::from(has_failed);
        if let Some(ticket) = ticket {
            let outcome = if has_failed {
                Outcome::Error
            } else {
                Outcome::Ok
            };
            machine.measurements().finish(end, ticket, outcome);
        }
    }
    (slice.from, slice.to) = (span.start, span.end);
    (slice.errors, slice.buckets) = (Some(errors), Some(buckets.into()));
    for probe in machine.drill().probes() {
        machine.measurements().add_slice(&probe, slice.clone());
    }
}
