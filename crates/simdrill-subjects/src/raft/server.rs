//! Runs a `RawNode` in a node, through the `Ready` loop that the crate documents.
//!
//! Invariant: a read is answered only once the index of its own `ReadState` has been applied.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use raft::eraftpb::{Entry, Message};
use raft::storage::MemStorage;
use raft::{Config, RawNode, StateRole};
use simdrill::{Node, ms};

use super::cluster::Cluster;
use super::wire::{Answer, Command, Context, Envelope, OperationId, decode, encode};

pub(super) const FOLLOWER_READ: &str = "raft: a follower answered a read";
pub(super) const DEPOSED_WITH_READS: &str = "raft: a leader was deposed with reads pending";

/// On average. A leader sends heartbeats on each tick, and an election starts after 10 to 19.
const TICK: Duration = ms(10);
const ELECTION_TICKS: usize = 10;

/// What outlives a crash. It stands for a disk on which every write is durable at once.
pub(super) struct Durable {
    storage: MemStorage,
    serial: Cell<u64>,
    /// By sender, the serials of the messages that have arrived.
    seen: RefCell<BTreeMap<Rc<str>, BTreeSet<u64>>>,
}

struct Server {
    node: Node,
    cluster: Cluster,
    durable: Rc<Durable>,
    raw: RawNode<MemStorage>,
    value: u64,
    applied: u64,
    /// By client, the number of its last applied write, so that a repeated one is skipped.
    writes: BTreeMap<u64, u64>,
    /// The operations that this server was asked for and has not answered, with who asked.
    waiting: BTreeMap<OperationId, Rc<str>>,
    /// Reads that the crate has confirmed, each with the index that it waits for.
    confirmed: Vec<(u64, OperationId)>,
}

pub(super) async fn run(node: Node, id: u64, cluster: Cluster, durable: Rc<Durable>) {
    let config = Config {
        heartbeat_tick: 1,
        election_tick: ELECTION_TICKS,
        max_size_per_msg: 1 << 20,
        ..Config::new(id)
    };
    let logger = slog::Logger::root(slog::Discard, slog::o!());
    let raw = RawNode::new(&config, durable.storage.clone(), &logger);
    let server = Rc::new(RefCell::new(Server {
        node: node.clone(),
        cluster,
        durable,
        raw: raw.expect("the configuration is valid"),
        value: 0,
        applied: 0,
        writes: BTreeMap::new(),
        waiting: BTreeMap::new(),
        confirmed: Vec::new(),
    }));

    let (own, mut peers) = (server.clone(), node.inbox::<Envelope>());
    node.spawn(async move {
        loop {
            let (from, envelope) = peers.recv().await;
            own.borrow_mut().receive(from, envelope);
        }
    });
    let (own, mut clients) = (server.clone(), node.inbox::<Command>());
    node.spawn(async move {
        loop {
            let (from, command) = clients.recv().await;
            own.borrow_mut().submit(from, command);
        }
    });
    let (ticks, timeouts) = (node.rng().fork("ticks"), node.rng().fork("timeouts"));
    let (mut term, mut timeout) = (None, 0);
    loop {
        node.sleep(ticks.between(TICK / 2, TICK * 3 / 2)).await;
        let server = &mut *server.borrow_mut();
        // The crate draws each term's timeout from `thread_rng`, and reads it only in `tick`. It
        // must change between terms, or a server that cannot win may always stand first.
        if term.replace(server.raw.raft.term) != Some(server.raw.raft.term) {
            timeout = ELECTION_TICKS + timeouts.below(ELECTION_TICKS as u64) as usize;
        }
        server.raw.raft.set_randomized_election_timeout(timeout);
        server.raw.tick();
        server.advance();
    }
}

impl Durable {
    pub(super) fn new(servers: u64) -> Rc<Self> {
        Rc::new(Self {
            storage: MemStorage::new_with_conf_state((1..=servers, [])),
            serial: Cell::new(0),
            seen: RefCell::default(),
        })
    }

    fn next_serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }
}

impl Server {
    fn receive(&mut self, from: Rc<str>, envelope: Envelope) {
        if !self.admits(from, envelope.serial) {
            return;
        }
        let had_reads = self.raw.raft.pending_read_count() > 0;
        match self.raw.step(envelope.message) {
            Ok(()) | Err(raft::Error::ProposalDropped) => {}
            Err(error) => panic!("a peer's message was refused: {error}"),
        }
        if had_reads && self.raw.raft.state != StateRole::Leader {
            self.node.sometimes(DEPOSED_WITH_READS);
        }
        self.advance();
    }

    fn submit(&mut self, from: Rc<str>, command: Command) {
        if !self.admits(from.clone(), command.serial) {
            return;
        }
        self.waiting.insert(command.id, from);
        if command.written.is_some() {
            // With no leader the proposal is dropped, and the client will retry.
            _ = self.raw.propose(Vec::new(), encode(&command));
        } else {
            let is_unique = !self.cluster.repeats.reuses_contexts();
            self.raw.read_index(encode(&Context {
                id: command.id,
                call: is_unique.then_some((self.raw.raft.id, self.durable.next_serial())),
            }));
        }
        self.advance();
    }

    fn admits(&self, from: Rc<str>, serial: u64) -> bool {
        let mut seen = self.durable.seen.borrow_mut();
        self.cluster.repeats.delivers_copies() || seen.entry(from).or_default().insert(serial)
    }

    fn advance(&mut self) {
        while self.raw.has_ready() {
            let mut ready = self.raw.ready();
            assert!(ready.snapshot().is_empty(), "no log is ever compacted");
            if let Some(soft) = ready.ss() {
                self.node.set_role(match soft.raft_state {
                    StateRole::Leader => "leader",
                    StateRole::Follower => "follower",
                    StateRole::Candidate | StateRole::PreCandidate => "candidate",
                });
            }
            self.send(ready.take_messages());
            self.apply(ready.take_committed_entries());
            {
                let mut storage = self.durable.storage.wl();
                storage.append(ready.entries()).expect("memory never fails");
                if let Some(hard) = ready.hs() {
                    storage.set_hardstate(hard.clone());
                }
            }
            self.send(ready.take_persisted_messages());
            for state in ready.take_read_states() {
                let context: Context = decode(&state.request_ctx);
                self.confirmed.push((state.index, context.id));
            }

            let mut light = self.raw.advance(ready);
            if let Some(commit) = light.commit_index() {
                self.durable.storage.wl().mut_hard_state().commit = commit;
            }
            self.send(light.take_messages());
            self.apply(light.take_committed_entries());
            self.raw.advance_apply();
        }
        let applied = self.applied;
        let due = (self.confirmed).extract_if(.., |(index, _)| *index <= applied);
        for (_, id) in due.collect::<Vec<_>>() {
            self.answer(id, Some(self.value));
        }
    }

    fn send(&self, messages: Vec<Message>) {
        for message in messages {
            let to = &self.cluster.names[message.to as usize - 1];
            let serial = self.durable.next_serial();
            self.node.send(to, &Envelope { serial, message });
        }
    }

    fn apply(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            self.applied = entry.index;
            // A new leader's first entry is empty.
            if entry.data.is_empty() {
                continue;
            }
            let Command { id, written, .. } = decode(&entry.data);
            let last = self.writes.entry(id.client).or_default();
            if id.number > *last {
                *last = id.number;
                self.value = written.expect("only writes are proposed");
            }
            self.answer(id, None);
        }
    }

    fn answer(&mut self, id: OperationId, value: Option<u64>) {
        if let Some(client) = self.waiting.remove(&id) {
            if value.is_some() && self.raw.raft.state == StateRole::Follower {
                self.node.sometimes(FOLLOWER_READ);
            }
            self.node.send(&client, &Answer { id, value });
        }
    }
}
