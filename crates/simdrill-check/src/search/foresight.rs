//! Looks ahead to the next operation that observes the state, using `Model::may_lead_to`.
//!
//! Without this, the search would try every order of a run of concurrent appends before it
//! reached the read that settles them.
//!
//! Invariant: when in doubt, the answer is `Seen`, which prunes nothing.

use super::graph::Placed;
use super::layout::Layout;
use super::meter::Meter;
use crate::model::{Effect, Model};

/// Past this many overwrites to try, one of them is assumed to fit.
const SOURCES_MAX: usize = 32;

pub(super) enum Outlook {
    /// The state may matter.
    Seen,
    /// Nothing can observe the state before it is overwritten, so all such states are alike.
    Unseen,
    /// No continuation can place this known operation.
    Blocks(u32),
}

pub(super) struct Foresight<'a, M: Model> {
    pub(super) model: &'a M,
    pub(super) layout: &'a Layout<'a, M>,
    pub(super) horizon: u32,
    /// A known operation that is allowed any reply.
    pub(super) probe: Option<u32>,
}

impl<M: Model> Foresight<'_, M> {
    /// The outlook for an order that holds `placed` and leaves `state`; `None` is an unseen state.
    pub(super) fn outlook(
        &self,
        placed: &Placed,
        state: Option<&M::State>,
        meter: &mut Meter,
    ) -> Outlook {
        let layout = self.layout;
        let mut due = layout.next_observer[placed.now as usize];
        while due < self.horizon && placed.contains(layout, due) {
            due = layout.next_observer[due as usize + 1];
        }
        if let Some(probe) = self.probe.filter(|&probe| !placed.contains(layout, probe)) {
            due = due.min(probe);
        }
        if due >= self.horizon {
            // All that must still be placed is legal in any state.
            return Outlook::Unseen;
        }
        meter.spend(1);
        if state.is_some_and(|state| self.may_lead_to(state, due)) {
            return Outlook::Seen;
        }
        if !self.may_be_restored(placed, due, meter) {
            return Outlook::Blocks(due);
        }
        // `due` needs an overwrite first. Only an observer that began before its reply can come
        // earlier than that overwrite.
        let open = layout.open(due);
        meter.spend(open.len());
        let seen = state.is_some_and(|state| {
            open.iter().any(|&other| {
                (layout.known[other as usize].observes() || self.probe == Some(other))
                    && !placed.contains(layout, other)
                    && self.may_lead_to(state, other)
            })
        });
        if seen { Outlook::Seen } else { Outlook::Unseen }
    }

    fn may_lead_to(&self, state: &M::State, number: u32) -> bool {
        let observer = &self.layout.known[number as usize];
        self.probe == Some(number)
            || self
                .model
                .may_lead_to(state, observer.input, observer.output)
    }

    /// Whether an overwrite that can still come before `observer` may lead to its reply. Unknown
    /// ones count even if they are spent.
    fn may_be_restored(&self, placed: &Placed, observer: u32, meter: &mut Meter) -> bool {
        let Layout {
            known,
            classes,
            overwrites,
            overwriting_classes,
            ..
        } = self.layout;
        let begun_by = |now| overwrites.partition_point(|&k| known[k as usize].start <= now);
        let coming = &overwrites[begun_by(placed.now)..begun_by(observer)];
        let unknown = &overwriting_classes
            [..overwriting_classes.partition_point(|&c| classes[c as usize].start <= observer)];
        if coming.len() + unknown.len() > SOURCES_MAX {
            return true;
        }
        let open = self.layout.open(placed.now).iter().filter(|&&number| {
            known[number as usize].effect == Effect::Overwrite
                && !placed.contains(self.layout, number)
        });
        (open
            .chain(coming)
            .map(|&number| known[number as usize].input))
        .chain(unknown.iter().map(|&class| classes[class as usize].input))
        .any(|input| {
            meter.spend(1);
            self.may_lead_to(&self.model.step(&self.layout.initial, input).0, observer)
        })
    }
}
