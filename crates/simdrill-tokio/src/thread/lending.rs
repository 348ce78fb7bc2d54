//! What a node's threads get from the seal: keys for their generators, and thread-locals.
//!
//! Users' thread-locals live on the simulation's thread, where each incarnation has its copy.
//! They move to a node's main thread for the node's turn, so that the test and the node meet in them.

use std::cell::Cell;
use std::ptr;

use super::local::run_local;

/// A thread-local of the simulation's thread, and its size.
pub(crate) type Place = (*mut u8, usize);

run_local! {
    static PLACES: Cell<&'static [Place]> = Cell::new(&[]);
    /// Room for the longest of them.
    static SPARE: Cell<*mut u8> = Cell::new(ptr::null_mut());
    static GREETING: Cell<fn()> = Cell::new(|| {});
}

/// `greeting` is the first thing that each new thread runs.
///
/// # Safety
/// The places are variables of this thread.
pub(crate) unsafe fn begin(places: Vec<Place>, greeting: fn()) {
    // Neighbours move in one go.
    let mut pieces = Vec::<Place>::new();
    for (start, size) in places {
        match pieces.last_mut() {
            Some((last, length)) if last.wrapping_add(*length) == start => *length += size,
            _ => pieces.push((start, size)),
        }
    }
    let longest = pieces.iter().map(|&(_, size)| size).max();
    SPARE.set(vec![0; longest.unwrap_or(0)].leak().as_mut_ptr());
    PLACES.set(pieces.leak());
    GREETING.set(greeting);
}

pub(crate) fn greet() {
    GREETING.get()();
}

/// Keeps the variables on another thread until it is dropped.
pub(crate) struct Lent(usize);

impl Lent {
    /// # Safety
    /// This is the simulation's thread, and the storage of a suspended one is so far from its own.
    pub(crate) unsafe fn to(distance: usize) -> Self {
        let lent = Self(distance);
        lent.exchange();
        lent
    }

    fn exchange(&self) {
        let spare = SPARE.get();
        for &(own, size) in PLACES.get() {
            let twin = ptr::with_exposed_provenance_mut(own.addr().wrapping_add(self.0));
            // SAFETY: all threads lay their storage out alike, and neither of the two is using it.
            // Three copies are many times faster than `ptr::swap_nonoverlapping` when it is unoptimised.
            unsafe {
                ptr::copy_nonoverlapping(own, spare, size);
                ptr::copy_nonoverlapping(twin, own, size);
                ptr::copy_nonoverlapping(spare, twin, size);
            }
        }
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.exchange();
    }
}
