//! Runs the protocol in a simulated node. All of a server's I/O starts here.
//!
//! One task feeds the protocol from the mailbox, and then saves, sends and applies, in that order.
//! No borrow is held across an `await`, so invariants can look at any step.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::mem::{Discriminant, discriminant};
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures_channel::oneshot;
use simdrill::Node;
use simdrill_check::Reply;

use super::bugs::Planted;
use super::ids::{Index, ServerId, Term};
use super::mailbox::{Input, Mailbox, send};
use super::protocol::{Config, Entry, Message, Position, Raft, Role, Snapshot};
use super::settings::Settings;
use super::storage::{self, Record};
use super::store::{Answer, Command, Store};

/// A server's memory. It is exposed to the invariants, and a crash drops it.
pub(super) struct Replica {
    pub(super) raft: Raft,
    pub(super) store: Store,
    pub(super) applied: Position,
    /// What was applied since an invariant last looked.
    pub(super) unchecked: Vec<(Index, Entry)>,
    /// The role and term last shown in the timeline.
    announced: Option<(Discriminant<Role>, Term)>,
    /// By client, the number of the command that it waits for.
    waiting: BTreeMap<usize, (u64, oneshot::Sender<Answer>)>,
    /// By client, the number of the command that it was last answered for, and the reply.
    answered: BTreeMap<usize, (u64, Reply<String>)>,
}

pub(super) type SharedReplica = Rc<RefCell<Replica>>;
/// Where a server shows its present life to tests.
pub(super) type Slot = RefCell<Weak<RefCell<Replica>>>;

/// The life of one server, from boot to crash.
pub(super) async fn run(
    node: Node,
    settings: Settings,
    servers: &[String],
    id: ServerId,
    slot: &Slot,
) {
    // After a failed write or sync nobody knows what the disk holds, so the server halts.
    let Err(error) = serve(&node, settings, servers, id, slot).await;
    node.log(format_args!("halting: {error}"));
    node.clear_role();
    std::future::pending().await
}

async fn serve(
    node: &Node,
    settings: Settings,
    servers: &[String],
    id: ServerId,
    slot: &Slot,
) -> io::Result<std::convert::Infallible> {
    let planted = Planted(settings.bug, settings.flaw);
    let config = Config {
        id,
        servers: servers.len(),
        batch_max: settings.batch_max,
    };
    let mut mailbox = Mailbox::open(node);
    let saved = storage::recover(node, planted).await?;
    let raft = Raft::new(config, saved, node.rng(), node.now());
    if raft.log.base() > 0 {
        node.sometimes("raft: recovered from a snapshot");
    }
    let shared = Rc::new(RefCell::new(Replica::new(raft)));
    node.expose(shared.clone());
    slot.replace(Rc::downgrade(&shared));

    let mut record = Record::default();
    loop {
        let saving = (shared.borrow_mut().raft.take_change())
            .map(|change| record.encode(&planted.tamper_with(change)));
        if saving.is_some() {
            storage::save(node, &record, planted).await?;
            shared.borrow_mut().raft.saved();
        }
        let deadline = {
            let replica = &mut *shared.borrow_mut();
            replica.announce(node);
            (replica.raft).take_messages(|to, message| send(node, &servers[to.0], message));
            replica.apply(node);
            replica.raft.deadline
        };

        let patience = deadline.saturating_sub(node.now());
        _ = node.timeout(patience, mailbox.wait()).await;
        let replica = &mut *shared.borrow_mut();
        replica.compact(settings.snapshot_every, planted);
        let now = node.now();
        // Whatever queued up during a sync shares the next one.
        while let Some(input) = mailbox.try_recv() {
            match input {
                Input::Peer(mut message) => {
                    if let Some(slip) = settings.slip {
                        slip.before(&mut replica.raft, &mut message);
                    }
                    replica.receive(node, message, now, planted);
                }
                Input::Client(command, client) => replica.submit(node, command, client, planted),
            }
        }
        replica.raft.tick(now);
    }
}

impl Replica {
    pub(super) fn new(raft: Raft) -> Self {
        Self {
            raft,
            store: Store::default(),
            applied: Position::default(),
            unchecked: Vec::new(),
            announced: None,
            waiting: BTreeMap::new(),
            answered: BTreeMap::new(),
        }
    }

    /// What the run's picture shows of it.
    pub(super) fn lines(&self) -> String {
        let (raft, applied) = (&self.raft, self.applied.index);
        let (term, last, commit) = (raft.ballot.term, raft.log.last(), raft.commit);
        let vote = (raft.ballot.vote).map_or_else(String::new, |to| format!(", voted for {to:?}"));
        let own =
            format!("term {term}{vote}\nlog to {last:?}, committed {commit}, applied {applied}\n");
        [own].into_iter().chain(self.store.lines()).collect()
    }

    fn receive(&mut self, node: &Node, message: Message, now: Duration, planted: Planted) {
        let (base, last) = (self.raft.log.base(), self.raft.log.last());
        planted.receive(&mut self.raft, message, now);
        if self.raft.log.base() > base {
            node.sometimes("raft: installed a leader's snapshot");
        }
        if !self.raft.log.holds(last) {
            node.sometimes("raft: a follower's entries were overwritten");
        }
    }

    /// Reads go through the log too, which proves that this server was still the leader.
    fn submit(
        &mut self,
        node: &Node,
        command: Command,
        client: oneshot::Sender<Answer>,
        planted: Planted,
    ) {
        if !self.raft.is_leader() {
            _ = client.send(Answer::NotLeader(self.raft.leader()));
        } else if let Some(reply) = planted.shortcut(&self.store, &command) {
            _ = client.send(Answer::Ok(reply));
        } else if (self.waiting.get(&command.client)).is_none_or(|(n, _)| *n <= command.number) {
            // A duplicate takes the place of its call, which is sent away and retried. Where every
            // call is duplicated that would go on for ever, so the retry gets the known reply.
            let displaced = self
                .waiting
                .insert(command.client, (command.number, client));
            if let Some((number, call)) = displaced
                && let Some((_, reply)) =
                    (self.answered.get(&command.client)).filter(|(n, _)| *n == number)
            {
                _ = call.send(Answer::Ok(reply.clone()));
            }
            self.raft.propose(command, node.now());
        }
    }

    fn announce(&mut self, node: &Node) {
        let (role, term) = (discriminant(&self.raft.role), self.raft.ballot.term);
        if self.announced.replace((role, term)) != Some((role, term)) {
            node.set_role(self.raft.role.name());
            node.log(format_args!("term {term}"));
        }
    }

    fn apply(&mut self, node: &Node) {
        let log = &self.raft.log;
        if self.applied.index < log.base() {
            node.log(format_args!("load the snapshot at {}", log.base()));
            Snapshot {
                last: self.applied,
                store: self.store,
            } = Snapshot::clone(log.snapshot());
        }
        for index in self.applied.index + 1..=self.raft.commit {
            let entry = log.get(index).expect("the log holds what is committed");
            let command = &entry.command;
            node.log(format_args!("apply {index}: {entry:?}"));
            if self.store.has_applied(command) {
                node.sometimes("raft: a command was in the log twice");
            }
            self.store.apply(command);
            if (self.waiting.get(&command.client)).is_some_and(|(n, _)| *n == command.number)
                && let Some((_, client)) = self.waiting.remove(&command.client)
            {
                let reply = self.store.reply(command);
                _ = client.send(Answer::Ok(reply.clone()));
                self.answered
                    .insert(command.client, (command.number, reply));
            }
            let term = entry.term;
            self.applied = Position { term, index };
            self.unchecked.push((index, entry.clone()));
        }
        if !self.raft.is_leader() && !self.waiting.is_empty() {
            node.sometimes("raft: a leader was deposed with commands pending");
            self.waiting.clear();
        }
    }

    fn compact(&mut self, every: Index, planted: Planted) {
        if self.applied.index.saturating_sub(self.raft.log.base()) >= every {
            self.raft.log.install(Rc::new(Snapshot {
                last: self.applied,
                store: planted.snapshot_of(&self.store),
            }));
        }
    }
}
