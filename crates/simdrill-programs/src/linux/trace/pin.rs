//! Keeps a supervisor and its programs on one core. They take turns, and a turn that has to wake
//! another core costs several times as much.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::sync::{Mutex, PoisonError};

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// How many of this process's threads are pinned to each core.
static LOADS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

thread_local! {
    static CURRENT: RefCell<Weak<Pinned>> = const { RefCell::new(Weak::new()) };
}

/// The thread may use its other cores again once this is dropped.
pub(crate) struct Pinned {
    core: usize,
    allowed: CpuSet,
}

impl Pinned {
    /// Pins this thread, unless that is forbidden, which costs only speed.
    pub(crate) fn this_thread() -> Option<Rc<Self>> {
        CURRENT.with_borrow(Weak::upgrade).or_else(|| {
            let pinned = Rc::new(Self::to_least_used_core()?);
            CURRENT.set(Rc::downgrade(&pinned));
            Some(pinned)
        })
    }

    fn to_least_used_core() -> Option<Self> {
        let allowed = sched_getaffinity(THIS_THREAD).ok()?;
        // The kernel knows of other processes, so its choice settles a tie.
        let current = sched_getcpu().ok()?;
        let mut loads = LOADS.lock().unwrap_or_else(PoisonError::into_inner);
        let core = (0..CpuSet::count())
            .filter(|&core| allowed.is_set(core) == Ok(true))
            .min_by_key(|core| (loads.get(core).copied().unwrap_or(0), *core != current))?;
        let mut only = CpuSet::new();
        only.set(core).ok()?;
        sched_setaffinity(THIS_THREAD, &only).ok()?;
        *loads.entry(core).or_default() += 1;
        Some(Self { core, allowed })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _ = sched_setaffinity(THIS_THREAD, &self.allowed);
        let mut loads = LOADS.lock().unwrap_or_else(PoisonError::into_inner);
        *loads.entry(self.core).or_insert(1) -= 1;
    }
}
