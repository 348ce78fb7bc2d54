//! Starts real processes, and ends them.
//!
//! Each is a child of the supervisor's thread, whatever its place in the simulated tree, and the
//! kernel kills it if that thread dies.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::fs::File;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpid};
use simdrill::driver::launching;

use super::filter;
use super::layout::{
    CLOCK_ADDRESS, PAGE_BYTES, SCRATCH_ADDRESS, SHARED_BYTES, STACK_BYTES, VDSO_ADDRESS,
};
use super::page::SharedPage;
use super::tracee::{Lost, Registers, Tracee, succeeded, wait};

/// The real descriptors of a new process.
const PAGE_DESCRIPTOR: i32 = 0;
const EXECUTABLE_DESCRIPTOR: i32 = 1;
/// What a new process asks of the kernel, in order. Exit codes below this first one are errors of `execve`.
const FIRST_STEP_CODE: i32 = 200;
const STEPS: [&str; 5] = [
    "start a process; it may be short of memory, or at its limit of processes",
    "fix its addresses with personality(2). In a container, add `--security-opt seccomp=unconfined`",
    "set its stack limit to 8 MiB; raise `ulimit -Hs` to at least 8192",
    "trap the time-stamp counter with prctl(2)",
    "trace it with ptrace(2). In a container, add `--security-opt seccomp=unconfined`. Elsewhere, see that \
     `sysctl kernel.yama.ptrace_scope` is at most 1, and that simdrill is not itself run under a tracer such as `strace -f`",
];

/// A real process, which is killed when this is dropped.
pub(crate) struct RealProcess(Tracee);

pub(crate) enum LaunchError {
    /// The file cannot be run.
    Exec(Errno),
    /// This machine does not let the supervisor do that.
    Forbidden(&'static str),
}

impl RealProcess {
    /// Runs `executable`, and stops it before its first instruction.
    pub(crate) fn launch(
        executable: &File,
        arguments: &[CString],
        environment: &[CString],
        page: &SharedPage,
    ) -> Result<(Self, Registers), LaunchError> {
        let pointers = |texts: &[CString]| -> Vec<*const c_char> {
            let texts = texts.iter().map(|text| text.as_ptr());
            texts.chain([std::ptr::null()]).collect()
        };
        let (arguments, environment) = (pointers(arguments), pointers(environment));
        let descriptors = [page.descriptor().as_raw_fd(), executable.as_raw_fd()];
        let parent = getpid();
        // SAFETY: the copy makes only system calls before it execs or exits. It is the raw call
        // because a sealed run refuses the C library's `fork`.
        let id = match launching(|| unsafe { libc::syscall(libc::SYS_fork) }) {
            -1 => return Err(LaunchError::Forbidden(STEPS[0])),
            // SAFETY: this is the copy, and both lists hold C strings and end in null.
            0 => unsafe {
                libc::_exit(become_program(
                    parent,
                    descriptors,
                    &arguments,
                    &environment,
                ))
            },
            id => Pid::from_raw(id as i32),
        };
        match wait(id) {
            Ok(WaitStatus::Stopped(..)) => {}
            Ok(WaitStatus::Exited(_, code)) if code >= FIRST_STEP_CODE => {
                return Err(LaunchError::Forbidden(
                    STEPS[(code - FIRST_STEP_CODE) as usize],
                ));
            }
            Ok(WaitStatus::Exited(_, code)) => {
                return Err(LaunchError::Exec(Errno::from_raw(code)));
            }
            _ => return Err(LaunchError::Forbidden(STEPS[4])),
        }
        let process = Self(Tracee {
            thread: id,
            process: id,
        });
        let registers = process.prepare();
        let registers = registers
            .map_err(|_| LaunchError::Forbidden("control it with ptrace(2) and seccomp(2)"))?;
        Ok((process, registers))
    }

    /// A copy of the process of `parent`, or another process in the same memory.
    pub(crate) fn fork(
        parent: Tracee,
        registers: &Registers,
        shares_memory: bool,
    ) -> Result<Self, Lost> {
        let memory = if shares_memory { libc::CLONE_VM } else { 0 };
        let child = Self(parent.clone(registers, libc::CLONE_PARENT | libc::SIGCHLD | memory)?);
        succeeded(child.0.call(registers, libc::SYS_setpgid, &[0, 0])?)?;
        child.0.start_ticks(registers)?;
        Ok(child)
    }

    pub(crate) fn first_thread(&self) -> Tracee {
        self.0
    }

    /// Maps the shared pages, and turns on the filter and the ticks.
    fn prepare(&self) -> Result<Registers, Lost> {
        let (tracee, id) = (self.0, self.0.thread);
        let options = Options::PTRACE_O_EXITKILL
            | Options::PTRACE_O_TRACESECCOMP
            | Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACEFORK;
        ptrace::setoptions(id, options)?;
        let registers = ptrace::getregs(id)?;
        let map = |gate, address: u64, length, access: i32| {
            let flags = (libc::MAP_SHARED | libc::MAP_FIXED) as u64;
            let arguments = [
                address,
                length,
                access as u64,
                flags,
                PAGE_DESCRIPTOR as u64,
                address - VDSO_ADDRESS,
            ];
            Ok::<_, Lost>(succeeded(tracee.call_at(
                gate,
                &registers,
                libc::SYS_mmap,
                &arguments,
            )?)?)
        };

        // Until the real gate is mapped, `syscall; int3` stands at the entry point.
        let entry = std::ptr::without_provenance_mut(registers.rip as usize);
        let first_word = ptrace::read(id, entry)?;
        ptrace::write(id, entry, 0xcc_05_0f)?;
        map(
            registers.rip,
            VDSO_ADDRESS,
            PAGE_BYTES,
            libc::PROT_READ | libc::PROT_EXEC,
        )?;
        map(
            registers.rip,
            CLOCK_ADDRESS,
            SHARED_BYTES - PAGE_BYTES,
            libc::PROT_READ | libc::PROT_WRITE,
        )?;
        ptrace::write(id, entry, first_word)?;

        let instructions = filter::instructions();
        let program = [
            &[instructions.len() as u64, SCRATCH_ADDRESS + 16],
            &instructions[..],
        ]
        .concat();
        tracee.memory().write_many(SCRATCH_ADDRESS, &program)?;
        // Without the flag, older kernels turn on a slow defence that only a sandbox needs.
        let arguments = [
            libc::SECCOMP_SET_MODE_FILTER.into(),
            libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
            SCRATCH_ADDRESS,
        ];
        succeeded(tracee.call(&registers, libc::SYS_seccomp, &arguments)?)?;
        tracee.start_ticks(&registers)?;
        Ok(registers)
    }
}

impl Drop for RealProcess {
    fn drop(&mut self) {
        // If it was killed from outside and has been waited for, its id may be another's by now.
        let peek = WaitPidFlag::WEXITED
            | WaitPidFlag::WNOHANG
            | WaitPidFlag::WNOWAIT
            | WaitPidFlag::__WALL;
        if waitid(Id::Pid(self.0.process), peek).is_ok()
            && kill(self.0.process, Signal::SIGKILL).is_ok()
        {
            while wait(self.0.group()).is_ok() {}
        }
    }
}

/// Turns a fresh fork into a traced program. It returns only on failure, with the code to exit with.
///
/// # Safety
/// The process is a fork with no other use, and both lists hold C strings and end in null.
unsafe fn become_program(
    parent: Pid,
    descriptors: [i32; 2],
    arguments: &[*const c_char],
    environment: &[*const c_char],
) -> i32 {
    let limit = |bytes| libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    let (one, zero): (libc::c_ulong, libc::c_ulong) = (1, 0);
    // SAFETY: these calls read only their arguments, and nothing else uses the descriptors.
    unsafe {
        // Copies first, in case one of the two is where the other must go.
        let [page, executable] =
            descriptors.map(|number| libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 2));
        let steps: [&dyn Fn() -> bool; STEPS.len()] = [
            &|| {
                libc::setpgid(0, 0) == 0
                    && libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) == 0
                    && libc::getppid() == parent.as_raw()
                    && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, one, zero, zero, zero) == 0
                    && libc::syscall(
                        libc::SYS_rt_sigprocmask,
                        libc::SIG_SETMASK,
                        &zero,
                        zero,
                        8_usize,
                    ) == 0
                    && libc::dup2(page, PAGE_DESCRIPTOR) != -1
                    && libc::dup3(executable, EXECUTABLE_DESCRIPTOR, libc::O_CLOEXEC) != -1
            },
            &|| libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong) != -1,
            // The limit decides where libraries are mapped.
            &|| libc::setrlimit(libc::RLIMIT_STACK, &limit(STACK_BYTES)) == 0,
            &|| libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV as libc::c_ulong) == 0,
            &|| ptrace::traceme().is_ok(),
        ];
        if let Some(failed) = steps.iter().position(|step| !step()) {
            return FIRST_STEP_CODE + failed as i32;
        }
        // Kernels before 5.9 lack this, and the program cannot reach what stays open.
        libc::syscall(libc::SYS_close_range, 2_usize, u32::MAX as usize, zero);
        let (arguments, environment) = (arguments.as_ptr(), environment.as_ptr());
        launching(|| {
            libc::syscall(
                libc::SYS_execveat,
                EXECUTABLE_DESCRIPTOR,
                c"".as_ptr(),
                arguments,
                environment,
                libc::AT_EMPTY_PATH,
            )
        });
    }
    Errno::last_raw()
}
