//! The search: busy clients on a register, under the hostile profile.
//!
//! Invariant: when a client acts, and at which server, never depends on an answer. So taking a
//! fault away leaves the load as it was, which is what lets a failure in so busy a run shrink.

use std::time::Duration;

use simdrill::{Chaos, Failure, Node, Profile, Report, Sim, ms, secs};

use super::client::{Client, Operation};
use super::cluster::{Cluster, Repeats};

const CLIENTS: u64 = 2;
const PAUSE_MAX: Duration = ms(20);
const RETRY_AFTER: Duration = ms(100);
const FAULTS_END: Duration = secs(6);
const TIME_LIMIT: Duration = secs(60);

/// Two clients read and write at random servers for 6 s, while faults come and go.
///
/// Each must then be answered once more, so a cluster that does not recover fails on the time limit.
pub fn search(sim: &mut Sim, servers: u64, repeats: Repeats) -> Result<Report, Failure> {
    sim.chaos(Chaos::new(Profile::Hostile, FAULTS_END));
    sim.set_time_limit(TIME_LIMIT);
    let end = sim.duration("work", ms(1)..=FAULTS_END);
    let write_odds = *sim.rng("mix").choose(&[20, 60]);
    let cluster = Cluster::install(sim, servers, repeats);
    for id in 1..=sim.size("clients", 1..=CLIENTS) {
        let cluster = cluster.clone();
        sim.client(&format!("client-{id}"), async move |node| {
            work(&node, &cluster, id, write_odds, end).await;
        });
    }
    sim.run()
}

async fn work(node: &Node, cluster: &Cluster, id: u64, write_odds: u64, end: Duration) {
    let (client, rng) = (Client::new(node, cluster, id), node.rng());
    let server = || rng.choose(&cluster.names).clone();
    let mut write: Option<Operation> = None;
    while cluster.control.now() < end {
        node.sleep(rng.between(ms(1), PAUSE_MAX)).await;
        let operation = if rng.below(write_odds) == 0 {
            let unanswered = write.take().filter(|write| !write.is_answered());
            write
                .insert(unanswered.unwrap_or_else(|| client.write()))
                .clone()
        } else {
            client.read()
        };
        operation.send(&server());
        let (own, second) = (node.clone(), server());
        node.spawn(async move {
            own.sleep(RETRY_AFTER).await;
            if !operation.is_answered() {
                operation.send(&second);
            }
        });
    }
    let last = client.read();
    while !last.is_answered() {
        last.send(&server());
        node.sleep(RETRY_AFTER).await;
    }
}
