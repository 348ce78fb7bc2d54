//! Where the failing run and the run without its last fault part.

use super::faults::Suspect;
use super::record::sent;
use crate::explore::trial::Outcome;
use crate::report::story::{Beside, Line, Side};
use crate::trace::event::{End, Event, What};

/// How many events are kept from before they part, and from each run after that.
const SHARED_MAX: usize = 3;
const PARTED_MAX: usize = 40;

pub(super) fn compare(failing: &Outcome, other: &Outcome, fault: &Suspect<'_>) -> Beside {
    let (outcome, message) = match &other.problem {
        None => ("passed", None),
        Some(problem) if problem.is_inconclusive() => ("inconclusive", Some(problem)),
        Some(problem) => ("failed", Some(problem)),
    };
    let mut beside = Beside {
        fault: fault.text.clone(),
        outcome,
        message: message.map(|problem| simdrill_support::headline(&problem.message).to_owned()),
        shared: Vec::new(),
        sides: None,
    };
    // Up to the fault, both runs give an event the same id.
    let first = |run: &Outcome| run.events.first().map_or(0, |event| event.id);
    let start = first(failing).max(first(other));
    if start > 0 && fault.event.is_none_or(|id| id < start) {
        return beside;
    }
    let runs = [failing, other].map(|run| {
        let is_shown = |event: &&Event| {
            event.id >= start
                && !matches!(event.what, What::FaultStart { .. } | What::FaultEnd { .. })
        };
        (run, Vec::from_iter(run.events.iter().filter(is_shown)))
    });
    let pairs = runs[0].1.iter().zip(&runs[1].1);
    let agreed = pairs.take_while(|(own, others)| {
        let lines = [
            Line::new(&failing.names, own),
            Line::new(&other.names, others),
        ];
        match (sent(own), sent(others)) {
            // The failure ended its run before this message could arrive.
            (Some(a), Some(b)) if a.end == End::InFlight && a.held_back == b.held_back => {
                (own.at, own.node, a.to, &a.text) == (others.at, others.node, b.to, &b.text)
            }
            _ => lines[0].is_like(&lines[1]),
        }
    });
    let agreed = agreed.count();
    let lines = |run: &Outcome, events: &[&Event]| {
        Vec::from_iter(events.iter().map(|event| Line::new(&run.names, event)))
    };
    beside.shared = lines(
        failing,
        &runs[0].1[agreed.saturating_sub(SHARED_MAX)..agreed],
    );
    beside.sides = Some(runs.map(|(run, events)| {
        let end = events.len().min(agreed + PARTED_MAX);
        Side {
            lines: lines(run, &events[agreed..end]),
            later: events.len() - end,
        }
    }));
    beside
}
