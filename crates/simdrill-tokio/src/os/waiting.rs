//! How the calling thread waits in virtual time, and gives way to others.

use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::errno::Errno;
use super::fiber;
use super::interposing::is_simulator;
use super::threads::{self, Thread};
use crate::thread::guard::{self, Escape};
use crate::thread::{actor, clocks};

/// The calling node's clock, as `Node::now` gives it.
#[inline]
pub(crate) fn now() -> Duration {
    clocks::node_time()
}

/// False on the simulator's own stack, where native tasks run, and in code that only looks.
pub(crate) fn can_wait() -> bool {
    waiter().is_some()
}

/// Ends the calling thread's next or current [`wait`].
pub(crate) fn waker() -> Waker {
    waiter().map_or_else(|| Waker::noop().clone(), |thread| thread.waker.clone())
}

/// Waits until the thread is woken or the deadline has come, or less. If it cannot, the run fails.
pub(crate) fn wait(deadline: Option<Duration>) -> Result<(), Errno> {
    let Some(thread) = waiter() else {
        guard::refuses(Escape::Wait);
        return Err(Errno(libc::EDEADLK));
    };
    if deadline.is_some_and(|deadline| deadline <= thread.owner.now.get()) {
        thread.waker.wake_by_ref();
    }
    thread.deadline.set(deadline);
    fiber::suspend();
    Ok(())
}

pub(crate) fn sleep_until(deadline: Duration) -> Result<(), Errno> {
    wait_for(Some(deadline), |_| None::<()>).map(drop)
}

/// Asks until there is an answer, or None once the deadline has come. When `ask` has no answer, it
/// sees to it that the waker is woken.
pub(crate) fn wait_for<T>(
    deadline: Option<Duration>,
    mut ask: impl FnMut(&Waker) -> Option<T>,
) -> Result<Option<T>, Errno> {
    let waker = waker();
    loop {
        let answer = ask(&waker);
        if answer.is_some() || deadline.is_some_and(|deadline| deadline <= now()) {
            return Ok(answer);
        }
        wait(deadline)?;
    }
}

/// Lets another of the node's threads run, if the seed says so.
#[inline]
pub(crate) fn preempt() {
    if threads::has_rival() {
        preempt_for_rival();
    }
}

#[inline(never)]
fn preempt_for_rival() {
    if let Some(thread) = preemptible().filter(|thread| thread.owner.should_preempt()) {
        give_way(&thread);
    }
}

/// Lets `heir` run at once, if it is of the same node.
pub(super) fn hand_over(heir: &Thread) {
    if let Some(thread) = preemptible().filter(|thread| Rc::ptr_eq(&thread.owner, &heir.owner)) {
        heir.go_next();
        give_way(&thread);
    }
}

/// For a thread of a node that has crashed itself, between two tasks. It returns only so that the
/// node's own runtime can drop its tasks.
pub(super) fn wait_for_end(thread: &Thread) {
    if !thread.is_first() || !thread.owner.count_step() {
        refuse_the_dead();
    } else if !thread.owner.has_ended.get() {
        let _ = thread.parked(|| wait(None));
    }
}

/// For a call that a dead incarnation must not make. Its threads stop here for good, since code that
/// saw an error might panic. The destructors that the simulator runs itself do get the error.
pub(super) fn refuse_the_dead() -> Errno {
    while waiter().is_some_and(|thread| !thread.owner.is_alive()) {
        fiber::suspend();
    }
    Errno(libc::EIO)
}

fn give_way(thread: &Thread) {
    thread.waker.wake_by_ref();
    fiber::suspend();
}

#[inline]
pub(super) fn waiter() -> Option<Rc<Thread>> {
    threads::running().filter(|_| !actor::is_looking())
}

fn preemptible() -> Option<Rc<Thread>> {
    waiter().filter(|thread| !is_simulator() && thread.owner.is_alive())
}
