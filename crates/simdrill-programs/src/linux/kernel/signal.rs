//! Signals, and what each does.

use bytemuck::{Pod, Zeroable};
use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};

use crate::linux::facts::USER_ID;

pub(crate) const UNBLOCKABLE: u64 = bit(SIGKILL) | bit(SIGSTOP);
const STOPPING: u64 = bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);
const HARMLESS: u64 = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);

pub(crate) const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

#[derive(Clone, Copy)]
pub(crate) struct Signal {
    pub(crate) number: i32,
    pub(crate) code: i32,
    /// The two words that follow the code in a `siginfo_t`.
    pub(crate) details: [u64; 2],
    /// For a signal to a whole process, the thread that was chosen for it.
    pub(super) chosen: Option<i32>,
}

/// As `rt_sigaction` lays it out.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Action {
    pub(crate) handler: u64,
    pub(crate) flags: u64,
    pub(super) restorer: u64,
    pub(super) mask: u64,
}

/// A thread has none if its size is 0.
#[derive(Clone, Copy, Default)]
pub(crate) struct SignalStack {
    pub(crate) base: u64,
    pub(crate) size: u64,
}

#[derive(PartialEq, Eq)]
pub(super) enum Effect {
    Nothing,
    Handler,
    Stop,
    End,
}

impl Signal {
    pub(crate) fn new(number: i32, code: i32, details: [u64; 2]) -> Self {
        Self {
            number,
            code,
            details,
            chosen: None,
        }
    }

    pub(crate) fn from_process(number: i32, code: i32, sender: i32, value: u64) -> Self {
        Self::new(
            number,
            code,
            [sender as u64 | u64::from(USER_ID) << 32, value],
        )
    }

    pub(crate) fn fault(number: i32, code: i32, address: u64) -> Self {
        Self::new(number, code, [address, 0])
    }

    /// The news that `child` has ended with a status of `wait`.
    pub(crate) fn of_child(child: i32, status: i32) -> Self {
        let (code, value) = match status & 0x7f {
            0 => (libc::CLD_EXITED, status >> 8),
            signal => (libc::CLD_KILLED, signal),
        };
        Self::from_process(SIGCHLD, code, child, value as u64)
    }

    pub(crate) fn is_in(&self, mask: u64) -> bool {
        mask & bit(self.number) != 0
    }

    /// As a `siginfo_t`.
    pub(crate) fn info(&self) -> [u64; 16] {
        let mut info = [0; 16];
        info[..4].copy_from_slice(&[
            self.number as u64,
            u64::from(self.code as u32),
            self.details[0],
            self.details[1],
        ]);
        info
    }
}

impl Action {
    pub(crate) fn is_ignoring(&self) -> bool {
        self.handler == libc::SIG_IGN as u64
    }

    pub(crate) fn discards(&self, signal: i32) -> bool {
        self.effect(signal) == Effect::Nothing
    }

    pub(super) fn has_flag(&self, flag: i32) -> bool {
        self.flags & u64::from(flag as u32) != 0
    }

    /// Whether an interrupted call is made again. Without a handler, every call is.
    pub(crate) fn restarts(&self, is_restartable: bool) -> bool {
        self.handler == libc::SIG_DFL as u64 || is_restartable && self.has_flag(libc::SA_RESTART)
    }

    pub(super) fn effect(&self, signal: i32) -> Effect {
        match self.handler as usize {
            libc::SIG_IGN => Effect::Nothing,
            libc::SIG_DFL if bit(signal) & HARMLESS != 0 => Effect::Nothing,
            libc::SIG_DFL if bit(signal) & STOPPING != 0 => Effect::Stop,
            libc::SIG_DFL => Effect::End,
            _ => Effect::Handler,
        }
    }
}
