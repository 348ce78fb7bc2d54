//! One real thread, which is stopped between calls to these methods.

#![allow(unsafe_code)]

use std::time::Duration;

use nix::errno::Errno;
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::layout::{GATE_ADDRESS, SCRATCH_ADDRESS};
use super::memory::Memory;

pub(crate) type Registers = libc::user_regs_struct;

/// The x87, SSE, AVX and AVX-512 registers. Those of AMX, which follow, are never granted.
pub(crate) const VECTOR_STATE_BYTES: usize = 2_696;
const VECTOR_STATE_BYTES_MAX: usize = 16 << 10;
const NT_X86_XSTATE: usize = 0x202;
/// A real timer interrupts each process after so much processor time. The program never sees it.
const TICK: Duration = Duration::from_millis(10);
/// How far a thread is stepped in search of a loop, for each tick that it has computed. This
/// slows honest computing by about a tenth.
const STEPS_A_TICK: usize = 100;
const RESUME_FLAG: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Tracee {
    pub(super) thread: Pid,
    pub(super) process: Pid,
}

/// Why a thread has stopped.
pub(crate) enum Stop {
    Call,
    /// An instruction has raised a signal.
    Fault {
        signal: i32,
        code: i32,
        address: u64,
    },
    /// It is in a loop of so many instructions, which only another thread can end.
    Spinning {
        period: usize,
    },
    /// It has used up its processor time without a system call.
    Computing,
}

/// The real process is gone or cannot be controlled, through no act of the simulation.
#[derive(Debug)]
pub(crate) struct Lost(pub(crate) Errno);

impl From<Errno> for Lost {
    fn from(errno: Errno) -> Self {
        Self(errno)
    }
}

impl Tracee {
    pub(crate) fn memory(self) -> Memory {
        Memory(self.process)
    }

    /// Runs the thread from `registers` to its next stop, and leaves that stop's registers there.
    /// `spin` is the period of the loop in which it was last stopped, if it was.
    pub(crate) fn run(
        self,
        registers: &mut Registers,
        spin: Option<usize>,
        limit: Duration,
    ) -> Result<Stop, Lost> {
        self.set_registers(registers)?;
        let mut stop = spin.map_or(Ok(None), |period| self.spin_once(registers, period))?;
        let mut ticks: u32 = 0;
        let stop = loop {
            if let Some(stop) = stop {
                break stop;
            }
            stop = match self.resume(self.heard())? {
                WaitStatus::PtraceEvent(..) => Some(Stop::Call),
                // The first tick may be mostly for earlier turns, so it counts for nothing.
                WaitStatus::Stopped(_, Signal::SIGPROF) if TICK * ticks >= limit => {
                    Some(Stop::Computing)
                }
                WaitStatus::Stopped(_, Signal::SIGPROF) => {
                    ticks += 1;
                    let is_suspect = ticks > 1 && ticks.is_power_of_two();
                    if is_suspect {
                        self.find_spin(STEPS_A_TICK * ticks as usize)?
                    } else {
                        None
                    }
                }
                _ => self.fault()?,
            };
        };
        *registers = ptrace::getregs(self.thread)?;
        // Whether the thread was being stepped must not show.
        registers.eflags &= !RESUME_FLAG;
        if matches!(stop, Stop::Call) {
            registers.r11 = registers.eflags;
        }
        Ok(stop)
    }

    /// Has the thread make a real call, and gives the raw result.
    pub(crate) fn call(
        self,
        registers: &Registers,
        number: i64,
        arguments: &[u64],
    ) -> Result<i64, Lost> {
        self.call_at(GATE_ADDRESS, registers, number, arguments)
    }

    /// Makes a real thread or process, which is stopped before its first instruction.
    pub(super) fn clone(self, registers: &Registers, flags: i32) -> Result<Self, Lost> {
        let result = self.call(registers, libc::SYS_clone, &[flags as u64, 0, 0, 0, 0])?;
        let thread = Pid::from_raw(succeeded(result)? as i32);
        wait(thread)?;
        let is_thread = flags & libc::CLONE_THREAD != 0;
        Ok(Self {
            thread,
            process: if is_thread { self.process } else { thread },
        })
    }

    pub(crate) fn start_thread(self, registers: &Registers) -> Result<Self, Lost> {
        self.clone(
            registers,
            libc::CLONE_VM
                | libc::CLONE_SIGHAND
                | libc::CLONE_THREAD
                | libc::CLONE_FILES
                | libc::CLONE_FS,
        )
    }

    /// Ends the thread. The first of a process stays stopped instead, since it stands for them all.
    pub(crate) fn end_thread(self, registers: &Registers) -> Result<(), Lost> {
        if self.thread != self.process {
            self.set_registers(&calling(GATE_ADDRESS, registers, libc::SYS_exit, &[0]))?;
            ptrace::cont(self.thread, None)?;
            while let WaitStatus::Stopped(..) = wait(self.thread)? {
                ptrace::cont(self.thread, None)?;
            }
        }
        Ok(())
    }

    pub(crate) fn vector_state(self) -> Result<Vec<u8>, Lost> {
        let mut state = self.whole_vector_state()?;
        state.resize(VECTOR_STATE_BYTES, 0);
        Ok(state)
    }

    /// Fails if the program has made the state invalid.
    pub(crate) fn set_vector_state(self, state: &[u8]) -> Result<(), Errno> {
        let mut whole = self.whole_vector_state()?;
        let length = state.len().min(whole.len());
        whole[..length].copy_from_slice(&state[..length]);
        self.transfer_vector_state(libc::PTRACE_SETREGSET, &mut whole)
    }

    pub(super) fn start_ticks(self, registers: &Registers) -> Result<(), Lost> {
        let tick = TICK.as_micros() as u64;
        self.memory().write(SCRATCH_ADDRESS, &[0, tick, 0, tick])?;
        let arguments = [libc::ITIMER_PROF as u64, SCRATCH_ADDRESS, 0];
        succeeded(self.call(registers, libc::SYS_setitimer, &arguments)?)?;
        Ok(())
    }

    pub(super) fn call_at(
        self,
        gate: u64,
        registers: &Registers,
        number: i64,
        arguments: &[u64],
    ) -> Result<i64, Lost> {
        self.set_registers(&calling(gate, registers, number, arguments))?;
        loop {
            match self.resume(self.thread)? {
                WaitStatus::Stopped(_, Signal::SIGTRAP) => {
                    return Ok(ptrace::getregs(self.thread)?.rax as i64);
                }
                // The program has unmapped the gate.
                WaitStatus::Stopped(_, Signal::SIGSEGV) => return Err(Lost(Errno::EFAULT)),
                _ => {}
            }
        }
    }

    /// The call at which the thread may be stopped is never made.
    fn set_registers(self, registers: &Registers) -> Result<(), Errno> {
        ptrace::setregs(
            self.thread,
            Registers {
                orig_rax: u64::MAX,
                ..*registers
            },
        )
    }

    /// Each process is a group of its own. As a target of `wait`, this means all its threads.
    pub(super) fn group(self) -> Pid {
        Pid::from_raw(-self.process.as_raw())
    }

    /// The death of a first thread is reported only after the others', so those are heard too.
    pub(super) fn heard(self) -> Pid {
        if self.thread == self.process {
            self.group()
        } else {
            self.thread
        }
    }

    fn resume(self, heard: Pid) -> Result<WaitStatus, Lost> {
        ptrace::cont(self.thread, None)?;
        self.await_stop(heard)
    }

    pub(super) fn await_stop(self, heard: Pid) -> Result<WaitStatus, Lost> {
        match wait(heard)? {
            WaitStatus::Exited(..) | WaitStatus::Signaled(..) => Err(Lost(Errno::ESRCH)),
            status => Ok(status),
        }
    }

    /// Nothing for a signal from outside the simulation, which is dropped.
    pub(super) fn fault(self) -> Result<Option<Stop>, Lost> {
        let info = ptrace::getsiginfo(self.thread)?;
        let faults = [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGTRAP,
            libc::SIGSYS,
        ];
        Ok(
            (info.si_code > 0 && faults.contains(&info.si_signo)).then(|| Stop::Fault {
                signal: info.si_signo,
                code: info.si_code,
                // SAFETY: the kernel fills in the address for each of these signals.
                address: unsafe { info.si_addr() }.addr() as u64,
            }),
        )
    }

    fn whole_vector_state(self) -> Result<Vec<u8>, Errno> {
        let mut state = vec![0; VECTOR_STATE_BYTES_MAX];
        self.transfer_vector_state(libc::PTRACE_GETREGSET, &mut state)?;
        Ok(state)
    }

    fn transfer_vector_state(
        self,
        request: ptrace::RequestType,
        state: &mut Vec<u8>,
    ) -> Result<(), Errno> {
        let mut place = libc::iovec {
            iov_base: state.as_mut_ptr().cast(),
            iov_len: state.len(),
        };
        // SAFETY: the kernel touches only `place` and the bytes that it describes.
        Errno::result(unsafe {
            libc::ptrace(request, self.thread.as_raw(), NT_X86_XSTATE, &raw mut place)
        })?;
        state.truncate(place.iov_len);
        Ok(())
    }
}

pub(super) fn wait(target: Pid) -> Result<WaitStatus, Errno> {
    loop {
        match waitpid(target, Some(WaitPidFlag::__WALL)) {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}

pub(super) fn succeeded(result: i64) -> Result<u64, Errno> {
    u64::try_from(result).map_err(|_| Errno::from_raw(-result as i32))
}

fn calling(gate: u64, registers: &Registers, number: i64, arguments: &[u64]) -> Registers {
    let mut calling = Registers {
        rip: gate,
        rax: number as u64,
        ..*registers
    };
    let Registers {
        rdi,
        rsi,
        rdx,
        r10,
        r8,
        r9,
        ..
    } = &mut calling;
    for (register, argument) in [rdi, rsi, rdx, r10, r8, r9].into_iter().zip(arguments) {
        *register = *argument;
    }
    calling
}
