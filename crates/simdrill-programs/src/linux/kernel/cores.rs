//! Saves processes as core files, if a replay has asked for that.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::process::Pid;
use super::state::Kernel;
use crate::internal::{Core, Cores};
use crate::linux::fs::Kind;
use crate::linux::trace::Snapshot;

/// Those for which Linux too leaves a core.
const FATAL_SIGNALS: [i32; 8] = [
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGQUIT,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

impl Kernel {
    /// Processes change only in their turns, so before a turn they are as they were at any time
    /// since the last. The run therefore needs no event of its own for the chosen time.
    pub(crate) fn save_cores_if_due(&self) {
        if let Some(cores) = &self.site.cores
            && cores.at.is_some_and(|at| at <= self.site.control.now())
            && !std::mem::replace(&mut cores.progress().is_done, true)
        {
            self.save_all(cores);
        }
    }

    /// Before all processes end at once.
    pub(super) fn save_last_cores(&self) {
        self.save_cores_if_due();
        self.last_cores().inspect(|cores| self.save_all(cores));
    }

    /// Before a process ends with this status.
    pub(super) fn save_core_if_failing(&self, pid: Pid, status: i32) {
        let signal = status & 0x7f;
        if let Some(cores) = self.last_cores()
            && (FATAL_SIGNALS.contains(&signal) || pid == self.first_process && status != 0)
        {
            self.save(cores, pid, signal);
        }
    }

    /// When the node starts again.
    pub(super) fn discard_last_cores(&self) {
        let saved = self
            .last_cores()
            .map(|cores| std::mem::take(&mut cores.progress().saved));
        for core in saved.into_iter().flatten().flatten() {
            let _ = fs::remove_file(core.path);
        }
    }

    fn last_cores(&self) -> Option<&Cores> {
        self.site.cores.as_ref().filter(|cores| cores.at.is_none())
    }

    fn save_all(&self, cores: &Cores) {
        self.processes
            .keys()
            .for_each(|&pid| self.save(cores, pid, 0));
    }

    fn save(&self, cores: &Cores, pid: Pid, signal: i32) {
        let threads = self.threads.iter().filter(|(_, thread)| thread.pid == pid);
        let mut threads =
            Vec::from_iter(threads.map(|(&tid, thread)| (tid, thread.tracee, thread.registers)));
        if threads.is_empty() {
            return;
        }
        // The thread that ran last is the one that failed, if any did.
        threads.sort_by_key(|(tid, ..)| *tid != self.current);
        let executable = &self.processes[&pid].heritage.executable;
        let snapshot = Snapshot {
            process: pid,
            signal,
            threads,
            arguments: &executable.arguments,
            auxiliary: &executable.auxiliary,
        };
        let path = cores.folder.join(format!("{pid}.core"));
        let write = || {
            fs::create_dir_all(&cores.folder)?;
            snapshot.write(&File::create(&path)?)?;
            Ok(Core {
                executable: self.executable_for_debugger(pid, &path)?,
                path: path.clone(),
                process: pid,
                at: cores.at.unwrap_or_else(|| self.site.control.now()),
            })
        };
        cores.progress().saved.push(write());
    }

    /// One that is on the node's disk is copied beside the core.
    fn executable_for_debugger(&self, pid: Pid, core: &Path) -> io::Result<PathBuf> {
        let inode = self.processes[&pid].heritage.executable.inode.as_ref();
        let inode = inode.expect("a process with a thread has an executable");
        if let Kind::MachineFile { path, .. } = &inode.kind {
            return Ok(path.into());
        }
        let (copy, mut bytes) = (core.with_extension("exe"), vec![0; inode.length() as usize]);
        (self.fs().real_file(inode, false)?).read_exact_at(&mut bytes, 0)?;
        fs::write(&copy, bytes).map(|()| copy)
    }
}

/// A crash, or the end of the run.
impl Drop for Kernel {
    fn drop(&mut self) {
        self.save_last_cores();
    }
}
