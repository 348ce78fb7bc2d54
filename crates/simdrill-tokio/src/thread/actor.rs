//! Whose code is running.

use std::cell::Cell;

use simdrill::driver::Actor;

use super::local::run_local;

run_local! {
    static CURRENT: Cell<Actor> = Cell::new(Actor::Test);
}

#[inline]
pub(crate) fn current() -> Actor {
    CURRENT.get()
}

#[inline]
pub(crate) fn replace(next: Actor) -> Actor {
    CURRENT.replace(next)
}

/// Whether the code interrupts a node's own only to look, and so must not touch the node.
#[inline]
pub(crate) fn is_looking() -> bool {
    matches!(current(), Actor::Log | Actor::Filter)
}
