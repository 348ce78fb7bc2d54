//! What `poll` and `epoll` learn of a file.

use libc::{EPOLLIN, EPOLLOUT, EPOLLRDNORM, EPOLLWRNORM};

/// The signals of the process that asks, on which the readiness of a signal descriptor depends.
#[derive(Clone, Copy)]
pub(crate) struct Signals {
    pub(crate) pending: u64,
    pub(crate) received: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Readiness {
    /// `EPOLL` bits, which `poll` shares.
    pub(crate) events: i32,
    /// It grows whenever Linux would wake the file's waiters, which is an edge to `EPOLLET`.
    pub(crate) edge: u64,
}

impl Readiness {
    /// The events of `interest` that hold, under whichever of their two names it uses.
    pub(crate) fn among(self, interest: i32) -> i32 {
        let alias = |event, alias| when(self.events & event != 0, alias);
        (self.events | alias(EPOLLIN, EPOLLRDNORM) | alias(EPOLLOUT, EPOLLWRNORM)) & interest
    }
}

pub(crate) fn when(is_so: bool, events: i32) -> i32 {
    if is_so { events } else { 0 }
}
