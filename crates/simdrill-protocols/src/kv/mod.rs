//! A key-value store on one server, which applies each write at most once, even across crashes.
//!
//! Clients number their writes and retry each until it is answered. The server remembers the last
//! number of each client, on disk beside the data. What the clients saw is checked for
//! linearizability, and each [`Bug`] is a mistake that this check must catch.
//!
//! ```
//! use simdrill::{Chaos, Profile, Sim, secs};
//! use simdrill_protocols::kv::{Cluster, Config};
//!
//! let mut sim = Sim::new(1);
//! Cluster::start(&mut sim, Config::default());
//! sim.chaos(Chaos::new(Profile::Standard, secs(2)));
//! sim.run()?;
//! # Ok::<(), simdrill::Failure>(())
//! ```

mod client;
mod config;
mod log;
mod messages;
mod server;
pub(crate) mod slips;
mod store;
mod turns;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use simdrill::Sim;
use simdrill_check::{History, Kv, KvInput, Recorder, Reply, Verdict, Violation};

pub use self::config::{Bug, Config, PACE, SERVER};

/// The running server and its clients.
#[derive(Debug)]
pub struct Cluster {
    recorder: Recorder<KvInput, Reply<String>>,
    retries: Rc<Cell<u64>>,
    violation: Rc<OnceCell<Violation>>,
}

impl Cluster {
    /// Adds the server, the clients and the check of their history to `sim`.
    ///
    /// Shrinking may lower the number of clients and the amount of their work.
    pub fn start(sim: &mut Sim, mut config: Config) -> Self {
        let clients = u64::from(config.clients);
        config.clients = sim.size("clients", clients.min(1)..=clients) as u32;
        config.operations = config.operations.shrinkable(sim);
        let cluster = Self {
            recorder: Recorder::new(),
            retries: Rc::default(),
            violation: Rc::default(),
        };
        server::show(sim);
        sim.node(SERVER, async move |node| server::boot(node, config).await);
        for (number, name) in (1..).zip(config.client_names()) {
            let (recorder, retries) = (cluster.recorder.clone(), cluster.retries.clone());
            sim.client(&name, async move |node| {
                client::Client {
                    node,
                    number,
                    config,
                    recorder,
                    retries,
                }
                .run()
                .await;
            });
        }
        let (recorder, violation) = (cluster.recorder.clone(), cluster.violation.clone());
        sim.check("linearizability", move || {
            match recorder.check(&Kv::new()) {
                Verdict::Linearizable => simdrill::Verdict::Holds,
                Verdict::NotLinearizable(found) => {
                    simdrill::Verdict::Violated(violation.get_or_init(|| *found).to_string())
                }
                Verdict::Unknown(reason) => simdrill::Verdict::Unknown(reason.to_string()),
            }
        });
        cluster
    }

    /// What the clients have asked and been told so far.
    pub fn history(&self) -> History<KvInput, Reply<String>> {
        self.recorder.history()
    }

    /// Why the history is not linearizable, once the check has found that.
    pub fn violation(&self) -> Option<&Violation> {
        self.violation.get()
    }

    /// How often a client has sent a request again.
    pub fn retries(&self) -> u64 {
        self.retries.get()
    }
}
