//! Places reads, which are never a choice, and turns a path of moves back into an order.
//!
//! Invariant: the search and the way back place reads with the same function, so a node need not
//! store them.

use super::foresight::Foresight;
use super::graph::{Graph, Move, Placed};
use super::layout::Layout;
use crate::model::{Effect, Model};

/// Places every open read that is legal in `state`, and returns how many operations it tried.
///
/// A read changes nothing, so moving it forward to the first place where it is open and legal
/// keeps any order valid.
pub(super) fn place_reads<M: Model>(
    foresight: &Foresight<'_, M>,
    placed: &mut Placed,
    state: &M::State,
    mut on_placed: impl FnMut(usize),
) -> usize {
    let Foresight {
        model,
        layout,
        horizon,
        probe,
    } = *foresight;
    let mut tried = 0;
    let mut untried_from = 0;
    while untried_from <= placed.now && placed.now < horizon {
        let now = placed.now;
        tried += layout.open(now).len();
        for &number in layout.open(now) {
            let read = &layout.known[number as usize];
            if read.effect == Effect::Read
                && read.start >= untried_from
                && probe != Some(number)
                && !placed.contains(layout, number)
                && model.accepts(state, read.input, read.output)
            {
                placed.insert(layout, number);
                on_placed(read.record);
            }
        }
        untried_from = now + 1;
    }
    tried
}

/// The records on the way to node `id`, in an order that works.
pub(super) fn order_to<M: Model>(
    foresight: &Foresight<'_, M>,
    graph: &Graph,
    mut id: u32,
) -> Vec<usize> {
    let mut moves = Vec::new();
    while let Some((parent, step)) = graph.node(id).origin {
        moves.push(step);
        id = parent;
    }
    let Foresight { model, layout, .. } = *foresight;
    let Layout {
        known,
        classes,
        unknown,
        ..
    } = layout;
    let mut placed = Placed::nothing(layout);
    let mut state = layout.initial.clone();
    // What is buried goes between these two.
    let (mut order, mut since_overwrite) = (Vec::new(), Vec::new());
    loop {
        place_reads(foresight, &mut placed, &state, |record| {
            since_overwrite.push(record)
        });
        let (record, input, overwrites) = match moves.pop() {
            None => return [order, since_overwrite].concat(),
            Some(Move::Bury(number)) => {
                placed.insert(layout, number);
                order.push(known[number as usize].record);
                continue;
            }
            Some(Move::Known(number)) => {
                placed.insert(layout, number);
                let operation = &known[number as usize];
                (
                    operation.record,
                    operation.input,
                    operation.effect == Effect::Overwrite,
                )
            }
            Some(Move::Unknown(member)) => {
                let member = member as usize;
                let class = &classes[classes.partition_point(|class| class.members.end <= member)];
                (unknown[member].record, class.input, class.overwrites)
            }
        };
        if overwrites {
            order.append(&mut since_overwrite);
        }
        since_overwrite.push(record);
        model.advance(&mut state, input);
    }
}
