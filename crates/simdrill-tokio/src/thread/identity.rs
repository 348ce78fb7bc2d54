//! Lets a node's main thread go by the `ThreadId` of the simulation's thread.
//!
//! tokio allows `spawn_local` only under the id that built the runtime, and a node's native tasks,
//! which run on the simulation's thread, may call it too.

use std::cell::Cell;
use std::ptr;

use super::local::{here, run_local};

run_local! {
    static ID: Cell<*mut u64> = Cell::new(ptr::null_mut());
}

/// # Safety
/// `id` is the variable in which std keeps the id of the simulation's thread.
pub(crate) unsafe fn locate(id: *mut u64) {
    ID.set(id);
}

/// For a new thread that has not yet asked who it is.
pub(crate) fn assume() {
    // SAFETY: both are std's variable, of the two threads, and std reads it only during its calls.
    unsafe { here(ID.get()).write(ID.get().read()) };
}
