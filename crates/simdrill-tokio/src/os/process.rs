//! One incarnation of a sealed tokio node, as the C library's functions see it.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::rc::Rc;

use simdrill::Node;
use simdrill::driver::Actor;

use super::descriptors::{self, Descriptor};
use super::errno::Errno;
use super::threads::Threads;
use super::waiting;
use crate::thread::actor;
use crate::thread::local::run_local;

/// As Linux gives a program's main thread.
pub(crate) const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Process {
    pub(crate) threads: Rc<Threads>,
    parts: RefCell<Vec<Rc<dyn Any>>>,
}

/// Makes a process the caller until it is dropped.
pub(crate) struct Entered(Option<Rc<Process>>);

run_local! {
    static CURRENT: RefCell<Option<Rc<Process>>> = RefCell::new(None);
    /// The hashes of the names of the nodes that have had a process.
    static OWNERS: RefCell<BTreeSet<u64>> = RefCell::new(BTreeSet::new());
}

/// The process whose code is running. None for the test, native nodes and code that only looks.
pub(crate) fn caller() -> Option<Result<Rc<Process>, Errno>> {
    match actor::current() {
        Actor::Node(..) | Actor::Task(..) => {
            let process = CURRENT.with_borrow(Clone::clone)?;
            let living = process.threads.is_alive().then_some(process);
            Some(living.ok_or_else(waiting::refuse_the_dead))
        }
        Actor::Remains(name, boot) => {
            // What is left of no one node may have been any node's.
            let had_one =
                OWNERS.with_borrow(|all| all.contains(&name) || boot == 0 && !all.is_empty());
            had_one.then(|| Err(waiting::refuse_the_dead()))
        }
        _ => None,
    }
}

impl Process {
    pub(crate) fn new(node: &Node) -> Rc<Self> {
        if let Actor::Node(name, _) = actor::current() {
            OWNERS.with_borrow_mut(|all| all.insert(name));
        }
        let (threads, parts) = (Threads::new(node), RefCell::default());
        Rc::new(Self { threads, parts })
    }

    pub(crate) fn enter(self: &Rc<Self>) -> Entered {
        Entered(CURRENT.replace(Some(self.clone())))
    }

    pub(crate) fn node(&self) -> &Node {
        &self.threads.node
    }

    /// The process's one value of this type. It is dropped when the process ends.
    pub(crate) fn part<T: 'static>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let found = (self.parts.borrow().iter()).find_map(|part| part.clone().downcast().ok());
        found.unwrap_or_else(|| {
            let part = Rc::new(make());
            self.parts.borrow_mut().push(part.clone());
            part
        })
    }

    /// `flags` are those of `open`.
    pub(crate) fn open(&self, descriptor: impl Descriptor, flags: c_int) -> c_int {
        descriptors::open(&self.threads, descriptor, flags)
    }

    /// Starts a thread that nobody joins.
    pub(crate) fn spawn(&self, body: impl FnOnce() + 'static) -> Result<(), Errno> {
        self.threads.spawn(STACK_BYTES, body).map(drop)
    }

    pub(crate) fn end(&self) {
        self.threads.end();
        descriptors::close_all(&self.threads);
        drop(self.parts.take());
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}
