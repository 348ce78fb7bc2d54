//! The search: busy clients on a register, under the hostile profile and bursts of late copies.
//!
//! Invariant: when a client acts, and at which server, never depends on an answer. So taking a
//! fault away leaves the load as it was, which is what lets a failure in so busy a run shrink.

use std::time::Duration;

use simdrill::{Chaos, Failure, Fault, Node, Profile, Report, Sim, ms, secs};

use super::client::{Client, Operation};
use super::cluster::{Cluster, Repeats};

const CLIENTS: u64 = 2;
const PAUSE_MAX: Duration = ms(20);
const RETRY_AFTER: Duration = ms(100);
const FAULTS_END: Duration = secs(6);
const TIME_LIMIT: Duration = secs(60);

const BURST_EVERY: Duration = ms(300);
const BURST_LENGTH: Duration = ms(25);
const LATE_MAX: Duration = secs(1);

/// Two clients read and write at random servers for 6 s, while faults come and go.
///
/// Each must then be answered once more, so a cluster that does not recover fails on the time limit.
pub fn search(sim: &mut Sim, servers: u64, repeats: Repeats) -> Result<Report, Failure> {
    inject_bursts(sim);
    search_without_bursts(sim, servers, repeats)
}

/// The same under chaos alone.
pub fn search_without_bursts(
    sim: &mut Sim,
    servers: u64,
    repeats: Repeats,
) -> Result<Report, Failure> {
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

/// During a burst every message arrives twice: once on time, and once late.
///
/// A steady rate would do for finding failures, but its thousands of hits do not shrink.
fn inject_bursts(sim: &mut Sim) {
    let starts = (1..).map(|burst| BURST_EVERY * burst);
    for start in starts.take_while(|&start| start < FAULTS_END) {
        // The copy is never held back, so it is the original that comes late.
        for fault in [Fault::duplicate(1.0), Fault::reorder(1.0, ms(0), LATE_MAX)] {
            sim.inject(fault.at(start).lasting(BURST_LENGTH).shrinkable());
        }
    }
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
