//! The `echo` workload: each node calls each node that it can address.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use serde_json::{Map, Value, json};
use simdrill::{Failure, Report, Sim};
use simdrill_protocols::Amount;
use simdrill_protocols::internal::echo::{Config, Link, Mesh};

use crate::cast::Cast;
use crate::file::values::Time;
use crate::file::{Located, Problem};
use crate::limits::{positive, within};
use crate::workload::{Setup, Workload};

const NODES_MAX: usize = 10_000;
const LINKS_MAX: usize = 1_000_000;
const CALLS_MAX: u64 = 1_000_000_000;
/// The simulator takes many more events at one instant for a loop that never lets time advance.
const CALLS_IN_INSTANT_MAX: u64 = 100_000;
const NAME_CHARACTERS_MAX: usize = 100;
const PAYLOAD_BYTES_MAX: u64 = 1 << 20;
const BYTES_IN_FLIGHT_MAX: u64 = 1 << 30;
/// Virtual time ends after 584 years, and a slow clock stretches a wait up to ten times.
const RUN_TIME_MAX: Duration = Duration::from_secs(50 * 365 * 24 * 60 * 60);
/// Even the slowest clock starts another call within this many timeouts or intervals.
const QUIET_CALL_TIMES: u32 = 11;

pub(crate) struct Echo {
    peers: BTreeMap<String, Vec<String>>,
    config: Config,
    busy_for: Duration,
    /// If a node goes down for good: when that starts, and when all other outages are over.
    endless_outage: Option<Range<Duration>>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Settings {
    /// The nodes' names, or how many there are: `node-1`, `node-2` and so on.
    nodes: Located<Nodes>,
    /// How many calls each node makes to each peer. Left out, it calls for `duration`, or 100 times.
    calls: Option<Located<u64>>,
    /// How long a call waits for its reply.
    timeout: Option<Located<Time>>,
    /// The least time from the start of one call to the start of the next.
    interval: Option<Time>,
    /// How many bytes of padding a call and its reply carry.
    payload: Option<Located<u64>>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Nodes {
    Named(Vec<Located<String>>),
    Counted(usize),
}

impl Workload for Echo {
    const KIND: &str = "echo";
    const VERSION: u32 = 1;
    type Settings = Settings;
    type Tables = ();
    type State = Mesh;

    fn new(settings: Settings, (): (), setup: &Setup) -> Result<Self, Problem> {
        let peers = peers(&settings.nodes, setup)?;
        let links = peers.values().map(|peers| peers.len() as u64).sum::<u64>();
        let mut config = Config::default();
        config.timeout = positive("timeout", settings.timeout, config.timeout)?;
        config.interval = settings.interval.unwrap_or_default().0;
        let payload_max = PAYLOAD_BYTES_MAX.min(BYTES_IN_FLIGHT_MAX / links);
        config.payload_bytes = within("payload", settings.payload, 0, 0..=payload_max)? as usize;

        let round_trip = setup.delay().min + setup.delay().max;
        let call_time = round_trip.min(config.timeout).max(config.interval);
        let call_time_max = config.timeout.max(config.interval);
        let calls_max = (CALLS_MAX / links).min(ratio(RUN_TIME_MAX, call_time_max));
        let duration = settings.calls.is_none().then(|| setup.duration());
        let busy_for = match (settings.calls, duration.flatten()) {
            (None, Some(duration)) if ratio(duration, call_time) > CALLS_MAX / links => {
                let cause = format!("this would make more calls than the limit of {CALLS_MAX}");
                return Err(setup
                    .duration_problem(cause)
                    .help("set `interval` or `calls`"));
            }
            (None, Some(duration)) => {
                config.calls = Amount::Until(duration);
                duration
            }
            (calls, _) => {
                let calls = within("calls", calls, calls_max.min(100), 1..=calls_max)?;
                config.calls = Amount::Count(calls);
                call_time * calls as u32
            }
        };
        let calls_in_instant = match config.calls {
            Amount::Count(calls) if config.interval.is_zero() => links * calls,
            _ => links,
        };
        if setup.delay().max.is_zero() && calls_in_instant > CALLS_IN_INSTANT_MAX {
            let cause = format!(
                "with no delay, {calls_in_instant} calls share one instant, over the limit of \
                 {CALLS_IN_INSTANT_MAX}"
            );
            return Err(Problem::new(cause).help("give `[network]` a `delay` above zero"));
        }
        Ok(Self {
            peers,
            config,
            busy_for,
            endless_outage: setup
                .endless_outage
                .map(|start| start..setup.last_change.max(busy_for)),
        })
    }

    fn cast(&self) -> Cast {
        Cast::new(self.peers.keys(), None::<&str>)
    }

    fn busy_for(&self) -> Duration {
        self.busy_for
    }

    fn start(&self, sim: &mut Sim) -> Mesh {
        // Every call ends at its deadline, so the run needs no limit in order to end.
        sim.set_time_limit(Duration::MAX);
        let nodes = self
            .peers
            .iter()
            .map(|(name, peers)| (name.as_str(), peers.as_slice()));
        Mesh::start(sim, self.config, nodes)
    }

    fn run(&self, sim: &mut Sim, mesh: &Mesh) -> Result<Report, Failure> {
        let Some(outage) = &self.endless_outage else {
            sim.run_until(|| mesh.is_finished())?;
            return sim.finish();
        };
        // That node never makes its calls, so the run ends once the others have gone quiet.
        let control = sim.control();
        sim.run_until(|| mesh.is_finished() || control.now() >= outage.start)?;
        if !mesh.is_finished() {
            sim.run_for(outage.end.saturating_sub(sim.now()))?;
        }
        let calls = || mesh.links().map(Link::calls).sum::<u64>();
        let mut calls_before = None;
        while !mesh.is_finished() && calls_before.replace(calls()) != Some(calls()) {
            sim.run_for(self.config.timeout.max(self.config.interval) * QUIET_CALL_TIMES)?;
        }
        sim.finish()
    }

    fn summary(&self, mesh: &Mesh) -> Value {
        let pairs = mesh.links().map(|link| {
            let counts = json!({ "calls": link.calls(), "ok": link.ok() });
            (format!("{}->{}", link.from(), link.to()), counts)
        });
        json!({ "pairs": pairs.collect::<Map<_, _>>() })
    }
}

fn ratio(whole: Duration, part: Duration) -> u64 {
    let ratio = whole.as_nanos().checked_div(part.as_nanos());
    ratio
        .and_then(|ratio| ratio.try_into().ok())
        .unwrap_or(u64::MAX)
}

/// Whom each node calls. Everything is sorted, so the order in the file does not shape the run.
fn peers(nodes: &Located<Nodes>, setup: &Setup) -> Result<BTreeMap<String, Vec<String>>, Problem> {
    let names = names(nodes)?;
    let Some(pairs) = setup.network.pairs() else {
        if names.len() * (names.len() - 1) > LINKS_MAX {
            let cause = format!(
                "{} nodes have more links than the limit of {LINKS_MAX}",
                names.len()
            );
            return Err(nodes
                .problem(cause)
                .help("list the `pairs` under `[network]`"));
        }
        let others = |name| {
            names
                .iter()
                .filter(|other| *other != name)
                .cloned()
                .collect()
        };
        return Ok(names
            .iter()
            .map(|name| (name.clone(), others(name)))
            .collect());
    };
    setup.network.check(&Cast::new(&names, None::<&str>))?;
    let mut peers: BTreeMap<_, _> = names.into_iter().map(|name| (name, Vec::new())).collect();
    for (from, to) in pairs
        .flat_map(|[a, b]| [(a, b), (b, a)])
        .collect::<BTreeSet<_>>()
    {
        peers
            .entry(from.to_owned())
            .or_default()
            .push(to.to_owned());
    }
    Ok(peers)
}

fn names(nodes: &Located<Nodes>) -> Result<BTreeSet<String>, Problem> {
    let (count, written) = match &**nodes {
        Nodes::Named(written) => (written.len(), Some(written)),
        Nodes::Counted(count) => (*count, None),
    };
    within(
        "nodes",
        Some(nodes.with(count as u64)),
        0,
        2..=NODES_MAX as u64,
    )?;
    let Some(written) = written else {
        return Ok((1..=count).map(|number| format!("node-{number}")).collect());
    };
    let mut names = BTreeSet::new();
    for located in written {
        let name = located.trim();
        let cause = if name.is_empty() || name.chars().count() > NAME_CHARACTERS_MAX {
            format!("a node's name has from 1 to the limit of {NAME_CHARACTERS_MAX} characters")
        } else if name.contains(simdrill_support::is_unprintable) {
            "a node's name cannot hold a control character".to_owned()
        } else if name.starts_with('@') || name.contains(['*', '?']) || name.contains("->") {
            format!("the name `{name}` would read as a role, a glob or a link; avoid @ * ? and ->")
        } else if !names.insert(name.to_owned()) {
            format!("the node `{name}` is listed twice")
        } else {
            continue;
        };
        return Err(located.problem(cause));
    }
    Ok(names)
}

/// By hand, because an untagged enum would lose the names' positions.
impl<'de> Deserialize<'de> for Nodes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NodesVisitor;

        impl<'de> Visitor<'de> for NodesVisitor {
            type Value = Nodes;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a list of names, or how many nodes there are")
            }

            fn visit_u64<E: Error>(self, count: u64) -> Result<Nodes, E> {
                Ok(Nodes::Counted(count.try_into().unwrap_or(usize::MAX)))
            }

            fn visit_seq<S: SeqAccess<'de>>(self, names: S) -> Result<Nodes, S::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(names)).map(Nodes::Named)
            }
        }

        deserializer.deserialize_any(NodesVisitor)
    }
}
