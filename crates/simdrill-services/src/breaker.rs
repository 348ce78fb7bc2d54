//! A count-based circuit breaker, as resilience4j documents it. Time is an argument.
//!
//! A result counts only in the state that admitted its call, so a straggler is never taken for a probe.

use std::collections::VecDeque;
use std::time::Duration;

use crate::fixed::{WHOLE, parts};

/// The settings of a circuit breaker. The defaults are resilience4j's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Breaker {
    /// How many of the latest results it remembers: 100.
    pub window: u32,
    /// It opens when at least this fraction of them are failures: 0.5.
    pub opens_at: f64,
    /// The fewest results on which it opens: 100. A full window is always enough.
    pub min_calls: u32,
    /// How long it then refuses every call: 60 s.
    pub open_for: Duration,
    /// How many calls it then admits: 10. When all have ended, `opens_at` decides again.
    pub probes: u32,
}

pub(crate) struct Circuit {
    settings: Breaker,
    opens_at: u64,
    state: State,
    changes: u64,
    /// Whether each remembered call failed, oldest first.
    results: VecDeque<bool>,
    failures: u64,
}

/// Leave to make one call.
pub(crate) struct Permit {
    changes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Closed,
    Open { until: Duration },
    HalfOpen { admitted: u32 },
}

impl Default for Breaker {
    fn default() -> Self {
        Self {
            window: 100,
            opens_at: 0.5,
            min_calls: 100,
            open_for: simdrill::secs(60),
            probes: 10,
        }
    }
}

impl Circuit {
    pub(crate) fn new(settings: Breaker) -> Self {
        Self {
            settings,
            opens_at: parts(settings.opens_at).max(1),
            state: State::Closed,
            changes: 0,
            results: VecDeque::new(),
            failures: 0,
        }
    }

    #[inline]
    pub(crate) fn admit(&mut self, now: Duration) -> Option<Permit> {
        match &mut self.state {
            State::Closed => {}
            State::Open { until } if now >= *until => self.enter(State::HalfOpen { admitted: 1 }),
            State::HalfOpen { admitted } if *admitted < self.settings.probes => *admitted += 1,
            State::Open { .. } | State::HalfOpen { .. } => return None,
        }
        Some(Permit {
            changes: self.changes,
        })
    }

    /// Takes a call's result, and says whether it opened the breaker.
    pub(crate) fn record(&mut self, now: Duration, permit: Permit, failed: bool) -> bool {
        if permit.changes != self.changes {
            return false;
        }
        let Breaker {
            window,
            min_calls,
            probes,
            open_for,
            ..
        } = self.settings;
        let is_closed = self.state == State::Closed;
        self.results.push_back(failed);
        self.failures += u64::from(failed);
        if is_closed && self.results.len() > window as usize {
            self.failures -= u64::from(self.results.pop_front() == Some(true));
        }
        let calls = self.results.len() as u64;
        if calls
            < u64::from(if is_closed {
                min_calls.min(window)
            } else {
                probes
            })
        {
            return false;
        }
        let opens = self.failures * WHOLE >= self.opens_at * calls;
        if opens {
            self.enter(State::Open {
                until: now.saturating_add(open_for),
            });
        } else if !is_closed {
            self.enter(State::Closed);
        }
        opens
    }

    fn enter(&mut self, state: State) {
        self.state = state;
        self.changes += 1;
        self.results.clear();
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use simdrill::secs;

    use super::*;

    fn circuit(window: u32, min_calls: u32) -> Circuit {
        Circuit::new(Breaker {
            window,
            min_calls,
            probes: 4,
            ..Breaker::default()
        })
    }

    /// Makes a call for each letter, `x` failing, and returns the number of the one that opened it.
    fn opens_on(circuit: &mut Circuit, at: u64, results: &str) -> Option<usize> {
        let position = results.chars().position(|result| {
            let permit = circuit.admit(secs(at)).expect("the call is admitted");
            circuit.record(secs(at), permit, result == 'x')
        });
        position.map(|position| position + 1)
    }

    fn opened() -> Circuit {
        let mut circuit = circuit(10, 10);
        assert_eq!(opens_on(&mut circuit, 0, "xxxxxxxxxx"), Some(10));
        circuit
    }

    #[test]
    fn it_waits_for_the_minimum_even_if_every_call_fails() {
        assert_eq!(opens_on(&mut circuit(100, 10), 0, "xxxxxxxxx."), Some(10));
    }

    #[test]
    fn a_full_window_is_enough_when_the_minimum_is_larger() {
        assert_eq!(opens_on(&mut circuit(4, 100), 0, "xxxxxx"), Some(4));
    }

    #[test]
    fn it_opens_at_exactly_the_threshold() {
        for percent in 1..=100 {
            let settings = Breaker {
                opens_at: percent as f64 / 100.0,
                ..Breaker::default()
            };
            let results = ".".repeat(100) + &"x".repeat(100);
            assert_eq!(
                opens_on(&mut Circuit::new(settings), 0, &results),
                Some(100 + percent)
            );
        }
    }

    #[test]
    fn failures_slide_out_of_the_window() {
        assert_eq!(opens_on(&mut circuit(4, 4), 0, "x...x...x...x.x"), Some(15));
    }

    #[test]
    fn it_refuses_calls_until_the_wait_is_over_and_then_all_but_the_probes() {
        let mut circuit = opened();
        assert!(circuit.admit(secs(59)).is_none());
        assert_eq!((0..10).filter_map(|_| circuit.admit(secs(60))).count(), 4);
        assert!(circuit.admit(secs(1_000)).is_none());
    }

    #[test]
    fn probes_at_the_threshold_open_it_again_once_all_have_ended() {
        let mut circuit = opened();
        assert_eq!(opens_on(&mut circuit, 70, "xx.."), Some(4));
        assert!(circuit.admit(secs(129)).is_none());
        assert!(circuit.admit(secs(130)).is_some());
    }

    #[test]
    fn probes_below_the_threshold_close_it_with_an_empty_window() {
        let mut circuit = opened();
        assert_eq!(opens_on(&mut circuit, 60, "x..."), None);
        assert_eq!(opens_on(&mut circuit, 60, "xxxxxxxxxx"), Some(10));
    }

    #[test]
    fn a_straggler_is_not_a_probe() {
        let mut circuit = circuit(2, 2);
        let straggler = circuit.admit(secs(0)).unwrap();
        assert_eq!(opens_on(&mut circuit, 0, "xx"), Some(2));
        assert_eq!(opens_on(&mut circuit, 60, "x.."), None);
        assert!(!circuit.record(secs(60), straggler, true));
        assert_eq!(opens_on(&mut circuit, 60, "."), None);
        assert_eq!(circuit.state, State::Closed);
    }
}
