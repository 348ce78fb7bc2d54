//! Nodes come to be, boot, crash and restart.
//!
//! A node is down while `crash` or any episode says so. A crash first marks it dead, which turns
//! every handle of that incarnation inert, and only then are its tasks dropped, oldest first.

use std::any::Any;
use std::collections::VecDeque;
use std::rc::Rc;

use super::clock::Clock;
use super::disk::Store;
use super::node::Node;
use super::problem::FailureKind;
use super::rpc::Handler;
use super::state::{Event, Phase, State};
use super::task::TaskKind;
use crate::kernel::actor::Actor;
use crate::kernel::executor::{Body, TaskId};
use crate::kernel::hash::{mix, of_name};
use crate::kernel::queue::Entry;
use crate::kernel::random::Rng;
use crate::trace::digest::Tag;
use crate::trace::event::What;
use crate::trace::text::unknown;

/// What a node runs. Calling it only builds a future, so it may be called with the state borrowed.
pub(crate) enum Program {
    /// The name has been used, but the node has not been added yet.
    Missing,
    Server(Box<dyn Fn(Node) -> Body>),
    Client(Option<Box<dyn FnOnce(Node) -> Body>>),
}

pub(crate) struct NodeState {
    pub(crate) name: Rc<str>,
    pub(super) hash: u64,
    pub(super) order_key: u64,
    pub(super) network_key: u64,
    pub(super) program: Program,
    /// How many events this node has queued.
    pub(super) events: u64,
    /// How many calls it has made. It runs on across restarts, so an old reply fits no new call.
    pub(super) calls: u64,
    /// The handle of the living incarnation; none while the node is down.
    pub(super) handle: Option<Node>,
    pub(super) boots: u32,
    pub(super) unpolled_boot: Option<TaskId>,
    pub(super) boot_returned: bool,
    pub(super) has_crashed: bool,
    pub(super) crashed_by_hand: bool,
    pub(super) crash_episodes: u32,
    pub(super) pause_episodes: u32,
    /// What came due while the node was paused, oldest first.
    pub(super) backlog: VecDeque<Entry<Event>>,
    pub(super) handlers: Vec<(u64, Handler)>,
    /// With the number of its publication.
    pub(super) role: Option<(String, u64)>,
    pub(super) rng: Option<Rng>,
    pub(super) clock: Clock,
    pub(super) disk: Option<Box<Store>>,
}

impl NodeState {
    #[inline]
    pub(super) fn is_up(&self) -> bool {
        self.handle.is_some()
    }

    pub(super) fn actor(&self, is_task: bool) -> Actor {
        (if is_task { Actor::Task } else { Actor::Node })(self.hash, self.boots)
    }

    pub(crate) fn is_server(&self) -> bool {
        matches!(self.program, Program::Server(_))
    }

    pub(crate) fn is_client(&self) -> bool {
        matches!(self.program, Program::Client(_))
    }
}

impl State {
    /// Adds a node and queues its boot. The error is the caller's misuse.
    pub(crate) fn add_node(&mut self, name: &str, program: Program) -> Result<(), String> {
        if name.is_empty() || name.starts_with('@') || name.contains(['*', '?']) {
            return Err(format!(
                "{name:?} cannot name a node: a name is not empty, has no * or ?, and does not start with @"
            ));
        }
        let index = self.intern(name);
        let node = &mut self.nodes[index as usize];
        if !matches!(node.program, Program::Missing) {
            return Err(format!("there is already a node named {name:?}"));
        }
        node.program = program;
        if node.is_client() {
            if node.crashed_by_hand {
                return Err(client_crash(name));
            }
            self.clients_running += 1;
        }
        self.refresh(index);
        Ok(())
    }

    /// The node of that name. An unknown name fails the run, unless the node can still be added.
    #[inline]
    pub(super) fn find(&mut self, name: &str) -> Option<u32> {
        match self.names.get(name) {
            Some(&index) => Some(index),
            None if self.phase == Phase::Building => Some(self.intern(name)),
            None => {
                self.fail_unknown(name);
                None
            }
        }
    }

    /// For questions about a node, which have no run to fail.
    #[track_caller]
    pub(super) fn expect_node(&self, name: &str) -> u32 {
        let Some(&index) = self.names.get(name) else {
            panic!("{}", self.unknown_node(name))
        };
        index
    }

    /// Ends the building phase: every name used so far must now be a node.
    pub(crate) fn start(&mut self) {
        self.phase = Phase::Running;
        if let Some(node) = self
            .nodes
            .iter()
            .find(|node| matches!(node.program, Program::Missing))
        {
            self.fail_unknown(&node.name.clone());
        }
    }

    /// A client that has not taken its first step has tested nothing.
    pub(crate) fn unstarted_client(&self) -> Option<String> {
        let mut clients = self.nodes.iter().filter(|node| node.is_client());
        let client = clients.find(|client| client.unpolled_boot.is_some())?;
        Some(format!("the client {} never started", client.name))
    }

    /// What `crash` and `restart` do. The error is the caller's misuse.
    pub(super) fn set_crashed(&mut self, name: &str, crashed: bool) -> Result<(), String> {
        let Some(index) = self.find(name) else {
            return Ok(());
        };
        if self.nodes[index as usize].is_client() {
            return Err(client_crash(name));
        }
        self.nodes[index as usize].crashed_by_hand = crashed;
        self.refresh(index);
        Ok(())
    }

    /// Crashes or boots a node, if it is not as it should be.
    pub(super) fn refresh(&mut self, index: u32) {
        let node = &self.nodes[index as usize];
        let should_be_up =
            !node.crashed_by_hand && node.crash_episodes == 0 && self.phase != Phase::Closed;
        match (node.is_up(), should_be_up) {
            (false, true) => self.boot(index),
            (true, false) => self.crash(index),
            _ => {}
        }
    }

    pub(super) fn boot_returned(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        node.boot_returned = true;
        if node.is_client() {
            self.clients_running -= 1;
            self.trace
                .digest
                .event(self.queue.now(), Tag::Finish, [node.hash]);
        }
    }

    /// Kills every node for good, and hands over all that they owned, to be dropped.
    pub(super) fn close(&mut self) -> Vec<Box<dyn Any>> {
        self.phase = Phase::Closed;
        let mut owned = self.remove_tasks(None);
        for node in &mut self.nodes {
            node.handle.take().into_iter().for_each(Node::kill);
            owned.push(Box::new((
                std::mem::take(&mut node.handlers),
                std::mem::replace(&mut node.program, Program::Missing),
            )));
        }
        owned.extend(self.remains.drain(..).flat_map(|(_, remains)| remains));
        owned
    }

    fn boot(&mut self, index: u32) {
        let world = self
            .world
            .upgrade()
            .expect("the state lives inside the world");
        let node = &mut self.nodes[index as usize];
        let handle = Node::new(world, index, node.boots, node.name.clone());
        let body = match &mut node.program {
            Program::Server(program) => program(handle.clone()),
            Program::Client(program) => {
                program.take().expect("a client boots once")(handle.clone())
            }
            Program::Missing => return,
        };
        node.handle = Some(handle);
        node.boots += 1;
        node.boot_returned = false;
        if node.boots > 1 {
            self.trace
                .digest
                .event(self.queue.now(), Tag::Boot, [node.hash]);
            self.trace.cause = self.record(index, || What::Restart);
        }
        let task = self.add_task(index, TaskKind::Boot, body);
        self.schedule(task);
        self.nodes[index as usize].unpolled_boot = Some(task);
    }

    fn crash(&mut self, index: u32) {
        self.assign_role(index, None);
        let node = &mut self.nodes[index as usize];
        node.handle.take().into_iter().for_each(Node::kill);
        node.has_crashed = true;
        node.unpolled_boot = None;
        node.rng = None;
        let handlers = std::mem::take(&mut node.handlers);
        self.trace
            .digest
            .event(self.queue.now(), Tag::Crash, [node.hash]);
        self.record(index, || What::Crash);
        let mut remains = self.remove_tasks(Some(index));
        remains.push(Box::new(handlers));
        self.remains.push((index, remains));
        self.unsettled = true;
        self.drop_backlog(index);
        self.crash_disk(index);
    }

    fn intern(&mut self, name: &str) -> u32 {
        if let Some(&index) = self.names.get(name) {
            return index;
        }
        let (index, hash, name) = (
            self.nodes.len() as u32,
            of_name(name),
            Rc::<str>::from(name),
        );
        self.names.entry(name.clone()).or_insert(index);
        self.nodes.push(NodeState {
            name,
            hash,
            order_key: mix(self.keys.order, hash),
            network_key: mix(self.keys.network, hash),
            program: Program::Missing,
            events: 0,
            calls: 0,
            handle: None,
            boots: 0,
            unpolled_boot: None,
            boot_returned: false,
            has_crashed: false,
            crashed_by_hand: false,
            crash_episodes: 0,
            pause_episodes: 0,
            backlog: VecDeque::new(),
            handlers: Vec::new(),
            role: None,
            rng: None,
            clock: Clock::default(),
            disk: None,
        });
        index
    }

    #[cold]
    fn fail_unknown(&mut self, name: &str) {
        self.fail(FailureKind::Misuse, name, self.unknown_node(name));
    }

    fn unknown_node(&self, name: &str) -> String {
        let known = self
            .nodes
            .iter()
            .filter(|node| !matches!(node.program, Program::Missing));
        unknown("node", name, known.map(|node| &*node.name))
    }
}

pub(super) fn client_crash(name: &str) -> String {
    format!(
        "{name} is a client, which runs once and cannot crash or restart; add it with `node` instead"
    )
}
