//! Before a run is judged, what its clients set going is let finish, so that no panic is missed
//! only because the run ended first. Timers and traffic in the background keep nothing going.

use std::rc::Rc;

use super::run::{Goal, Stop};
use super::state::{State, World};
use crate::kernel::time::MILLISECOND;

/// What the clients' last messages set off is followed for at most this many milliseconds.
const FOLLOW_MS_MAX: u64 = 1_000;

impl World {
    /// Takes at most about `time_limit`, and no time at all if the clients left nothing under way.
    pub(crate) fn wind_down(self: &Rc<Self>, time_limit: u64) {
        let now = self.state.borrow().now();
        let has_ready_task = self.state.borrow().scheduler.has_ready_task();
        if has_ready_task && self.run(now, Goal::None) == Stop::Failed {
            return;
        }
        if self.state.borrow().nodes.clients_running() > 0 {
            return;
        }
        let stuck = self.state.borrow_mut().owe_clients_messages();
        let mut is_paid = || {
            let state = self.state.borrow();
            !state.network.owes_any() && !state.scheduler.has_loose_ends()
        };
        if is_paid()
            || self.run(
                now.saturating_add(time_limit),
                Goal::Condition(&mut is_paid),
            ) != Stop::Done
        {
            return;
        }
        let paid_at = self.state.borrow().now();
        for ms in 0..=FOLLOW_MS_MAX {
            let until = paid_at.saturating_add(ms * MILLISECOND);
            if self.run(until, Goal::None) == Stop::Failed || self.state.borrow().is_quiet(stuck) {
                return;
            }
        }
    }
}

impl State {
    /// Notes the messages that clients have in flight, and counts those of anyone that cannot land.
    fn owe_clients_messages(&mut self) -> u64 {
        let (mut owed, mut stuck) = (Vec::new(), 0);
        for (message, holders) in self.network.in_flight() {
            let is_held = holders
                .iter()
                .any(|&holder| self.faults.episode(holder).is_endless());
            if is_held || self.faults.is_paused_for_good(message.envelope.to) {
                stuck += 1;
            } else if self.nodes.is_client(message.envelope.from) {
                owed.push(message.word);
            }
        }
        self.network.owe(owed);
        stuck
    }

    fn is_quiet(&self, stuck: u64) -> bool {
        self.network.tally().in_flight() <= stuck
            && !self.storage.is_busy(self.now())
            && !self.scheduler.has_handler_running()
    }
}
