//! Adds Raft servers to a simulation, with the invariants and the linearizability check.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Control, Node, Sim, Verdict};
use simdrill_check::{History, Kv, KvInput, Recorder, Reply, Violation};

use super::client::Client;
use super::ids::ServerId;
use super::invariants;
use super::server::{self, Replica, Slot};
use super::settings::Settings;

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
    replicas: Vec<Slot>,
    recorder: Recorder<KvInput, Reply<String>>,
    violation: RefCell<Option<Violation>>,
    clients: Cell<usize>,
    control: Control,
}

impl Cluster {
    /// Adds the servers and the checks. A run in which no operation is answered is inconclusive.
    pub fn install(sim: &mut Sim, settings: Settings) -> Self {
        let cluster = Self(Rc::new(Shared {
            settings,
            servers: (0..settings.servers)
                .map(|id| format!("{:?}", ServerId(id)))
                .collect(),
            replicas: vec![Slot::default(); settings.servers],
            recorder: Recorder::new(),
            violation: RefCell::default(),
            clients: Cell::new(0),
            control: sim.control(),
        }));
        for (id, name) in cluster.servers().iter().enumerate() {
            let cluster = cluster.clone();
            sim.node(name, async move |node| {
                let Shared {
                    servers, replicas, ..
                } = &*cluster.0;
                server::run(node, settings, servers, ServerId(id), &replicas[id]).await;
            });
        }
        invariants::add(sim);
        sim.show(|replica: &server::SharedReplica| replica.borrow().lines());
        let judged = cluster.clone();
        sim.check("linearizable", move || judge(&judged));
        cluster
    }

    /// Opens a session from this node. Its operations join the history that is checked.
    pub fn client(&self, node: &Node) -> Client {
        self.client_in(node, self.open_session())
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
        let replica = self.0.replicas[id].borrow().upgrade()?;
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
        self.0.recorder.history()
    }

    /// Why the history is not linearizable, once the check has found so.
    pub fn violation(&self) -> Option<Violation> {
        self.0.violation.borrow().clone()
    }

    pub(super) fn open_session(&self) -> usize {
        self.0.clients.update(|count| count + 1);
        self.0.clients.get()
    }

    pub(super) fn client_in(&self, node: &Node, session: usize) -> Client {
        Client {
            node: node.clone(),
            servers: self.servers().to_vec(),
            recorder: self.0.recorder.clone(),
            control: self.0.control.clone(),
            id: session,
            commands: 0,
            leader: session % self.servers().len(),
        }
    }

    /// True time, which no clock fault touches.
    pub(super) fn now(&self) -> Duration {
        self.0.control.now()
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster({:?})", self.0.settings)
    }
}

fn judge(cluster: &Cluster) -> Verdict {
    use simdrill_check::Verdict::{Linearizable, NotLinearizable, Unknown};
    match cluster.0.recorder.check(&Kv::new()) {
        Linearizable => Verdict::Holds,
        NotLinearizable(violation) => {
            let text = violation.to_string();
            cluster.0.violation.replace(Some(*violation));
            Verdict::Violated(text)
        }
        Unknown(reason) => Verdict::Unknown(reason.to_string()),
    }
}
