//! Fails the runs that cannot end: deadlock, the time limit, and loops that never let time advance.

use simdrill_support::grouped;

use super::state::{Borrow, State, World};
use crate::kernel::time::{Length, Stamp};
use crate::trace::problem::FailureKind;

const WAITERS_SHOWN_MAX: usize = 10;

impl World {
    /// The state, for a call from users' code. A task that spins on such calls is stopped.
    #[inline(always)]
    pub(crate) fn visit(&self) -> Borrow<'_> {
        let mut state = self.state.borrow_mut();
        if state.scheduler.count_call() {
            break_out_of_loop(state);
        }
        state
    }
}

/// Fails the run from inside a poll that will not return, by unwinding out of it.
#[cold]
fn break_out_of_loop(mut state: Borrow<'_>) -> ! {
    state.fail_as_stuck(|who| format!("{who} loops without ever awaiting"));
    drop(state);
    std::panic::resume_unwind(Box::new("time is stuck"))
}

impl State {
    pub(super) fn count_step(&mut self) {
        if let Err(limit) = self.scheduler.count_step() {
            self.fail_as_stuck(|who| {
                format!(
                    "{} events ran at that instant, the last in {who}; a loop must sleep",
                    grouped(limit)
                )
            });
        }
    }

    #[cold]
    fn fail_as_stuck(&mut self, why: impl FnOnce(String) -> String) {
        let who = (self.scheduler).latest_task_name(&|node| self.nodes.name(node).text.to_string());
        let message = format!("time is stuck at {}: {}", Stamp(self.now()), why(who));
        self.fail(FailureKind::Livelock, "", message);
    }

    /// Fails a run that has nothing left to do up to `until`, where its time limit ends.
    pub(crate) fn fail_stalled(&mut self, time_limit: u64, until: u64) {
        let (kind, mut message) = if self.scheduler.is_spent() {
            let now = Stamp(self.now());
            (
                FailureKind::Deadlock,
                format!("deadlock at {now}: nothing is left to happen"),
            )
        } else {
            self.scheduler.skip_to(until);
            let limit = Length(time_limit);
            (
                FailureKind::TimeLimit,
                format!("the run did not end within its time limit of {limit}"),
            )
        };
        let mut waiters = (self.scheduler).waiters(&|node| self.nodes.name(node).text.to_string());
        waiters.sort_by_cached_key(|(node, text)| (!self.nodes.is_client(*node), text.clone()));
        for (_, waiter) in waiters.iter().take(WAITERS_SHOWN_MAX) {
            message += &format!("\n  {waiter}");
        }
        if waiters.len() > WAITERS_SHOWN_MAX {
            message += &format!("\n  and {} more", waiters.len() - WAITERS_SHOWN_MAX);
        }
        self.fail(kind, "", message);
    }
}
