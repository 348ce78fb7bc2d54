//! Nodes that call each other and count the answers: the smallest system that shows a network.
//!
//! A node has one call at a time under way to each peer, and never retries. The counts live outside
//! the nodes, so a node that restarts carries on where it stopped.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use simdrill::{Network, Node, Request, Sim, Verdict};

use crate::amount::Amount;

/// About what the simulator keeps for a message, beside its payload.
const MESSAGE_BYTES: u64 = 200;

/// What each node sends to each of its peers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// How many calls, or for how long.
    pub calls: Amount,
    /// How long a call waits for its reply.
    pub timeout: Duration,
    /// The least time from the start of one call to the start of the next.
    pub interval: Duration,
    /// How many bytes of padding a call and its reply carry.
    pub payload_bytes: usize,
    /// Messages that outlive their calls pile up. Past this much memory, the run is inconclusive.
    pub in_flight_bytes_max: u64,
}

/// The running nodes.
#[derive(Debug)]
pub struct Mesh {
    links: Vec<Rc<Link>>,
    progress: Rc<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    links_unfinished: Cell<usize>,
    is_flooded: Cell<bool>,
}

/// The calls from one node to another.
#[derive(Debug)]
pub struct Link {
    from: String,
    to: String,
    calls: Cell<u64>,
    ok: Cell<u64>,
    is_finished: Cell<bool>,
}

impl Default for Config {
    /// 100 calls back to back, each with a timeout of 200 ms and no padding, and 2 GiB in flight.
    fn default() -> Self {
        Self {
            calls: Amount::Count(100),
            timeout: Duration::from_millis(200),
            interval: Duration::ZERO,
            payload_bytes: 0,
            in_flight_bytes_max: 2 << 30,
        }
    }
}

impl Mesh {
    /// Adds each node to `sim`, with the peers that it calls. A run with no answer is inconclusive.
    pub fn start<'a>(
        sim: &mut Sim,
        config: Config,
        nodes: impl IntoIterator<Item = (&'a str, &'a [String])>,
    ) -> Self {
        let mut mesh = Self {
            links: Vec::new(),
            progress: Rc::default(),
        };
        for (name, peers) in nodes {
            let links: Vec<_> = peers
                .iter()
                .map(|peer| Rc::new(Link::new(name, peer)))
                .collect();
            mesh.links.extend(links.iter().cloned());
            let (network, progress) = (sim.network(), Rc::clone(&mesh.progress));
            sim.node(name, async move |node| {
                node.serve(async |echo: Echo| Echoed(echo));
                for link in links.iter().filter(|link| !link.is_finished.get()) {
                    let (network, progress) = (network.clone(), progress.clone());
                    node.spawn(call(node.clone(), config, link.clone(), network, progress));
                }
            });
        }
        let progress = Rc::clone(&mesh.progress);
        progress.links_unfinished.set(mesh.links.len());
        sim.check("all calls made", move || match progress.is_flooded.get() {
            false => Verdict::Holds,
            true => Verdict::Unknown(format!(
                "the messages in flight passed the limit of {} MiB",
                config.in_flight_bytes_max >> 20
            )),
        });
        let links = mesh.links.clone();
        sim.check("answered", move || {
            match links.iter().any(|link| link.ok() > 0) {
                true => Verdict::Holds,
                false => Verdict::Unknown("no call was answered".to_owned()),
            }
        });
        mesh
    }

    /// Whether every call has been made and has ended.
    pub fn is_finished(&self) -> bool {
        self.progress.links_unfinished.get() == 0
    }

    /// The counts so far, for each direction.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().map(Rc::as_ref)
    }
}

impl Link {
    /// The caller.
    pub fn from(&self) -> &str {
        &self.from
    }

    /// The node that it calls.
    pub fn to(&self) -> &str {
        &self.to
    }

    /// The calls that were made.
    pub fn calls(&self) -> u64 {
        self.calls.get()
    }

    /// The calls that were answered in time.
    pub fn ok(&self) -> u64 {
        self.ok.get()
    }

    fn new(from: &str, to: &str) -> Self {
        let (from, to) = (from.to_owned(), to.to_owned());
        Self {
            from,
            to,
            calls: Cell::new(0),
            ok: Cell::new(0),
            is_finished: Cell::new(false),
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Echo {
    number: u64,
    /// A string, because postcard copies those whole and a `Vec<u8>` byte by byte.
    padding: String,
}

/// A type of its own, so that a timeline tells a reply from a call in the same direction.
#[derive(Serialize, Deserialize)]
struct Echoed(Echo);

impl Request for Echo {
    const NAME: &str = "Echo";
    type Reply = Echoed;
}

impl fmt::Debug for Echoed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reply to {:?}", self.0)
    }
}

impl fmt::Debug for Echo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.padding.len() {
            0 => write!(f, "Echo({})", self.number),
            bytes => write!(f, "Echo({}, {bytes} bytes)", self.number),
        }
    }
}

async fn call(
    node: Node,
    config: Config,
    link: Rc<Link>,
    network: Network,
    progress: Rc<Progress>,
) {
    let in_flight_max = config.in_flight_bytes_max / (config.payload_bytes as u64 + MESSAGE_BYTES);
    let mut echo = Echo {
        number: 0,
        padding: ".".repeat(config.payload_bytes),
    };
    let mut due = node.now();
    while config.calls.allows(link.calls(), due.max(node.now())) {
        if node.now() < due {
            node.sleep_until(due).await;
        }
        due = node.now() + config.interval;
        echo.number = link.calls() + 1;
        link.calls.set(echo.number);
        if let Ok(Echoed(reply)) = node.call(&link.to, &echo, config.timeout).await {
            assert_eq!(reply, echo, "the reply belongs to another call");
            link.ok.set(link.ok() + 1);
        } else if network.counters().in_flight() > in_flight_max {
            progress.is_flooded.set(true);
            break;
        }
    }
    link.is_finished.set(true);
    progress.links_unfinished.update(|links| links - 1);
}

#[cfg(test)]
mod tests {
    use simdrill::{FailureKind, Fault};

    use super::*;

    #[test]
    fn messages_that_pile_up_end_the_run_as_inconclusive() {
        let config = Config {
            in_flight_bytes_max: 50 * MESSAGE_BYTES,
            ..Config::default()
        };
        let mut sim = Sim::new(1);
        let peers = ["b".to_owned()];
        let mesh = Mesh::start(&mut sim, config, [("a", &peers[..]), ("b", &[])]);
        sim.inject(Fault::hold());
        sim.run_until(|| mesh.is_finished()).unwrap();
        let doubt = sim.finish().unwrap_err();
        assert_eq!(doubt.kind(), FailureKind::Inconclusive);
        assert!(doubt.message().contains("in flight"), "{doubt}");
        assert_eq!(sim.network().counters().in_flight(), 51);
    }
}
