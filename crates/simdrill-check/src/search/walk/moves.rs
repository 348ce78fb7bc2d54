//! Which moves from a position are worth making.
//!
//! Invariant: a move is skipped only if, whenever it would lead to an order, a move that is not
//! skipped does too. Each rule gives its reason, and the tests compare the whole with brute force.

use std::ops::Range;

use super::data::Walk;
use crate::model::{Effect, Model};
use crate::search::graph::{Move, Node};
use crate::search::states::StateId;

/// A move that is worth making.
pub(super) struct Candidate<S> {
    pub(super) step: Move,
    /// `None` if the state is unseen.
    pub(super) state: Option<S>,
    pub(super) overwrites: bool,
    /// An order that overwrites its result unread can do without it.
    pub(super) dispensable: bool,
    pub(super) reply: Option<StateId>,
}

type Worthwhile<M> = Option<Candidate<<M as Model>::State>>;

impl<M: Model> Walk<'_, M> {
    /// Places the next operation to reply in the past, just before the latest overwrite.
    ///
    /// An operation that is legal in any state, and was open at an overwrite, may have run just
    /// before it without leaving a trace. Deciding that only when its reply falls due saves trying
    /// every subset of such operations at every overwrite.
    pub(super) fn burying_move(&self, node: Node) -> Worthwhile<M> {
        let buried = self.layout.known[node.now as usize].can_be_buried(node.buried_before);
        buried.then(|| Candidate::new(Move::Bury(node.now), self.states.get(node.state).cloned()))
    }

    pub(super) fn known_move(&mut self, node: Node, number: u32) -> Worthwhile<M> {
        let operation = &self.layout.known[number as usize];
        let state = self.states.get(node.state);
        if self.parent.contains(self.layout, number) {
            return None;
        }
        if self.foresight.probe == Some(number) {
            let (next, reply) = self.model.step(state?, operation.input);
            let reply = Some(self.replies.intern(reply).0);
            return Some(Candidate {
                reply,
                ..Candidate::new(Move::Known(number), Some(next))
            });
        }
        // Reads are placed on arrival.
        if operation.effect == Effect::Read {
            return None;
        }
        // Overwriting a result that nothing has read wastes the move that made it. The same
        // overwrite is tried from the node before, where that operation stays unspent if it is
        // unknown, and can still be buried if it is known.
        let overwrites = operation.effect == Effect::Overwrite;
        if node.unread && overwrites {
            return None;
        }
        if self.waits_for_twin(node, number) {
            return None;
        }
        if operation.observes()
            && !self
                .model
                .accepts(state?, operation.input, operation.output)
        {
            return None;
        }
        let next = self.apply(state, operation.input, overwrites);
        // Placing the next operation to reply has a use of its own: it lets later ones begin.
        let dispensable = !operation.observes() && number != node.now;
        Some(Candidate {
            overwrites,
            dispensable,
            ..Candidate::new(Move::Known(number), next)
        })
    }

    pub(super) fn unknown_move(&mut self, node: Node, class_number: usize) -> Worthwhile<M> {
        let class = &self.layout.classes[class_number];
        let overwrites = class.overwrites;
        // As for a known overwrite.
        if node.unread && overwrites {
            return None;
        }
        // Unknown operations have no deadline, so those with one input differ only in when they
        // began. Spending them oldest first loses nothing.
        let member = first_where(class.members.clone(), |m| {
            !self.graph.has_spent(node.spent, m)
        })?;
        if self.layout.unknown[member].start > node.now {
            return None;
        }
        // An unknown operation may always be left out, so it is worth spending only if something
        // can notice. Even an overwrite that keeps the state is noticed, by what it buries.
        let state = self.states.get(node.state);
        let next = self.apply(state, class.input, overwrites)?;
        let noticed = if overwrites {
            self.has_sequel(class_number, &next)
        } else {
            state != Some(&next)
        };
        let step = Move::Unknown(member as u32);
        noticed.then(|| Candidate {
            overwrites,
            dispensable: true,
            ..Candidate::new(step, Some(next))
        })
    }

    /// Two open operations with the same input and reply can swap places in any order, as long as
    /// the one that must end first goes first. That fails if only that one can be buried.
    fn waits_for_twin(&self, node: Node, number: u32) -> bool {
        let operation = &self.layout.known[number as usize];
        operation.twin.is_some_and(|twin_number| {
            let twin = &self.layout.known[twin_number as usize];
            twin.start <= node.now
                && !self.parent.contains(self.layout, twin_number)
                && self.foresight.probe != Some(twin_number)
                && (operation.can_be_buried(node.buried_before)
                    || !twin.can_be_buried(node.buried_before))
        })
    }

    /// Whether anything but an overwrite could follow an overwriting class that leaves `state`.
    ///
    /// Burying does not count: placing that operation first, and the class after it, is as good.
    fn has_sequel(&mut self, class_number: usize, state: &M::State) -> bool {
        let (model, layout) = (self.model, self.layout);
        let open = layout.open(self.parent.now);
        self.meter.spend(open.len() / 4);
        let known_follows = open.iter().any(|&number| {
            let operation = &layout.known[number as usize];
            self.foresight.probe == Some(number)
                || (operation.effect != Effect::Overwrite
                    && model.accepts(state, operation.input, operation.output)
                    && !self.parent.contains(layout, number))
        });
        known_follows
            || *self.chains[class_number].get_or_insert_with(|| {
                self.meter.spend(layout.classes.len());
                (layout.classes.iter())
                    .any(|other| !other.overwrites && model.step(state, other.input).0 != *state)
            })
    }

    /// The state after `input`. An unseen state stays unseen until it is overwritten.
    fn apply(
        &self,
        state: Option<&M::State>,
        input: &M::Input,
        overwrites: bool,
    ) -> Option<M::State> {
        let state = state.or(overwrites.then_some(&self.layout.initial))?;
        Some(self.model.step(state, input).0)
    }
}

impl<S> Candidate<S> {
    fn new(step: Move, state: Option<S>) -> Self {
        Self {
            step,
            state,
            overwrites: false,
            dispensable: false,
            reply: None,
        }
    }
}

/// The first index in `range` that passes `test`, given that all later ones pass too.
fn first_where(range: Range<usize>, test: impl Fn(usize) -> bool) -> Option<usize> {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.midpoint(high);
        if test(middle) {
            high = middle
        } else {
            low = middle + 1
        }
    }
    (low < range.end).then_some(low)
}
