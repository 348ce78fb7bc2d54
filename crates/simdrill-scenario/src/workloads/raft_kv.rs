//! The `raft-kv` workload: a key-value store on Raft, checked for safety, linearizability and progress.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use simdrill::{Sim, secs};
use simdrill_protocols::raft::{self, Bug, Cluster};

use crate::cast::Cast;
use crate::file::{Located, Problem};
use crate::limits::within;
use crate::workload::{Setup, Workload};

const SERVERS_MAX: u64 = 15;
const CLIENTS_MAX: u64 = 32;
const DURATION_DEFAULT: Duration = secs(20);
/// Of all clients together, since the whole history is kept for the checker.
const CLIENT_TIME_MAX: Duration = secs(100_000);
/// Heartbeats cost time even when nothing else happens.
const FAULTS_END_MAX: Duration = secs(100_000);

pub(crate) struct RaftKv {
    workload: raft::Workload,
    duration: Duration,
    last_change: Duration,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "RaftKvSettings")]
pub(crate) struct Settings {
    /// How many servers there are: `raft-1`, `raft-2` and so on. The default is 3.
    servers: Option<Located<u64>>,
    /// How many clients there are: `client-1`, `client-2` and so on. The default is 4.
    clients: Option<Located<u64>>,
    /// A mistake to plant in every server.
    bug: Option<BugName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum BugName {
    /// The servers are correct.
    None,
    /// The term is saved, but not the vote.
    VoteNotPersisted,
    /// A leader commits an entry of an earlier term by counting its copies.
    CommitOldTerm,
    /// A server that believes it leads answers reads from its own store.
    StaleRead,
    /// A vote is granted without comparing logs.
    NoLogCheckOnVote,
    /// A server answers while its sync is still under way.
    AckBeforeSync,
    /// A follower drops whatever lies past the entries that it was just sent.
    TruncateOnStaleAppend,
    /// A snapshot leaves out the table that recognises repeated commands.
    SnapshotDropsDedup,
}

impl Workload for RaftKv {
    const KIND: &str = "raft-kv";
    const VERSION: u32 = 2;
    type Settings = Settings;
    type Tables = ();
    type State = Cluster;

    fn new(settings: Settings, (): (), setup: &Setup) -> Result<Self, Problem> {
        let servers = within("servers", settings.servers, 3, 1..=SERVERS_MAX)?;
        let clients = within("clients", settings.clients, 4, 1..=CLIENTS_MAX)?;
        let duration = setup.duration().unwrap_or(DURATION_DEFAULT);
        let duration_max = CLIENT_TIME_MAX.as_secs() / clients;
        if duration > secs(duration_max) {
            return Err(setup.duration_problem(format!(
                "with `clients = {clients}`, the limit of `duration` is {duration_max}s"
            )));
        }
        let faults_end = setup.faults_end().filter(|&end| end <= FAULTS_END_MAX);
        let workload = raft::Workload::new(servers as usize, clients as usize, duration)
            .faults_end(faults_end)
            .bug(settings.bug.and_then(BugName::into_bug));
        let workload = Self {
            workload,
            duration,
            last_change: setup.last_change,
        };
        setup.network.check(&workload.cast())?;
        workload.check_pairs(setup)?;
        Ok(workload)
    }

    fn cast(&self) -> Cast {
        Cast::new(self.workload.server_names(), self.workload.client_names())
    }

    fn busy_for(&self) -> Duration {
        self.duration
    }

    fn start(&self, sim: &mut Sim) -> Cluster {
        let cluster = self.workload.install(sim);
        // Beside a fault that never ends, another may still keep a client paused for long.
        sim.set_time_limit(self.workload.time_limit().saturating_add(self.last_change));
        cluster
    }

    fn summary(&self, cluster: &Cluster) -> Value {
        let history = cluster.history();
        let running = cluster.servers().iter();
        let running = running.filter_map(|server| cluster.status(server));
        json!({
            "operations": history.len(),
            "ok": history.replied(),
            "term": running.map(|status| status.term).max(),
            "violation": cluster.violation(),
        })
    }
}

impl RaftKv {
    /// Any node may send to any server, and an undeclared pair cannot even be addressed.
    fn check_pairs(&self, setup: &Setup) -> Result<(), Problem> {
        let Some(pairs) = setup.network.pairs() else {
            return Ok(());
        };
        let pairs: Vec<[&str; 2]> = pairs.collect();
        let workload = self.workload;
        for node in workload.server_names().chain(workload.client_names()) {
            for server in workload.server_names().filter(|server| *server != node) {
                let joins = |pair: &[&str; 2]| pair.contains(&&*node) && pair.contains(&&*server);
                if !pairs.iter().any(joins) {
                    let cause = format!("`pairs` does not join `{node}` to `{server}`");
                    return Err(Problem::new(cause).help("to cut a link, use a `disconnect` fault"));
                }
            }
        }
        Ok(())
    }
}

impl BugName {
    fn into_bug(self) -> Option<Bug> {
        Some(match self {
            Self::None => return None,
            Self::VoteNotPersisted => Bug::VoteNotPersisted,
            Self::CommitOldTerm => Bug::CommitOldTerm,
            Self::StaleRead => Bug::StaleRead,
            Self::NoLogCheckOnVote => Bug::NoLogCheckOnVote,
            Self::AckBeforeSync => Bug::AckBeforeSync,
            Self::TruncateOnStaleAppend => Bug::TruncateOnStaleAppend,
            Self::SnapshotDropsDedup => Bug::SnapshotDropsDedup,
        })
    }
}
