//! The threads of one incarnation, and the order in which they run.
//!
//! A turn runs them until all wait. Which ready thread goes next is drawn from the node's seed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use simdrill::{FailureKind, Node, Rng, driver};

use super::errno::Errno;
use super::fiber::Fiber;
use super::task_order::TaskOrder;
use super::unshared::Unshared;
use crate::thread::guard;
use crate::thread::lending::Lent;
use crate::thread::local::run_local;

/// How likely a thread is to lose its place at a call. Each incarnation draws one, since some races
/// need many switches and others need one thread to get far ahead.
const PREEMPTION_RATES: [f64; 3] = [0.5, 0.125, 0.02];
/// Threads that never all wait are stopped for a millisecond after this many steps: switches, and
/// polls of a task on any runtime but the node's own.
const STEPS_TO_REST: u32 = 50_000;
const REST: Duration = Duration::from_millis(1);
/// After so many rests on end, it is a livelock.
const RESTS_MAX: u32 = 40;
const WAITERS_SHOWN_MAX: usize = 8;

pub(crate) struct Threads {
    pub(super) node: Node,
    /// By the node's clock, as of the latest turn.
    pub(super) now: Cell<Duration>,
    /// In order of their numbers.
    living: RefCell<Vec<Rc<Thread>>>,
    started: Cell<u64>,
    bell: Arc<Unshared<RefCell<Bell>>>,
    order: Rng,
    preemption_rate: f64,
    pub(super) task_order: TaskOrder,
    /// In this turn.
    steps: Cell<u32>,
    /// It runs next, whatever would be drawn.
    heir: Cell<Option<u64>>,
    /// How many rests they have had since they all waited, and when the latest one ends.
    rests: Cell<(u32, Duration)>,
    /// How many have work that they have put off for a moment.
    loose_ends: Cell<usize>,
    pub(super) has_ended: Cell<bool>,
}

pub(crate) struct Thread {
    pub(super) fiber: Fiber,
    pub(super) owner: Rc<Threads>,
    pub(super) waker: Waker,
    pub(super) deadline: Cell<Option<Duration>>,
    /// It holds nothing of users' code on its stack, so it can still tidy up after a crash.
    is_parked: Cell<bool>,
    pub(crate) name: RefCell<Option<String>>,
    /// It waits at an address.
    pub(super) needs_another: Cell<bool>,
    signal: Arc<Signal>,
}

/// Counts as a loose end of the running thread's node until it is dropped.
pub(crate) struct LooseEnd(Rc<Threads>);

/// What a waker reaches.
struct Bell {
    ready: Vec<u64>,
    driver: Waker,
    is_between_turns: bool,
}

struct Signal {
    number: u64,
    is_ready: Unshared<Cell<bool>>,
    bell: Arc<Unshared<RefCell<Bell>>>,
}

run_local! {
    static RUNNING: RefCell<Option<Rc<Thread>>> = RefCell::new(None);
}

/// None on the simulator's own stack.
#[inline]
pub(crate) fn running() -> Option<Rc<Thread>> {
    RUNNING.with_borrow(Clone::clone)
}

/// Whether the running thread might have to give way. It is the quick test, for every call.
#[inline]
pub(super) fn has_rival() -> bool {
    let has_rival = |owner: &Threads| owner.has_ready() || owner.steps.get() >= STEPS_TO_REST;
    RUNNING.with_borrow(|thread| thread.as_ref().is_some_and(|one| has_rival(&one.owner)))
}

impl LooseEnd {
    pub(crate) fn new() -> Option<Self> {
        let owner = running()?.owner.clone();
        owner.loose_ends.update(|count| count + 1);
        Some(Self(owner))
    }
}

impl Drop for LooseEnd {
    fn drop(&mut self) {
        self.0.loose_ends.update(|count| count - 1);
    }
}

impl Threads {
    pub(super) fn new(node: &Node) -> Rc<Self> {
        let order = node.rng().fork("simdrill-tokio threads");
        Rc::new(Self {
            node: node.clone(),
            now: Cell::new(node.now()),
            living: RefCell::default(),
            started: Cell::new(0),
            bell: Arc::new(Unshared(RefCell::new(Bell {
                ready: Vec::new(),
                driver: Waker::noop().clone(),
                is_between_turns: false,
            }))),
            preemption_rate: *order.choose(&PREEMPTION_RATES),
            task_order: TaskOrder::new(order.fork("tasks")),
            order,
            steps: Cell::new(0),
            heir: Cell::new(None),
            rests: Cell::default(),
            loose_ends: Cell::new(0),
            has_ended: Cell::new(false),
        })
    }

    pub(crate) fn spawn(
        self: &Rc<Self>,
        stack_bytes: usize,
        body: impl FnOnce() + 'static,
    ) -> Result<Rc<Thread>, Errno> {
        let inherit = driver::bequeath(&self.node);
        let fiber = Fiber::new(stack_bytes, move || {
            inherit();
            body();
        })?;
        let number = self.started.replace(self.started.get() + 1);
        let signal = Arc::new(Signal {
            number,
            is_ready: Unshared::default(),
            bell: self.bell.clone(),
        });
        let thread = Rc::new(Thread {
            fiber,
            owner: self.clone(),
            waker: signal.clone().into(),
            deadline: Cell::new(None),
            is_parked: Cell::new(false),
            name: RefCell::new(None),
            needs_another: Cell::new(false),
            signal,
        });
        self.living.borrow_mut().push(thread.clone());
        thread.waker.wake_by_ref();
        Ok(thread)
    }

    #[inline]
    pub(crate) fn is_alive(&self) -> bool {
        !self.has_ended.get() && driver::is_living(&self.node)
    }

    /// From here to the end of the turn, a wake-up need not call for another turn.
    pub(crate) fn begin_turn(&self, now: Duration) {
        self.now.set(now);
        self.bell.borrow_mut().is_between_turns = false;
        for thread in self.living.borrow().iter() {
            if thread.deadline.get().is_some_and(|due| due <= now) {
                thread.waker.wake_by_ref();
            }
        }
    }

    #[inline]
    pub(crate) fn is_resting(&self) -> bool {
        self.now.get() < self.rests.get().1
    }

    /// Whether there is work that is only put off, for which the run's verdict must wait.
    #[inline]
    pub(crate) fn has_loose_ends(&self) -> bool {
        self.is_resting() || self.loose_ends.get() > 0
    }

    #[inline]
    pub(crate) fn has_ready(&self) -> bool {
        !self.bell.borrow_mut().ready.is_empty()
    }

    /// Runs them until all wait, or they need a rest.
    pub(crate) fn run(&self) {
        if self.is_resting() {
            return;
        }
        let _lent = self.lend_locals();
        self.steps.set(0);
        while self.count_step() {
            match self.next() {
                Some(thread) if self.is_alive() => thread.resume(),
                _ => return self.rests.set(Default::default()),
            }
        }
        let rests = self.rests.get().0 + 1;
        self.rests.set((rests, self.now.get() + REST));
        if rests > RESTS_MAX {
            let what = "never lets time advance: its threads keep yielding or waking each other; a loop must sleep";
            guard::fail(FailureKind::Livelock, "threads", what);
        }
    }

    /// Gives the time of the next turn, unless something wakes `driver` first.
    pub(crate) fn end_turn(&self, driver: &Waker) -> Option<Duration> {
        if self.is_resting() {
            return Some(self.rests.get().1);
        }
        let mut bell = self.bell.borrow_mut();
        bell.driver.clone_from(driver);
        bell.is_between_turns = bell.ready.is_empty();
        if !bell.is_between_turns {
            driver.wake_by_ref();
        }
        let living = self.living.borrow();
        (living.iter().filter_map(|thread| thread.deadline.get())).min()
    }

    /// Stops every thread where it is. A parked one runs on until it ends or waits.
    pub(super) fn end(&self) {
        self.has_ended.set(true);
        self.bell.borrow_mut().is_between_turns = false;
        let _lent = self.lend_locals();
        let threads = self.living.take().into_iter();
        (threads.filter(|thread| thread.is_parked.get())).for_each(Thread::resume);
    }

    pub(super) fn should_preempt(&self) -> bool {
        self.steps.get() >= STEPS_TO_REST || self.order.chance(self.preemption_rate)
    }

    fn lend_locals(&self) -> Option<Lent> {
        let living = self.living.borrow();
        let first = living.first().filter(|thread| thread.is_first())?;
        Some(first.fiber.borrow_locals())
    }

    /// False once they need a rest.
    pub(super) fn count_step(&self) -> bool {
        self.steps.replace(self.steps.get() + 1) < STEPS_TO_REST
    }

    /// For a run that cannot end, if any thread is held up by another.
    pub(crate) fn awaited(&self) -> Option<String> {
        let living = self.living.borrow();
        let is_stuck =
            |thread: &&Rc<Thread>| thread.needs_another.get() && thread.deadline.get().is_none();
        let stuck: Vec<_> = living.iter().filter(is_stuck).collect();
        let mut text = "its threads:".to_owned();
        for thread in stuck.iter().take(WAITERS_SHOWN_MAX) {
            let who = match &*thread.name.borrow() {
                _ if thread.is_first() => "the runtime's thread".to_owned(),
                Some(name) => format!("the thread {name:?}"),
                None => format!("thread number {}", thread.signal.number),
            };
            text += &format!("\n    {who} waits for a lock, a channel or another thread");
        }
        if stuck.len() > WAITERS_SHOWN_MAX {
            text += &format!("\n    and {} more", stuck.len() - WAITERS_SHOWN_MAX);
        }
        (!stuck.is_empty()).then_some(text)
    }

    fn next(&self) -> Option<Rc<Thread>> {
        let (ready, living) = (&mut self.bell.borrow_mut().ready, self.living.borrow());
        let heir = self.heir.take();
        while !ready.is_empty() {
            let position = match heir.and_then(|heir| ready.iter().position(|&one| one == heir)) {
                Some(position) => position,
                None if ready.len() == 1 => 0,
                None => self.order.below(ready.len() as u64) as usize,
            };
            if let Some(position) = position_of(&living, ready.swap_remove(position)) {
                return Some(living[position].clone());
            }
        }
        None
    }
}

impl Thread {
    /// What `pthread_self` gives on it.
    pub(crate) fn handle(&self) -> libc::pthread_t {
        self.fiber.handle()
    }

    pub(crate) fn stack(&self) -> std::ops::Range<usize> {
        self.fiber.stack()
    }

    /// For a wait from which it may return after a crash, which it then learns by `false`.
    pub(crate) fn parked(&self, wait: impl FnOnce() -> Result<(), Errno>) -> Result<bool, Errno> {
        self.is_parked.set(true);
        let waited = wait();
        self.is_parked.set(false);
        waited.map(|()| !self.owner.has_ended.get())
    }

    /// Whether it is the one that runs the node's own runtime.
    pub(super) fn is_first(&self) -> bool {
        self.signal.number == 0
    }

    pub(super) fn go_next(&self) {
        self.owner.heir.set(Some(self.signal.number));
    }

    fn resume(self: Rc<Self>) {
        self.signal.is_ready.set(false);
        self.deadline.set(None);
        RUNNING.set(Some(self.clone()));
        let has_ended = self.fiber.resume();
        RUNNING.set(None);
        if has_ended {
            let living = &mut self.owner.living.borrow_mut();
            position_of(living, self.signal.number).map(|position| living.remove(position));
            self.fiber.release();
        }
    }
}

fn position_of(threads: &[Rc<Thread>], number: u64) -> Option<usize> {
    (threads.binary_search_by_key(&number, |thread| thread.signal.number)).ok()
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_ready.replace(true) {
            let mut bell = self.bell.borrow_mut();
            bell.ready.push(self.number);
            if std::mem::take(&mut bell.is_between_turns) {
                bell.driver.wake_by_ref();
            }
        }
    }
}
