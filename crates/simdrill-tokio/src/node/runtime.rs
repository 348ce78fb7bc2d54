//! What a node's driver asks of its runtime, whether that is sealed or not.

use std::pin::Pin;
use std::task::Waker;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

pub(super) type Main = Pin<Box<dyn Future<Output = ()>>>;

/// Dropping it drops its tasks.
pub(super) trait Runtime {
    fn spawn(&self, main: Main) -> JoinHandle<()>;

    fn handle(&self) -> Handle;

    /// Comes before packets are taken in.
    fn begin_turn(&mut self, _now: Duration) {}

    fn has_work(&self, now: Duration) -> bool;

    /// Runs all that is ready at `now`.
    fn run_until_idle(&mut self, now: Duration);

    /// Comes after packets are sent. Gives the time of the next turn, unless `driver` is woken first.
    fn end_turn(&mut self, driver: &Waker) -> Option<Duration>;

    /// Whether it has work that it has put off for a moment.
    fn is_resting(&self) -> bool {
        false
    }

    /// Whether it has work for which no turn is due yet, or one that has not come.
    fn is_runnable(&self) -> bool;

    /// False if it wakes the driver itself, and so need not be asked before every event.
    fn needs_asking(&self) -> bool;

    /// As for `NodeDriver`.
    fn awaited(&self) -> Option<String> {
        None
    }

    #[cfg(sealed)]
    fn process(&self) -> Option<std::rc::Rc<crate::os::Process>> {
        None
    }
}
