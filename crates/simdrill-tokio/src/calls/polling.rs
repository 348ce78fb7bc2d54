//! Waiting for any of many descriptors.

use std::ffi::c_int;
use std::time::Duration;

use libc::{EINVAL, epoll_event, pollfd};
use simdrill::FailureKind;

use super::descriptors::values_mut;
use crate::os::descriptors::look_up;
use crate::os::epoll::Epoll;
use crate::os::pace::Pace;
use crate::os::{self, Descriptor, Errno, threads, waiting};
use crate::thread::guard::{self, Escape, refuses};

os::system_calls! {
    fn epoll_create1(flags: c_int) -> c_int {
        create()
    }
    fn epoll_create(size: c_int) -> c_int {
        create()
    }
    fn epoll_ctl(set: c_int, operation: c_int, number: c_int, event: *mut epoll_event) -> c_int {
        let (Some(set), Some(file)) = (os::file(set), look_up(number)) else {
            // The node's own runtime may watch for real signals, which never come.
            let is_refused = operation == libc::EPOLL_CTL_ADD && refuses(Escape::Descriptor);
            return if is_refused { Some(Err(Errno(libc::EPERM))) } else { os::file(set).map(|_| Ok(0)) };
        };
        let done = set.and_then(|set| {
            let epoll = set.get::<Epoll>().ok_or(Errno(EINVAL))?;
            // SAFETY: the caller passes null or an event.
            match (operation, file?, unsafe { event.as_ref() }) {
                (libc::EPOLL_CTL_DEL, ..) => epoll.remove(number),
                (_, None, _) => Ok(()),
                (_, _, None) => Err(Errno(libc::EFAULT)),
                (libc::EPOLL_CTL_ADD, Some(file), Some(event)) => epoll.set(true, number, &file, *event),
                (libc::EPOLL_CTL_MOD, Some(file), Some(event)) => epoll.set(false, number, &file, *event),
                _ => Err(Errno(EINVAL)),
            }
        });
        Some(done.map(|()| 0))
    }
    fn epoll_wait(set: c_int, events: *mut epoll_event, capacity: c_int, timeout_ms: c_int) -> c_int {
        Some(os::file(set)?.and_then(|set| {
            let epoll = set.get::<Epoll>().filter(|_| capacity > 0).ok_or(Errno(EINVAL))?;
            // SAFETY: the caller passes room for that many events.
            let report = || epoll.report(capacity as usize, |at, event| unsafe { events.add(at).write(event) });
            Ok(wait_for_events(epoll, timeout_ms.try_into().ok(), report)? as c_int)
        }))
    }

    fn poll(requests: *mut pollfd, count: libc::nfds_t, timeout_ms: c_int) -> c_int {
        // SAFETY: the caller passes that many requests.
        let requests = unsafe { values_mut(requests, count as usize) };
        let is_real = |request: &pollfd| request.fd >= 0 && look_up(request.fd).is_none();
        if requests.iter().any(is_real) {
            let is_mixed = requests.iter().any(|request| look_up(request.fd).is_some());
            return (is_mixed && refuses(Escape::Descriptor)).then_some(Err(Errno(libc::EPERM)));
        }
        let deadline = timeout_ms.try_into().ok().map(|ms| os::now() + Duration::from_millis(ms));
        let ready = waiting::wait_for(deadline, |waker| {
            for request in &mut *requests {
                request.revents = match os::file(request.fd) {
                    None => 0,
                    Some(Err(_)) => libc::POLLNVAL,
                    Some(Ok(file)) => {
                        file.descriptor().watch(waker);
                        file.descriptor().readiness() as i16 & (request.events | libc::POLLERR | libc::POLLHUP)
                    }
                };
            }
            Some(requests.iter().filter(|request| request.revents != 0).count()).filter(|&ready| ready > 0)
        });
        Some(ready.map(|ready| ready.unwrap_or(0) as c_int))
    }
}

fn create() -> Option<Result<c_int, Errno>> {
    let epoll = || Epoll::new(Pace::new(guard::is_building_runtime()));
    Some(os::caller()?.map(|process| process.open(epoll(), libc::O_RDWR)))
}

fn wait_for_events(
    epoll: &Epoll,
    timeout_ms: Option<u32>,
    mut report: impl FnMut() -> usize,
) -> Result<usize, Errno> {
    let count = report();
    if count > 0 || timeout_ms == Some(0) {
        if let Some(end) = epoll.pace.stay_busy() {
            rest(epoll, end)?;
        }
        return Ok(count);
    }
    if epoll.pace.is_nodes_own() {
        check_tokios_clock();
    }
    let deadline = epoll.pace.fall_idle(timeout_ms);
    let waker = os::waker();
    loop {
        epoll.watch(&waker);
        if !park(epoll, deadline)? {
            return Ok(0);
        }
        let count = report();
        if count > 0 || deadline.is_some_and(|deadline| deadline <= os::now()) {
            return Ok(count);
        }
    }
}

fn rest(epoll: &Epoll, end: Duration) -> Result<(), Errno> {
    let _loose_end = threads::LooseEnd::new();
    while os::now() < end && park(epoll, Some(end))? {}
    epoll.pace.end_rest();
    Ok(())
}

/// Waits once. False if the node has died meanwhile, which only its own runtime learns.
fn park(epoll: &Epoll, deadline: Option<Duration>) -> Result<bool, Errno> {
    match threads::running().filter(|_| epoll.pace.is_nodes_own()) {
        Some(thread) => thread.parked(|| os::wait(deadline)),
        None => os::wait(deadline).map(|()| true),
    }
}

#[expect(clippy::disallowed_methods, reason = "it is the node's clock")]
fn check_tokios_clock() {
    if tokio::time::Instant::now().into_std() != std::time::Instant::now() {
        guard::fail(FailureKind::Misuse, "tokio", guard::MOVED_CLOCK);
    }
}
