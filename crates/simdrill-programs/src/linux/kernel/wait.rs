//! How a call ends, or waits.
//!
//! A call that has waited is made again from its start, so one piece of code both tries it and
//! finishes it. What must last between the tries is in the thread's `Attempt`. `K` is
//! the kernel, which holds the waits that ask about it.

use nix::errno::Errno;

use crate::linux::trace::Lost;

pub(crate) type Answer<K> = Result<u64, Halt<K>>;
pub(crate) type Sequel<K> = Box<dyn FnOnce(&mut K) -> Answer<K>>;

/// Why a call gives no value now.
pub(crate) enum Halt<K> {
    Error(Errno),
    Wait(Wait<K>),
    /// The thread has ended, or goes on from other registers.
    NoReturn,
    Lost(Lost),
}

pub(crate) struct Wait<K> {
    pub(crate) on: Awaited<K>,
    pub(crate) deadline: Option<u64>,
    /// Whether the call is made again after a handler that has `SA_RESTART`.
    pub(crate) restarts: bool,
    /// Whether no signal interrupts it.
    pub(crate) is_firm: bool,
    /// What ends the call, in place of another try.
    pub(crate) sequel: Option<Sequel<K>>,
}

pub(crate) enum Awaited<K> {
    /// Only the deadline, or a signal.
    Nothing,
    /// It is asked whenever the kernel has news.
    Condition(Box<dyn Fn(&K) -> bool>),
    /// `ticket` orders the waiters of one futex.
    Futex {
        key: FutexKey,
        bits: u32,
        ticket: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FutexKey {
    Private { memory: u64, address: u64 },
    Shared { real_inode: u64, offset: u64 },
}

impl<K> Wait<K> {
    pub(crate) fn on(on: Awaited<K>) -> Self {
        Self {
            on,
            deadline: None,
            restarts: false,
            is_firm: false,
            sequel: None,
        }
    }

    pub(crate) fn until(condition: impl Fn(&K) -> bool + 'static) -> Self {
        Self::on(Awaited::Condition(Box::new(condition)))
    }

    pub(crate) fn at_most(self, deadline: Option<u64>) -> Self {
        Self { deadline, ..self }
    }

    /// As on Linux, a call with a deadline is never restarted.
    pub(crate) fn restarting(self) -> Self {
        Self {
            restarts: self.deadline.is_none(),
            ..self
        }
    }

    pub(crate) fn firmly(self) -> Self {
        Self {
            is_firm: true,
            ..self
        }
    }

    pub(crate) fn then(self, sequel: impl FnOnce(&mut K) -> Answer<K> + 'static) -> Self {
        Self {
            sequel: Some(Box::new(sequel)),
            ..self
        }
    }
}

impl<K> From<Errno> for Halt<K> {
    fn from(errno: Errno) -> Self {
        Self::Error(errno)
    }
}

impl<K> From<Wait<K>> for Halt<K> {
    fn from(wait: Wait<K>) -> Self {
        Self::Wait(wait)
    }
}

impl<K> From<Lost> for Halt<K> {
    fn from(lost: Lost) -> Self {
        Self::Lost(lost)
    }
}

impl<K> From<simdrill_host::Error> for Halt<K> {
    fn from(error: simdrill_host::Error) -> Self {
        Self::Error(Errno::from_raw(error.errno()))
    }
}

impl<K> From<std::io::Error> for Halt<K> {
    fn from(error: std::io::Error) -> Self {
        match error.raw_os_error().map_or(Errno::EIO, Errno::from_raw) {
            // The supervisor's own shortage is no part of the run.
            errno @ (Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM) => Self::Lost(Lost(errno)),
            errno => Self::Error(errno),
        }
    }
}
