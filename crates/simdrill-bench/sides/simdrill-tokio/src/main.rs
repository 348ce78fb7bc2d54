//! The idle and HTTP workloads on tokio nodes, in one sealed run. The nodes' code is turmoil's side's.

use bench_http::PORT;
use bench_work::{
    self as work, DELAY_MAX, DELAY_MIN, IDLE_NODES, PAYLOAD_BYTES, PERIOD, RPC_CLIENTS,
};
use simdrill::{Sim, Sweep};
use simdrill_tokio::net::{TcpListener, TcpStream, UdpSocket, lookup_host};
use simdrill_tokio::{Seal, TokioNodes};
use std::{cell::Cell, net::Ipv4Addr, rc::Rc, time::Duration};

/// Each node counts in a thread-local of its own, and adds that here at its end.
type Total = Rc<Cell<u64>>;

fn main() {
    let (workload, units) = work::arguments();
    let add_nodes = match workload.as_str() {
        "idle" => idle,
        "http" => http,
        _ => panic!("expected idle UNITS or http UNITS"),
    };
    // A sweep runs its first eight seeds twice, so this is the ninth alone.
    let report = Seal::new().assert(&Sweep::new(0..9).shard(9, 9).jobs(1), |sim| {
        sim.set_time_limit(Duration::from_secs(u32::MAX.into()));
        sim.network().set_delay(DELAY_MIN, DELAY_MAX);
        let total = Total::default();
        add_nodes(sim, units, &total);
        // The count lives in the run's own process, so it is checked there.
        sim.run().inspect(|_| assert_eq!(total.get(), units))
    });
    println!("{}", report.passed() * units);
}

fn idle(sim: &mut Sim, messages: u64, total: &Total) {
    let periods = messages / (IDLE_NODES * (IDLE_NODES - 1));
    for node in 0..IDLE_NODES {
        let total = total.clone();
        sim.tokio_client(&format!("node-{node}"), async move |_| {
            let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, PORT))
                .await
                .unwrap();
            let mut others = Vec::new();
            for other in (0..IDLE_NODES).filter(|&other| other != node) {
                others.extend(lookup_host((format!("node-{other}"), PORT)).await.unwrap());
            }
            let mut ticks = tokio::time::interval(PERIOD);
            let mut heartbeat = [0; PAYLOAD_BYTES];
            for period in 0..periods {
                ticks.tick().await;
                for &other in &others {
                    socket
                        .send_to(&work::payload(node, period), other)
                        .await
                        .unwrap();
                }
                for _ in 1..IDLE_NODES {
                    socket.recv_from(&mut heartbeat).await.unwrap();
                    work::count_heartbeat(&heartbeat, period);
                }
            }
            total.update(|total| total + work::completed());
        });
    }
}

fn http(sim: &mut Sim, requests: u64, total: &Total) {
    sim.tokio_node("server", async |_| {
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT))
            .await
            .unwrap();
        loop {
            tokio::spawn(bench_http::serve(listener.accept().await.unwrap().0));
        }
    });
    for client in 0..RPC_CLIENTS {
        let total = total.clone();
        sim.tokio_client(&format!("client-{client}"), async move |_| {
            let stream = TcpStream::connect(("server", PORT)).await.unwrap();
            bench_http::post(stream, client, requests / RPC_CLIENTS).await;
            total.update(|total| total + work::completed());
        });
    }
}
