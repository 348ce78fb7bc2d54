//! Plans that start again from the beginning of the run, with parts of one that failed.
//!
//! Invariant: as in `vary`, an episode is made of what chaos draws, and still ends with the chaos.

use super::shrinker::{Failing, Shrinker, with_margin};
use super::vary::{self, whole_ms};
use crate::explore::plan::{Item, Plan};
use crate::fault::spec::{Action, Kind, Spec};
use crate::kernel::time::MILLISECOND;

/// The most episodes that are taken from the end of a plan.
const FINALE_EPISODES_MAX: usize = 5;

impl Shrinker<'_> {
    /// Plays only the last few episodes, early in the run, and now and then several times over.
    ///
    /// The earlier ones often did no more than keep the system as it was at the start, as by
    /// putting off its first election. None of them can go while the last ones stay where they are.
    pub(super) fn finale(&mut self, like: &Failing) -> Option<Failing> {
        let rng = &self.rng;
        let mut specs = Vec::from_iter(like.plan.specs().cloned());
        specs.sort_by_key(|spec| spec.at);
        let count = 1 + rng.below(specs.len().clamp(1, FINALE_EPISODES_MAX) as u64) as usize;
        let (earlier, last) = specs.split_at(specs.len().saturating_sub(count));
        let first = last.first().and_then(|spec| spec.at).unwrap_or(0);
        let span = like.plan.last_start() - first;
        let round = span.saturating_add(like.lag());
        let start = self.early(first.saturating_sub(self.chaos_from).min(round));
        let rounds = *rng.choose(&[1, 1, 2, 3]);

        let mut plan = like.plan.without_episodes();
        let is_on = |spec: &&Spec| {
            let end = (spec.at.zip(spec.length)).map(|(at, length)| at.saturating_add(length));
            end > Some(first) && rng.below(2) == 0
        };
        // An episode that waits for its moment may do better if it is ready sooner.
        let pace = *rng.choose(&[0, 2, 4, 4]);
        for turn in 0..rounds {
            let begin = start.saturating_add(round.saturating_mul(turn));
            let backdrop = earlier.iter().filter(is_on);
            plan.items.extend(backdrop.chain(last).map(|spec| {
                let gap = spec.at.unwrap_or(0).saturating_sub(first);
                let gap = spec.after.as_ref().map_or(gap, |_| gap / 4 * pace);
                let at = Some(whole_ms(begin.saturating_add(gap)));
                Item::Chaos(Spec { at, ..spec.clone() })
            }));
        }
        for _ in 0..rng.below(3) {
            vary::edit(&mut plan, &self.drawn, rng);
        }

        let end = start.saturating_add(round.saturating_mul(rounds));
        // A slow disk or network, say, may widen a window that was hit only by luck.
        if !self.offered.is_empty() && rng.below(2) == 0 {
            plan.items.push(Item::Chaos(Spec {
                at: Some(self.chaos_from),
                length: Some(whole_ms(with_margin(end)).max(MILLISECOND)),
                after: None,
                ..rng.choose(&self.offered).clone()
            }));
        }
        let now = like.run.summary.now;
        for size in &like.run.declared.sizes {
            if size.is_time {
                // The work ends as long before the failure as it did.
                let moved = size.value.saturating_add(end).saturating_sub(now);
                plan.resize(size, whole_ms(moved));
            } else if rng.below(2) == 0 {
                plan.resize(size, size.min);
            }
        }
        plan.variation.timing = Some(rng.next_u64());
        self.attempt_within(plan, Some(with_margin(end)))
    }

    /// Every size at its least, or nearly, with at most `faults` faults, drawn again to suit so small a run.
    pub(super) fn least_run(&mut self, old: &Failing, faults: usize) -> Option<Failing> {
        let (mut plan, rng) = (old.plan.clone(), &self.rng);
        let sizes = &old.run.declared.sizes;
        let spared = rng.below(3 * sizes.len() as u64) as usize;
        for (position, size) in sizes.iter().enumerate() {
            let is_spared = position == spared && !size.is_time && size.min + 1 < size.value;
            plan.resize(size, size.min + u64::from(is_spared));
        }
        while plan.items.len() > faults {
            let position = rng.below(plan.items.len() as u64) as usize;
            plan = plan.without(position..position + 1);
        }
        let end = old.run.summary.now;
        self.redraw(&mut plan, end.saturating_sub(self.chaos_from));
        plan.variation.timing = Some(rng.next_u64());
        self.attempt_within(plan, Some(with_margin(end)))
    }

    /// Puts other episodes in the place of some faults, and all within `room` of the start of chaos.
    fn redraw(&self, plan: &mut Plan, room: u64) {
        let rng = &self.rng;
        vary::move_earlier(plan, rng);
        for item in &mut plan.items {
            let pool = *rng.choose(&[&[][..], &self.drawn, &self.offered]);
            let mut spec = match item {
                Item::Written(_) => continue,
                _ if !pool.is_empty() => rng.choose(pool).clone(),
                Item::Chaos(spec) => spec.clone(),
                Item::Hit(_) => continue,
            };
            // In a plan whose hits are listed, a rate would do nothing.
            if let Kind::Messages(action, _) = &mut spec.kind
                && action.rate().is_some()
            {
                *action = Action::Hold;
            }
            let length = whole_ms(rng.below((room >> rng.below(8)).max(1)));
            (spec.at, spec.length) = (Some(self.early(room)), Some(length.max(MILLISECOND)));
            if rng.below(3) == 0 {
                vary::retarget(&mut spec, rng);
            }
            if rng.below(2) == 0 {
                vary::retrigger(&mut spec, rng);
            }
            *item = Item::Chaos(spec);
        }
    }

    /// A time within `room` of the start of chaos, and mostly in its first part.
    pub(super) fn early(&self, room: u64) -> u64 {
        let offset = self.rng.below((room >> self.rng.below(3)).max(1));
        self.chaos_from.saturating_add(whole_ms(offset))
    }
}
