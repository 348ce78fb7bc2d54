//! A future's claim on a wait. Dropping it cancels the wait.

use std::task::{Context, Poll};

use super::node::Node;
use crate::network::Message;
use crate::scheduler::Waiting;

/// The slot of a dead node's wait, which never ends.
const DEAD: u32 = u32::MAX;
/// The slot of a wait that has ended.
const OVER: u32 = DEAD - 1;

/// Two plain words, so that it is returned in registers.
pub(super) struct Claim {
    pub(super) node: Node,
    slot: u32,
}

impl Claim {
    /// A dead node has no slot.
    #[inline(always)]
    pub(super) fn new(node: &Node, slot: Option<u32>) -> Self {
        Self {
            node: node.clone(),
            slot: slot.unwrap_or(DEAD),
        }
    }

    #[inline(always)]
    pub(super) fn is_over(&self) -> bool {
        self.slot == OVER
    }

    /// Gives the reply, or none if the deadline came.
    #[inline(always)]
    pub(super) fn poll(&mut self, context: &Context<'_>) -> Poll<Option<Box<Message>>> {
        let scheduler = &mut self.node.world().state.borrow_mut().scheduler;
        if self.slot >= OVER {
            scheduler.note_waiting(Waiting::DeadHandle);
            return Poll::Pending;
        }
        let reply = scheduler.poll_wait(self.slot, context);
        if reply.is_ready() {
            self.slot = OVER;
        }
        reply
    }

    #[inline(never)]
    fn give_up(&self, slot: u32) {
        let waiter = self
            .node
            .world()
            .state
            .borrow_mut()
            .scheduler
            .cancel_wait(slot);
        drop(waiter);
    }
}

impl Drop for Claim {
    #[inline]
    fn drop(&mut self) {
        if self.slot < OVER {
            self.give_up(self.slot);
        }
    }
}
