//! What became of each fault, for the verdict and for shrinking.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::episode::{Episode, Stage};
use super::faults::Faults;
use crate::fault::Fault;
use crate::fault::script::{Applied, Hit, Origin, Started};
use crate::fault::spec::{Harm, Kind, Spec};
use crate::kernel::time::{Length, NEVER};

impl Faults {
    /// From now on, notes what each rate does, for [`Self::take_hits`].
    pub(crate) fn log_hits(&mut self) {
        self.hits = Some(Vec::new());
    }

    pub(crate) fn take_hits(&mut self) -> Option<Vec<Hit>> {
        self.hits.take()
    }

    /// When the last fault that is planned, and that ends, is over.
    pub(crate) fn planned_end(&self) -> u64 {
        let ends = (self.all.iter())
            .filter(|episode| !episode.is_over() || episode.is_listed)
            .map(|episode| {
                let Spec {
                    at,
                    length,
                    ends_by,
                    ..
                } = episode.fault.spec;
                let start = at.unwrap_or(0).max(episode.started_at);
                ends_by.unwrap_or(start.saturating_add(length.unwrap_or(0)))
            });
        let ends = ends.chain([self.chaos.end]);
        ends.filter(|&end| end != NEVER).max().unwrap_or(0)
    }

    /// Why the run was not put to the test by its faults, one reason for each.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let written = || self.of(|origin| matches!(origin, Origin::Written | Origin::Shrinkable));
        // A fault that is repeated, such as a link that flaps, is judged as a whole.
        let effective = written().filter(|episode| shortfall(episode).is_none());
        let effective: BTreeSet<_> = effective.map(repeated).collect();
        let doubts = written().filter_map(|episode| {
            let is_excused = episode.has_started() && effective.contains(&repeated(episode));
            let why = shortfall(episode).filter(|_| !is_excused)?;
            Some(format!("the fault `{}` {why}", episode.fault.spec))
        });
        doubts
            .chain(self.idle_chaos())
            .chain(self.idle_disconnect())
            .collect()
    }

    pub(crate) fn applied(&self) -> Vec<Applied> {
        let injected = self.of(|origin| origin != Origin::ByHand);
        injected.map(applied).collect()
    }

    pub(crate) fn started(&self) -> Vec<Started> {
        let started = (0..).zip(&self.all).filter(|(_, own)| own.has_started());
        let started = started.map(|(index, episode)| Started {
            index,
            applied: applied(episode),
            nodes: episode.nodes.concat(),
            time: episode.started_at..episode.ended_at.unwrap_or(NEVER),
        });
        started.collect()
    }

    /// Single faults of chaos may miss, but a run in which all did has met no chaos.
    fn idle_chaos(&self) -> Option<String> {
        let plan = || self.of(|origin| origin == Origin::Chaos);
        let first = Length(plan().filter_map(|episode| episode.fault.spec.at).min()?);
        if plan().all(|episode| episode.stage == Stage::Scheduled) {
            return Some(format!(
                "the run ended before the first fault of its chaos, at {first}"
            ));
        }
        // Hits that a script lists are accounted for by whoever wrote it.
        let has_acted =
            self.has_buggified || self.rates.are_listed() || plan().any(Episode::took_effect);
        (!has_acted)
            .then(|| "no fault of its chaos met a message, a node or a disk operation".to_owned())
    }

    fn idle_disconnect(&self) -> Option<String> {
        let cuts = || {
            (self.of(|origin| origin == Origin::ByHand))
                .filter(|episode| !episode.fault.spec.kind.stops_node())
        };
        let first = cuts()
            .next()
            .filter(|_| !cuts().any(Episode::took_effect))?;
        Some(format!(
            "the fault `{}` never took effect: no message matched",
            first.text
        ))
    }

    fn of(&self, is_wanted: impl Fn(Origin) -> bool) -> impl Iterator<Item = &Episode> {
        (self.all.iter()).filter(move |episode| {
            is_wanted(episode.fault.origin) && episode.stage != Stage::Skipped
        })
    }
}

fn applied(episode: &Episode) -> Applied {
    Applied {
        id: episode.id,
        spec: episode.fault.spec.clone(),
        origin: episode.fault.origin,
        took_effect: episode.took_effect,
        text: episode.as_it_happened(),
        event: episode.event.id(),
    }
}

/// What the episodes of one repeated fault share.
fn repeated(episode: &Episode) -> (u64, Option<*const ()>) {
    let Fault { spec, content, .. } = &episode.fault;
    (
        spec.kind.identity(None),
        content.as_ref().map(|pick| Arc::as_ptr(pick).cast()),
    )
}

/// How an episode fell short of what was written, if it did.
fn shortfall(episode: &Episode) -> Option<String> {
    let spec = &episode.fault.spec;
    if spec.is_void() {
        return Some("can never act: its rate, size or length is zero".to_owned());
    }
    if episode.is_active() && spec.kind.stops_node() && !episode.is_endless() {
        let due = Length(episode.due_end()?);
        return Some(format!(
            "was cut short: the run ended before its restart at {due}; give it no length to keep the node down"
        ));
    }
    let why = match (episode.stage, &spec.kind) {
        _ if episode.took_effect => return None,
        (Stage::Scheduled, _) => "the run ended before it started",
        (Stage::Missed, _) => "it was healed before it started",
        (Stage::Waiting, _) if spec.after.is_some() => "its target never reached that moment",
        (Stage::Waiting, _) => "no node held the role or matched the target",
        (_, Kind::Node(_, Harm::CorruptDisk)) => "there was no synced data",
        (_, Kind::Node(_, Harm::LostWrites(_) | Harm::MisdirectedWrites(_))) => {
            "nothing was written"
        }
        (_, Kind::Node(_, Harm::SlowDisk(_) | Harm::DiskErrors(_) | Harm::FullDisk)) => {
            "no disk operation matched"
        }
        (_, Kind::Reset(..)) => "no TCP connection was open between them",
        _ => "no message matched",
    };
    Some(format!("never took effect: {why}"))
}
