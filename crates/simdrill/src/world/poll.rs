//! Runs one step of a task, and then the invariants.

use std::task::{Context, Waker};

use super::state::{Borrow, State, World};
use crate::kernel::actor::{Actor, pass_to};
use crate::kernel::executor::{Body, TaskId, Waiter};
use crate::kernel::request::Method;
use crate::scheduler::TaskKind;
use crate::trace::digest::Tag;
use crate::trace::problem::FailureKind;

impl World {
    /// Runs a task for an event of `node`. That event had a random place in its instant, so the
    /// node's own task need not queue for another. Another node's task does.
    #[inline(always)]
    pub(super) fn poll(&self, mut borrow: Borrow<'_>, node: u32, id: TaskId) {
        let state = &mut *borrow;
        let Some((mut body, waker)) = state.scheduler.check_out(node, id, &mut state.trace.cause)
        else {
            return wake(borrow, Waiter::Task(id));
        };
        pass_to(|| match state.scheduler.kind_of(id) {
            TaskKind::Boot | TaskKind::Driver => state.actor(node, Actor::Node),
            _ => state.actor(node, Actor::Task),
        });
        drop(borrow);

        if (body.as_mut().poll(&mut Context::from_waker(&waker))).is_pending() {
            let removed = self.state.borrow_mut().scheduler.check_in(id, body, waker);
            drop(removed);
        } else {
            drop(body);
            let mut state = self.state.borrow_mut();
            if state.scheduler.finish(id, waker) {
                state.end_boot(node);
            }
        }
        self.end_step(node);
    }

    /// Makes a new task the running one. Its handler polls it, and then ends or suspends it.
    #[inline]
    pub(crate) fn begin_handler(&self, node: u32, method: &'static Method) -> (TaskId, Waker) {
        let state = &mut *self.state.borrow_mut();
        let begun = (state.scheduler).begin_handler(node, method, state.trace.cause);
        pass_to(|| state.actor(node, Actor::Task));
        begun
    }

    #[inline]
    pub(crate) fn end_handler(&self, id: TaskId, waker: Waker) {
        self.state.borrow_mut().scheduler.finish(id, waker);
    }

    pub(crate) fn suspend_handler(&self, id: TaskId, body: Body, waker: Waker) {
        let removed = self.state.borrow_mut().scheduler.check_in(id, body, waker);
        drop(removed);
    }

    #[inline(always)]
    pub(super) fn end_step(&self, node: u32) {
        if self.watch.is_on() {
            self.check_invariants(Some(node));
        }
    }

    #[inline(never)]
    pub(super) fn check_invariants(&self, last_ran: Option<u32>) {
        // A node that has just crashed still has its values exposed. They are checked once it is cleared.
        let state = self.state.borrow();
        if !state.remains.is_empty() {
            return;
        }
        let now = state.now();
        drop(state);
        if self.watch.lenses.are_states_kept.get() {
            self.note_states(last_ran);
        }
        pass_to(|| Actor::Check);
        if let Err((name, message)) = self.watch.check(now, last_ran) {
            self.state
                .borrow_mut()
                .fail(FailureKind::Invariant, &name, message);
        }
    }
}

impl State {
    #[cold]
    pub(super) fn actor(&self, node: u32, kind: fn(u64, u32) -> Actor) -> Actor {
        kind(self.nodes.name(node).hash, self.nodes.boots(node))
    }

    fn end_boot(&mut self, node: u32) {
        self.nodes.end_boot(node);
        if self.nodes.is_client(node) {
            self.trace
                .digest
                .event(self.now(), Tag::Finish, [self.nodes.name(node).hash]);
        }
    }
}

#[inline(never)]
pub(super) fn wake(mut state: Borrow<'_>, waiter: Waiter) {
    let cause = state.trace.cause;
    match waiter {
        Waiter::Nobody => {}
        Waiter::Task(task) => state.scheduler.schedule(task, cause),
        Waiter::Waker(waker) => {
            drop(state);
            waker.wake();
        }
    }
}
