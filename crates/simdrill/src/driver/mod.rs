//! The seam through which `simdrill-tokio` and `simdrill-programs` run their nodes.
//!
//! It is internal: tests do not need it, and any release may change it.

mod access;
mod disk;
mod launching;
mod runtime;

pub use self::access::{
    attach_machine, attach_to_failure, bequeath, clocks, counted_from, current_node, decode,
    depends_on, fail, fail_by_panic, is_living, keeps_task_order, note_call, note_closed_port,
    note_line, on_expose, on_failure, on_kill, shared, step, warn, warn_of_run,
};
pub use self::disk::{
    attach_volume, begin_disk_access, digest_disk_access, finds_no_room, note_disk_access,
    reach_sync,
};
pub use self::launching::{is_launching, launching};
pub use self::runtime::{NodeDriver, drive};
pub use crate::explore::{SeedRunner, runs_without_steps, with_story};
pub use crate::kernel::actor::{Actor, follow_actors};
pub use crate::nodes::Machine;
pub use crate::report::failure::story_json;
pub use crate::storage::{
    Destination, DiskAccess, DiskTrouble, FileBytes, PAGE, SyncPoint, Volume, names_kept,
};
