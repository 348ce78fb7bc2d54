//! What became of each fault, for the verdict and for shrinking.

use super::episode::Stage;
use super::faults::Faults;
use crate::fault::Fault;
use crate::fault::script::{Applied, Hit, Origin};
use crate::fault::spec::{Harm, Kind};
use crate::kernel::time::Length;

impl Faults {
    /// From now on, notes what each rate does, for [`Self::take_hits`].
    pub(crate) fn log_hits(&mut self) {
        self.hits = Some(Vec::new());
    }

    pub(crate) fn take_hits(&mut self) -> Option<Vec<Hit>> {
        self.hits.take()
    }

    /// Single faults of chaos may miss, but a run that was over before all of them met no chaos.
    pub(crate) fn idle_chaos(&self) -> Option<String> {
        let mut plan = self
            .all
            .iter()
            .filter(|episode| episode.fault.origin == Origin::Chaos);
        let first = plan
            .clone()
            .filter_map(|episode| episode.fault.spec.at)
            .min()?;
        plan.all(|episode| episode.stage == Stage::Scheduled)
            .then(|| {
                format!(
                    "the run ended before the first fault of its chaos, at {}",
                    Length(first)
                )
            })
    }

    /// Why each fault that the user wrote has had no effect.
    pub(crate) fn idle_faults(&self) -> impl Iterator<Item = String> {
        let written = self
            .all
            .iter()
            .filter(|episode| matches!(episode.fault.origin, Origin::Written | Origin::Shrinkable));
        written
            .filter(|episode| !episode.took_effect && episode.stage != Stage::Skipped)
            .map(|episode| {
                let spec = &episode.fault.spec;
                let why = match (episode.stage, &spec.kind) {
                    (Stage::Scheduled, _) => "the run ended before it started",
                    (Stage::Missed, _) => "it was healed before it started",
                    (Stage::Waiting, _) if spec.after.is_some() => {
                        "its target never reached that moment"
                    }
                    (Stage::Waiting, _) => "no node held the role or matched the target",
                    (_, Kind::Node(_, Harm::CorruptDisk)) => "there was no synced data",
                    (
                        _,
                        Kind::Node(_, Harm::SlowDisk(_) | Harm::DiskErrors(_) | Harm::FullDisk),
                    ) => "no disk operation matched",
                    _ => "no message matched",
                };
                format!("the fault `{spec}` never took effect: {why}")
            })
    }

    pub(crate) fn applied(&self) -> Vec<Applied> {
        let applied = self
            .all
            .iter()
            .filter(|episode| {
                episode.stage != Stage::Skipped && episode.fault.origin != Origin::ByHand
            })
            .map(|episode| {
                let Fault { spec, origin, .. } = episode.fault.clone();
                let text = match episode.stage {
                    Stage::Active | Stage::Ended => {
                        spec.timed(episode.text.clone(), Some(episode.started_at))
                    }
                    _ => spec.to_string(),
                };
                Applied {
                    id: episode.id,
                    spec,
                    origin,
                    took_effect: episode.took_effect,
                    text,
                    event: episode.event.id(),
                }
            });
        applied.collect()
    }
}
