//! Inside a seal, entropy and clocks follow the seed, and what cannot be simulated fails the run.
#![expect(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "they are what is sealed"
)]

use std::collections::{BTreeSet, HashMap};
use std::future::ready;
use std::net::ToSocketAddrs;
use std::process::Command;
use std::time::{Instant, SystemTime};

use rand::RngExt;
use serde::{Deserialize, Serialize};
use simdrill::{Failure, FailureKind, Fault, Request, Sim, Sweep, ms, secs};
use simdrill_tokio::{Seal, TokioNodes, sweep};

use crate::fixture::{alone, assert_fails};

const SEED: u64 = 7;
const SOURCES: [&str; 6] = ["map", "select", "rand", "rand-0.8", "uuid", "time"];

#[derive(Debug, Serialize, Deserialize)]
struct Seen(String);

impl Request for Seen {
    const NAME: &str = "Seen";
    type Reply = ();
}

/// Sends what each source of nondeterminism gave, so that it enters the digest, and labels it too.
fn leaky_program(sim: &mut Sim) -> Result<(), Failure> {
    sim.node("sink", async |node| node.serve(async |Seen(_)| {}));
    let report = alone(sim, async |node| {
        node.call("sink", &Seen(String::new()), secs(1))
            .await
            .unwrap();
        let mut branches = String::new();
        for _ in 0..64 {
            branches.push(tokio::select! { a = ready('a') => a, b = ready('b') => b });
        }
        let map: HashMap<u8, ()> = (0..32).map(|key| (key, ())).collect();
        let mut old_rand = [0; 16];
        getrandom::getrandom(&mut old_rand).unwrap();
        let values = [
            format!("{:?}", map.keys()),
            branches,
            rand::rng().random::<u64>().to_string(),
            format!("{old_rand:?}"),
            uuid::Uuid::new_v4().to_string(),
            format!("{:?} {:?}", SystemTime::now(), Instant::now()),
        ];
        let counters = format!("{:?} {}", std::thread::current().id(), tokio::task::id());
        node.send("sink", &Seen(format!("{values:?} {counters}")));
        for (source, value) in SOURCES.iter().zip(values) {
            node.sometimes(&format!("{source}: {value}"));
        }
    })?;
    if sim.seed() == SEED {
        println!("digest {}", report.digest());
    }
    Ok(())
}

#[test]
fn leaks_of_one_seed() {
    sweep(SEED..SEED + 1, leaky_program);
}

#[test]
fn leaks_differ_from_seed_to_seed() {
    let report = Seal::new().assert(&Sweep::new(0..10), leaky_program);
    for source in SOURCES {
        let values = report
            .labels()
            .keys()
            .filter(|label| label.starts_with(&format!("{source}: ")));
        assert_eq!(values.count(), 10, "{source}");
    }
}

#[test]
fn leaks_after_another_sweep() {
    Seal::new().assert(&Sweep::new(0..4).jobs(3), |sim| alone(sim, async |_| {}));
    sweep(SEED..SEED + 1, leaky_program);
}

/// Set `PROCESSES` for a longer run. Each test prints the digest twice, from two servers.
#[test]
fn one_seed_gives_one_digest_alone_in_a_sweep_and_beside_other_tests() {
    let processes = std::env::var("PROCESSES").map_or(4, |count| count.parse().unwrap());
    let selections: [(&[&str], usize); 4] = [
        (&["leaks_of_one_seed"], 2),
        (&["leaks_differ"], 2),
        (&["leaks_after"], 2),
        (
            &[
                "leaks_of_one_seed",
                "udp::",
                "outside_a_seal",
                "--test-threads=4",
            ],
            2,
        ),
    ];
    let mut digests = BTreeSet::new();
    for (arguments, count) in selections.iter().cycle().take(processes) {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command
            .args(*arguments)
            .arg("--show-output")
            .env_remove("SIMDRILL_SEED")
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{printed}");
        let lines: Vec<_> = printed
            .lines()
            .filter(|line| line.starts_with("digest "))
            .collect();
        assert_eq!(lines.len(), *count, "{printed}");
        digests.extend(lines.into_iter().map(str::to_owned));
    }
    assert_eq!(digests.len(), 1, "{digests:?}");
    println!("{digests:?}");
}

#[test]
fn the_same_program_is_nondeterministic_with_the_seal_off() {
    let report = Seal::off().run(&Sweep::new(0..1), leaky_program);
    assert_eq!(report.causes()[0].kind(), FailureKind::Nondeterministic);
}

#[test]
fn std_clocks_are_those_of_the_running_node_whether_tokio_or_native() {
    sweep(0..2, |sim| {
        let read_clocks = |ahead: u64| {
            async move |node: simdrill::Node| {
                let start = Instant::now();
                node.sleep(secs(100)).await;
                assert_eq!(start.elapsed(), secs(100));
                assert_eq!(SystemTime::now(), node.wall_clock());
                assert_eq!(
                    SystemTime::UNIX_EPOCH.elapsed().unwrap(),
                    secs(1_767_225_700 + ahead)
                );
            }
        };
        sim.tokio_client("tokio", read_clocks(60));
        sim.client("native", read_clocks(5));
        sim.inject(Fault::clock_ahead("tokio", secs(60)));
        sim.inject(Fault::clock_ahead("native", secs(5)));
        sim.run()
    });
}

#[test]
fn the_tests_own_code_reads_true_time_whatever_a_node_read_last() {
    sweep(0..1, |sim| {
        let (start, wall) = (Instant::now(), SystemTime::now());
        sim.tokio_node("server", async |_| tokio::time::sleep(secs(1)).await);
        sim.inject(Fault::clock_ahead("server", secs(60)));
        sim.run_for(secs(10))?;
        assert_eq!(start.elapsed(), secs(10));
        assert_eq!(wall.elapsed().unwrap(), secs(10));
        Ok(())
    });
}

#[test]
fn outside_a_seal_clocks_entropy_and_threads_are_real() {
    sweep(0..1, |sim| alone(sim, async |_| {}));
    let (start, wall) = (Instant::now(), SystemTime::now());
    std::thread::spawn(|| std::thread::sleep(ms(2)))
        .join()
        .unwrap();
    assert!(start.elapsed() >= ms(2) && SystemTime::now() != wall);
    assert_ne!(uuid::Uuid::new_v4(), uuid::Uuid::new_v4());
}

#[test]
fn a_run_that_depends_on_an_address_or_on_earlier_entropy_is_caught() {
    let drawn_before = uuid::Uuid::new_v4().to_string();
    let is_randomised = std::fs::read_to_string("/proc/sys/kernel/randomize_va_space")
        .unwrap()
        .trim()
        != "0";
    let leaks = [drawn_before, format!("{:p}", &raw const is_randomised)];
    for leak in &leaks[..1 + usize::from(is_randomised)] {
        assert_fails(
            FailureKind::Nondeterministic,
            &["before the sweep"],
            |sim| {
                let seen = Seen(leak.clone());
                sim.node("sink", async |node| node.serve(async |Seen(_)| {}));
                alone(sim, async move |node| node.send("sink", &seen))
            },
        );
    }
}

#[test]
fn what_cannot_be_simulated_fails_the_run_even_if_the_error_is_ignored() {
    let escapes: [(fn(), _); 6] = [
        (
            || drop(std::thread::Builder::new().spawn(|| ())),
            ["client started a thread", "a tokio node"],
        ),
        (
            || std::thread::sleep(ms(1)),
            ["slept or blocked", "`await`"],
        ),
        (
            || drop(std::net::TcpListener::bind("127.0.0.1:0")),
            ["a real socket", "inside a tokio node"],
        ),
        (
            || {
                drop(
                    tokio::runtime::Builder::new_current_thread()
                        .enable_io()
                        .build(),
                )
            },
            ["a real file descriptor", "made itself"],
        ),
        (
            || drop("localhost:80".to_socket_addrs()),
            ["name service", "lookup_host"],
        ),
        (
            || drop(Command::new("true").status()),
            ["a real process", "a node"],
        ),
    ];
    for (escape, words) in escapes {
        assert_fails(FailureKind::Misuse, &words, |sim| {
            sim.client("client", async move |_| escape());
            sim.run()
        });
    }
    assert_fails(FailureKind::Misuse, &["a real process"], |sim| {
        alone(sim, async |_| drop(Command::new("true").status()))
    });
}

#[test]
fn a_search_strikes_a_sealed_node_at_a_rare_step_and_the_case_replays() {
    let test = |sim: &mut Sim| {
        sim.chaos(simdrill::Chaos::new(simdrill::Profile::Standard, secs(1)));
        sim.tokio_node("server", async |node| {
            let is_half_way = node.disk().read("f").await.is_ok_and(|bytes| bytes == [1]);
            assert!(!is_half_way, "the step was cut short");
            loop {
                tokio::time::sleep(ms(100)).await;
                node.disk().write_at("f", 0, &[1]).await.unwrap();
                node.disk().write_at("f", 0, &[0]).await.unwrap();
            }
        });
        sim.run_for(ms(1_100))
    };
    let search = Sweep::new(0..300).guided_by(simdrill::Search::new());
    let report = Seal::new().run(&search.shrink_runs(20), test);
    let finding = report.finding().expect("the search finds it");
    let text = finding.failure().to_string();
    assert!(
        text.contains("cut short") && text.contains("with other faults"),
        "{text}"
    );
    assert!(Seal::new().replay(finding.replay(), test).is_exact());
}
