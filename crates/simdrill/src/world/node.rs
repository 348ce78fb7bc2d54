//! The handle through which a node's code reaches its world.
//!
//! A handle belongs to one incarnation. After a crash it is inert: it sends, spawns, publishes and
//! syncs nothing, and what it waits for never comes.

use std::cell::{Cell, RefMut};
use std::fmt;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use super::World;
use super::state::State;
use crate::fault::spec::Moment;
use crate::kernel::actor::{Actor, act_as};
use crate::kernel::random::Rng;
use crate::trace::event::What;

/// One node's access to the network, its clocks, its disk and its randomness. Cheap to clone.
///
/// | To | Use |
/// |---|---|
/// | talk | [`serve`](Self::serve) and [`call`](Self::call), or [`send`](Self::send) and [`inbox`](Self::inbox) |
/// | wait | [`sleep`](Self::sleep), [`timeout`](Self::timeout), [`interval`](Self::interval), [`spawn`](Self::spawn) |
/// | outlive a crash | [`disk`](Self::disk) |
/// | be tested | [`expose`](Self::expose), [`set_role`](Self::set_role), [`buggify`](Self::buggify), [`sometimes`](Self::sometimes), [`log`](Self::log) |
///
/// A crash makes the handle inert: it sends nothing more, and what it waits for never comes.
#[derive(Clone)]
pub struct Node(Rc<Identity>);

struct Identity {
    world: Rc<World>,
    index: u32,
    incarnation: u32,
    name: Rc<str>,
    is_alive: Cell<bool>,
}

impl Node {
    /// The name that the node was added under.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many times the node has restarted before this boot.
    pub fn incarnation(&self) -> u32 {
        self.0.incarnation
    }

    /// The node's monotonic clock. It reads 0 when the run begins, and runs on across restarts.
    #[inline]
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.state().local_now(self.index()))
    }

    /// The node's wall clock, which faults can make jump. A run begins at 2026-01-01T00:00:00Z.
    pub fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.state().wall_clock(self.index()))
    }

    /// The random stream of this node and incarnation.
    pub fn rng(&self) -> Rng {
        let mut state = self.world().state.borrow_mut();
        let (seed, is_alive) = (state.seed, self.0.is_alive.get());
        let node = &mut state.nodes[self.index() as usize];
        let fresh = |purpose| Rng::keyed(seed, purpose, node.hash, self.incarnation());
        if is_alive {
            node.rng.get_or_insert_with(|| fresh("node")).clone()
        } else {
            fresh("dead node")
        }
    }

    /// Adds a line to the timeline. With `format_args!`, nothing is formatted unless it is recorded.
    pub fn log(&self, text: impl fmt::Display) {
        if self.state().trace.is_on() {
            let _actor = act_as(|| Actor::Log);
            let text = text.to_string();
            self.world()
                .state
                .borrow_mut()
                .record(self.index(), || What::Log(text));
        }
    }

    /// Publishes the node's role, so that faults can aim at `@role`. It replaces the previous one.
    pub fn set_role(&self, role: &str) {
        self.publish(Some(role));
    }

    /// Gives up the node's role, as a crash does.
    pub fn clear_role(&self) {
        self.publish(None);
    }

    /// Notes that this branch was reached. A sweep counts the labels, and can insist on some.
    pub fn sometimes(&self, label: &str) {
        let Some(mut state) = self.living() else {
            return;
        };
        match state.labels.get_mut(label) {
            Some(count) => *count += 1,
            None => drop(state.labels.insert(label.to_owned(), 1)),
        }
    }

    fn publish(&self, role: Option<&str>) {
        let Some(mut state) = self.living() else {
            return;
        };
        let index = self.index();
        if state.nodes[index as usize]
            .role
            .as_ref()
            .map(|(role, _)| role.as_str())
            != role
        {
            state.assign_role(index, role);
            state.record(index, || What::Role(role.map(str::to_owned)));
            state.reach(Moment::RoleChange, index);
        }
    }
}

impl Node {
    pub(super) fn new(world: Rc<World>, index: u32, incarnation: u32, name: Rc<str>) -> Self {
        Self(Rc::new(Identity {
            world,
            index,
            incarnation,
            name,
            is_alive: Cell::new(true),
        }))
    }

    #[inline]
    pub(crate) fn world(&self) -> &Rc<World> {
        &self.0.world
    }

    #[inline]
    pub(super) fn index(&self) -> u32 {
        self.0.index
    }

    /// The state, if this incarnation is still alive.
    #[inline]
    pub(super) fn living(&self) -> Option<RefMut<'_, State>> {
        Some(self.state()).filter(|_| self.0.is_alive.get())
    }

    /// Turns every handle of this incarnation inert.
    pub(super) fn kill(self) {
        self.0.is_alive.set(false);
    }

    #[inline]
    fn state(&self) -> RefMut<'_, State> {
        self.world().visit()
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.name())
    }
}
