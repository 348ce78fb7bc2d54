//! What a search finds.

use crate::verdict::Inconclusive;

#[derive(Clone, Copy)]
pub(crate) enum Answer {
    /// An order exists. `Solver::furthest` has it.
    Order,
    /// No order places the known operations up to and including number `by`.
    Impossible {
        by: usize,
    },
    GaveUp(Inconclusive),
}

/// An order that works, and how many replies from the start of the history it covers.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) replies: usize,
    /// Indices of records.
    pub(crate) order: Vec<usize>,
}
