//! Runs an executable in a process. The real process is a new one, and takes the old one's place.

use std::ffi::CString;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use nix::errno::Errno;

use super::process::{ALARM_TIMER, Executable, Pid};
use super::state::{Kernel, Thread};
use crate::linux::executables;
use crate::linux::facts::USER_ID;
use crate::linux::fs::{Inode, Kind};
use crate::linux::trace::{LaunchError, Memory, RealProcess, VDSO_ADDRESS};

/// Linux reads this much of a file to learn how to run it, through this many scripts.
const HEAD_BYTES: usize = 256;
const INTERPRETERS_MAX: usize = 4;
/// Enough for a signal's frame, whatever the processor.
const SIGNAL_STACK_BYTES_MIN: u64 = 3_632;

impl Kernel {
    /// `path` is what the caller named `inode` by.
    pub(crate) fn exec(
        &mut self,
        pid: Pid,
        mut inode: Rc<Inode>,
        mut path: Vec<u8>,
        mut arguments: Vec<CString>,
        environment: Vec<CString>,
    ) -> Result<(), LaunchError> {
        let called = path.clone();
        let directory = self.processes[&pid].heritage.directory.clone();
        arguments.resize(arguments.len().max(1), CString::default());
        for _ in 0..=INTERPRETERS_MAX {
            if inode.format() != libc::S_IFREG || inode.permissions.get() & 0o111 == 0 {
                return Err(LaunchError::Exec(Errno::EACCES));
            }
            let file = self
                .fs()
                .real_file(&inode, false)
                .map_err(|_| LaunchError::Exec(Errno::EACCES))?;
            let canonical = self
                .canonical_path(&directory, &path)
                .unwrap_or_else(|| path.clone());
            if let Kind::MachineFile { path: real, .. } = &inode.kind {
                let hash = executables::hash_of(real).map_err(|_| LaunchError::Exec(Errno::EIO))?;
                let seen_at = String::from_utf8_lossy(&canonical);
                simdrill::driver::depends_on(&self.site.control, &seen_at, hash);
            }
            let mut head = vec![0; HEAD_BYTES.min(inode.length() as usize)];
            file.read_exact_at(&mut head, 0)
                .map_err(|_| LaunchError::Exec(Errno::EIO))?;
            if let Some(words) = interpreter(&head) {
                let script = CString::new(path).expect("a path has no zero byte");
                path = words[0].as_bytes().to_vec();
                inode = self
                    .resolve_from(&directory, &path, true)
                    .map_err(LaunchError::Exec)?;
                arguments.splice(..1, words.into_iter().chain([script]));
                continue;
            }
            if !head.starts_with(b"\x7fELF\x02")
                || head.get(18..20) != Some(&libc::EM_X86_64.to_le_bytes())
            {
                return Err(LaunchError::Exec(Errno::ENOEXEC));
            }
            let (real, mut registers) =
                RealProcess::launch(&file, &arguments, &environment, &self.page)?;
            let tracee = real.first_thread();
            let pointers = 1 + arguments.len() + 1 + environment.len() + 1;
            let stack = self.rewrite_stack(tracee.memory(), registers.rsp, pointers, &called);
            let (stack_start, auxiliary) = stack.map_err(LaunchError::Exec)?;
            registers.rsp = stack_start;

            let joined = |texts: &[CString]| {
                texts
                    .iter()
                    .flat_map(|text| text.as_bytes_with_nul())
                    .copied()
                    .collect()
            };
            let executable = Executable {
                path: canonical,
                inode: Some(inode),
                arguments: joined(&arguments),
                environment: joined(&environment),
                auxiliary,
                stack_start,
            };
            let name = called
                .rsplit(|&byte| byte == b'/')
                .next()
                .unwrap_or_default();
            let mut thread = Thread::new(pid, tracee, registers, name, 0);
            if let Some(caller) = self.threads.remove(&self.current) {
                (thread.mask, thread.pending) = (caller.mask, caller.pending);
            }
            self.replace_image(real, thread, executable);
            return Ok(());
        }
        Err(LaunchError::Exec(Errno::ELOOP))
    }

    fn replace_image(&mut self, real: RealProcess, thread: Box<Thread>, executable: Executable) {
        let (pid, memory) = (thread.pid, self.fs().next_number());
        self.threads.retain(|_, other| other.pid != pid);
        self.threads.insert(pid, thread);
        self.current = pid;
        let process = self.process_mut();
        (process.real, process.memory) = (Some(real), memory);
        process.descriptors.close_where(|slot| slot.closes_on_exec);
        process.timers.retain(|&id, _| id == ALARM_TIMER);
        process
            .heritage
            .actions
            .retain(|_, action| action.is_ignoring());
        process.heritage.executable = Rc::new(executable);
    }

    /// Replaces what the real kernel has told the program about itself and the machine. It gives
    /// the new stack pointer, and the auxiliary vector.
    fn rewrite_stack(
        &self,
        memory: Memory,
        start: u64,
        pointers: usize,
        path: &[u8],
    ) -> nix::Result<(u64, Vec<u8>)> {
        let mut words: Vec<u64> = memory.read_many(start, pointers)?;
        let path_address = start - path.len() as u64 - 1;
        memory.write_many(path_address, &[path, b"\0"].concat())?;
        for address in (start + 8 * pointers as u64..).step_by(16) {
            let [key, real]: [u64; 2] = memory.read(address)?;
            let value = match key {
                libc::AT_NULL => break,
                libc::AT_SYSINFO_EHDR => continue,
                libc::AT_UID | libc::AT_EUID | libc::AT_GID | libc::AT_EGID => USER_ID.into(),
                libc::AT_SECURE => 0,
                libc::AT_EXECFN => path_address,
                libc::AT_MINSIGSTKSZ => SIGNAL_STACK_BYTES_MIN,
                libc::AT_RANDOM => memory
                    .write_many(real, &self.random_bytes(16))
                    .map(|()| real)?,
                _ => real,
            };
            words.extend([key, value]);
        }
        words.extend([libc::AT_SYSINFO_EHDR, VDSO_ADDRESS, libc::AT_NULL, 0]);
        let start = (path_address - 8 * words.len() as u64) & !15;
        memory.write_many(start, &words)?;
        Ok((start, bytemuck::cast_slice(&words[pointers..]).to_vec()))
    }
}

/// The program on a script's first line and, as one word, whatever follows it there.
fn interpreter(head: &[u8]) -> Option<Vec<CString>> {
    let line = head
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n' || byte == 0)
        .next()?
        .trim_ascii();
    let words = line
        .splitn(2, u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let words: Vec<CString> = words
        .map(|word| CString::new(word.trim_ascii()).ok())
        .collect::<Option<_>>()?;
    Some(words).filter(|words| !words.is_empty())
}
