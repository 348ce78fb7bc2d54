//! Waiting at an address, on which every lock, condition variable and channel is built.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::errno::Errno;
use super::interposing::as_simulator;
use super::threads::{self, Thread};
use super::waiting;
use crate::thread::local::run_local;

run_local! {
    /// For the whole run, since nodes may share a lock that the test made. Oldest first.
    static QUEUES: RefCell<BTreeMap<usize, Vec<Rc<Thread>>>> = RefCell::new(BTreeMap::new());
}

/// Waits for [`wake`], but may return sooner. The error is `ETIMEDOUT` once the deadline has come.
pub(crate) fn wait(address: usize, deadline: Option<Duration>) -> Result<(), Errno> {
    let Some(thread) = waiting::waiter() else {
        return waiting::wait(deadline);
    };
    let is_caller = |waiter: &Rc<Thread>| Rc::ptr_eq(waiter, &thread);
    edit(|queues| queues.entry(address).or_default().push(thread.clone()));
    thread.needs_another.set(true);
    let woken = waiting::wait_for(deadline, |_| {
        let is_queued = |queue: &Vec<_>| queue.iter().any(is_caller);
        (!QUEUES.with_borrow(|queues| queues.get(&address).is_some_and(is_queued))).then_some(())
    });
    thread.needs_another.set(false);
    woken?.ok_or_else(|| {
        remove(address, is_caller);
        Errno(libc::ETIMEDOUT)
    })
}

/// Wakes up to `count_max` threads, and says how many.
pub(crate) fn wake(address: usize, count_max: usize) -> usize {
    // Each node has its own statics at the same addresses, but a few are shared. So a waiter of
    // another node is woken in case it is meant, and not counted in case it is not.
    let waker = threads::running().filter(|_| is_static(address));
    let is_foreign = |thread: &Thread| {
        (waker.as_ref()).is_some_and(|one| !Rc::ptr_eq(&one.owner, &thread.owner))
    };
    let mut count = 0;
    let woken = remove(address, |thread| {
        let is_uncounted = is_foreign(thread) || !thread.owner.is_alive();
        let is_counted = !is_uncounted && count < count_max;
        count += usize::from(is_counted);
        is_counted || is_uncounted
    });
    woken.iter().for_each(|thread| thread.waker.wake_by_ref());
    match &woken[..] {
        // parking_lot, which waits on a thread-local, decides by a hash of the lock's address
        // whether to hand the lock over or only release it. If the waiter runs next, both end alike.
        [heir] if heir.fiber.has_in_storage(address) => waiting::hand_over(heir),
        _ => waiting::preempt(),
    }
    count
}

fn remove(address: usize, mut is_meant: impl FnMut(&Rc<Thread>) -> bool) -> Vec<Rc<Thread>> {
    edit(|queues| {
        let Some(queue) = queues.get_mut(&address) else {
            return Vec::new();
        };
        let removed = queue.extract_if(.., |thread| is_meant(thread)).collect();
        if queue.is_empty() {
            queues.remove(&address);
        }
        removed
    })
}

/// As the simulator, since an allocator may take a lock of its own meanwhile.
fn edit<T>(body: impl FnOnce(&mut BTreeMap<usize, Vec<Rc<Thread>>>) -> T) -> T {
    as_simulator(|| QUEUES.with_borrow_mut(body))
}

fn is_static(address: usize) -> bool {
    // The linker defines them.
    unsafe extern "C" {
        static __executable_start: u8;
        static _end: u8;
    }
    ((&raw const __executable_start).addr()..(&raw const _end).addr()).contains(&address)
}
