//! What one search holds while it runs.

use std::collections::BinaryHeap;

use crate::model::Model;
use crate::search::foresight::Foresight;
use crate::search::graph::{Graph, Placed};
use crate::search::layout::Layout;
use crate::search::meter::Meter;
use crate::search::states::{StateId, States};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::search) enum Mode {
    Exact,
    /// An unknown operation may take effect many times. Only `Impossible` means anything.
    Reusing,
    /// The last operation before the horizon may have any reply; those that work are collected.
    Probing,
}

pub(in crate::search) struct Walk<'a, M: Model> {
    pub(super) model: &'a M,
    pub(super) layout: &'a Layout<'a, M>,
    pub(super) foresight: Foresight<'a, M>,
    pub(super) mode: Mode,
    pub(super) meter: &'a mut Meter,
    pub(super) states: States<M::State>,
    pub(super) graph: Graph,
    pub(super) queue: BinaryHeap<Task>,
    /// What the node being expanded holds, and what its child does.
    pub(super) parent: Placed,
    pub(super) child: Placed,
    /// For each overwriting class, whether some other unknown operation changes what it leaves.
    pub(super) chains: Vec<Option<bool>>,
    pub(super) furthest: Option<u32>,
    /// The latest known operation that has stopped some order.
    pub(super) blamed: u32,
    /// When probing, the replies that were tried and those that reached the horizon.
    pub(super) replies: States<M::Output>,
    pub(super) legal_replies: Vec<StateId>,
}

/// The moves from `node` that are still to try. Ties go to the newest node, so depth comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Task {
    pub(super) promise: i64,
    pub(super) node: u32,
    /// Counts through burying, the open known operations, and then the classes.
    pub(super) cursor: u32,
}
