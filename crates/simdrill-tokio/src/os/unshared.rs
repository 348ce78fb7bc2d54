//! What a `Waker` reaches must be `Sync`, but a sealed process has no use for a lock.

use std::ops::Deref;

/// A value of a sealed run.
#[derive(Default)]
pub(super) struct Unshared<T>(pub(super) T);

// SAFETY: a sealed run has its process to itself. It cannot start a real thread, and its fibers
// take turns on one, switching only where no cell is in use.
unsafe impl<T: Send> Sync for Unshared<T> {}

impl<T> Deref for Unshared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
