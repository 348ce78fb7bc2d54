//! Tries to cause the failure in broad strokes: with few faults that are long, early and all at once.
//!
//! A failure that was found by luck has many faults that only lead up to the state in which one lost
//! or copied message does harm. No small change gets from there to the one long episode that holds
//! the system in that state, while a strong rate meets every message that might be the one.
//!
//! Invariant: as in `vary`, an episode is made of what chaos draws, and still ends with the chaos.

use std::mem::discriminant;

use super::shrinker::{Failing, Shrinker, with_margin};
use super::vary::whole_ms;
use crate::explore::plan::Item;
use crate::fault::spec::{Action, Kind, Spec};
use crate::kernel::random::{Rate, Rng};
use crate::kernel::time::MILLISECOND;

/// The strongest rate that chaos draws.
const RATE_MAX: Rate = Rate::percent(50);

impl Shrinker<'_> {
    /// One or two episodes early in the run, under the kinds of rate that `like` has.
    pub(super) fn sketch(&mut self, like: &Failing) -> Option<Failing> {
        let rng = &self.rng;
        let elapsed = like.run.summary.now.saturating_sub(self.chaos_from);
        let room = whole_ms(elapsed >> rng.below(3)).max(MILLISECOND);
        let end = self.chaos_from.saturating_add(room);

        let mut plan = like.plan.keeping(|_, item| !matches!(item, Item::Chaos(_)));
        let mut add = |spec: Spec, at: u64, length: u64| {
            let (at, length) = (Some(at), Some(whole_ms(length).max(MILLISECOND)));
            plan.items.push(Item::Chaos(Spec { at, length, ..spec }));
        };
        for rate in one_rate_of_each_kind(like, rng) {
            if rng.below(4) > 0 {
                add(widened(rate.clone(), rng), self.chaos_from, room);
            }
        }
        for _ in 0..=rng.below(2) {
            if let Some(spec) = self.stroke(like) {
                add(spec, self.early(room / 2), room >> rng.below(3));
            }
        }
        for size in &like.run.declared.sizes {
            if size.is_time {
                plan.resize(size, end);
            } else if rng.below(8) == 0 {
                plan.resize(size, size.min);
            }
        }
        plan.variation.timing = Some(rng.next_u64());
        self.attempt_within(plan, Some(with_margin(end)))
    }

    /// One partition can stand for many outages, and one delay for many messages that came late.
    fn stroke(&self, like: &Failing) -> Option<Spec> {
        let (rng, arena) = (&self.rng, self.arena.as_ref()?);
        let mut pool = match rng.below(8) {
            0..3 => return Some(arena.partition(rng)),
            3 | 4 => return Some(arena.delay(rng)),
            5 => Vec::from_iter(&self.offered),
            _ => like.plan.specs().collect(),
        };
        pool.retain(|spec| !spec.is_rate());
        let mut spec = (!pool.is_empty()).then(|| Spec::clone(rng.choose::<&Spec>(&pool)))?;
        spec.after.take_if(|_| rng.below(2) == 0);
        Some(spec)
    }
}

fn one_rate_of_each_kind<'a>(like: &'a Failing, rng: &Rng) -> Vec<&'a Spec> {
    let mut rates = Vec::from_iter(like.plan.specs().filter(|spec| spec.is_rate()));
    rng.shuffle(&mut rates);
    let mut kinds = Vec::new();
    rates.retain(|spec| match &spec.kind {
        Kind::Messages(action, _) if !kinds.contains(&discriminant(action)) => {
            kinds.push(discriminant(action));
            true
        }
        _ => false,
    });
    rates
}

/// The rate on every link, and mostly at its strongest. What it makes late may come sooner.
fn widened(mut spec: Spec, rng: &Rng) -> Spec {
    if let Kind::Messages(action, selector) = &mut spec.kind {
        (selector.from, selector.to) = (None, None);
        if let Action::Lose(rate) | Action::Duplicate(rate, _) | Action::Reorder(rate, _) = action
            && rng.below(4) > 0
        {
            *rate = RATE_MAX;
        }
        if let Action::Duplicate(_, late) | Action::Reorder(_, late) = action {
            let sooner = whole_ms(late.max >> (2 * rng.below(3)));
            late.max = sooner.max(late.min).max(MILLISECOND);
        }
    }
    spec.after = None;
    spec
}
