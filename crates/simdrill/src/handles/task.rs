//! A node's tasks: spawning, waking and joining.

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::node::Node;
use crate::kernel::executor::{Body, TaskId};
use crate::scheduler::{TaskKind, Waiting};

/// A spawned task. Await it for its output; drop it to let it run on alone.
pub struct Task<T> {
    node: Node,
    id: Option<TaskId>,
    place: &'static Location<'static>,
    join: Rc<RefCell<Join<T>>>,
}

struct Join<T> {
    output: Option<T>,
    waiter: Option<Waker>,
}

impl Node {
    /// Runs `future` as a task of this node. A panic in it fails the run, and a crash drops it.
    ///
    /// ```
    /// # use simdrill::secs;
    /// # let mut sim = simdrill::Sim::new(1);
    /// sim.client("a", async |node| {
    ///     let [short, long] = [secs(1), secs(2)].map(|time| node.spawn(node.sleep(time)));
    ///     short.await;
    ///     long.await;
    ///     assert_eq!(node.now(), secs(2));
    /// });
    /// sim.run()?;
    /// # Ok::<(), simdrill::Failure>(())
    /// ```
    #[track_caller]
    pub fn spawn<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Task<T> {
        let place = Location::caller();
        let join = Rc::new(RefCell::new(Join {
            output: None,
            waiter: None,
        }));
        let shared = join.clone();
        let body: Body = Box::pin(async move {
            let output = future.await;
            let waiter = shared
                .replace(Join {
                    output: Some(output),
                    waiter: None,
                })
                .waiter;
            waiter.into_iter().for_each(Waker::wake);
        });
        Task {
            node: self.clone(),
            id: self.start_task(body, TaskKind::Spawned(place)),
            place,
            join,
        }
    }

    pub(crate) fn spawn_driver(&self, future: impl Future<Output = ()> + 'static) {
        self.start_task(Box::pin(future), TaskKind::Driver);
    }

    fn start_task(&self, body: Body, kind: TaskKind) -> Option<TaskId> {
        let mut state = self.living()?;
        let cause = state.trace.cause;
        let id = state.scheduler.add_task(self.index(), kind, body, cause);
        state.scheduler.schedule(id, cause);
        Some(id)
    }
}

impl<T> Task<T> {
    /// Drops the task where it stands, unless it has finished.
    pub fn abort(self) {
        let removed = self.id.and_then(|id| {
            self.node
                .world()
                .state
                .borrow_mut()
                .scheduler
                .remove_task(id)
        });
        drop(removed);
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let mut join = self.join.borrow_mut();
        if let Some(output) = join.output.take() {
            return Poll::Ready(output);
        }
        join.waiter = Some(context.waker().clone());
        let scheduler = &mut self.node.world().state.borrow_mut().scheduler;
        scheduler.note_waiting(Waiting::Task(self.place));
        Poll::Pending
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task({} at {})", self.node.name(), self.place)
    }
}
