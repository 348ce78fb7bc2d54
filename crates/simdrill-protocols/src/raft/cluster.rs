//! Adds Raft servers to a simulation, with the invariants and the linearizability check.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};
use std::time::Duration;

use simdrill::{Control, Node, Sim, Verdict};
use simdrill_check::{History, Kv, KvInput, Recorder, Reply, Violation};

use super::bugs::Bug;
use super::client::Client;
use super::invariants;
use super::protocol::ServerId;
use super::server::{self, Replica, SharedReplica};

/// Servers named `raft-1`, `raft-2` and so on, and a view of them for tests. Cheap to clone.
///
/// Each publishes the role `follower`, `candidate` or `leader`.
///
/// ```
/// use simdrill_check::{KvInput, Reply};
/// use simdrill_protocols::raft::{Cluster, Settings};
///
/// let mut sim = simdrill::Sim::new(1);
/// let cluster = Cluster::install(&mut sim, Settings::new(3));
/// sim.client("ann", async move |node| {
///     let mut client = cluster.client(&node);
///     client.execute(KvInput::put("k", "v")).await;
///     assert_eq!(client.execute(KvInput::get("k")).await, Reply::Value("v".into()));
/// });
/// sim.run()?;
/// # Ok::<(), simdrill::Failure>(())
/// ```
#[derive(Clone)]
pub struct Cluster(Rc<Shared>);

/// How a [`Cluster`] is built.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Settings {
    servers: usize,
    pub(super) batch_max: usize,
    pub(super) snapshot_every: u64,
    pub(super) bug: Option<Bug>,
}

/// A running server's state at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Its current term.
    pub term: u64,
    /// Whether it believes that it leads that term.
    pub is_leader: bool,
    /// The index of its last entry.
    pub last: u64,
    /// The last index that it has applied.
    pub applied: u64,
    /// The last index that its snapshot covers.
    pub snapshot: u64,
}

struct Shared {
    settings: Settings,
    servers: Vec<String>,
    replicas: RefCell<Vec<Weak<RefCell<Replica>>>>,
    recorder: Recorder<KvInput, Reply<String>>,
    violation: RefCell<Option<Violation>>,
    clients: Cell<usize>,
    control: Control,
}

impl Settings {
    /// Correct servers that send up to 64 entries a message and take a snapshot every 100.
    #[track_caller]
    pub fn new(servers: usize) -> Self {
        assert!(servers > 0, "a cluster needs a server");
        Self {
            servers,
            batch_max: 64,
            snapshot_every: 100,
            bug: None,
        }
    }

    /// The most entries in one message.
    #[track_caller]
    pub fn batch_max(mut self, entries: usize) -> Self {
        assert!(entries > 0, "a batch needs an entry");
        self.batch_max = entries;
        self
    }

    /// How many entries a server applies between snapshots.
    #[track_caller]
    pub fn snapshot_every(mut self, entries: u64) -> Self {
        assert!(entries > 0, "a snapshot needs an entry");
        self.snapshot_every = entries;
        self
    }

    /// Plants a bug in every server.
    pub fn bug(mut self, bug: Option<Bug>) -> Self {
        self.bug = bug;
        self
    }
}

impl Cluster {
    /// Adds the servers and the checks. A run in which no operation is answered is inconclusive.
    pub fn install(sim: &mut Sim, settings: Settings) -> Self {
        let cluster = Self(Rc::new(Shared {
            settings,
            servers: (0..settings.servers)
                .map(|id| format!("{:?}", ServerId(id)))
                .collect(),
            replicas: RefCell::new((0..settings.servers).map(|_| Weak::new()).collect()),
            recorder: Recorder::new(),
            violation: RefCell::default(),
            clients: Cell::new(0),
            control: sim.control(),
        }));
        for (id, name) in cluster.servers().iter().enumerate() {
            let cluster = cluster.clone();
            sim.node(name, async move |node| {
                server::run(node, &cluster, ServerId(id)).await;
            });
        }
        invariants::add(sim);
        let judged = cluster.clone();
        sim.check("linearizable", move || judge(&judged));
        cluster
    }

    /// Opens a session from this node. Its operations join the history that is checked.
    pub fn client(&self, node: &Node) -> Client {
        Client::new(node.clone(), self.clone(), self.open_session())
    }

    /// The servers' names.
    pub fn servers(&self) -> &[String] {
        &self.0.servers
    }

    /// None while the server is down or recovering. Panics if there is no such server.
    #[track_caller]
    pub fn status(&self, server: &str) -> Option<Status> {
        let id = self.servers().iter().position(|name| name == server);
        let id = id.expect("the name is that of a server");
        let replica = self.0.replicas.borrow()[id].upgrade()?;
        let Replica { raft, applied, .. } = &*replica.borrow();
        self.0.control.is_up(server).then(|| Status {
            term: raft.ballot.term,
            is_leader: raft.is_leader(),
            last: raft.log.last().index,
            applied: applied.index,
            snapshot: raft.log.base(),
        })
    }

    /// What the clients have asked and been told so far.
    pub fn history(&self) -> History<KvInput, Reply<String>> {
        self.recorder().history()
    }

    /// Why the history is not linearizable, once the check has found so.
    pub fn violation(&self) -> Option<Violation> {
        self.0.violation.borrow().clone()
    }

    pub(super) fn open_session(&self) -> usize {
        self.0.clients.update(|count| count + 1);
        self.0.clients.get()
    }

    pub(super) fn settings(&self) -> Settings {
        self.0.settings
    }

    pub(super) fn recorder(&self) -> &Recorder<KvInput, Reply<String>> {
        &self.0.recorder
    }

    /// True time, which no clock fault touches.
    pub(super) fn now(&self) -> Duration {
        self.0.control.now()
    }

    pub(super) fn register(&self, id: ServerId, replica: &SharedReplica) {
        self.0.replicas.borrow_mut()[id.0] = Rc::downgrade(replica);
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster({:?})", self.0.settings)
    }
}

fn judge(cluster: &Cluster) -> Verdict {
    use simdrill_check::Verdict::{Linearizable, NotLinearizable, Unknown};
    let history = cluster.history();
    match simdrill_check::check(&Kv::new(), &history) {
        // Where clients only wrote, the invariants have still followed each write into the logs.
        Linearizable | Unknown(simdrill_check::Inconclusive::NothingRead) => Verdict::Holds,
        NotLinearizable(violation) => {
            let text = violation.to_string();
            cluster.0.violation.replace(Some(*violation));
            Verdict::Violated(text)
        }
        Unknown(reason) => Verdict::Unknown(reason.to_string()),
    }
}
