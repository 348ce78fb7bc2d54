//! The part of a node that is not its process: the sockets of its kernel, if it has any.

use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

/// A node's kernel, which answers for it while its process is paused or killed. A crash drops it.
///
/// During these calls, the handle of the incarnation that attached it can send, even after a kill.
pub trait Machine: Any {
    /// Whether messages of this method are the kernel's. It must not call the simulator.
    fn takes(&self, method: &str) -> bool;

    /// Takes a message in the place of the process. False if it found no socket.
    fn receive(&self, sender: &str, method: &str, bytes: &[u8]) -> bool;

    /// Sends what is due, and gives the next deadline by the node's clock.
    fn stand_in(&self) -> Option<Duration>;

    /// Resets its connections with these nodes, and says whether it had any.
    fn reset(&self, peers: &[Rc<str>]) -> bool;

    /// The run is about to be judged, so it sends at once what it would have sent again later.
    fn wind_down(&self, is_client: bool);

    /// Whether it is still delivering what a client wrote. It must not call the simulator.
    fn has_loose_ends(&self) -> bool;
}

pub(crate) struct Attached {
    pub(crate) machine: Rc<dyn Machine>,
    pub(crate) incarnation: u32,
    /// The earliest time for which an event is queued.
    pub(crate) alarm: Option<u64>,
    /// Whether it has taken a client's message since its process was last paused.
    pub(crate) holds_news: bool,
}

/// What a fault asks of a machine, once the state is no longer borrowed.
pub(crate) enum Errand {
    StandIn,
    Reset { episode: u32, peers: Vec<Rc<str>> },
}
