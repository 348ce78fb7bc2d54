//! Adds the servers and their check to a simulation.

use simdrill::{Sim, Verdict};
use simdrill_check::{Recorder, Register};

use super::cluster::{Cluster, Repeats};
use super::server;

impl Cluster {
    pub(super) fn install(sim: &mut Sim, servers: u64, repeats: Repeats) -> Self {
        let cluster = Self {
            names: (1..=servers).map(|id| format!("raft-{id}")).collect(),
            repeats,
            recorder: Recorder::new(),
            control: sim.control(),
        };
        for (id, name) in (1..).zip(cluster.names.iter()) {
            let (cluster, durable) = (cluster.clone(), server::Durable::new(servers));
            sim.node(name, async move |node| {
                server::run(node, id, cluster.clone(), durable.clone()).await;
            });
        }
        let recorder = cluster.recorder.clone();
        sim.check("linearizable", move || {
            use simdrill_check::Verdict::{Linearizable, NotLinearizable, Unknown};
            match simdrill_check::check(&Register::new(0), &recorder.history()) {
                Linearizable => Verdict::Holds,
                NotLinearizable(violation) => Verdict::Violated(violation.to_string()),
                Unknown(reason) => Verdict::Unknown(reason.to_string()),
            }
        });
        cluster
    }
}
