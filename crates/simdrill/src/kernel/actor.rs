//! Whose code is running, for a driver that gives each its own entropy and statics.
//!
//! Code that only looks never acts as a node, so it cannot shift what a node draws.

use std::cell::Cell;

/// The owner of the users' code that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Actor {
    /// The test's own function, outside a run.
    Test,
    /// One incarnation of a node: the hash of its name, and the number of its boot.
    Node(u64, u32),
    /// The same, in a spawned task or a handler, which runs outside the node's driver if it has one.
    Task(u64, u32),
    /// The destructors of an incarnation, after a crash or the run's end. With boot 0, those of no node.
    Remains(u64, u32),
    /// Invariants, checks and conditions.
    Check,
    /// A fault's filter on content, which a replay may not ask.
    Filter,
    /// Formatting for the timeline, which happens only if the run is recorded.
    Log,
}

/// Gives the thread back to the previous actor when it is dropped.
#[must_use]
pub(crate) struct Acting(Option<Actor>);

type Switch = fn(Actor) -> Actor;

thread_local! {
    static FOLLOWER: Cell<Option<Switch>> = const { Cell::new(None) };
}

/// Calls `switch` whenever this thread may pass to another actor. It returns the previous one, which
/// is [`Actor::Test`] at first, and must not call the simulator.
pub fn follow_actors(switch: fn(Actor) -> Actor) {
    FOLLOWER.set(Some(switch));
}

pub(crate) fn follower() -> Option<Switch> {
    FOLLOWER.get()
}

/// For the main loop, where the next step often has the same actor. Whatever runs users' code there
/// names its actor first.
#[inline(always)]
pub(crate) fn pass_to(actor: impl FnOnce() -> Actor) {
    if let Some(switch) = FOLLOWER.get() {
        switch(actor());
    }
}

pub(crate) fn act_as(actor: impl FnOnce() -> Actor) -> Acting {
    Acting(FOLLOWER.get().map(|switch| switch(actor())))
}

impl Drop for Acting {
    fn drop(&mut self) {
        if let Some(previous) = self.0 {
            FOLLOWER.get().map(|switch| switch(previous));
        }
    }
}
