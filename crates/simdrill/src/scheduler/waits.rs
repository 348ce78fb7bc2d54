//! A wait for a deadline, which a reply may end early. Sleeps and calls are both built on it.

use std::hint::black_box;
use std::task::{Context, Poll};

use super::agenda::Scheduler;
use super::records::{Event, Purpose, Spin, TaskKind, Waiting};
use crate::kernel::executor::Waiter;
use crate::trace::digest::Tag;
use crate::trace::event::What;
use crate::trace::recorder::{Cause, Recorder};

/// A task may sleep for no time this often in a row before time begins to pass.
const FREE_SPINS: u32 = 1_000;
/// The same for all tasks together, since a loop may spawn a task for each turn.
const FREE_SPINS_IN_ALL: u32 = 100_000;
/// Sleeps then take 1 ns, and twice as long after each so many, up to about 1 ms.
const SPINS_PER_DOUBLING: u32 = 500;
const SPIN_DOUBLINGS_MAX: u32 = 20;

impl<Reply: Default> Scheduler<Reply> {
    /// The node's monotonic clock.
    pub(crate) fn local_now(&self, node: u32) -> u64 {
        self.lanes[node as usize].clock.read(self.now())
    }

    /// Starts a wait. `deadline` turns the node's own time into the time at which it ends.
    #[inline(always)]
    pub(crate) fn add_wait(
        &mut self,
        node: u32,
        deadline: impl FnOnce(u64) -> u64,
        purpose: Purpose,
    ) -> u32 {
        let (mut deadline, mut at) = self.lanes[node as usize]
            .clock
            .schedule(self.now(), deadline);
        if at == self.now() {
            (deadline, at) = self.spin(node);
        }
        let key = self.next_key(node, at);
        let (slot, wait) = self.pending.waits.acquire();
        (wait.node, wait.is_pending, wait.key) = (node, true, key);
        wait.deadline = deadline;
        wait.call = match purpose {
            Purpose::Call(call) => Some(call),
            Purpose::Sleep | Purpose::Timeout => None,
        };
        match purpose {
            Purpose::Sleep => self.queue.push(key, Event::Wait(slot)),
            Purpose::Timeout | Purpose::Call(_) => {
                (self.queue)
                    .push_deadline(key, Event::Wait(slot), |entry| self.pending.is_live(entry));
            }
        }
        slot
    }

    /// The deadline and true time of a wait that is due at once. On a real machine time passes while
    /// a task loops on such waits, so such a loop ends.
    #[cold]
    fn spin(&mut self, node: u32) -> (u64, u64) {
        let (now, local, task) = (self.now(), self.local_now(node), self.current.task);
        let position = task.map_or(0, |task| task.slot() as usize + 1);
        if self.spins.len() <= position {
            self.spins.resize_with(position + 1, Default::default);
        }
        let (owner, own) = &mut self.spins[position];
        if std::mem::replace(owner, task) != task {
            *own = Spin::default();
        }
        let length = own
            .lengthen(now, FREE_SPINS)
            .max(self.spin.lengthen(now, FREE_SPINS_IN_ALL));
        let deadline = local.saturating_add(length);
        let until = self.lanes[node as usize].clock.reaches(deadline, now);
        (own.until, self.spin.until) = (until, until.max(self.spin.until));
        (deadline, until)
    }

    /// Names the request that a call's missed deadline would follow from.
    pub(crate) fn set_wait_cause(&mut self, slot: u32, request: Cause) {
        self.pending.waits[slot].cause = request;
    }

    pub(crate) fn node_of_wait(&self, slot: u32) -> u32 {
        self.pending.waits[slot].node
    }

    /// Gives the reply once the wait is over, and frees its slot.
    #[inline(always)]
    pub(crate) fn poll_wait(&mut self, slot: u32, context: &Context<'_>) -> Poll<Reply> {
        let wait = &mut self.pending.waits[slot];
        if !wait.is_pending {
            return Poll::Ready(std::mem::take(&mut self.pending.waits.release(slot).reply));
        }
        if !self.current.register(&mut wait.waiter, context) {
            self.note_waiting(Waiting::Wait(slot as usize));
        }
        Poll::Pending
    }

    /// Gives up a wait. Its waiter is handed back, since dropping a waker may run users' code.
    pub(crate) fn cancel_wait(&mut self, slot: u32) -> Waiter {
        let wait = self.pending.waits.release(slot);
        wait.reply = Reply::default();
        let waiter = std::mem::take(&mut wait.waiter);
        if std::mem::take(&mut wait.is_pending) {
            self.cancel_entry();
        }
        waiter
    }

    pub(crate) fn wait_count(&self) -> usize {
        self.pending.waits.in_use()
    }

    /// Reads a wait and its task, only to bring them into the cache.
    #[inline(always)]
    pub(crate) fn touch_wait(&self, slot: u32) {
        let wait = &self.pending.waits[slot];
        black_box((wait.is_pending, wait.key.at));
        if let Waiter::Task(task) = wait.waiter {
            black_box(matches!(
                self.pending.tasks.touch(task).kind,
                TaskKind::Boot
            ));
        }
    }

    /// Ends a wait at its deadline.
    #[inline(always)]
    pub(crate) fn elapse(&mut self, slot: u32, trace: &mut Recorder) -> Waiter {
        let (wait, now) = (&mut self.pending.waits[slot], self.queue.now());
        let hash = self.lanes[wait.node as usize].hash;
        trace.digest.event(now, Tag::Timer, [hash]);
        if let Some(call) = wait.call {
            trace.cause = wait.cause;
            trace.cause = trace.record(now, Some(wait.node), || What::NoReply {
                call: call.number,
                method: call.method.name.to_owned(),
                peer: call.peer,
            });
        }
        wait.is_pending = false;
        std::mem::take(&mut wait.waiter)
    }

    /// Whether a reply that reached `node` at `arrival` is still awaited. At the deadline it is late.
    pub(crate) fn awaits_reply(&self, slot: u32, node: u32, call: u64, arrival: u64) -> bool {
        let wait = &self.pending.waits[slot];
        wait.is_pending
            && wait.node == node
            && wait.call.is_some_and(|awaited| awaited.number == call)
            && arrival < wait.key.at
    }

    /// Ends a wait early.
    #[inline(always)]
    pub(crate) fn answer(&mut self, slot: u32, reply: Reply) -> Waiter {
        let wait = &mut self.pending.waits[slot];
        assert!(wait.is_pending, "a call is answered twice");
        wait.is_pending = false;
        // A pending wait has no reply. Saying so spares the hot path a destructor.
        std::mem::forget(std::mem::replace(&mut wait.reply, reply));
        let waiter = std::mem::take(&mut wait.waiter);
        self.cancel_entry();
        waiter
    }

    /// Sets the speed of a node's clock, and moves its timers to match.
    pub(crate) fn set_drift(&mut self, node: u32, drift_ppm: i64) {
        let now = self.now();
        let clock = self.lanes[node as usize].clock.drifting(now, drift_ppm);
        self.lanes[node as usize].clock = clock;
        let mut moved: Vec<_> = (self.pending.waits.iter())
            .filter(|(_, wait)| wait.node == node && wait.is_pending && wait.key.at > now)
            .map(|(slot, wait)| (wait.key, slot, wait.deadline))
            .collect();
        // By key, because slot numbers depend on what other nodes did.
        moved.sort_unstable();
        for (_, slot, deadline) in moved {
            let key = self.next_key(node, clock.reaches(deadline, now));
            self.pending.waits[slot].key = key;
            self.queue.push(key, Event::Wait(slot));
            self.cancel_entry();
        }
    }
}

impl Spin {
    /// Counts one more sleep, and gives its length.
    fn lengthen(&mut self, now: u64, free: u32) -> u64 {
        self.sleeps = if now <= self.until {
            self.sleeps.saturating_add(1)
        } else {
            1
        };
        let spins = self.sleeps.checked_sub(free + 1);
        spins.map_or(0, |spins| {
            1 << (spins / SPINS_PER_DOUBLING).min(SPIN_DOUBLINGS_MAX)
        })
    }
}
