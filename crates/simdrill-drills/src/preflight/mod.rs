//! Checks a plan before anything runs, and lists every problem at once.
//!
//! The checks that need a measured baseline are the machine's, at the end of that phase.

mod exposure;
mod guards;
mod refusals;
mod warnings;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::format;
use crate::plan::{Drill, Mode};
use crate::topology::Subject;

/// What can be said of a plan without running it.
#[derive(Clone, Debug)]
pub(crate) struct Preflight {
    pub(crate) blast_radius: BlastRadius,
    /// Why it must not run. Empty if it may.
    pub(crate) refusals: Vec<String>,
    /// Why it may teach less than its author hopes.
    pub(crate) warnings: Vec<String>,
}

/// The expected number of injected requests, and its factors. Retries come on top.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlastRadius {
    /// Requests a second at the target.
    pub rate: f64,
    /// The injected tenant's fraction of them.
    pub tenant_share: f64,
    /// The injected fraction of those, averaged over a ramp.
    pub ratio: f64,
    /// How long the fault is on.
    pub seconds: f64,
    /// The product of the four.
    pub requests: f64,
}

impl Preflight {
    pub(crate) fn of(drill: &Drill, mode: Mode) -> Self {
        let injection = &drill.injection;
        let rate = drill
            .topology
            .rate_at(&Subject::Service(injection.target.clone()), None);
        let tenant_share = drill.topology.share(injection.tenant.as_deref());
        let ratio = injection.ratios.iter().sum::<f64>() / injection.ratios.len().max(1) as f64;
        let seconds = drill.injection_length().as_secs_f64();
        let requests = rate * tenant_share * ratio * seconds;
        let blast_radius = BlastRadius {
            rate,
            tenant_share,
            ratio,
            seconds,
            requests,
        };
        Self {
            blast_radius,
            refusals: refusals::of(drill, mode),
            warnings: warnings::of(drill, mode, blast_radius),
        }
    }
}

impl fmt::Display for BlastRadius {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "about {} requests ({}/s x {} of traffic x {} injected x {}s)",
            format::number(self.requests),
            format::number(self.rate),
            format::share(self.tenant_share),
            format::share(self.ratio),
            format::number(self.seconds),
        )
    }
}
