//! The locks of C and C++ libraries. The C library's own would wait in the kernel, for good.
//!
//! A lock keeps its state as ever, and only the waiting is ours. No call here gives way to another
//! thread unless it must wait, since allocators make them too.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::time::Duration;

use libc::{
    EAGAIN, EBUSY, clockid_t, pthread_cond_t, pthread_mutex_t, pthread_once_t, pthread_rwlock_t,
    sem_t, timespec,
};

use super::sleeping::{deadline, wait_at};
use super::threads::code;
use crate::os::errno::answer;
use crate::os::interposing::{next, unless_simulator};
use crate::os::{self, Errno};
use crate::thread::run_local;

/// A condition variable does not say which clock it uses, but only the wall clock reads this much.
const WALL_CLOCK_SECONDS_MIN: libc::time_t = 1_000_000_000;

run_local! {
    /// The controls whose function is running.
    static INITIALISING: RefCell<BTreeSet<usize>> = RefCell::new(BTreeSet::new());
}

// SAFETY, of each block in these two: the caller's lock and time are valid. The simulator is calling,
// so a function of the same name is the C library's own.
os::interpose! {
    extern "C";

    fn pthread_mutex_lock(mutex: *mut pthread_mutex_t) -> c_int {
        unless_simulator(|| Some(unsafe { lock(mutex) }))
    }
    fn pthread_mutex_unlock(mutex: *mut pthread_mutex_t) -> c_int {
        unless_simulator(|| Some(unsafe { unlock(mutex) }))
    }
    fn pthread_rwlock_rdlock(lock: *mut pthread_rwlock_t) -> c_int {
        unless_simulator(|| Some(acquire(lock.addr(), || unsafe { libc::pthread_rwlock_tryrdlock(lock) })))
    }
    fn pthread_rwlock_wrlock(lock: *mut pthread_rwlock_t) -> c_int {
        unless_simulator(|| Some(acquire(lock.addr(), || unsafe { libc::pthread_rwlock_trywrlock(lock) })))
    }
    fn pthread_rwlock_unlock(lock: *mut pthread_rwlock_t) -> c_int {
        unless_simulator(|| Some(woken(lock.addr(), usize::MAX, unsafe { libc::pthread_rwlock_unlock(lock) })))
    }

    fn pthread_cond_wait(condition: *mut pthread_cond_t, mutex: *mut pthread_mutex_t) -> c_int {
        unless_simulator(|| Some(unsafe { await_signal(condition, mutex, Ok(None)) }))
    }
    fn pthread_cond_timedwait(condition: *mut pthread_cond_t, mutex: *mut pthread_mutex_t, time: *const timespec) -> c_int {
        let is_wall = unsafe { (*time).tv_sec } >= WALL_CLOCK_SECONDS_MIN;
        let clock = if is_wall { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
        unless_simulator(|| Some(unsafe { await_signal(condition, mutex, deadline(time, Some(clock))) }))
    }
    fn pthread_cond_clockwait(condition: *mut pthread_cond_t, mutex: *mut pthread_mutex_t, clock: clockid_t, time: *const timespec) -> c_int {
        unless_simulator(|| Some(unsafe { await_signal(condition, mutex, deadline(time, Some(clock))) }))
    }
    fn pthread_cond_signal(condition: *mut pthread_cond_t) -> c_int {
        unless_simulator(|| Some(woken(condition.addr(), 1, 0)))
    }
    fn pthread_cond_broadcast(condition: *mut pthread_cond_t) -> c_int {
        unless_simulator(|| Some(woken(condition.addr(), usize::MAX, 0)))
    }

    fn sem_wait(semaphore: *mut sem_t) -> c_int {
        unless_simulator(|| Some(unsafe { take(semaphore, Ok(None)) }))
    }
    fn sem_timedwait(semaphore: *mut sem_t, time: *const timespec) -> c_int {
        unless_simulator(|| Some(unsafe { take(semaphore, deadline(time, Some(libc::CLOCK_REALTIME))) }))
    }
    fn sem_post(semaphore: *mut sem_t) -> c_int {
        unless_simulator(|| Some(woken(semaphore.addr(), 1, unsafe { libc::sem_post(semaphore) })))
    }
}

os::interpose! {
    extern "C-unwind";

    fn pthread_once(control: *mut pthread_once_t, initialise: extern "C-unwind" fn()) -> c_int {
        unless_simulator(|| os::can_wait().then(|| Initialising::begin(control.addr()))).map(|_turn| {
            let once = next!(extern "C-unwind" fn pthread_once(*mut pthread_once_t, extern "C-unwind" fn()) -> c_int);
            unsafe { once(control, initialise) }
        })
    }
}

/// The right to be inside `pthread_once` for one control.
struct Initialising(usize);

impl Initialising {
    fn begin(control: usize) -> Self {
        let is_free = || INITIALISING.with_borrow_mut(|all| all.insert(control));
        acquire(control, || if is_free() { 0 } else { EBUSY });
        Self(control)
    }
}

impl Drop for Initialising {
    fn drop(&mut self) {
        INITIALISING.with_borrow_mut(|all| all.remove(&self.0));
        os::as_simulator(|| os::futex::wake(self.0, usize::MAX));
    }
}

fn acquire(address: usize, attempt: impl Fn() -> c_int) -> c_int {
    loop {
        match attempt() {
            EBUSY => drop(wait_at(address, None)),
            result => return result,
        }
    }
}

fn woken(address: usize, count_max: usize, result: c_int) -> c_int {
    os::futex::wake(address, count_max);
    result
}

/// # Safety
/// The mutex is valid, and the simulator is calling.
unsafe fn lock(mutex: *mut pthread_mutex_t) -> c_int {
    // SAFETY: promised by the caller.
    acquire(mutex.addr(), || unsafe {
        libc::pthread_mutex_trylock(mutex)
    })
}

/// # Safety
/// As for `lock`.
unsafe fn unlock(mutex: *mut pthread_mutex_t) -> c_int {
    // SAFETY: promised by the caller, for whom this is the C library's own function.
    woken(mutex.addr(), 1, unsafe {
        libc::pthread_mutex_unlock(mutex)
    })
}

/// # Safety
/// As for `lock`.
unsafe fn await_signal(
    condition: *mut pthread_cond_t,
    mutex: *mut pthread_mutex_t,
    deadline: Result<Option<Duration>, Errno>,
) -> c_int {
    // SAFETY: promised by the caller.
    code(deadline.and_then(|deadline| unsafe {
        unlock(mutex);
        let waited = wait_at(condition.addr(), deadline);
        lock(mutex);
        waited
    }))
}

/// # Safety
/// The semaphore is valid.
unsafe fn take(semaphore: *mut sem_t, deadline: Result<Option<Duration>, Errno>) -> c_int {
    answer(deadline.and_then(|deadline| {
        // SAFETY: promised by the caller.
        while unsafe { libc::sem_trywait(semaphore) } != 0 {
            match std::io::Error::last_os_error().raw_os_error() {
                Some(EAGAIN) => wait_at(semaphore.addr(), deadline)?,
                other => return Err(Errno(other.unwrap_or(libc::EINVAL))),
            }
        }
        Ok(0)
    }))
}
