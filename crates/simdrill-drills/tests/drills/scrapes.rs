//! A scripted live runner.

use std::time::{Duration, UNIX_EPOCH};

use simdrill_drills::internal::{Command, Drill, Input, Machine, Probe, Record, Setup, Slice};

use crate::fixture::secs;

/// A change to each scrape.
pub(crate) type Harm = fn(&mut Scrape);

/// One second's scrape of one probe, which a test may change or drop.
pub(crate) struct Scrape<'a> {
    /// Its end, in seconds from the start of injection.
    pub(crate) at: i64,
    pub(crate) probe: &'a Probe,
    pub(crate) slice: Option<Slice>,
    pub(crate) injected: bool,
}

pub(crate) fn buckets(counts: [u64; 4]) -> Option<Vec<(f64, u64)>> {
    Some(
        [10.0, 100.0, 1000.0, f64::INFINITY]
            .into_iter()
            .zip(counts)
            .collect(),
    )
}

/// Each second, 20 requests succeed in 10 to 100 ms.
pub(crate) fn run(drill: Drill, change: impl Fn(&mut Scrape)) -> Record {
    let probes = drill.probes();
    let mut machine = Machine::new(drill, Setup::live(UNIX_EPOCH));
    let (mut second, mut injecting, mut total) = (0, false, 0);
    let mut on_their_way = Vec::new();
    while machine.wake_at().is_some() {
        second += 1;
        // Scrapes end a little off the grid.
        let to = secs(second) - Duration::from_millis(7);
        total += u64::from(injecting && second % 2 == 0);
        for probe in &probes {
            let mut slice = Slice::default();
            slice.from = to.saturating_sub(secs(1));
            slice.to = to;
            slice.finished = Some(20);
            slice.errors = Some(0);
            slice.deadline_exceeded = Some(0);
            slice.buckets = buckets([0, 20, 0, 0]);
            slice.latency_sum_ms = Some(1000.0);
            slice.breaker_opens = Some(0);
            slice.unhealthy_checks = Some(0);
            slice.in_flight = Some(1);
            let mut scrape = Scrape {
                at: second as i64 - 30,
                probe,
                slice: Some(slice),
                injected: true,
            };
            change(&mut scrape);
            if scrape.injected {
                machine.measurements().set_injected(to, total, Some(0));
            }
            on_their_way.extend(scrape.slice.map(|slice| (probe, slice)));
        }
        let has_arrived = |(_, slice): &mut (_, Slice)| {
            slice.age.is_zero() || slice.to + slice.age <= secs(second)
        };
        for (probe, slice) in on_their_way.extract_if(.., has_arrived) {
            machine.measurements().add_slice(probe, slice);
        }
        for command in machine.step(secs(second), Input::Tick) {
            injecting = matches!(command, Command::Inject { .. });
            assert_eq!(machine.step(secs(second), Input::InjectionOff), []);
        }
    }
    machine.into_record()
}

impl Scrape<'_> {
    pub(crate) fn slice(&mut self) -> &mut Slice {
        self.slice.as_mut().unwrap()
    }
}
