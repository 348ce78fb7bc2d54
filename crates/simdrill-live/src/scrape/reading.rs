//! What one scrape showed.

use simdrill_drills::internal::{Input, Measurements, Probe, Slice};
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub(super) slices: Vec<(Probe, Slice)>,
    pub(super) injected: Option<(Duration, u64, Option<u64>)>,
    /// What the state machine must be told.
    pub(crate) inputs: Vec<Input>,
    /// The injector's own counters began again, so it may have forgotten the injection.
    pub(crate) injector_restarted: bool,
    /// Under half as many requests got the fault as the last confirmed ratio asks for.
    pub(crate) underdosed: bool,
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
