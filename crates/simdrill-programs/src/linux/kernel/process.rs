//! Processes and threads, as programs know them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::signal::{Action, Signal, SignalStack, bit};
use super::wait::{Sequel, Wait};
use crate::linux::files::Descriptors;
use crate::linux::fs::Inode;
use crate::linux::objects::{Signals, Timer};
use crate::linux::trace::{RealProcess, Registers, Tracee};

pub(crate) type Pid = i32;
pub(crate) type Tid = i32;

/// The parent of the first process and of orphans, which stands for `init`.
pub(super) const NO_PARENT: Pid = 1;
/// The id under which a process keeps the timer of `alarm` and `setitimer`.
pub(crate) const ALARM_TIMER: i32 = -1;
const DESCRIPTORS_MAX: u64 = 65_536;

pub(crate) struct Process {
    /// None once it has ended.
    pub(super) real: Option<RealProcess>,
    /// What `wait` will give, once it has ended.
    pub(crate) status: Option<i32>,
    pub(crate) parent: Pid,
    pub(crate) group: Pid,
    pub(crate) session: Pid,
    pub(crate) descriptors: Descriptors,
    pub(crate) pending: Vec<Signal>,
    pub(crate) signals_received: u64,
    pub(crate) is_stopped: bool,
    /// What it is sent when its parent ends, or 0.
    pub(crate) orphan_signal: i32,
    pub(crate) timers: BTreeMap<i32, SignalTimer>,
    /// The virtual time that its calls have cost.
    pub(crate) cpu_nanos: u64,
    /// Names its address space, which a child of `vfork` shares.
    pub(crate) memory: u64,
    pub(crate) heritage: Heritage,
}

/// What a child gets a copy of.
#[derive(Clone)]
pub(crate) struct Heritage {
    pub(crate) directory: Rc<Inode>,
    pub(crate) umask: u32,
    /// By signal. One that is missing has its default action.
    pub(crate) actions: BTreeMap<i32, Action>,
    pub(crate) limits: BTreeMap<u32, [u64; 2]>,
    pub(crate) executable: Rc<Executable>,
}

#[derive(Default)]
pub(crate) struct Executable {
    pub(super) path: Vec<u8>,
    pub(super) inode: Option<Rc<Inode>>,
    /// Each with its zero byte.
    pub(super) arguments: Vec<u8>,
    pub(super) environment: Vec<u8>,
    pub(super) auxiliary: Vec<u8>,
    pub(super) stack_start: u64,
}

pub(crate) struct SignalTimer {
    pub(crate) timer: Timer,
    pub(crate) signal: Option<Signal>,
    pub(crate) thread: Option<Tid>,
}

pub(crate) struct Thread<K> {
    pub(crate) pid: Pid,
    pub(crate) tracee: Tracee,
    /// The real thread gets them when it next runs.
    pub(crate) registers: Registers,
    pub(crate) state: State<K>,
    pub(crate) attempt: Attempt,
    /// It does not run before this, because it is at the disk or has been polling.
    pub(crate) not_before: u64,
    /// The number of the last call that it finished.
    pub(crate) last_call: u64,
    /// How many calls in a row have achieved nothing.
    pub(crate) idle_calls: u32,
    /// The period of the loop in which it was last stopped, and how many turns in a row ended so.
    pub(crate) spin: Option<(usize, u32)>,
    pub(crate) name: Vec<u8>,
    pub(crate) mask: u64,
    /// The mask to go back to after a call that has its own.
    pub(crate) saved_mask: Option<u64>,
    pub(crate) pending: Vec<Signal>,
    pub(crate) signal_stack: SignalStack,
    /// The futex that is cleared and woken when it ends.
    pub(crate) exit_futex: u64,
}

pub(crate) enum State<K> {
    /// Stopped at a call that is yet to be made, or made again.
    Calling,
    Waiting(Wait<K>),
    Finishing(Sequel<K>),
    /// Ready to run its own code.
    Returning,
}

/// What a call keeps between its tries.
#[derive(Default)]
pub(crate) struct Attempt {
    pub(crate) began: Option<u64>,
    /// The bytes that it has moved.
    pub(crate) done: u64,
    /// A hash of what it has put out, for the digest.
    pub(crate) digest: u64,
}

impl Process {
    pub(super) fn first(pid: Pid, directory: Rc<Inode>) -> Self {
        let heritage = Heritage {
            directory,
            umask: 0o022,
            actions: BTreeMap::new(),
            limits: BTreeMap::from([
                (libc::RLIMIT_NOFILE, [DESCRIPTORS_MAX; 2]),
                (
                    libc::RLIMIT_STACK,
                    [crate::linux::trace::STACK_BYTES, libc::RLIM_INFINITY],
                ),
                (libc::RLIMIT_CORE, [0, libc::RLIM_INFINITY]),
            ]),
            executable: Rc::default(),
        };
        Self::new(
            NO_PARENT,
            [pid; 2],
            Descriptors::new(pid, DESCRIPTORS_MAX),
            heritage,
        )
    }

    pub(super) fn child(&self, own_pid: Pid, child_pid: Pid) -> Self {
        let descriptors = self.descriptors.inherited_by(child_pid);
        Self::new(
            own_pid,
            [self.group, self.session],
            descriptors,
            self.heritage.clone(),
        )
    }

    pub(crate) fn action(&self, signal: i32) -> Action {
        self.heritage
            .actions
            .get(&signal)
            .copied()
            .unwrap_or_default()
    }

    pub(crate) fn signals(&self) -> Signals {
        let pending = self
            .pending
            .iter()
            .fold(0, |mask, signal| mask | bit(signal.number));
        Signals {
            pending,
            received: self.signals_received,
        }
    }

    fn new(
        parent: Pid,
        [group, session]: [Pid; 2],
        descriptors: Descriptors,
        heritage: Heritage,
    ) -> Self {
        Self {
            real: None,
            status: None,
            parent,
            group,
            session,
            descriptors,
            pending: Vec::new(),
            signals_received: 0,
            is_stopped: false,
            orphan_signal: 0,
            timers: BTreeMap::new(),
            cpu_nanos: 0,
            memory: 0,
            heritage,
        }
    }
}

impl<K> Thread<K> {
    pub(super) fn new(
        pid: Pid,
        tracee: Tracee,
        registers: Registers,
        name: &[u8],
        mask: u64,
    ) -> Box<Self> {
        Box::new(Self {
            pid,
            tracee,
            registers,
            state: State::Returning,
            attempt: Attempt::default(),
            not_before: 0,
            last_call: u64::MAX,
            idle_calls: 0,
            spin: None,
            name: name[..name.len().min(15)].to_vec(),
            mask,
            saved_mask: None,
            pending: Vec::new(),
            signal_stack: SignalStack::default(),
            exit_futex: 0,
        })
    }

    pub(crate) fn arguments(&self) -> [u64; 6] {
        let Registers {
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..
        } = self.registers;
        [rdi, rsi, rdx, r10, r8, r9]
    }

    /// Has it try its call again, if it is in a wait that can be interrupted.
    pub(crate) fn rouse(&mut self) {
        if matches!(self.state, State::Waiting(Wait { is_firm: false, .. })) {
            self.state = State::Calling;
        }
    }
}
