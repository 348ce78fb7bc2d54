//! Nodes come to be, boot, crash and restart.
//!
//! A node is down while any episode says so. A crash first marks it dead, which turns every handle
//! of that incarnation inert, and only then are its tasks dropped, oldest first.

use std::any::Any;

use super::state::{Phase, State, World};
use crate::kernel::actor::{Actor, act_as};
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
        self.refresh(node);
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

    /// Crashes or boots a node, if it is not as it should be.
    pub(super) fn refresh(&mut self, node: u32) {
        match (self.nodes.is_up(node), self.nodes.should_be_up(node)) {
            (false, true) => self.boot(node),
            (true, false) => self.crash(node),
            _ => {}
        }
    }

    fn intern(&mut self, name: &str) -> u32 {
        let node = self.nodes.intern(name);
        self.scheduler.add_node(self.nodes.name(node).hash);
        self.network.add_node(self.nodes.name(node).hash);
        node
    }

    fn boot(&mut self, node: u32) {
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

    fn crash(&mut self, node: u32) {
        let (now, hash) = (self.now(), self.nodes.name(node).hash);
        self.nodes.crash(node, now);
        self.trace.digest.event(now, Tag::Crash, [hash]);
        self.record(node, || What::Crash);
        let mut remains: Vec<_> = self.scheduler.remove_tasks(Some(node)).map(owned).collect();
        remains.push(owned(self.network.handlers().take(node)));
        self.remains.push((node, remains));
        self.unsettled = true;
        // What waited in the buffers of a paused node is lost with it.
        for slot in self.scheduler.clear_backlog(node) {
            let message = self.network.unpark(slot);
            self.network
                .lose(&message, DropReason::Down, now, &mut self.trace);
        }
        self.storage
            .crash(node, hash, self.nodes.boots(node), now, &mut self.trace);
    }
}

impl World {
    /// Drops what crashed nodes owned, and says whether there were any.
    pub(super) fn drop_remains(&self) -> bool {
        let crashed = std::mem::take(&mut self.state.borrow_mut().remains);
        let any_crashed = !crashed.is_empty();
        for (node, remains) in crashed {
            let _actor = act_as(|| Actor::Remains);
            self.state.borrow_mut().scheduler.enter_node(node);
            if let Some(panic) = drop_each(remains) {
                self.state.borrow_mut().fail_by_panic(&panic);
            }
            self.watch.clear_node(node);
        }
        any_crashed
    }

    /// Drops every task, handler and invariant, which also breaks their cycles with the world.
    pub(crate) fn close(&self) -> Option<Panic> {
        let _actor = act_as(|| Actor::Remains);
        let mut borrow = self.state.borrow_mut();
        let state = &mut *borrow;
        state.phase = Phase::Closed;
        let mut all: Vec<_> = state.scheduler.remove_tasks(None).map(owned).collect();
        for node in 0..state.nodes.len() {
            all.push(owned((
                state.network.handlers().take(node),
                state.nodes.retire(node),
            )));
        }
        all.extend(state.remains.drain(..).flat_map(|(_, remains)| remains));
        drop(borrow);
        let first = drop_each(all);
        drop(self.shared.take());
        first.or(unwind::catch(|| self.watch.clear()).err())
    }
}

fn owned(value: impl Any) -> Box<dyn Any> {
    Box::new(value)
}

/// One by one, so that a panic in one destructor cannot meet a panic in the next. Gives the first.
fn drop_each(values: Vec<Box<dyn Any>>) -> Option<Panic> {
    let panics = values
        .into_iter()
        .map(|value| unwind::catch(|| drop(value)).err());
    panics.fold(None, Option::or)
}
