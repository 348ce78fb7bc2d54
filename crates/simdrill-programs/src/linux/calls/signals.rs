//! The calls that send, block, await and handle signals.

use std::cell::Cell;

use nix::errno::Errno;

use super::time::NANOS;
use crate::linux::files::Object;
use crate::linux::fs::Kind;
use crate::linux::kernel::{
    Action, Answer, Awaited, Kernel, Pid, Signal, SignalStack, Tid, UNBLOCKABLE, Wait, bit,
};

const SIGNAL_MAX: i32 = 64;
const SIGNAL_STACK_BYTES_MIN: u64 = 2_048;
/// The size of a `struct signalfd_siginfo`.
const RECORD_BYTES: usize = 128;

impl Kernel {
    pub(super) fn set_action(&mut self, signal: i32, new: u64, old: u64) -> Answer {
        if !(1..=SIGNAL_MAX).contains(&signal) || new != 0 && bit(signal) & UNBLOCKABLE != 0 {
            return Err(Errno::EINVAL.into());
        }
        let action: Option<Action> = self.memory().read_optional(new)?;
        self.memory()
            .write_optional(old, &self.process().action(signal))?;
        if let Some(action) = action {
            self.process_mut().heritage.actions.insert(signal, action);
            while action.discards(signal) && self.take_signal(bit(signal)).is_some() {}
        }
        Ok(0)
    }

    pub(super) fn set_mask(&mut self, how: i32, new: u64, old: u64) -> Answer {
        let before = self.thread().mask;
        let after = match (self.memory().read_optional::<u64>(new)?, how) {
            (None, _) => before,
            (Some(mask), libc::SIG_BLOCK) => before | mask,
            (Some(mask), libc::SIG_UNBLOCK) => before & !mask,
            (Some(mask), libc::SIG_SETMASK) => mask,
            _ => return Err(Errno::EINVAL.into()),
        };
        self.thread_mut().mask = after & !UNBLOCKABLE;
        self.redirect_signals(self.pid());
        self.memory().write_optional(old, &before)?;
        Ok(0)
    }

    /// Uses the mask at `address`, if that is not null, until the present call ends.
    pub(super) fn borrow_mask(&mut self, address: u64) -> Result<(), Errno> {
        if let Some(mask) = self.memory().read_optional::<u64>(address)? {
            let thread = self.thread_mut();
            thread.saved_mask.get_or_insert(thread.mask);
            thread.mask = mask & !UNBLOCKABLE;
        }
        Ok(())
    }

    pub(super) fn suspend(&mut self, mask: u64) -> Answer {
        self.borrow_mask(mask)?;
        Err(Wait::on(Awaited::Nothing).into())
    }

    pub(super) fn pending_signals(&self) -> u64 {
        self.pending_for(self.current) & self.thread().mask
    }

    pub(super) fn wait_for_signal(&mut self, mask: u64, info: u64, timeout: u64) -> Answer {
        let mask: u64 = self.memory().read(mask)?;
        let deadline = self.deadline_after(self.read_time(timeout, NANOS)?);
        if let Some(signal) = self.take_signal(mask) {
            self.memory().write_optional(info, &signal.info())?;
            return Ok(signal.number as u64);
        }
        if self.has_passed(deadline) {
            return Err(Errno::EAGAIN.into());
        }
        let tid = self.current;
        Err(
            Wait::until(move |kernel| kernel.pending_for(tid) & mask != 0)
                .at_most(deadline)
                .into(),
        )
    }

    pub(super) fn set_signal_stack(&mut self, new: u64, old: u64) -> Answer {
        let (stack, pointer) = (self.thread().signal_stack, self.thread().registers.rsp);
        if let Some([base, flags, size]) = self.memory().read_optional::<[u64; 3]>(new)? {
            self.thread_mut().signal_stack = match flags as i32 {
                _ if stack.holds(pointer) => return Err(Errno::EPERM.into()),
                libc::SS_DISABLE => SignalStack::default(),
                0 | libc::SS_ONSTACK if size < SIGNAL_STACK_BYTES_MIN => {
                    return Err(Errno::ENOMEM.into());
                }
                0 | libc::SS_ONSTACK => SignalStack { base, size },
                _ => return Err(Errno::EINVAL.into()),
            };
        }
        self.memory()
            .write_optional(old, &stack.describe(pointer))?;
        Ok(0)
    }

    pub(super) fn signal_processes(&mut self, who: Pid, number: i32, info: u64) -> Answer {
        let signal = self.compose(number, libc::SI_USER, info)?;
        let (own, own_group) = (self.pid(), self.process().group);
        let targets = self.processes.iter().filter(|(pid, process)| match who {
            1.. => **pid == who,
            0 => process.group == own_group,
            -1 => **pid != own,
            _ => process.group == who.wrapping_neg(),
        });
        let targets: Vec<Pid> = targets.map(|(pid, _)| *pid).collect();
        if targets.is_empty() {
            return Err(if who == 1 { Errno::EPERM } else { Errno::ESRCH }.into());
        }
        for (pid, signal) in targets.into_iter().zip(signal.into_iter().cycle()) {
            self.post(pid, None, signal);
        }
        Ok(0)
    }

    pub(super) fn signal_thread(
        &mut self,
        pid: Option<Pid>,
        tid: Tid,
        number: i32,
        info: u64,
    ) -> Answer {
        let signal = self.compose(number, libc::SI_TKILL, info)?;
        let found = self.threads.get(&tid).map(|thread| thread.pid);
        let found = found
            .filter(|&found| pid.is_none_or(|pid| pid == found))
            .ok_or(Errno::ESRCH)?;
        if let Some(signal) = signal {
            self.post(found, Some(tid), signal);
        }
        Ok(0)
    }

    pub(super) fn create_signal_file(&mut self, descriptor: i32, mask: u64, flags: i32) -> Answer {
        let mask = self.memory().read::<u64>(mask)? & !UNBLOCKABLE;
        if descriptor == -1 {
            return self.install_unnamed(
                "signalfd",
                Kind::Anonymous,
                Object::Signals(Cell::new(mask)),
                flags,
            );
        }
        match &self.file(descriptor)?.object {
            Object::Signals(old) => old.set(mask),
            _ => return Err(Errno::EINVAL.into()),
        }
        Ok(descriptor as u64)
    }

    /// What a read of up to `count` bytes from a signal descriptor gives.
    pub(super) fn read_signals(&mut self, mask: u64, count: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = Vec::new();
        while bytes.len() + RECORD_BYTES <= count
            && let Some(signal) = self.take_signal(mask)
        {
            let [ids, value] = signal
                .details
                .map(|word| [word as u32, (word >> 32) as u32]);
            let mut record = [0_u32; RECORD_BYTES / 4];
            record[..5].copy_from_slice(&[
                signal.number as u32,
                0,
                signal.code as u32,
                ids[0],
                ids[1],
            ]);
            // The status of a child, and then a queued value as an integer and as a pointer.
            record[10..14].copy_from_slice(&[value[0], value[0], value[0], value[1]]);
            bytes.extend(bytemuck::bytes_of(&record));
        }
        match count {
            ..RECORD_BYTES => Err(Errno::EINVAL),
            _ if bytes.is_empty() => Err(Errno::EAGAIN),
            _ => Ok(bytes),
        }
    }

    fn pending_for(&self, tid: Tid) -> u64 {
        let thread = &self.threads[&tid];
        let pending = thread
            .pending
            .iter()
            .chain(&self.processes[&thread.pid].pending);
        pending.fold(0, |mask, signal| mask | bit(signal.number))
    }

    /// Nothing for the number 0, which only asks whether the target exists.
    fn compose(&self, number: i32, code: i32, info: u64) -> Result<Option<Signal>, Errno> {
        if !(0..=SIGNAL_MAX).contains(&number) {
            return Err(Errno::EINVAL);
        }
        let signal = match self.memory().read_optional::<[u64; 4]>(info)? {
            Some([_, code, sender, value]) => Signal::new(number, code as i32, [sender, value]),
            None => Signal::from_process(number, code, self.pid(), 0),
        };
        Ok((number > 0).then_some(signal))
    }
}
