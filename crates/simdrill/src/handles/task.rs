//! A node's tasks: spawning, waking and joining.

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use pin_project_lite::pin_project;

use super::node::Node;
use crate::kernel::executor::{Body, TaskId};
use crate::scheduler::{TaskKind, Waiting};
use crate::world::Ending;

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

pin_project! {
    /// Not an async block, which would take room for the future twice and copy it across.
    struct Spawned<F: Future> {
        #[pin]
        future: Option<F>,
        join: Rc<RefCell<Join<F::Output>>>,
    }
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
        let body: Body = Box::pin(Spawned {
            future: Some(future),
            join: join.clone(),
        });
        Task {
            node: self.clone(),
            id: self.start_task(body, TaskKind::Spawned(place)),
            place,
            join,
        }
    }

    /// Runs `handler` if this incarnation is asked to [stop](crate::Fault::stop), while its other tasks
    /// go on. The node exits when the handler returns. It replaces any earlier one, and a node
    /// with none dies at once.
    ///
    /// ```
    /// # use simdrill::{Fault, secs};
    /// # let mut sim = simdrill::Sim::new(1);
    /// sim.node("a", async |node| {
    ///     let disk = node.disk();
    ///     node.on_stop(async move { disk.write("state", b"saved").await.unwrap() });
    /// });
    /// sim.inject(Fault::stop("a", secs(30)).at(secs(1)));
    /// sim.run_for(secs(2))?;
    /// assert!(sim.finish()?.timeline().to_string().contains("exits"));
    /// # Ok::<(), simdrill::Failure>(())
    /// ```
    #[track_caller]
    pub fn on_stop(&self, handler: impl Future<Output = ()> + 'static) {
        let (node, place) = (self.clone(), Location::caller());
        let body: Body = Box::pin(async move {
            handler.await;
            if let Some(mut state) = node.living() {
                state.finish_stop(node.index(), Ending::Exit);
            }
        });
        let Some(mut state) = self.living() else {
            return;
        };
        let replaced = state
            .nodes
            .stop_handler(self.index())
            .replace((body, place));
        drop(state);
        drop(replaced);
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

impl<F: Future> Future for Spawned<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let future = this.future.as_mut().as_pin_mut();
        let output = ready!(future.expect("the task has not ended").poll(context));
        // What its destructor wakes comes before whoever awaits the task.
        this.future.set(None);
        let ended = Join {
            output: Some(output),
            waiter: None,
        };
        if let Some(waiter) = this.join.replace(ended).waiter {
            waiter.wake();
        }
        Poll::Ready(())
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
