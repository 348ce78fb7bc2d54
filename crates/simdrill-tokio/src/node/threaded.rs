//! A sealed node's runtime: an ordinary one, on the main thread of the node's process.
//!
//! It reads the node's clock through `Instant`, and when it is idle it waits in `epoll_wait`.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use simdrill::{Node, driver};
use tokio::runtime::{Builder, Handle, LocalOptions, LocalRuntime};
use tokio::task::JoinHandle;

use super::runtime::{Main, Runtime};
use crate::os::process::STACK_BYTES;
use crate::os::{Process, task_hook, task_order};
use crate::thread::{guard, identity};

const NO_TASK_ORDER: &str = "tasks ran in tokio's own order, so races between them were not explored: \
    simdrill-tokio does not know this version of tokio, or the executable is not position-independent";

pub(super) struct Threaded {
    process: Rc<Process>,
    handle: Handle,
    shared: Rc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// Until the main thread has started.
    tokio: RefCell<Option<LocalRuntime>>,
    /// Wakes the future on which the main thread blocks.
    main: Cell<Option<Waker>>,
    has_ended: Cell<bool>,
}

impl Threaded {
    pub(super) fn new(node: &Node) -> Self {
        if !task_hook::is_installed() && !task_order::is_kept() {
            driver::warn(node, NO_TASK_ORDER);
        }
        let process = Process::new(node);
        let _process = process.enter();
        let build =
            || (Builder::new_current_thread().enable_all()).build_local(LocalOptions::default());
        let tokio = guard::building_runtime(build).expect("the system lets a tokio runtime start");
        let (handle, shared) = (tokio.handle().clone(), Rc::<Shared>::default());
        shared.tokio.replace(Some(tokio));
        let own = shared.clone();
        (process.threads.spawn(STACK_BYTES, move || own.run()))
            .expect("the system has room for a thread");
        Self {
            process,
            handle,
            shared,
        }
    }
}

impl Shared {
    fn run(&self) {
        identity::assume();
        let tokio = self.tokio.take().expect("the main thread starts once");
        tokio.block_on(poll_fn(|context| {
            if self.has_ended.get() {
                return Poll::Ready(());
            }
            self.main.set(Some(context.waker().clone()));
            Poll::Pending
        }));
        tokio.shutdown_background();
    }
}

impl Runtime for Threaded {
    fn spawn(&self, main: Main) -> JoinHandle<()> {
        let tokio = self.shared.tokio.borrow();
        (tokio.as_ref().expect("no turn has come yet")).spawn_local(main)
    }

    fn handle(&self) -> Handle {
        self.handle.clone()
    }

    fn begin_turn(&mut self, now: Duration) {
        self.process.threads.begin_turn(now);
    }

    fn has_work(&self, _: Duration) -> bool {
        self.is_runnable()
    }

    fn run_until_idle(&mut self, _: Duration) {
        let _process = self.process.enter();
        self.process.threads.run();
    }

    fn end_turn(&mut self, driver: &Waker) -> Option<Duration> {
        self.process.threads.end_turn(driver)
    }

    fn is_resting(&self) -> bool {
        self.process.threads.has_loose_ends()
    }

    fn is_runnable(&self) -> bool {
        self.process.threads.has_ready() && !self.process.threads.is_resting()
    }

    fn needs_asking(&self) -> bool {
        false
    }

    fn awaited(&self) -> Option<String> {
        self.process.threads.awaited()
    }

    fn process(&self) -> Option<Rc<Process>> {
        Some(self.process.clone())
    }
}

impl Drop for Threaded {
    fn drop(&mut self) {
        self.shared.has_ended.set(true);
        self.shared.main.take().into_iter().for_each(Waker::wake);
        self.process.end();
        if let Some(unstarted) = self.shared.tokio.take() {
            unstarted.shutdown_background();
        }
    }
}
