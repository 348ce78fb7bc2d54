//! What a node's threads get from the seal: keys for their generators, and the test's thread-locals.
//!
//! A test's own thread-locals live on the simulation's thread, where each incarnation has its copy.
//! They move to a node's main thread while it runs, so that the test and the node meet in them.

use std::cell::Cell;
use std::ptr;

use super::local::run_local;

/// A thread-local of the simulation's thread, and its size.
pub(crate) type Place = (*mut u8, usize);

run_local! {
    static PLACES: Cell<&'static [Place]> = Cell::new(&[]);
    static GREETING: Cell<fn()> = Cell::new(|| {});
}

/// `greeting` is the first thing that each new thread runs.
///
/// # Safety
/// The places are variables of this thread.
pub(crate) unsafe fn begin(places: Vec<Place>, greeting: fn()) {
    PLACES.set(places.leak());
    GREETING.set(greeting);
}

pub(crate) fn greet() {
    GREETING.get()();
}

/// Calls `run` with the variables moved to the thread whose storage is so far from this one's.
///
/// # Safety
/// This is the simulation's thread, and the other one runs only inside `run`.
pub(crate) unsafe fn lend<T>(distance: usize, run: impl FnOnce() -> T) -> T {
    let exchange = || {
        for &(own, size) in PLACES.get() {
            let twin = ptr::with_exposed_provenance_mut(own.addr().wrapping_add(distance));
            // SAFETY: all threads lay their storage out alike, and neither of the two is running.
            unsafe { ptr::swap_nonoverlapping(own, twin, size) };
        }
    };
    exchange();
    let result = run();
    exchange();
    result
}
