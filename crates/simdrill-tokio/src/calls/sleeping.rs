//! Waiting for a time, or for another thread.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_uint};
use std::time::Duration;

use libc::{clockid_t, timespec};

use crate::os::{self, Errno};
use crate::thread::{clocks, guard};

/// A thread that yields this often in one instant is waiting for time to pass, and sleeps.
const YIELDS_TO_SLEEP: u32 = 100;
const YIELD_SLEEP: Duration = Duration::from_millis(1);

thread_local! {
    /// The instant of this thread's latest yield, and how many it has made in it.
    static YIELDS: Cell<(Duration, u32)> = const { Cell::new((Duration::ZERO, 0)) };
}

os::system_calls! {
    fn nanosleep(length: *const timespec, left: *mut timespec) -> c_int {
        // SAFETY: the caller passes a time.
        Some(unsafe { deadline(length, None) }.and_then(sleep_until))
    }
    fn clock_nanosleep(clock: clockid_t, flags: c_int, time: *const timespec, left: *mut timespec) -> c_int {
        let clock = (flags & libc::TIMER_ABSTIME != 0).then_some(clock);
        // SAFETY: the caller passes a time.
        Some(Ok(unsafe { deadline(time, clock) }.and_then(sleep_until).unwrap_or_else(|Errno(code)| code)))
    }
    fn usleep(microseconds: c_uint) -> c_int {
        Some(sleep_until(Some(os::now() + Duration::from_micros(microseconds.into()))))
    }
    fn sleep(seconds: c_uint) -> c_int {
        Some(Ok(sleep_until(Some(os::now() + Duration::from_secs(seconds.into()))).unwrap_or(0)))
    }
    fn sched_yield() -> c_int {
        os::can_wait().then(|| {
            let (now, (instant, yields)) = (os::now(), YIELDS.get());
            let yields = if instant == now { yields + 1 } else { 1 };
            YIELDS.set((now, yields));
            let end = if yields < YIELDS_TO_SLEEP { os::wait(Some(now)) } else { os::sleep_until(now + YIELD_SLEEP) };
            end.map(|()| 0)
        })
    }
}

/// The system call of that name. None for an operation that no library's locks use.
///
/// # Safety
/// The arguments are what Linux takes.
pub(crate) unsafe fn futex(
    word: *const u32,
    operation: c_int,
    value: u32,
    time: *const timespec,
) -> Option<Result<c_long, Errno>> {
    let clock = match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET => {
            return Some(Ok(os::futex::wake(word.addr(), value as usize) as c_long));
        }
        libc::FUTEX_WAIT => None,
        libc::FUTEX_WAIT_BITSET if operation & libc::FUTEX_CLOCK_REALTIME != 0 => {
            Some(libc::CLOCK_REALTIME)
        }
        libc::FUTEX_WAIT_BITSET => Some(libc::CLOCK_MONOTONIC),
        _ => return None,
    };
    // SAFETY: promised by the caller.
    let (found, deadline) = unsafe { (word.read_volatile(), deadline(time, clock)) };
    if found != value {
        return Some(Err(Errno(libc::EAGAIN)));
    }
    Some((deadline.and_then(|deadline| wait_at(word.addr(), deadline))).map(|()| 0))
}

/// Like the wait of `futex`. If nothing else could run meanwhile, the run's process ends, because
/// the caller would only try again after an error.
pub(super) fn wait_at(address: usize, deadline: Option<Duration>) -> Result<(), Errno> {
    if !os::can_wait() {
        guard::explain_blocking();
        // SAFETY: it ends the process, which exists only for this run.
        unsafe { libc::_exit(1) }
    }
    os::futex::wait(address, deadline)
}

/// By the node's clock, for a reading of `clock` or else for a length. None for null.
///
/// # Safety
/// `time` is null or valid.
pub(super) unsafe fn deadline(
    time: *const timespec,
    clock: Option<clockid_t>,
) -> Result<Option<Duration>, Errno> {
    // SAFETY: promised by the caller.
    let Some(time) = (unsafe { time.as_ref() }) else {
        return Ok(None);
    };
    let (Ok(seconds), 0..1_000_000_000) = (time.tv_sec.try_into(), time.tv_nsec) else {
        return Err(Errno(libc::EINVAL));
    };
    let start = clock.map_or(Duration::ZERO, clocks::read_clock);
    let length = Duration::new(seconds, time.tv_nsec as u32).saturating_sub(start);
    Ok(Some(os::now().saturating_add(length)))
}

fn sleep_until(deadline: Option<Duration>) -> Result<c_int, Errno> {
    // If the thread cannot sleep, the run has failed, and std would only panic at an error.
    let _ = os::sleep_until(deadline.ok_or(Errno(libc::EFAULT))?);
    Ok(0)
}
