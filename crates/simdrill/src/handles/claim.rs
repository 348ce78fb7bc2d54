//! A future's claim on a wait. Dropping it cancels the wait.

use std::task::{Context, Poll};

use super::node::Node;
use crate::network::Message;
use crate::scheduler::Waiting;

pub(super) struct Claim {
    pub(super) node: Node,
    /// None once it has ended, and for a dead node, whose waits never end.
    pub(super) slot: Option<u32>,
}

impl Claim {
    /// Gives the reply, or none if the deadline came.
    #[inline(always)]
    pub(super) fn poll(&mut self, context: &Context<'_>) -> Poll<Option<Box<Message>>> {
        let scheduler = &mut self.node.world().state.borrow_mut().scheduler;
        let Some(slot) = self.slot else {
            scheduler.note_waiting(Waiting::DeadHandle);
            return Poll::Pending;
        };
        let reply = scheduler.poll_wait(slot, context);
        if reply.is_ready() {
            self.slot = None;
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
        if let Some(slot) = self.slot {
            self.give_up(slot);
        }
    }
}
