//! Explores the positions of one search, most promising first.
//!
//! An order grows by one operation that began before the first reply that it lacks. That is all
//! that real time demands, so every valid order can be built this way. `moves` says which
//! operations are worth trying.

mod data;
mod moves;

use std::collections::BinaryHeap;

use super::answer::{Answer, Progress};
use super::foresight::{Foresight, Outlook};
use super::graph::{Graph, Move, Node, Placed};
use super::layout::Layout;
use super::meter::Meter;
use super::order::{order_to, place_reads};
use super::states::{StateId, States};
use crate::model::Model;
use crate::verdict::Inconclusive;
use data::Task;
pub(super) use data::{Mode, Walk};
use moves::Candidate;

/// How many replies back the search looks for another way before it spends an unknown operation.
/// One that is spent needlessly may be missed much later, when going back is dear; but looking far
/// back finds many ways to spend, and each must then be followed.
const SPENDING_PENALTY: i64 = 4;
/// The newest classes are tried first, since an operation that takes effect at all usually does so
/// soon. The penalty applies again after this many, and each time that number doubles.
const CLASSES_TRIED_FIRST: usize = 32;
/// How many legal replies an explanation lists.
const LEGAL_REPLIES_MAX: usize = 8;
/// Building and hashing this many bytes of a state counts as one step.
const BYTES_PER_STEP: usize = 128;

impl<'a, M: Model> Walk<'a, M> {
    pub(super) fn new(
        model: &'a M,
        layout: &'a Layout<'a, M>,
        horizon: usize,
        mode: Mode,
        meter: &'a mut Meter,
    ) -> Self {
        let horizon = horizon as u32;
        let probe = (mode == Mode::Probing).then(|| horizon - 1);
        Self {
            model,
            layout,
            foresight: Foresight {
                model,
                layout,
                horizon,
                probe,
            },
            mode,
            meter,
            states: States::new(),
            graph: Graph::new(layout),
            queue: BinaryHeap::new(),
            parent: Placed::default(),
            child: Placed::nothing(layout),
            chains: vec![None; layout.classes.len()],
            furthest: None,
            blamed: 0,
            replies: States::new(),
            legal_replies: Vec::new(),
        }
    }

    pub(super) fn run(&mut self) -> Answer {
        self.arrive(Node::ROOT, Some(self.layout.initial.clone()), 0);
        loop {
            if let Some(id) = self.furthest
                && self.graph.node(id).now >= self.foresight.horizon
            {
                return Answer::Order;
            }
            if self.legal_replies.len() > LEGAL_REPLIES_MAX {
                return Answer::GaveUp(Inconclusive::OutOfSteps);
            }
            let Some(task) = self.queue.pop() else {
                return Answer::Impossible { by: self.blamed() };
            };
            let bytes =
                self.layout.bytes + self.states.bytes + self.replies.bytes + self.graph.bytes();
            if let Err(reason) = self.meter.allow(bytes) {
                return Answer::GaveUp(reason);
            }
            self.resume(task);
        }
    }

    pub(super) fn blamed(&self) -> usize {
        self.blamed as usize
    }

    pub(super) fn furthest(&self) -> Progress {
        self.furthest.map_or_else(Progress::default, |id| Progress {
            replies: self.graph.node(id).now as usize,
            order: order_to(&self.foresight, &self.graph, id),
        })
    }

    pub(super) fn into_legal_replies(mut self) -> Vec<M::Output> {
        self.legal_replies.truncate(LEGAL_REPLIES_MAX);
        let replies = self.replies.into_values();
        replies
            .filter(|(id, _)| self.legal_replies.contains(id))
            .map(|(_, reply)| reply)
            .collect()
    }

    /// Tries a node's moves until one reaches a new position, and queues the rest.
    fn resume(&mut self, mut task: Task) {
        let node = self.graph.node(task.node);
        let settled = node
            .reply
            .is_some_and(|reply| self.legal_replies.contains(&reply));
        if node.covered || settled {
            return;
        }
        self.graph.load(task.node, &mut self.parent);
        let open = self.layout.open(node.now);
        let known_moves = 1 + open.len();
        let moves = known_moves
            + self
                .layout
                .classes
                .partition_point(|class| class.start <= node.now);
        // A probe has a fixed allowance however large states grow, so each copy of one is counted.
        let move_steps = match self.mode {
            Mode::Probing => 1 + self.states.bytes_of(node.state) / BYTES_PER_STEP,
            Mode::Exact | Mode::Reusing => 1,
        };
        loop {
            self.meter.spend(move_steps);
            let candidate = match task.cursor as usize {
                0 => self.burying_move(node),
                cursor if cursor < known_moves => self.known_move(node, open[cursor - 1]),
                cursor => self.unknown_move(node, moves - 1 - cursor),
            };
            let arrived = candidate.is_some_and(|candidate| self.make(task, node, candidate));
            task.cursor += 1;
            if task.cursor as usize == moves {
                return;
            }
            if (task.cursor as usize)
                .checked_sub(known_moves)
                .is_some_and(starts_batch)
            {
                task.promise -= SPENDING_PENALTY;
                return self.queue.push(task);
            }
            if arrived {
                return self.queue.push(task);
            }
        }
    }

    fn make(&mut self, task: Task, parent: Node, candidate: Candidate<M::State>) -> bool {
        self.child.copy_from(&self.parent);
        if let Move::Known(number) | Move::Bury(number) = candidate.step {
            self.child.insert(self.layout, number);
        }
        let node = Node {
            origin: Some((task.node, candidate.step)),
            reply: parent.reply.or(candidate.reply),
            unread: candidate.dispensable,
            buried_before: if candidate.overwrites {
                parent.now + 1
            } else {
                parent.buried_before
            },
            ..parent
        };
        self.arrive(node, candidate.state, task.promise)
    }

    /// Adds the position that holds `self.child` and leaves `state`, and says whether it is new.
    /// `node` still has its parent's `now`.
    fn arrive(&mut self, mut node: Node, state: Option<M::State>, promise: i64) -> bool {
        if let Some(state) = &state {
            let tried = place_reads(&self.foresight, &mut self.child, state, |_| {
                node.unread = false
            });
            self.meter.spend(tried);
        }
        let promise = promise + i64::from(self.child.now - node.now);
        node.now = self.child.now;
        if let Some(reply) = node.reply.filter(|_| node.now >= self.foresight.horizon) {
            if !self.legal_replies.contains(&reply) {
                self.legal_replies.push(reply);
            }
            return false;
        }
        node.state = match self
            .foresight
            .outlook(&self.child, state.as_ref(), self.meter)
        {
            Outlook::Blocks(observer) => {
                self.blamed = self.blamed.max(observer);
                return false;
            }
            // Nothing has read its result and nothing will, so the move can be left out.
            Outlook::Unseen if node.unread => return false,
            Outlook::Unseen => StateId::UNSEEN,
            Outlook::Seen => state.map_or(StateId::UNSEEN, |state| {
                let (id, bytes) = self.states.intern(state);
                self.meter.spend(bytes / BYTES_PER_STEP);
                id
            }),
        };
        node.buried_before = self.least_equivalent(node.buried_before);

        let spending = match node.origin {
            Some((_, Move::Unknown(member))) if self.mode != Mode::Reusing => Some(member),
            _ => None,
        };
        let Some(id) = self.graph.insert(node, &self.child, spending, self.meter) else {
            return false;
        };
        self.blamed = self.blamed.max(node.now);
        if self
            .furthest
            .is_none_or(|furthest| self.graph.node(furthest).now < node.now)
        {
            self.furthest = Some(id);
        }
        self.queue.push(Task {
            promise,
            node: id,
            cursor: 0,
        });
        true
    }

    /// The least `buried_before` that lets the child bury the same operations, so that positions
    /// that are alike compare equal.
    fn least_equivalent(&mut self, buried_before: u32) -> u32 {
        if buried_before == 0 || self.child.now >= self.foresight.horizon {
            return 0;
        }
        let open = self.layout.open(self.child.now).iter();
        self.meter.spend(open.len() / 8);
        open.filter(|&&number| self.layout.known[number as usize].can_be_buried(buried_before))
            .filter(|&&number| !self.child.contains(self.layout, number))
            .map(|&number| self.layout.known[number as usize].start + 1)
            .max()
            .unwrap_or(0)
    }
}

fn starts_batch(classes_tried: usize) -> bool {
    classes_tried == 0 || (classes_tried >= CLASSES_TRIED_FIRST && classes_tried.is_power_of_two())
}
