//! The `kv` workload: one durable, at-most-once server, checked for linearizability.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use simdrill::{Sim, ms, secs};
use simdrill_protocols::Amount;
use simdrill_protocols::kv::{Bug, Cluster, Config, PACE, SERVER};

use crate::cast::Cast;
use crate::file::values::Time;
use crate::file::{Located, Problem};
use crate::limits::{positive, within};
use crate::workload::{Setup, Workload};

const CLIENTS_MAX: u64 = 1_000;
/// Of all clients together, since the whole history is kept for the checker.
const OPERATIONS_MAX: u64 = 1_000_000;

pub(crate) struct Kv {
    config: Config,
    operations: u32,
    time_limit: Duration,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Settings {
    /// How many clients there are: `client-1`, `client-2` and so on. The server is `server`.
    clients: Option<Located<u64>>,
    /// How many operations each client issues. Left out, it works for `duration`, or issues 50.
    ops: Option<Located<u64>>,
    /// How long a first attempt waits for its reply.
    timeout: Option<Located<Time>>,
    /// A mistake to plant in the server.
    bug: Option<BugName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum BugName {
    /// The server is correct.
    None,
    /// It applies a write again when it arrives again.
    NoDedup,
    /// It recovers its data after a crash, but not which writes it has applied.
    DedupNotDurable,
}

impl Workload for Kv {
    const KIND: &str = "kv";
    const VERSION: u32 = 2;
    type Settings = Settings;
    type Tables = ();
    type State = Cluster;

    fn new(settings: Settings, (): (), setup: &Setup) -> Result<Self, Problem> {
        let mut config = Config::default();
        let clients = within(
            "clients",
            settings.clients,
            config.clients.into(),
            1..=CLIENTS_MAX,
        )?;
        config.clients = clients as u32;
        let timeout_default = config.timeout.max(setup.delay().max * 3);
        config.timeout = positive("timeout", settings.timeout, timeout_default)?;
        // Retries go on until the time limit, and ever shorter waits would make that endless.
        if let Some(timeout) = settings.timeout.filter(|timeout| timeout.0 < ms(1)) {
            return Err(timeout.problem("`timeout` must be at least 1ms"));
        }
        config.bug = match settings.bug {
            None | Some(BugName::None) => None,
            Some(BugName::NoDedup) => Some(Bug::NoDedup),
            Some(BugName::DedupNotDurable) => Some(Bug::DedupNotDurable),
        };
        let operations_max = OPERATIONS_MAX / clients;
        let duration = settings.ops.is_none().then(|| setup.duration());
        let operations = match (settings.ops, duration.flatten()) {
            (None, Some(duration)) if duration > PACE * operations_max as u32 => {
                let cause =
                    format!("this would make more operations than the limit of {OPERATIONS_MAX}");
                return Err(setup.duration_problem(cause));
            }
            (None, Some(duration)) => {
                config.operations = Amount::Until(duration);
                duration.as_nanos().div_ceil(PACE.as_nanos()) as u64
            }
            (ops, _) => {
                let operations = within("ops", ops, 50, 1..=operations_max)?;
                config.operations = Amount::Count(operations);
                operations
            }
        };
        let has_pair = |client: &str| {
            let pairs = setup.network.pairs();
            pairs.is_none_or(|mut pairs| {
                pairs.any(|pair| pair.contains(&SERVER) && pair.contains(&client))
            })
        };
        let workload = Self {
            config,
            operations: operations as u32,
            // Clients retry for ever, so this is what ends a run whose server never comes back.
            time_limit: setup.last_change + secs(3_600) + config.timeout * 100 * operations as u32,
        };
        setup.network.check(&workload.cast())?;
        match config.client_names().find(|client| !has_pair(client)) {
            Some(client) => Err(Problem::new(format!(
                "`pairs` does not join `{client}` to `{SERVER}`"
            ))),
            None => Ok(workload),
        }
    }

    fn cast(&self) -> Cast {
        Cast::new([SERVER], self.config.client_names())
    }

    fn busy_for(&self) -> Duration {
        PACE * self.operations
    }

    fn start(&self, sim: &mut Sim) -> Cluster {
        sim.set_time_limit(self.time_limit);
        Cluster::start(sim, self.config)
    }

    fn summary(&self, cluster: &Cluster) -> Value {
        let history = cluster.history();
        json!({
            "operations": history.len(),
            "ok": history.replied(),
            "retries": cluster.retries(),
            "violation": cluster.violation(),
        })
    }
}
