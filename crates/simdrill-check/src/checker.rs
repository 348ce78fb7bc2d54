//! Splits a history by key, shares the budget between the keys and combines their results.
//!
//! Invariants: a violation on any key outranks an unknown on another, and a pass is given only
//! after each key's order has been replayed against the model, without any of the search's
//! shortcuts. A history whose reads all failed is no pass.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::budget::Budget;
use crate::explain::explain;
use crate::history::{Ending, History, RecordOf, Recorder};
use crate::model::Model;
use crate::search::{Answer, Meter, Solver};
use crate::verdict::{Inconclusive, Verdict};

/// Checks a history within the default [`Budget`].
pub fn check<M: Model>(model: &M, history: &History<M::Input, M::Output>) -> Verdict {
    check_within(model, history, Budget::default())
}

/// Checks a history within `budget`.
pub fn check_within<M: Model>(
    model: &M,
    history: &History<M::Input, M::Output>,
    budget: Budget,
) -> Verdict {
    let is_read = |record: &RecordOf<M>| model.effect(&record.input, None).observes();
    match check_observed(model, history, budget) {
        // The caller's workload asks for no read, so it has lost none.
        Verdict::Unknown(Inconclusive::NothingRead) if !history.records.iter().any(is_read) => {
            Verdict::Linearizable
        }
        verdict => verdict,
    }
}

impl<I, O> Recorder<I, O> {
    /// Does what [`check`] does with the [history so far](Self::history), but makes no copy of it.
    pub fn check<M: Model<Input = I, Output = O>>(&self, model: &M) -> Verdict {
        check(model, &self.history.borrow())
    }
}

/// Like [`check_within`], but a history of writes alone is no pass either: a file may have lost its reads.
pub(crate) fn check_observed<M: Model>(
    model: &M,
    history: &History<M::Input, M::Output>,
    budget: Budget,
) -> Verdict {
    if let Some(reason) = history.lack_of_replies() {
        return Verdict::Unknown(reason);
    }
    let mut keys: BTreeMap<Cow<'_, str>, Vec<&RecordOf<M>>> = BTreeMap::new();
    for record in &history.records {
        keys.entry(model.key(&record.input))
            .or_default()
            .push(record);
    }

    let mut undecided: Vec<_> = keys.values().collect();
    let mut steps_left = budget.steps;
    let mut inconclusive = None;
    // Every key gets a short try first, so that a hard key cannot hide an easy violation.
    for first_round in [true, false] {
        let round = std::mem::take(&mut undecided);
        let short_try = first_round && round.len() > 1;
        for (index, &records) in round.iter().enumerate() {
            let mut allowance = steps_left / (round.len() - index) as u64;
            if short_try {
                allowance = allowance.min(Meter::short_try(records.len()));
            }
            let mut meter = Meter::new(budget.with_steps(allowance));
            match check_key(model, records, &mut meter, budget) {
                Verdict::Linearizable => {}
                Verdict::Unknown(Inconclusive::OutOfSteps) if short_try => {
                    undecided.push(records);
                }
                Verdict::Unknown(reason) => inconclusive = inconclusive.or(Some(reason)),
                violation @ Verdict::NotLinearizable(_) => return violation,
            }
            steps_left = steps_left.saturating_sub(meter.spent());
        }
    }
    if !history.records.iter().any(|record| record.observes(model)) {
        inconclusive = inconclusive.or(Some(Inconclusive::NothingRead));
    }
    inconclusive.map_or(Verdict::Linearizable, Verdict::Unknown)
}

fn check_key<M: Model>(
    model: &M,
    records: &[&RecordOf<M>],
    meter: &mut Meter,
    budget: Budget,
) -> Verdict {
    let mut solver = match Solver::new(model, records, meter) {
        Ok(solver) => solver,
        Err(reason) => return Verdict::Unknown(reason),
    };
    match solver.solve(solver.replies(), meter) {
        Answer::Order if order_is_valid(model, records, &solver.furthest().order) => {
            Verdict::Linearizable
        }
        Answer::Order => Verdict::Unknown(Inconclusive::InconsistentModel),
        Answer::Impossible { by } => {
            let violation = explain(model, records, solver, by, meter.spent(), budget);
            Verdict::NotLinearizable(Box::new(violation))
        }
        Answer::GaveUp(reason) => Verdict::Unknown(reason),
    }
}

/// The definition of linearizability, applied to one order.
fn order_is_valid<M: Model>(model: &M, records: &[&RecordOf<M>], order: &[usize]) -> bool {
    let mut placed = vec![false; records.len()];
    let mut state = model.initial();
    let mut start_max = 0;
    for &index in order {
        let record = records[index];
        start_max = start_max.max(record.start.position);
        if std::mem::replace(&mut placed[index], true)
            || matches!(record.ending, Ending::Failed)
            || record
                .deadline()
                .is_some_and(|deadline| deadline < start_max)
            || record
                .output()
                .is_some_and(|output| !model.accepts(&state, &record.input, output))
        {
            return false;
        }
        model.advance(&mut state, &record.input);
    }
    records
        .iter()
        .zip(placed)
        .all(|(record, placed)| placed || record.output().is_none())
}
