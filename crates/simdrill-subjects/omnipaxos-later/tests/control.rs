//! omnipaxos 0.2.4 under the adapter and the search in which 0.2.2 diverges.

use std::fmt;

use omnipaxos::messages::Message;
use omnipaxos::storage::{Entry, NoSnapshot};
use omnipaxos::util::LogEntry;
use omnipaxos::{ClusterConfig, OmniPaxos, ServerConfig};
use omnipaxos_storage::memory_storage::MemoryStorage;
use serde::{Deserialize, Serialize};
use simdrill::Sweep;
use simdrill_subjects::omnipaxos::{ELECTION_TICKS, LABELS, Replica, Value, search};

/// `SEEDS` makes a longer run.
const SEEDS_DEFAULT: u64 = 40;

#[test]
fn three_servers_agree() {
    agree(3);
}

#[test]
fn five_servers_agree() {
    agree(5);
}

fn agree(servers: u64) {
    let seeds = std::env::var("SEEDS").map_or(SEEDS_DEFAULT, |count| count.parse().unwrap());
    let sweep = LABELS
        .iter()
        .copied()
        .fold(Sweep::new(0..seeds), Sweep::expect);
    let report = sweep.assert(|sim| search::<Later>(sim, servers));
    assert!(report.passed() > seeds * 3 / 4, "{report}");
}

struct Later(OmniPaxos<Logged, MemoryStorage<Logged>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Logged(Value);

impl Entry for Logged {
    type Snapshot = NoSnapshot;
}

impl Replica for Later {
    type Message = Message<Logged>;

    fn new(id: u64, servers: u64) -> Self {
        let server = ServerConfig {
            pid: id,
            election_tick_timeout: ELECTION_TICKS,
            buffer_size: 1,
            ..Default::default()
        };
        let cluster = ClusterConfig {
            nodes: (1..=servers).collect(),
            configuration_id: 1,
            ..Default::default()
        };
        Self(
            cluster
                .build_for_server(server, MemoryStorage::default())
                .unwrap(),
        )
    }

    fn tick(&mut self) {
        self.0.tick();
    }

    fn append(&mut self, value: Value) {
        self.0.append(Logged(value)).unwrap();
    }

    fn handle(&mut self, message: Self::Message) {
        self.0.handle_incoming(message);
    }

    fn reconnected(&mut self, peer: u64) {
        self.0.reconnected(peer);
    }

    fn outgoing(&mut self) -> Vec<(u64, Self::Message)> {
        let mut messages = Vec::new();
        self.0.take_outgoing_messages(&mut messages);
        messages
            .into_iter()
            .map(|sent| (sent.get_receiver(), sent))
            .collect()
    }

    fn leader(&self) -> Option<u64> {
        self.0.get_current_leader().map(|(id, _)| id)
    }

    fn decided_len(&self) -> usize {
        self.0.get_decided_idx()
    }

    fn decided(&self, index: usize) -> Option<Value> {
        match self.0.read(index)? {
            LogEntry::Decided(Logged(value)) => Some(value),
            _ => None,
        }
    }

    fn describe(message: &Self::Message, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{message:?}")
    }
}
