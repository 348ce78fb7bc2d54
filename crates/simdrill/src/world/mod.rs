//! Nodes, the network, RPC and disks, and the one place where faults are applied.
//!
//! All mutable state is in one `RefCell`. Users' code (futures, destructors, `Serialize`, `Debug`)
//! never runs while it is borrowed, so that code may call the simulator from anywhere.

pub(crate) mod ambient;
mod buggify;
mod clock;
mod codec;
mod control;
pub(crate) mod counters;
mod delivery;
mod disk;
mod episodes;
mod fate;
mod inbox;
pub(crate) mod invariant;
pub(crate) mod lifecycle;
mod links;
mod message;
mod network;
mod node;
mod pause;
pub(crate) mod problem;
mod roles;
mod route_cache;
mod rpc;
pub(crate) mod run;
mod skip_probe;
mod stall;
pub(crate) mod state;
mod targets;
mod task;
mod timer;
#[cfg(feature = "tracing")]
mod tracing_bridge;
mod wait;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use control::{Control, Episode};
pub use counters::{Counters, LinkCounters};
pub use disk::Disk;
pub use inbox::Inbox;
pub use invariant::Exposed;
pub use network::Network;
pub use node::Node;
pub use problem::FailureKind;
pub use rpc::{Call, NoReply};
pub use task::Task;
pub use timer::{Elapsed, Interval, Sleep};

use self::invariant::Watch;
use self::message::Spares;
use self::state::State;
use crate::fault::script::Script;

pub(crate) struct World {
    pub(crate) state: RefCell<State>,
    pub(crate) watch: Watch,
    /// What drivers share, one value of each type.
    pub(crate) shared: RefCell<Vec<Rc<dyn Any>>>,
    spares: Spares,
    /// Whether the main loop is on the stack.
    in_loop: Cell<bool>,
}

impl World {
    pub(crate) fn new(seed: u64, script: Script) -> Rc<Self> {
        Rc::new_cyclic(|world| Self {
            state: RefCell::new(State::new(world.clone(), seed, script)),
            watch: Watch::default(),
            shared: RefCell::default(),
            spares: Spares::default(),
            in_loop: Cell::new(false),
        })
    }
}
