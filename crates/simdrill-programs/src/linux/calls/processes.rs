//! The calls that run programs, wait for children, and set up a thread or process.

use std::ffi::CString;

use nix::errno::Errno;

use crate::linux::kernel::{Answer, Halt, Kernel, Pid, Process, Signal, Wait};
use crate::linux::trace::{LaunchError, Lost};

const ARGUMENT_BYTES_MAX: usize = 128 << 10;
const ARGUMENTS_BYTES_MAX: usize = 2 << 20;
/// The first address that is not a program's.
const ADDRESS_END: u64 = 0x7fff_ffff_f000;
const ARCH_SET_GS: i32 = 0x1001;
const ARCH_SET_FS: i32 = 0x1002;
const ARCH_GET_FS: i32 = 0x1003;
const ARCH_GET_GS: i32 = 0x1004;

impl Kernel {
    pub(super) fn execute(
        &mut self,
        at: i32,
        path: u64,
        arguments: u64,
        environment: u64,
        flags: i32,
    ) -> Answer {
        let inode = self.inode_at(at, path, flags)?;
        let mut path = self.read_path(path)?;
        if at != libc::AT_FDCWD && !path.starts_with(b"/") {
            let separator = if path.is_empty() { "" } else { "/" };
            path.splice(..0, format!("/dev/fd/{at}{separator}").into_bytes());
        }
        let (arguments, environment) = (self.read_texts(arguments)?, self.read_texts(environment)?);
        Err(
            match self.exec(self.pid(), inode, path, arguments, environment) {
                Ok(()) => Halt::NoReturn,
                Err(LaunchError::Exec(errno)) => errno.into(),
                // It was allowed for the first process, so the machine has run short.
                Err(LaunchError::Forbidden(_)) => Lost(Errno::EAGAIN).into(),
            },
        )
    }

    pub(super) fn wait_for_status(
        &mut self,
        who: Pid,
        place: u64,
        options: i32,
        usage: u64,
    ) -> Answer {
        let who = if who == 0 { -self.process().group } else { who };
        let Some((pid, status)) = self.ended_child(who, options, usage)? else {
            return Ok(0);
        };
        self.memory().write_optional(place, &status)?;
        Ok(pid as u64)
    }

    pub(super) fn wait_for_info(
        &mut self,
        kind: u32,
        id: Pid,
        place: u64,
        options: i32,
        usage: u64,
    ) -> Answer {
        let who = match kind {
            libc::P_ALL => -1,
            libc::P_PID if id > 0 => id,
            libc::P_PGID if id == 0 => -self.process().group,
            libc::P_PGID if id > 0 => -id,
            _ => return Err(Errno::EINVAL.into()),
        };
        let ended = self.ended_child(who, options, usage)?;
        let info = ended.map_or([0; 16], |(pid, status)| {
            Signal::of_child(pid, status).info()
        });
        self.memory().write_optional(place, &info)?;
        Ok(0)
    }

    pub(super) fn set_exit_futex(&mut self, address: u64) -> Answer {
        self.thread_mut().exit_futex = address;
        Ok(self.current as u64)
    }

    /// The caller's own for 0.
    pub(super) fn named_process(&mut self, pid: Pid) -> Result<&mut Process, Errno> {
        let pid = if pid == 0 { self.pid() } else { pid };
        self.processes.get_mut(&pid).ok_or(Errno::ESRCH)
    }

    pub(super) fn set_group(&mut self, pid: Pid, group: Pid) -> Answer {
        let pid = if pid == 0 { self.pid() } else { pid };
        self.named_process(pid)?.group = if group == 0 { pid } else { group };
        Ok(0)
    }

    pub(super) fn start_session(&mut self) -> Answer {
        let pid = self.pid();
        let process = self.process_mut();
        if process.group == pid {
            return Err(Errno::EPERM.into());
        }
        (process.group, process.session) = (pid, pid);
        Ok(pid as u64)
    }

    pub(super) fn control_processor(&mut self, code: i32, value: u64) -> Answer {
        let registers = self.thread().registers;
        match code {
            ARCH_SET_FS | ARCH_SET_GS if value >= ADDRESS_END => return Err(Errno::EPERM.into()),
            ARCH_SET_FS => self.thread_mut().registers.fs_base = value,
            ARCH_SET_GS => self.thread_mut().registers.gs_base = value,
            ARCH_GET_FS => self.memory().write(value, &registers.fs_base)?,
            ARCH_GET_GS => self.memory().write(value, &registers.gs_base)?,
            // The rest ask for features that only some processors have.
            _ => return Err(Errno::EINVAL.into()),
        }
        Ok(0)
    }

    pub(super) fn control_process(&mut self, option: i32, value: u64) -> Answer {
        use libc::*;
        match option {
            PR_SET_NAME => {
                let byte = |offset| {
                    self.memory()
                        .read::<u8>(value.wrapping_add(offset))
                        .ok()
                        .filter(|&byte| byte != 0)
                };
                self.thread_mut().name = (0..15).map_while(byte).collect();
            }
            PR_GET_NAME => self
                .memory()
                .write_many(value, &[&self.thread().name[..], b"\0"].concat())?,
            PR_SET_PDEATHSIG if value <= 64 => self.process_mut().orphan_signal = value as i32,
            PR_GET_PDEATHSIG => self.memory().write(value, &self.process().orphan_signal)?,
            PR_GET_DUMPABLE => return Ok(1),
            PR_SET_DUMPABLE | PR_SET_KEEPCAPS | PR_GET_KEEPCAPS | PR_CAPBSET_READ
            | PR_GET_SECUREBITS | PR_CAP_AMBIENT | PR_SET_NO_NEW_PRIVS | PR_GET_NO_NEW_PRIVS
            | PR_SET_TIMERSLACK | PR_SET_THP_DISABLE | PR_GET_THP_DISABLE | PR_SET_PTRACER
            | PR_SET_VMA => {}
            _ => return Err(self.unsupported(&format!("prctl option {option}"), Errno::EINVAL)),
        }
        Ok(0)
    }

    /// `who` is a process, -1 for any, or a negated group. Nothing if the caller will not wait.
    fn ended_child(
        &mut self,
        who: Pid,
        options: i32,
        usage: u64,
    ) -> Result<Option<(Pid, i32)>, Halt> {
        let parent = self.pid();
        // Nothing if there is no such child, and otherwise the first that has ended, if any has.
        let search = move |kernel: &Kernel| {
            let is_meant = |(pid, child): &(&Pid, &Process)| {
                child.parent == parent
                    && (who == -1 || who == **pid || who == child.group.wrapping_neg())
            };
            let mut children = kernel.processes.iter().filter(is_meant).peekable();
            children.peek()?;
            Some(children.find_map(|(pid, child)| Some((*pid, child.status?))))
        };
        let ended = search(self).ok_or(Errno::ECHILD)?;
        match ended {
            Some((pid, _)) if options & libc::WNOWAIT == 0 => drop(self.processes.remove(&pid)),
            None if options & libc::WNOHANG == 0 => {
                return Err(Wait::until(move |kernel| search(kernel) != Some(None))
                    .restarting()
                    .into());
            }
            _ => {}
        }
        self.memory().write_optional(usage, &[0_u64; 18])?;
        Ok(ended)
    }

    fn read_texts(&self, list: u64) -> Result<Vec<CString>, Errno> {
        let (mut texts, mut bytes) = (Vec::new(), 0);
        while list != 0
            && let pointer @ 1.. = self
                .memory()
                .read::<u64>(list.wrapping_add(8 * texts.len() as u64))?
        {
            let text = self.memory().read_text(pointer, ARGUMENT_BYTES_MAX);
            let text = text.map_err(|errno| {
                if errno == Errno::EFAULT {
                    errno
                } else {
                    Errno::E2BIG
                }
            })?;
            bytes += text.len() + 9;
            if bytes > ARGUMENTS_BYTES_MAX {
                return Err(Errno::E2BIG);
            }
            texts.push(CString::new(text).expect("it was read up to its zero byte"));
        }
        Ok(texts)
    }
}
