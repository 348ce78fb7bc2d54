//! What users hold: `Node`, `Control`, `Network` and `Disk`, and the futures that they make.

mod call;
mod calls;
mod claim;
mod codec;
mod control;
mod disk;
mod inbox;
mod network;
mod node;
mod serve;
mod skip_probe;
mod task;
mod timer;

pub use call::{Call, NoReply};
pub use calls::{Calls, NoQuorum};
pub use control::{Control, Episode};
pub use disk::Disk;
pub use inbox::Inbox;
pub use network::Network;
pub use node::Node;
pub use task::Task;
pub use timer::{Elapsed, Interval, Sleep};
