//! The seam for running another async runtime inside a node. Tests do not need it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

pub use crate::explore::SeedRunner;
use crate::handles::{Control, Node, Sleep};
pub use crate::kernel::actor::{Actor, follow_actors};
use crate::kernel::unwind::Panic;
use crate::trace::FailureKind;
use crate::world::ambient;

/// Another runtime, as one task of a node. A crash drops it.
pub trait NodeDriver: 'static {
    /// Runs all that is ready, and returns the next deadline, by [`Node::now`].
    ///
    /// It is called again by that deadline, when `context` is woken or when the driver has become
    /// runnable. It may also be called with nothing to do.
    fn run_until_idle(&mut self, context: &mut Context<'_>) -> Option<Duration>;

    /// Whether work has arrived without waking the context, as through a channel that two nodes
    /// share. It is asked before every event, and must not call the simulator.
    fn is_runnable(&self) -> bool;

    /// Whether its client has returned, but has left work that must be done before the run is
    /// judged, such as bytes to send again. It must not call the simulator, and must soon be false.
    fn has_loose_ends(&self) -> bool {
        false
    }
}

/// Runs `driver` on `node` until the node crashes or the simulation ends.
pub fn drive(node: &Node, driver: impl NodeDriver) {
    let handle = node.clone();
    node.spawn_driver(async move { run(&handle, driver).await });
}

/// The living node whose code is running on this thread, if any.
pub fn current_node() -> Option<Node> {
    let (world, index, incarnation) = ambient::running()?;
    Some(Node::new(world, index, incarnation))
}

/// The monotonic and wall clocks of the running node, or true time between runs. An invariant gets
/// those of the node that ran last. It never panics, and gives nothing inside the simulator's own code.
pub fn clocks(control: &Control) -> Option<(Duration, SystemTime)> {
    let state = control.0.state.try_borrow().ok()?;
    let node = state.scheduler.running_node();
    let monotonic = node.map_or(state.now(), |node| state.scheduler.local_now(node));
    let wall = SystemTime::UNIX_EPOCH + Duration::from_nanos(state.wall_clock(node));
    Some((Duration::from_nanos(monotonic), wall))
}

/// The run's one value of this type, through which drivers meet. It is dropped after the nodes.
pub fn shared<T: Default + 'static>(control: &Control) -> Rc<T> {
    let values = &control.0.shared;
    let found = (values.borrow().iter()).find_map(|value| value.clone().downcast().ok());
    found.unwrap_or_else(|| {
        let value = Rc::<T>::default();
        values.borrow_mut().push(value.clone());
        value
    })
}

/// Fails the run. Two failures of one kind and `site` count as the same when shrinking.
pub fn fail(control: &Control, kind: FailureKind, site: &str, message: String) {
    control.0.state.borrow_mut().fail(kind, site, message);
}

/// Fails the run with a panic that the other runtime caught. `site` is its `file:line`.
pub fn fail_by_panic(control: &Control, site: String, message: String) {
    let panic = Panic { message, site };
    control.0.state.borrow_mut().fail_by_panic(&panic);
}

async fn run(node: &Node, driver: impl NodeDriver) {
    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let shared = Rc::new((RefCell::new(driver), Cell::new(false)));
    let (driver, is_asleep) = &*shared;
    let probe: Rc<dyn Fn()> = Rc::new({
        let shared = shared.clone();
        move || {
            let (driver, is_asleep) = &*shared;
            if is_asleep.get() && driver.borrow().is_runnable() {
                is_asleep.set(false);
                waker.wake_by_ref();
            }
        }
    });
    node.world()
        .state
        .borrow_mut()
        .scheduler
        .add_probe(Rc::downgrade(&probe));

    let mut alarm: Option<(Duration, Sleep)> = None;
    poll_fn(|context| {
        let deadline = driver.borrow_mut().run_until_idle(context);
        is_asleep.set(true);
        let Some(deadline) = deadline else {
            alarm = None;
            return Poll::Pending;
        };
        // An alarm that is too early is kept: one idle turn costs less than moving it every time.
        let mut is_set = |sleep: &mut Sleep| Pin::new(sleep).poll(context).is_pending();
        if !alarm
            .as_mut()
            .is_some_and(|(at, sleep)| *at <= deadline && is_set(sleep))
        {
            is_set(&mut alarm.insert((deadline, node.sleep_until(deadline))).1);
        }
        Poll::Pending
    })
    .await
}
