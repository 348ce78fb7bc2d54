//! Nodes come to be, boot, crash and restart.
//!
//! A node is down while any episode says so. A crash first marks it dead, which turns every handle
//! of that incarnation inert, and only then are its tasks dropped, oldest first.

use std::any::Any;

use super::state::{Phase, Remains, State, World};
use crate::kernel::actor::{Actor, act_as, pass_to};
use crate::kernel::unwind::{self, Panic};
use crate::nodes::Program;
use crate::scheduler::TaskKind;
use crate::trace::digest::Tag;
use crate::trace::event::{DropReason, What};
use crate::trace::problem::FailureKind;

impl State {
    /// Adds a node, whose `program` is made from its index, and queues its boot. The error is the
    /// caller's misuse.
    pub(crate) fn add_node(
        &mut self,
        name: &str,
        program: impl FnOnce(u32) -> Program,
    ) -> Result<(), String> {
        if name.is_empty() || name.starts_with('@') || name.contains(['*', '?']) {
            return Err(format!(
                "{name:?} cannot name a node: a name is not empty, has no * or ?, and does not start with @"
            ));
        }
        let node = self.nodes.get(name).unwrap_or_else(|| self.intern(name));
        self.nodes.install(node, program(node))?;
        self.boot_if_due(node);
        Ok(())
    }

    /// The node of that name. An unknown name fails the run, unless the node can still be added.
    pub(crate) fn find(&mut self, name: &str) -> Option<u32> {
        let node = self.nodes.get(name);
        let node = node.or_else(|| (self.phase == Phase::Building).then(|| self.intern(name)));
        if node.is_none() {
            self.fail(FailureKind::Misuse, name, self.nodes.unknown(name));
        }
        node
    }

    /// Ends the building phase: every name used so far must now be a node.
    pub(crate) fn start(&mut self) {
        self.phase = Phase::Running;
        if let Some(name) = self.nodes.missing() {
            self.fail(FailureKind::Misuse, &name, self.nodes.unknown(&name));
        }
    }

    /// Counts one crash or kill more (1) or less (-1), and stops or boots the node to match.
    pub(super) fn count_outage(&mut self, node: u32, is_kill: bool, step: i32) {
        self.nodes.count_crash(node, step);
        if step < 0 {
            return self.boot_if_due(node);
        }
        if self.nodes.is_up(node) {
            self.stop(node, is_kill);
        }
        self.storage
            .land(node, u64::MAX, self.now(), &mut self.trace);
        // A power cut also finds what a killed node had left unsynced.
        if !is_kill {
            let (hash, boots) = (self.nodes.name(node).hash, self.nodes.boots(node));
            self.storage
                .crash(node, hash, boots, self.now(), &mut self.trace);
        }
    }

    fn intern(&mut self, name: &str) -> u32 {
        let node = self.nodes.intern(name);
        self.scheduler.add_node(self.nodes.name(node).hash);
        self.network.add_node(self.nodes.name(node).hash);
        node
    }

    fn boot_if_due(&mut self, node: u32) {
        if !self.nodes.should_be_up(node) {
            return;
        }
        let body = self.nodes.boot(node);
        if self.nodes.has_crashed(node) {
            self.trace
                .digest
                .event(self.now(), Tag::Boot, [self.nodes.name(node).hash]);
            self.trace.cause = self.record(node, || What::Restart);
        }
        let task = self
            .scheduler
            .add_task(node, TaskKind::Boot, body, self.trace.cause);
        self.scheduler.schedule(task, self.trace.cause);
    }

    fn stop(&mut self, node: u32, is_kill: bool) {
        let (now, incarnation) = (self.now(), self.nodes.living(node));
        let mut last_words = self.nodes.stop(node, now);
        let (tag, what) = if is_kill {
            (Tag::Kill, What::Kill)
        } else {
            (Tag::Crash, What::Crash)
        };
        self.trace
            .digest
            .event(now, tag, [self.nodes.name(node).hash]);
        self.record(node, || what);
        let mut all: Vec<_> = self.scheduler.remove_tasks(Some(node)).map(owned).collect();
        all.push(owned((
            self.network.handlers().take(node),
            last_words.take_if(|_| !is_kill),
        )));
        self.remains.push(Remains {
            node,
            incarnation,
            actor: self.actor(node, Actor::Remains),
            last_words,
            owned: all,
        });
        self.unsettled = true;
        // What waited in the buffers of a paused node is lost with it.
        for slot in self.scheduler.clear_backlog(node) {
            let message = self.network.unpark(slot);
            self.network
                .lose(&message, DropReason::Down, now, &mut self.trace);
        }
    }
}

impl World {
    /// Drops what crashed nodes owned, and says whether there were any.
    pub(super) fn drop_remains(&self) -> bool {
        let crashed = std::mem::take(&mut self.state.borrow_mut().remains);
        let any_crashed = !crashed.is_empty();
        for Remains {
            node,
            incarnation,
            actor,
            last_words,
            owned,
        } in crashed
        {
            let _actor = act_as(|| actor);
            self.state.borrow_mut().scheduler.enter_node(node);
            let spoken = last_words.and_then(|last_words| {
                let living = self.state.borrow_mut().nodes.swap_living(node, incarnation);
                let panic = unwind::catch(last_words).err();
                self.state.borrow_mut().nodes.swap_living(node, living);
                panic
            });
            if let Some(panic) = spoken.or(drop_each(owned)) {
                self.state.borrow_mut().fail_by_panic(&panic);
            }
            self.watch.clear_node(node);
        }
        any_crashed
    }

    /// Drops every task, handler and invariant, which also breaks their cycles with the world.
    pub(crate) fn close(&self) -> Option<Panic> {
        let _actor = act_as(|| Actor::Remains(0, 0));
        let mut borrow = self.state.borrow_mut();
        let state = &mut *borrow;
        state.phase = Phase::Closed;
        let tasks = state.scheduler.remove_tasks(None);
        let mut living: Vec<_> = tasks.map(|(node, body)| (node, owned(body))).collect();
        for node in 0..state.nodes.len() {
            let handlers = state.network.handlers().take(node);
            living.push((node, owned((handlers, state.nodes.retire(node)))));
        }
        let crashed = std::mem::take(&mut state.remains);
        drop(borrow);
        let mut first = None;
        for (node, value) in living {
            pass_to(|| self.state.borrow().actor(node, Actor::Remains));
            first = first.or(drop_each([value]));
        }
        for remains in crashed {
            pass_to(|| remains.actor);
            let values = remains.owned.into_iter().chain([owned(remains.last_words)]);
            first = first.or(drop_each(values));
        }
        pass_to(|| Actor::Remains(0, 0));
        drop(self.shared.take());
        first.or(unwind::catch(|| self.watch.clear()).err())
    }
}

fn owned(value: impl Any) -> Box<dyn Any> {
    Box::new(value)
}

/// One by one, so that a panic in one destructor cannot meet a panic in the next. Gives the first.
fn drop_each(values: impl IntoIterator<Item = Box<dyn Any>>) -> Option<Panic> {
    let panics = values
        .into_iter()
        .map(|value| unwind::catch(|| drop(value)).err());
    panics.fold(None, Option::or)
}
