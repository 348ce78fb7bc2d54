//! Threads and processes begin and end.

use std::ffi::CString;

use libc::{CLONE_FILES, CLONE_FS, CLONE_SIGHAND, CLONE_THREAD, CLONE_VM};
use nix::errno::Errno;

use super::process::{NO_PARENT, Pid, Process};
use super::signal::Signal;
use super::state::{Answer, Halt, Kernel, Thread, Wait};
use crate::linux::files::{Object, Stored};
use crate::linux::trace::{LaunchError, RealProcess};

const THREADS_MAX: usize = 4_096;
const THREAD_FLAGS: i32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
/// The flags that a thread and a process alike may have.
const FREE_FLAGS: i32 = libc::CSIGNAL
    | libc::CLONE_SYSVSEM
    | libc::CLONE_SETTLS
    | libc::CLONE_PARENT_SETTID
    | libc::CLONE_CHILD_SETTID
    | libc::CLONE_CHILD_CLEARTID
    | libc::CLONE_UNTRACED
    | libc::CLONE_DETACHED
    | libc::CLONE_IO
    | libc::CLONE_VFORK;

/// From a status of `wait`.
pub(crate) fn describe_ending(status: i32) -> String {
    match (
        status & 0x7f,
        nix::sys::signal::Signal::try_from(status & 0x7f),
    ) {
        (0, _) => format!("exited with code {}", status >> 8),
        (_, Ok(signal)) => format!("was killed by {signal}"),
        (number, _) => format!("was killed by signal {number}"),
    }
}

impl Kernel {
    /// Starts the first process, with no input, and its output going to the timeline.
    pub(crate) fn start(
        &mut self,
        path: &[u8],
        arguments: Vec<CString>,
        environment: Vec<CString>,
    ) -> Result<(), LaunchError> {
        self.discard_last_cores();
        let pid = self.next_id();
        let mut process = Process::first(pid, self.fs().disks[0].clone());
        for (number, (inode, flags)) in (0..).zip(self.site.standard_streams.iter().zip([
            libc::O_RDONLY,
            libc::O_WRONLY,
            libc::O_WRONLY,
        ])) {
            let name = if number == 0 {
                "/dev/null".to_owned()
            } else {
                format!("pipe:[{}]", inode.number)
            };
            let file = self.open_file(
                inode.clone(),
                name.into(),
                flags,
                Object::Stored(Stored::default()),
            );
            process
                .descriptors
                .put(number, file, false)
                .map_err(LaunchError::Exec)?;
        }
        let directory = process.heritage.directory.clone();
        self.processes.insert(pid, process);
        (self.first_process, self.current, self.ending) = (pid, pid, None);
        let inode = self
            .resolve_from(&directory, path, true)
            .map_err(LaunchError::Exec)?;
        self.exec(pid, inode, path.to_vec(), arguments, environment)
    }

    /// Ends every process at once, so that none hears of another's end.
    pub(crate) fn end_all(&mut self) {
        self.save_last_cores();
        self.threads.clear();
        self.processes.clear();
        self.doomed.clear();
    }

    /// Sends SIGTERM to the first process alone, as a container's runtime does.
    pub(crate) fn ask_to_stop(&mut self) {
        let signal = Signal::from_process(libc::SIGTERM, libc::SI_USER, 1, 0);
        self.post(self.first_process, None, signal);
        self.bury();
    }

    pub(crate) fn has_processes(&self) -> bool {
        !self.threads.is_empty()
    }

    pub(crate) fn clone_task(
        &mut self,
        flags: u64,
        stack: u64,
        parent_tid: u64,
        child_tid: u64,
        tls: u64,
    ) -> Answer {
        let has = |flag: i32| flags & flag as u64 != 0;
        let sharing = flags as i32 & !FREE_FLAGS;
        if ![0, CLONE_VM, THREAD_FLAGS].contains(&sharing) {
            return Err(
                self.unsupported(&format!("clone with the flags {sharing:#x}"), Errno::EINVAL)
            );
        }
        if self.threads.len() >= THREADS_MAX {
            return Err(self.unsupported("more than 4,096 threads", Errno::EAGAIN));
        }
        let (id, pid) = (self.next_id(), self.pid());
        let (parent, mut registers) = (self.thread().tracee, self.thread().registers);
        let tracee = if has(CLONE_THREAD) {
            parent.start_thread(&registers)?
        } else {
            let real = RealProcess::fork(parent, &registers, has(CLONE_VM))?;
            let tracee = real.first_thread();
            let mut child = self.process().child(pid, id);
            child.memory = if has(CLONE_VM) {
                self.process().memory
            } else {
                self.fs().next_number()
            };
            child.real = Some(real);
            self.processes.insert(id, child);
            tracee
        };
        registers.rax = 0;
        if stack != 0 {
            registers.rsp = stack;
        }
        if has(libc::CLONE_SETTLS) {
            registers.fs_base = tls;
        }
        let maker = self.thread();
        let mut thread = Thread::new(
            if has(CLONE_THREAD) { pid } else { id },
            tracee,
            registers,
            &maker.name,
            maker.mask,
        );
        if !has(CLONE_VM) || has(libc::CLONE_VFORK) {
            thread.signal_stack = maker.signal_stack;
        }
        if has(libc::CLONE_CHILD_CLEARTID) {
            thread.exit_futex = child_tid;
        }
        self.threads.insert(id, thread);
        // Linux too ignores a bad address here.
        for (flag, memory, address) in [
            (libc::CLONE_PARENT_SETTID, parent.memory(), parent_tid),
            (libc::CLONE_CHILD_SETTID, tracee.memory(), child_tid),
        ] {
            let _ = has(flag).then(|| memory.write(address, &id));
        }
        if has(libc::CLONE_VFORK) && !has(CLONE_THREAD) {
            let borrowed = self.processes[&id].memory;
            let is_borrowing =
                move |child: &Process| child.memory == borrowed && child.status.is_none();
            let wait =
                Wait::until(move |kernel| !kernel.processes.get(&id).is_some_and(is_borrowing));
            return Err(wait.firmly().then(move |_| Ok(id as u64)).into());
        }
        Ok(id as u64)
    }

    pub(crate) fn exit_thread(&mut self, code: i32) -> Answer {
        let (pid, futex) = (self.pid(), self.thread().exit_futex);
        if self
            .threads
            .values()
            .filter(|thread| thread.pid == pid)
            .count()
            == 1
        {
            return self.exit_process(code);
        }
        if futex != 0 && self.memory().write(futex, &0_u32).is_ok() {
            let key = self.futex_key(futex, true);
            self.wake_futex(key, u32::MAX, 1);
        }
        let thread = self
            .threads
            .remove(&self.current)
            .expect("the calling thread lives");
        self.redirect_signals(pid);
        thread.tracee.end_thread(&thread.registers)?;
        Err(Halt::NoReturn)
    }

    pub(crate) fn exit_process(&mut self, code: i32) -> Answer {
        self.doomed.push((self.pid(), (code & 0xff) << 8));
        Err(Halt::NoReturn)
    }

    /// Ends the processes that are doomed.
    pub(crate) fn bury(&mut self) {
        while !self.doomed.is_empty() {
            let (pid, status) = self.doomed.remove(0);
            self.save_core_if_failing(pid, status);
            self.end_process(pid, status);
        }
    }

    fn end_process(&mut self, pid: Pid, status: i32) {
        let Some(process) = self
            .processes
            .get_mut(&pid)
            .filter(|process| process.status.is_none())
        else {
            return;
        };
        (process.status, process.real, process.is_stopped) = (Some(status), None, false);
        process.descriptors.close_where(|_| true);
        process.timers.clear();
        let parent = process.parent;
        self.threads.retain(|_, thread| thread.pid != pid);
        self.has_news = true;
        if pid == self.first_process {
            self.ending = Some(status);
        } else if status != 0 && parent == NO_PARENT {
            self.warn(format!(
                "a process that {} left behind {}",
                self.node.name(),
                describe_ending(status)
            ));
        } else if status & 0x7f != 0 {
            self.node
                .log(format_args!("process {pid} {}", describe_ending(status)));
        }

        self.processes
            .retain(|_, child| child.parent != pid || child.status.is_none());
        let mut orphans = Vec::new();
        for (&id, child) in self
            .processes
            .iter_mut()
            .filter(|(_, child)| child.parent == pid)
        {
            child.parent = NO_PARENT;
            orphans.extend((child.orphan_signal != 0).then_some((id, child.orphan_signal)));
        }
        for (id, signal) in orphans {
            self.post(
                id,
                None,
                Signal::from_process(signal, libc::SI_USER, pid, 0),
            );
        }

        let action = self
            .processes
            .get(&parent)
            .map(|parent| parent.action(libc::SIGCHLD));
        if action.is_none_or(|action| action.is_ignoring() || action.has_flag(libc::SA_NOCLDWAIT)) {
            self.processes.remove(&pid);
        }
        self.post(parent, None, Signal::of_child(pid, status));
    }

    fn next_id(&mut self) -> Pid {
        self.last_id += 1;
        self.last_id
    }
}
