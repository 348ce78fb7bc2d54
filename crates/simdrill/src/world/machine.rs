//! A node's machine stands in for its process while that is paused or killed.

use std::rc::Rc;

use super::state::{Borrow, State, World};
use crate::kernel::time::nanos;
use crate::network::{Envelope, Message};
use crate::nodes::{Errand, Machine};
use crate::scheduler::Event;
use crate::trace::event::{DropReason, End};

impl World {
    /// Hands a message to the machine that stands in for its receiver.
    #[cold]
    pub(super) fn receive_in_machine(&self, mut borrow: Borrow<'_>, message: &Message) {
        let (now, state) = (borrow.now(), &mut *borrow);
        let Envelope {
            from, to, method, ..
        } = message.envelope;
        (state.network).accept(message, End::Delivered(now), now, &mut state.trace);
        let is_news = state.nodes.is_client(from) && state.nodes.is_up(to);
        let sender = state.nodes.name(from).text.clone();
        if let Some(attached) = state.nodes.machine(to) {
            attached.holds_news |= is_news;
        }
        drop(borrow);
        let receive = |machine: &dyn Machine| machine.receive(&sender, method.name, &message.bytes);
        if self.with_machine(to, receive) == Some(false) {
            let end = End::Dropped(now, DropReason::ClosedPort);
            self.state.borrow_mut().trace.end(message.event, end);
        }
        self.stand_in(to);
    }

    pub(super) fn run_errands(&self) {
        let errands = self.state.borrow_mut().nodes.take_errands();
        for (node, errand) in errands {
            if let Errand::Reset { episode, peers } = errand
                && self.with_machine(node, |machine| machine.reset(&peers)) == Some(true)
            {
                self.state.borrow_mut().faults.note_effect(episode);
            }
            self.stand_in(node);
        }
    }

    /// Tells the machines of the clients, and if `follows_all` the others too, that the run is ending.
    pub(super) fn wind_machines_down(&self, follows_all: bool) {
        let count = self.state.borrow().nodes.len();
        for node in 0..count {
            let is_client = self.state.borrow().nodes.is_client(node);
            if is_client || follows_all {
                self.with_machine(node, |machine| machine.wind_down(is_client));
                self.stand_in(node);
            }
        }
    }

    /// Gives a machine a turn if its process cannot take one, and queues its next.
    pub(super) fn stand_in(&self, node: u32) {
        let mut state = self.state.borrow_mut();
        let now = state.now();
        if let Some(attached) = state.nodes.machine(node) {
            attached.alarm.take_if(|at| *at <= now);
        }
        if state.standing_in(node).is_none() {
            return;
        }
        drop(state);
        let Some(Some(deadline)) = self.with_machine(node, |machine| machine.stand_in()) else {
            return;
        };
        let state = &mut *self.state.borrow_mut();
        let at = state.scheduler.true_time(node, nanos(deadline));
        if let Some(attached) = state.nodes.machine(node)
            && attached.alarm.is_none_or(|alarm| at < alarm)
        {
            attached.alarm = Some(at);
            state.scheduler.remind(node, at, Event::Machine(node));
        }
    }

    fn with_machine<T>(&self, node: u32, call: impl FnOnce(&dyn Machine) -> T) -> Option<T> {
        let mut state = self.state.borrow_mut();
        let attached = state.nodes.machine(node).as_ref()?;
        let (machine, incarnation) = (attached.machine.clone(), attached.incarnation);
        let living = state.nodes.swap_living(node, Some(incarnation));
        drop(state);
        let result = call(&*machine);
        self.state.borrow_mut().nodes.swap_living(node, living);
        Some(result)
    }
}

impl State {
    /// Whether a message goes to its receiver's machine, and not to the process.
    #[cold]
    pub(super) fn is_for_machine(&mut self, envelope: &Envelope) -> bool {
        (self.standing_in(envelope.to)).is_some_and(|machine| machine.takes(envelope.method.name))
    }

    /// A paused node that has yet to see what its machine took from a client.
    pub(super) fn node_with_unseen_news(&self) -> Option<u32> {
        let mut machines = self.nodes.machines();
        let found = machines.find(|&(node, attached)| {
            attached.holds_news
                && self.scheduler.is_behind(node)
                && !self.faults.is_paused_for_good(node)
        });
        Some(found?.0)
    }

    fn standing_in(&mut self, node: u32) -> Option<&Rc<dyn Machine>> {
        let (living, is_paused) = (self.nodes.living(node), self.scheduler.is_paused(node));
        let attached = self.nodes.machine(node).as_ref()?;
        (is_paused || living != Some(attached.incarnation)).then_some(&attached.machine)
    }
}
