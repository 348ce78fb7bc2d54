//! Before a run is judged, what its clients set going is let finish, so that no panic is missed
//! only because the run ended first. Timers in the background keep nothing going.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::run::{Goal, Stop};
use super::state::{State, World};
use crate::kernel::request::Class;
use crate::kernel::time::MILLISECOND;
use crate::network::Message;

/// What the clients' last messages set off is followed for at most this many milliseconds.
const FOLLOW_CLIENTS_MS_MAX: u64 = 1_000;
/// The same for whatever else is under way. It is short, since some systems are never quiet.
const FOLLOW_OTHERS_MS_MAX: u64 = 100;

impl World {
    /// Gives a doubt if a client's message did not land within `time_limit`. Unless `follows_all`,
    /// the test has chosen the end, and no time passes but for the clients' messages.
    pub(crate) fn wind_down(
        self: &Rc<Self>,
        time_limit: u64,
        follows_all: bool,
        follows_chains: bool,
    ) -> Option<String> {
        let now = self.state.borrow().now();
        let has_ready_task = self.state.borrow().scheduler.has_ready_task();
        let has_failed = has_ready_task && self.run(now, Goal::None) == Stop::Failed;
        if has_failed || self.state.borrow().nodes.clients_running() > 0 {
            return None;
        }
        self.guarded(|| self.wind_machines_down(follows_all));
        self.state.borrow_mut().owe_clients_messages();
        let mut is_paid = || {
            let state = self.state.borrow();
            !state.network.owes_any()
                && !state.scheduler.has_loose_ends()
                && !(state.nodes.machines()).any(|(_, attached)| attached.machine.has_loose_ends())
                && state.node_with_unseen_news().is_none()
        };
        let follow_ms = match is_paid() {
            true if follows_all && !self.state.borrow().is_quiet() => FOLLOW_OTHERS_MS_MAX,
            true => return None,
            false => match self.run(
                now.saturating_add(time_limit),
                Goal::Condition(&mut is_paid),
            ) {
                Stop::Done => FOLLOW_CLIENTS_MS_MAX,
                Stop::OutOfEvents => return self.state.borrow().unpaid(),
                Stop::Failed => return None,
            },
        };
        if follows_chains {
            self.begin_lineage();
        }
        let start = self.state.borrow().now();
        for ms in 0..=follow_ms {
            let until = start.saturating_add(ms * MILLISECOND);
            if self.run(until, Goal::None) == Stop::Failed || self.state.borrow().is_quiet() {
                break;
            }
        }
        None
    }
}

impl State {
    fn owe_clients_messages(&mut self) {
        let owed =
            (self.travelling()).filter(|message| self.nodes.is_client(message.envelope.from));
        let words = owed.map(|message| message.word).collect();
        self.network.owe(words);
    }

    fn unpaid(&self) -> Option<String> {
        if let Some(node) = self.node_with_unseen_news() {
            let name = &self.nodes.name(node).text;
            return Some(format!(
                "{name} was still paused at the time limit, and had not seen what a client sent it"
            ));
        }
        let message = (self.travelling()).find(|message| self.network.owes(message))?;
        let (method, sender) = (
            message.envelope.method.name,
            &self.nodes.name(message.envelope.from).text,
        );
        Some(format!(
            "a {method} message from {sender} was still in flight at the time limit"
        ))
    }

    /// A reply to a client that has returned sets nothing off.
    fn is_quiet(&self) -> bool {
        let is_spent = |message: &Message| {
            message.envelope.class == Class::Reply && self.nodes.is_client(message.envelope.to)
        };
        !self.storage.is_busy(self.now())
            && self.travelling().all(is_spent)
            && !self.scheduler.has_handler_running()
    }

    /// The messages in flight, but for those that a hold or a pause keeps for good.
    fn travelling(&self) -> impl Iterator<Item = &Message> {
        let mut blocked_links = BTreeSet::new();
        let held = self.network.held().filter_map(move |(message, holders)| {
            let link = (message.envelope.from, message.envelope.to);
            if holders
                .iter()
                .any(|&holder| self.faults.episode(holder).is_endless())
            {
                blocked_links.insert(link);
                return None;
            }
            // On an ordered link, a message waits for all that are before it.
            (!self.network.is_ordered() || !blocked_links.contains(&link)).then_some(message)
        });
        (self.network.parked().chain(held))
            .filter(|message| !self.faults.is_paused_for_good(message.envelope.to))
    }
}
