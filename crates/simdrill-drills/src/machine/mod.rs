//! The drill's state machine, in [`phases`], and the rules that it applies in each phase.
//!
//! Every rule reads the same [`evidence`], and believes what was measured over the file.

mod arming;
mod baseline;
mod caveats;
mod evidence;
mod guards;
mod phases;
mod protocol;
mod recovery;
mod signs;
mod snapshot;
mod verdict;

pub use phases::Machine;
pub use protocol::{Command, Input, Setup};
