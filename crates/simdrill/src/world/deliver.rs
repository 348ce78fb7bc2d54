//! Every message arrives through `receive`, and goes to its handler or to the call that awaits it.

use super::poll::wake;
use super::state::{Borrow, State, World};
use crate::kernel::actor::{Actor, pass_to};
use crate::kernel::executor::{TaskId, Waiter};
use crate::kernel::queue::Key;
use crate::kernel::request::Class;
use crate::kernel::time::Stamp;
use crate::network::{Envelope, Message, Served};
use crate::scheduler::Event;
use crate::trace::event::{DropReason, End};
use crate::trace::problem::FailureKind;

impl World {
    /// What comes from a backlog is not new: it has already arrived, and must not join it again.
    #[inline(always)]
    pub(super) fn receive(&self, mut state: Borrow<'_>, slot: u32, key: Key, is_new: bool) {
        let message = state.network.unpark(slot);
        let to = message.envelope.to;
        let is_up = state.nodes.is_up(to);
        if is_new && let Some(reason) = state.obstacle(&message, is_up) {
            let (now, state) = (state.now(), &mut *state);
            return state.network.lose(message, reason, now, &mut state.trace);
        }
        let is_behind = is_new && state.scheduler.is_behind(to);
        let is_late = is_behind || state.scheduler.unpolled_boot(to).is_some();
        if is_late || !is_up {
            std::hint::cold_path();
            if state.is_for_machine(&message.envelope) {
                return self.receive_in_machine(state, &message);
            }
        }
        let next = if is_late {
            (state.postpone(message, key, is_behind)).map(|boot| (state, boot))
        } else if message.envelope.class == Class::Reply {
            let waiter = state.answer(message, key.at);
            task_or_wake(state, waiter)
        } else {
            self.serve(state, message)
        };
        if let Some((state, task)) = next {
            self.poll(state, to, task);
        }
    }

    /// Hands a message to its handler, and gives the task that should run at once, if any.
    #[inline(always)]
    fn serve<'a>(
        &'a self,
        mut state: Borrow<'a>,
        message: Box<Message>,
    ) -> Option<(Borrow<'a>, TaskId)> {
        let Envelope { to, method, .. } = message.envelope;
        let Some(handler) = state.network.handlers().get(to, method).cloned() else {
            state.refuse(message);
            return None;
        };
        state.accept(&message, End::Delivered);
        pass_to(|| state.actor(to, Actor::Node));
        drop(state);
        let served = handler(message);
        drop(handler);
        // A handler's task has run at once, so that handlers start in the order of arrival.
        let Served::Queued(waiter) = served else {
            self.end_step(to);
            return None;
        };
        let mut state = self.state.borrow_mut();
        match waiter {
            Waiter::Task(task) if !state.unsettled && state.scheduler.is_alone() => {
                state.scheduler.skip_queue(to);
                state.count_step();
                Some((state, task))
            }
            waiter => {
                wake(state, waiter);
                None
            }
        }
    }
}

impl State {
    /// Why a message that is due does not get to its node, if it does not.
    #[inline(always)]
    fn obstacle(&mut self, message: &Message, is_up: bool) -> Option<DropReason> {
        if self.is_cut(&message.envelope) && !self.faults.spares(message.word) {
            return Some(DropReason::Partition);
        }
        if !is_up && !self.is_for_machine(&message.envelope) {
            return Some(DropReason::Down);
        }
        if self.trace.novelty.is_some() {
            self.note_arrival(message);
        }
        None
    }

    /// Puts off a message for a node that is behind, or whose boot has not been polled. In the second
    /// case it gives the boot, which runs before anything is delivered.
    #[cold]
    fn postpone(&mut self, message: Box<Message>, key: Key, is_behind: bool) -> Option<TaskId> {
        let to = message.envelope.to;
        let event = Event::Message(self.network.park(message));
        if is_behind {
            self.scheduler.defer(to, key, event);
            return None;
        }
        self.scheduler.defer_past_boot(to, key, event);
        self.scheduler.unpolled_boot(to)
    }

    /// Ends the call that awaits a reply which got to its node at `arrival`, if one still does.
    #[inline(always)]
    fn answer(&mut self, reply: Box<Message>, arrival: u64) -> Waiter {
        let Envelope { to, wait, call, .. } = reply.envelope;
        if !self.scheduler.awaits_reply(wait, to, call, arrival) {
            std::hint::cold_path();
            self.accept(&reply, End::Discarded);
            return Waiter::Nobody;
        }
        self.accept(&reply, End::Delivered);
        self.scheduler.answer(wait, Some(reply))
    }

    #[inline(always)]
    fn accept(&mut self, message: &Message, end: fn(u64) -> End) {
        let now = self.now();
        if let Some(lineage) = &mut self.lineage
            && !self.nodes.is_client(message.envelope.to)
        {
            lineage.note_arrival(message, now);
        }
        self.network.accept(message, end(now), now, &mut self.trace);
        self.scheduler.enter_node(message.envelope.to);
    }

    #[cold]
    fn refuse(&mut self, message: Box<Message>) {
        let Envelope {
            from, to, method, ..
        } = message.envelope;
        if !self.nodes.has_boot_returned(to) {
            self.network.handlers().note_unserved(to, method);
            return self
                .network
                .lose(message, DropReason::NoHandler, self.now(), &mut self.trace);
        }
        self.accept(&message, End::Delivered);
        let [sender, receiver] = [from, to].map(|node| &self.nodes.name(node).text);
        let (name, now) = (method.name, Stamp(self.now()));
        let text =
            format!("unregistered RPC method {name:?} on {receiver}, sent by {sender}, at {now}");
        self.fail(FailureKind::UnregisteredMethod, name, text);
    }

    /// Fails the run if a node that never crashed has been booting past a method all along.
    pub(crate) fn fail_if_unserved(&mut self) {
        let unserved =
            (self.network.handlers().unserved()).find(|&(node, _)| !self.nodes.has_crashed(node));
        if let Some((node, method)) = unserved {
            let name = &self.nodes.name(node).text;
            let message = format!(
                "unregistered RPC method {method:?} on {name}, which was sent it while booting and never served it"
            );
            self.fail(FailureKind::UnregisteredMethod, method, message);
        }
    }
}

/// Gives a task that can run at once, and wakes any other waiter.
pub(super) fn task_or_wake(state: Borrow<'_>, waiter: Waiter) -> Option<(Borrow<'_>, TaskId)> {
    if let Waiter::Task(task) = waiter {
        return Some((state, task));
    }
    wake(state, waiter);
    None
}
