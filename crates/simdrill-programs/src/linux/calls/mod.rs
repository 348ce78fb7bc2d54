//! The system calls. `table` says how each is met, and every other file holds one family.

mod addresses;
mod descriptors;
mod disk;
mod futex;
mod identity;
mod locks;
mod memory;
mod messages;
mod metadata;
mod names;
mod netlink;
mod open;
mod options;
mod poll;
mod processes;
mod signals;
mod sockets;
mod table;
mod time;
mod transfer;

use nix::errno::Errno;
use syscalls::Sysno;

use self::table::{Support, support};
use super::kernel::{Answer, Kernel};

pub(super) fn make(kernel: &mut Kernel, number: u64, arguments: [u64; 6]) -> Answer {
    let Some(call) = Sysno::new(number as usize) else {
        return Err(kernel.unsupported(&name(number), Errno::ENOSYS));
    };
    kernel.has_news |= !is_quiet(call);
    match support(call) {
        Support::Emulated(emulate) => emulate(kernel, arguments),
        Support::Passed => kernel.pass(call, &arguments),
        Support::Accepted => Ok(0),
        Support::Absent(errno) => Err(errno.into()),
        Support::Refused(errno) => Err(kernel.unsupported(&name(number), errno)),
        Support::Unknown => Err(kernel.unsupported(&name(number), Errno::ENOSYS)),
    }
}

/// Whether the call, with this result, is one that a thread makes again and again while it polls.
pub(super) fn is_idle(number: u64, result: i64) -> bool {
    use Sysno::*;
    match Sysno::new(number as usize) {
        Some(
            clock_gettime | gettimeofday | time | sched_yield | getrusage | times | getpid
            | getppid | kill,
        ) => true,
        Some(
            futex | poll | ppoll | select | pselect6 | epoll_wait | epoll_pwait | epoll_pwait2
            | wait4 | waitid,
        ) => result <= 0,
        Some(read | readv | recvfrom | recvmsg) => result <= 0,
        Some(nanosleep | clock_nanosleep) => true,
        _ => result < 0,
    }
}

/// Addresses differ between kernels, so they stay out of the digest. So does the length of a
/// listing, or any file saved beside a Python script would change it.
pub(super) fn portable_result(number: u64, result: i64) -> i64 {
    match number as i64 {
        libc::SYS_mmap | libc::SYS_shmat => result.min(0),
        libc::SYS_getdents64 => result.min(1),
        _ => result,
    }
}

pub(super) fn describe(
    number: u64,
    arguments: [u64; 6],
    result: Option<i64>,
    digest: u64,
) -> String {
    let [a, b, c, ..] = arguments;
    let result = match result {
        None => "does not return".to_owned(),
        Some(error @ -4_095..0) => format!("= {:?}", Errno::from_raw(-error as i32)),
        Some(value) => format!("= {value}"),
    };
    let bytes = if digest == 0 {
        String::new()
    } else {
        format!(", bytes {digest:016x}")
    };
    format!("{}({a:#x}, {b:#x}, {c:#x}) {result}{bytes}", name(number))
}

pub(super) fn known_name(number: u64) -> &'static str {
    Sysno::new(number as usize).map_or("an unknown system call", |call| call.name())
}

pub(super) fn name(number: u64) -> String {
    Sysno::new(number as usize).map_or_else(
        || format!("system call {number}"),
        |call| call.name().to_owned(),
    )
}

/// The frequent calls that cannot end another thread's wait for a condition.
fn is_quiet(call: Sysno) -> bool {
    use Sysno::*;
    matches!(
        call,
        futex
            | nanosleep
            | clock_nanosleep
            | clock_gettime
            | gettimeofday
            | sched_yield
            | rt_sigprocmask
            | getpid
            | epoll_wait
            | epoll_pwait
            | poll
    )
}

impl Kernel {
    /// Has the real kernel make the call in the present thread.
    fn pass(&mut self, call: Sysno, arguments: &[u64]) -> Answer {
        let thread = self.thread();
        match thread
            .tracee
            .call(&thread.registers, call.id().into(), arguments)?
        {
            error @ -4_095..0 => Err(Errno::from_raw(-error as i32).into()),
            value => Ok(value as u64),
        }
    }

    /// Copies out a value, for a call that then gives 0.
    fn reply<T: bytemuck::Pod>(&self, address: u64, value: &T) -> Answer {
        self.memory().write(address, value)?;
        Ok(0)
    }
}
