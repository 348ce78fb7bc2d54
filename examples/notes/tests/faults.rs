//! The service on this machine, and the same code through partitions, kills and crashes.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use notes::store::Store;
use notes::{Client, gateway};
use simdrill::{Chaos, Failure, FailureKind, Fault, Profile, Report, Sim, Sweep, ms, secs};
use simdrill_tokio::{Seal, TokioNodes};

const NOTES: u32 = 8;

/// Every note that was acknowledged can be read back.
async fn write_and_read(gateway: &str, pause: Duration) {
    let client = Client::new(gateway).unwrap();
    let mut written = Vec::new();
    for number in 0..NOTES {
        let text = format!("note {number}");
        written.push((client.put(&text).await.unwrap(), text));
        tokio::time::sleep(pause).await;
    }
    for (id, text) in written {
        assert_eq!(client.get(&id).await, Some(text), "a note was lost");
    }
}

fn add_nodes(sim: &mut Sim, syncs: bool) {
    let anywhere = |port| SocketAddr::from(([0, 0, 0, 0], port));
    sim.tokio_node("store", async move |_| {
        let folder = ".".into();
        Store { folder, syncs }
            .serve(anywhere(50051))
            .await
            .unwrap();
    });
    sim.tokio_node("gateway", async move |_| {
        let store = "http://store:50051";
        gateway::serve(anywhere(80), store).await.unwrap();
    });
    sim.tokio_client("client", async |_| {
        write_and_read("http://gateway", secs(1)).await;
    });
}

fn through_faults(sim: &mut Sim) -> Result<Report, Failure> {
    add_nodes(sim, true);
    let faults = [
        Fault::crash("store"),
        Fault::disconnect("gateway", "store"),
        Fault::kill("gateway"),
        Fault::kill("store"),
        Fault::disconnect("client", "gateway"),
        Fault::crash("gateway"),
    ];
    let rng = sim.rng("times");
    for (turn, fault) in (0..).zip(faults) {
        let at = secs(2) * turn + rng.between(ms(100), ms(400));
        sim.inject(fault.at(at).lasting(ms(1_500)));
    }
    sim.run()
}

/// The power fails once, when some notes have been acknowledged.
fn through_a_crash(sim: &mut Sim, syncs: bool) -> Result<Report, Failure> {
    add_nodes(sim, syncs);
    sim.inject(Fault::crash("store").at(secs(3)).lasting(ms(500)));
    sim.run()
}

fn seeds() -> Sweep {
    Sweep::new(0..std::env::var("SEEDS").map_or(8, |count| count.parse().unwrap()))
}

#[tokio::test]
async fn it_works_on_this_machine() {
    let folder = tempfile::tempdir().unwrap();
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [back, front] = free.map(|listener| listener.local_addr().unwrap());
    let store = Store {
        folder: folder.path().to_owned(),
        syncs: true,
    };
    let [store_url, gateway_url] = [back, front].map(|address| format!("http://{address}"));
    tokio::select! {
        ended = store.serve(back) => panic!("{ended:?}"),
        ended = gateway::serve(front, &store_url) => panic!("{ended:?}"),
        () = write_and_read(&gateway_url, Duration::ZERO) => {}
    }
}

#[test]
fn no_note_is_lost_through_partitions_kills_and_crashes() {
    let report = Seal::new().assert(&seeds(), through_faults);
    assert!(report.inconclusive().is_empty(), "{report}");
}

#[test]
fn no_note_is_lost_under_chaos() {
    Seal::new().assert(&seeds(), |sim| {
        add_nodes(sim, true);
        sim.chaos(Chaos::new(Profile::Hostile, secs(8)));
        sim.run()
    });
}

#[test]
fn a_seed_has_one_digest() {
    // Each sweep runs the seed in two new processes.
    let digests = [(); 3].map(|()| {
        let report = Seal::new().assert(&Sweep::new(7..8), |sim| {
            let digest = through_faults(sim)?.digest();
            sim.client("scribe", async move |node| {
                node.sometimes(&digest.to_string())
            });
            sim.run()
        });
        Vec::from_iter(report.labels().keys().cloned())
    });
    println!("digest {}", digests[0][0]);
    assert!(
        digests.iter().all(|other| *other == digests[0]),
        "{digests:?}"
    );
}

#[test]
fn the_cache_does_not_hide_a_missing_sync() {
    Seal::new().assert(&seeds(), |sim| through_a_crash(sim, true));

    let report = Seal::new().run(&seeds(), |sim| through_a_crash(sim, false));
    let failure = report.finding().expect("some seed loses a note").failure();
    assert_eq!(failure.kind(), FailureKind::Panic, "{failure}");
    assert!(failure.message().contains("a note was lost"), "{failure}");

    // It would, if it outlived the crash.
    let seal = Seal::new().shared_static("notes::store::CACHE");
    seal.assert(&seeds(), |sim| through_a_crash(sim, false));
}
