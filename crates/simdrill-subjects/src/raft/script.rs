//! The stale read as a written schedule, which shows each way to it apart from the other.

use std::time::Duration;

use raft::eraftpb::MessageType;
use simdrill::{Failure, Fault, Node, Report, Sim, ms, secs};

use super::client::{Client, Operation};
use super::cluster::{Cluster, Repeats};
use super::wire::Envelope;

/// Long enough for an election and a write.
const REQUEST_LATE_BY: Duration = secs(2);
const REPLY_LATE_BY: Duration = ms(2_100);

/// How the old read comes to the leader for the second time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The client's first attempt is slow, and it tries again. The network copies nothing.
    Retry,
    /// The client asks once, and the network copies the request that a follower forwards.
    Copy,
}

/// Three servers. An old read and a reply that confirmed it reach a leader after it was deposed.
pub fn scripted(sim: &mut Sim, route: Route, repeats: Repeats) -> Result<Report, Failure> {
    sim.set_time_limit(secs(60));
    let cluster = Cluster::install(sim, 3, repeats);
    sim.client("client-1", async move |node| {
        play(&node, &cluster, route).await
    });
    sim.run()
}

async fn play(node: &Node, cluster: &Cluster, route: Route) {
    let (client, control) = (Client::new(node, cluster, 1), &cluster.control);
    complete(node, &client.write(), &cluster.names[0]).await;
    node.sleep(ms(100)).await;
    let old = control.holder("leader").expect("a leader took the write");
    let mut followers = cluster.names.iter().filter(|name| **name != old);
    let (slow, new) = (followers.next().unwrap(), followers.next().unwrap());

    // The first read is answered, while one request for it and one reply to its heartbeat linger.
    let on_slow_link = |fault: Fault, kind: MessageType| {
        let fault = fault.requests(move |sent: &Envelope| sent.is_for_a_read(kind));
        control.inject(fault.from(slow).to(&old).once());
    };
    let late = |by| Fault::reorder(1.0, by, by);
    on_slow_link(late(REQUEST_LATE_BY), MessageType::MsgReadIndex);
    on_slow_link(late(REPLY_LATE_BY), MessageType::MsgHeartbeatResponse);
    if route == Route::Copy {
        on_slow_link(Fault::duplicate(1.0), MessageType::MsgReadIndex);
    }
    let first = client.read();
    first.send(slow);
    node.sleep(ms(100)).await;
    if route == Route::Retry {
        complete(node, &first, &old).await;
    }
    assert!(first.is_answered(), "the first read is over");

    // `slow` votes for `new` and then ignores `old`, so nothing tells `old` that it is deposed.
    control.inject(Fault::disconnect(&old, new));
    while control.holder("leader").as_ref() != Some(new) {
        node.sleep(ms(10)).await;
    }
    complete(node, &client.write(), new).await;
    client.read().send(&old);
    node.sleep(REPLY_LATE_BY).await;
}

async fn complete(node: &Node, operation: &Operation, server: &str) {
    while !operation.is_answered() {
        operation.send(server);
        node.sleep(ms(100)).await;
    }
}
