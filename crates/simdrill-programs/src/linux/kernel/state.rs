//! The kernel's state, and the small things that every call needs of it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};

use simdrill::{Node, Rng};

use super::process::{self, Pid, Process, Tid};
use super::wait;
use crate::linux::files::{Object, OpenFile};
use crate::linux::fs::{FileSystem, Inode, Kind, Volume};
use crate::linux::objects::{Network, Timer, UnixSocket, Watched};
use crate::linux::site::Site;
use crate::linux::trace::{Memory, SharedPage};

/// What the monotonic clock reads when a run begins. Some runtimes take 0 to mean "never".
pub(crate) const UPTIME_AT_START: u64 = 1_000_000_000_000;

pub(crate) type Answer = wait::Answer<Kernel>;
pub(crate) type Halt = wait::Halt<Kernel>;
pub(crate) type Wait = wait::Wait<Kernel>;
pub(crate) type Thread = process::Thread<Kernel>;

pub(crate) struct Kernel {
    pub(crate) node: Node,
    pub(crate) site: Rc<Site>,
    pub(crate) network: Rc<Network>,
    pub(crate) threads: BTreeMap<Tid, Box<Thread>>,
    pub(crate) processes: BTreeMap<Pid, Process>,
    /// The thread whose call is being made.
    pub(crate) current: Tid,
    /// Monotonic nanoseconds, as programs read them.
    pub(crate) now: u64,
    pub(crate) wall_offset: i64,
    pub(crate) entropy: Rng,
    pub(crate) timer_files: Vec<Weak<Timer>>,
    pub(crate) abstract_sockets: BTreeMap<Vec<u8>, Weak<UnixSocket>>,
    pub(crate) segments: BTreeMap<i32, Segment>,
    /// Whether something has changed for which a thread may be waiting.
    pub(crate) has_news: bool,
    /// How the first process ended, as `wait` would give it.
    pub(crate) ending: Option<i32>,
    pub(crate) page: SharedPage,
    pub(crate) order: Rng,
    pub(super) first_process: Pid,
    pub(super) last_id: Pid,
    /// No thread runs before this, since the last one's turn takes time.
    pub(crate) busy_until: u64,
    /// The processes that end once the present call is done, each with its status.
    pub(super) doomed: Vec<(Pid, i32)>,
    said: BTreeSet<String>,
}

/// System V shared memory.
pub(crate) struct Segment {
    /// `IPC_PRIVATE` once it has been removed.
    pub(crate) key: i32,
    pub(crate) inode: Rc<Inode>,
}

impl Kernel {
    pub(crate) fn new(
        node: &Node,
        site: &Rc<Site>,
        network: &Rc<Network>,
    ) -> std::io::Result<Self> {
        let rng = node.rng();
        Ok(Self {
            node: node.clone(),
            site: site.clone(),
            network: network.clone(),
            threads: BTreeMap::new(),
            processes: BTreeMap::new(),
            current: 0,
            now: 0,
            wall_offset: 0,
            entropy: rng.fork("program entropy"),
            timer_files: Vec::new(),
            abstract_sockets: BTreeMap::new(),
            segments: BTreeMap::new(),
            has_news: false,
            ending: None,
            page: SharedPage::new()?,
            order: rng.fork("thread order"),
            first_process: 0,
            // A process id that was left in a file before a crash then names no living process.
            last_id: 99 + 1_000 * (node.incarnation() % 1_000) as i32,
            busy_until: 0,
            doomed: Vec::new(),
            said: BTreeSet::new(),
        })
    }

    pub(crate) fn thread(&self) -> &Thread {
        &self.threads[&self.current]
    }

    pub(crate) fn thread_mut(&mut self) -> &mut Thread {
        self.threads
            .get_mut(&self.current)
            .expect("the calling thread lives")
    }

    pub(crate) fn pid(&self) -> Pid {
        self.thread().pid
    }

    pub(crate) fn process(&self) -> &Process {
        &self.processes[&self.pid()]
    }

    pub(crate) fn process_mut(&mut self) -> &mut Process {
        let pid = self.pid();
        self.processes
            .get_mut(&pid)
            .expect("a thread has a process")
    }

    pub(crate) fn memory(&self) -> Memory {
        self.thread().tracee.memory()
    }

    pub(crate) fn fs(&self) -> &FileSystem {
        &self.site.fs
    }

    pub(crate) fn wall_now(&self) -> u64 {
        self.now.saturating_add_signed(self.wall_offset)
    }

    pub(crate) fn file(&self, descriptor: i32) -> nix::Result<Rc<OpenFile>> {
        self.process().descriptors.get(descriptor).cloned()
    }

    pub(crate) fn open_file(
        &self,
        inode: Rc<Inode>,
        name: Vec<u8>,
        flags: i32,
        object: Object,
    ) -> Rc<OpenFile> {
        let number = self.fs().next_number();
        Rc::new(OpenFile {
            number,
            inode,
            name,
            flags: (flags & !libc::O_CLOEXEC).into(),
            object,
        })
    }

    /// Gives `file` a descriptor, which closes on exec if `flags` says so.
    pub(crate) fn install(&mut self, file: Rc<OpenFile>, flags: i32) -> Answer {
        Ok(self
            .process_mut()
            .descriptors
            .add(file, 0, flags & libc::O_CLOEXEC != 0)? as u64)
    }

    /// Opens something that has no path, such as a socket, for reading and writing.
    pub(crate) fn install_unnamed(
        &mut self,
        label: &str,
        kind: Kind,
        object: Object,
        flags: i32,
    ) -> Answer {
        let inode = self
            .fs()
            .create(Volume::Memory, kind, 0o600, self.wall_now());
        let name = match inode.kind {
            Kind::Anonymous => format!("anon_inode:[{label}]"),
            _ => format!("{label}:[{}]", inode.number),
        };
        let file = self.open_file(
            inode,
            name.into(),
            libc::O_RDWR | flags & libc::O_NONBLOCK,
            object,
        );
        self.install(file, flags)
    }

    pub(crate) fn random_bytes(&self, count: usize) -> Vec<u8> {
        let words = std::iter::repeat_with(|| self.entropy.next_u64().to_le_bytes());
        words.flatten().take(count).collect()
    }

    /// Puts a line in the timeline, the first time in this incarnation.
    pub(crate) fn say_once(&mut self, text: String) {
        if !self.said.contains(&text) {
            self.node.log(&text);
            self.said.insert(text);
        }
    }

    /// Names in the report something that the program asked for and did not get.
    pub(crate) fn unsupported(&mut self, what: &str, errno: nix::errno::Errno) -> Halt {
        self.warn(format!(
            "{} asked for {what}, which is not simulated, and got {errno:?}",
            self.node.name()
        ));
        errno.into()
    }

    pub(crate) fn warn(&mut self, text: String) {
        simdrill::driver::warn(&self.node, &text);
    }

    /// When the present call gives up: `timeout` after its first try.
    pub(crate) fn deadline_after(&mut self, timeout: Option<u64>) -> Option<u64> {
        let now = self.now;
        let began = *self.thread_mut().attempt.began.get_or_insert(now);
        timeout.map(|timeout| began.saturating_add(timeout))
    }

    pub(crate) fn has_passed(&self, deadline: Option<u64>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.now)
    }

    /// The monotonic time at which a clock reads `time`, unless the wall clock jumps first.
    pub(crate) fn monotonic_at(&self, time: u64, is_wall: bool) -> u64 {
        if is_wall {
            time.saturating_add_signed(-self.wall_offset)
        } else {
            time
        }
    }

    /// A wait for any of the files to have one of its events.
    pub(crate) fn wait_for_files(&self, files: Vec<(Rc<OpenFile>, i32)>) -> Wait {
        let pid = self.pid();
        Wait::until(move |kernel| {
            let signals = kernel.processes[&pid].signals();
            files
                .iter()
                .any(|(file, interest)| file.readiness(signals).among(*interest) != 0)
        })
    }
}
