//! How much of what a probe measures the fault touches. This is arithmetic on the plan: it counts
//! injected requests only, and knows nothing of the harm they may do to others through a queue.

use std::ops::Range;
use std::time::Duration;

use crate::fault::Level;
use crate::plan::Drill;
use crate::topology::Probe;

/// The fraction of `probe`'s requests that meets the fault, as a function of the ratio injected.
pub(super) fn share(drill: &Drill, probe: &Probe) -> impl Fn(f64) -> f64 + use<> {
    let injected = drill.injection.tenant.as_deref();
    let tenant_share = match probe.tenant.as_deref() {
        None => drill.topology.share(injected),
        Some(tenant) => f64::from(u8::from(injected.is_none_or(|injected| injected == tenant))),
    };
    let visits = drill
        .topology
        .visits(probe.of.server(), &drill.injection.target);
    let matching = drill.injection.matching;
    move |ratio| tenant_share * (ratio * matching * visits).min(1.0)
}

/// The same, averaged over `window`, through the ramp and past the end of the injection.
pub(super) fn share_over(drill: &Drill, probe: &Probe, window: &Range<Duration>) -> f64 {
    let share = share(drill, probe);
    let steps = drill
        .injection
        .ratios
        .iter()
        .enumerate()
        .map(|(step, &ratio)| {
            let start = drill.step_start(step).max(window.start);
            let overlap = drill
                .step_start(step + 1)
                .min(window.end)
                .saturating_sub(start);
            share(ratio) * overlap.as_secs_f64()
        });
    steps.sum::<f64>() / window.end.saturating_sub(window.start).as_secs_f64()
}

/// The expected requests of `probe` in `length`.
pub(super) fn requests(drill: &Drill, probe: &Probe, length: Duration) -> f64 {
    drill.topology.rate_at(&probe.of, probe.tenant.as_deref()) * length.as_secs_f64()
}

/// What an injected request is sure to suffer, as `probe` sees it.
pub(super) struct Harm {
    pub(super) fails: bool,
    pub(super) misses_deadline: bool,
    pub(super) latency_ms: f64,
    /// A breaker on the way may cut the fault off.
    pub(super) breaker: bool,
}

pub(super) fn harm(drill: &Drill, probe: &Probe) -> Harm {
    let (topology, target) = (&drill.topology, &drill.injection.target);
    let own = topology.call(&probe.of);
    let server = probe.of.server();
    let calls = topology.calls_between(server, target);
    let below = || calls.iter().copied();
    let deadline = below()
        .chain(own)
        .filter_map(|call| call.deadline)
        .min()
        .unwrap_or(Duration::MAX);
    let retried = below().any(|call| call.attempts > 1);
    let mut wait = drill.wait().unwrap_or_default();
    if drill.injection.fault.level() >= Level::L2 {
        wait = wait.min(drill.snapshot_every);
    }
    let misses_deadline = wait >= deadline && !retried;
    Harm {
        fails: misses_deadline || (drill.wait().is_none() && !retried),
        misses_deadline,
        breaker: below().chain(own).any(|call| call.breaker.is_some()),
        latency_ms: wait.min(deadline).as_secs_f64() * 1000.0,
    }
}
