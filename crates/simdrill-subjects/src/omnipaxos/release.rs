//! omnipaxos 0.2.2, on the memory storage that its authors publish with it.

use std::fmt;

use omnipaxos::ballot_leader_election::Ballot;
use omnipaxos::messages::Message;
use omnipaxos::messages::sequence_paxos::{PaxosMessage, PaxosMsg};
use omnipaxos::storage::{Entry, NoSnapshot};
use omnipaxos::util::LogEntry;
use omnipaxos::{ClusterConfig, OmniPaxos, ServerConfig};
use omnipaxos_storage::memory_storage::MemoryStorage;

use super::replica::{ELECTION_TICKS, Replica, Value};

/// omnipaxos 0.2.2 as it is.
pub type Published = Release<false>;

/// The control. It hides from a new leader that a follower has decided more than it has, which is
/// always safe, and takes away the one condition that the divergence needs.
pub type WorkedAround = Release<true>;

/// See [`Published`] and [`WorkedAround`].
pub struct Release<const IS_WORKED_AROUND: bool>(OmniPaxos<Value, MemoryStorage<Value>>);

impl Entry for Value {
    type Snapshot = NoSnapshot;
}

impl<const IS_WORKED_AROUND: bool> Replica for Release<IS_WORKED_AROUND> {
    type Message = Message<Value>;

    fn new(id: u64, servers: u64) -> Self {
        let cluster = ClusterConfig {
            configuration_id: 1,
            nodes: (1..=servers).collect(),
            flexible_quorum: None,
        };
        let server = ServerConfig {
            pid: id,
            election_tick_timeout: ELECTION_TICKS,
            // Only a capacity, but the default of 100,000 is allocated on every flush.
            buffer_size: 1,
            ..ServerConfig::default()
        };
        let built = cluster.build_for_server(server, MemoryStorage::default());
        Self(built.expect("a cluster has at least two servers"))
    }

    fn tick(&mut self) {
        self.0.tick();
    }

    fn append(&mut self, value: Value) {
        self.0.append(value).expect("nothing reconfigures");
    }

    fn handle(&mut self, mut message: Self::Message) {
        if IS_WORKED_AROUND
            && let Message::SequencePaxos(PaxosMessage { msg, .. }) = &mut message
            && let PaxosMsg::Promise(promise) = msg
        {
            promise.decided_idx = promise.decided_idx.min(self.0.get_decided_idx());
        }
        self.0.handle_incoming(message);
    }

    fn reconnected(&mut self, peer: u64) {
        self.0.reconnected(peer);
    }

    fn outgoing(&mut self) -> Vec<(u64, Self::Message)> {
        let messages = self.0.outgoing_messages().into_iter();
        messages.map(|sent| (sent.get_receiver(), sent)).collect()
    }

    fn leader(&self) -> Option<u64> {
        self.0.get_current_leader()
    }

    fn decided_len(&self) -> usize {
        self.0.get_decided_idx() as usize
    }

    fn decided(&self, index: usize) -> Option<Value> {
        match self.0.read(index as u64)? {
            LogEntry::Decided(value) => Some(value),
            _ => None,
        }
    }

    fn describe(message: &Self::Message, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Message::SequencePaxos(PaxosMessage { msg, .. }) = message else {
            return f.write_str("Heartbeat");
        };
        let ballot = |ballot: Ballot| format!("b{}/{}", ballot.n, ballot.pid);
        match msg {
            PaxosMsg::PrepareReq(m) => write!(f, "PrepareReq {}", ballot(m.n)),
            PaxosMsg::Prepare(m) => write!(
                f,
                "Prepare {}: decided {}, accepted {} in {}",
                ballot(m.n),
                m.decided_idx,
                m.accepted_idx,
                ballot(m.n_accepted)
            ),
            PaxosMsg::Promise(m) => write!(
                f,
                "Promise {}: decided {}, accepted {} in {}, suffix {:?}",
                ballot(m.n),
                m.decided_idx,
                m.accepted_idx,
                ballot(m.n_accepted),
                m.suffix
            ),
            PaxosMsg::AcceptSync(m) => write!(
                f,
                "AcceptSync {}: decided {}, from {} {:?}",
                ballot(m.n),
                m.decided_idx,
                m.sync_idx,
                m.suffix
            ),
            PaxosMsg::AcceptDecide(m) => write!(f, "Accept {}: {:?}", ballot(m.n), m.entries),
            PaxosMsg::Accepted(m) => write!(f, "Accepted {}: {}", ballot(m.n), m.accepted_idx),
            PaxosMsg::NotAccepted(m) => write!(f, "NotAccepted {}", ballot(m.n)),
            PaxosMsg::Decide(m) => write!(f, "Decide {}: {}", ballot(m.n), m.decided_idx),
            other => write!(f, "{other:?}"),
        }
    }
}
