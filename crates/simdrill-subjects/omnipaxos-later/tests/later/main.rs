//! omnipaxos 0.2.4 under the adapter and the search in which 0.2.2 diverges, and under crashes.
//!
//! `SEEDS` makes the sweeps longer. The ignored tests find each bug again and replace its replay file.

mod by_hand;
mod release;
mod storage;

use simdrill::{Failure, Replay, Report, Sim, Sweep};
use simdrill_subjects::omnipaxos::{LABELS, Recovers, search, search_with_crashes};

use release::{AMNESIA, BATCHES, COMPACTION, Later, WORKAROUND};

type Test = fn(&mut Sim) -> Result<Report, Failure>;

const SNAPSHOTS: Test = |sim| search::<Later<true, 0>>(sim, 3);
const LEFT_OUT: Test = |sim| search_with_crashes::<Later<false, 0>>(sim, servers(sim), 0);

#[test]
fn without_snapshots_servers_agree() {
    agree::<Later<false, 0>>("plain");
}

#[test]
fn with_batches_servers_agree() {
    agree::<Later<false, BATCHES>>("batches");
}

#[test]
fn with_snapshots_and_the_workaround_servers_agree() {
    agree::<Later<true, { WORKAROUND | COMPACTION }>>("worked-around");
}

#[test]
fn servers_that_forget_their_storage_are_caught() {
    let sweep = Sweep::new(0..1_000).stop_at_failure().shrink_runs(0);
    let report = sweep.run(|sim| search_with_crashes::<Later<false, AMNESIA>>(sim, 3, 1));
    let failure = report.finding().expect("some seed diverges").failure();
    assert!(failure.message().contains("decided"), "{failure}");
}

#[test]
fn the_saved_run_with_snapshots_loses_entries_but_not_with_the_workaround() {
    let replay = Replay::load(path("snapshots")).unwrap();
    let failure = replay.run(SNAPSHOTS).into_result().unwrap_err();
    assert!(failure.message().contains("agreement"), "{failure}");
    let control = replay.run(|sim| search::<Later<true, WORKAROUND>>(sim, 3));
    control.into_result().unwrap();
}

#[test]
fn the_saved_run_with_a_crash_leaves_a_server_out() {
    let replay = Replay::load(path("left-out")).unwrap();
    let failure = replay.run(LEFT_OUT).into_result().unwrap_err();
    assert!(failure.message().contains("is stuck"), "{failure}");
}

#[test]
#[ignore = "it replaces a replay file"]
fn save_snapshots() {
    save("snapshots", SNAPSHOTS);
}

#[test]
#[ignore = "it replaces a replay file"]
fn save_left_out() {
    save("left-out", LEFT_OUT);
}

fn save(name: &str, test: Test) {
    let report = Sweep::new(0..200).name(name).run(test);
    let finding = report.finding().expect("some seed fails");
    let failure = finding.failure();
    println!("{}\n{failure}\n{report}", failure.timeline());
    finding.replay().save(path(name)).unwrap();
}

fn path(name: &str) -> String {
    format!("{}/replays/{name}.replay", env!("CARGO_MANIFEST_DIR"))
}

/// Three for an even seed, and five for an odd one.
fn servers(sim: &Sim) -> u64 {
    3 + sim.seed() % 2 * 2
}

/// A minority may be left out, since that bug is known.
fn agree<R: Recovers>(name: &str) {
    let seeds = std::env::var("SEEDS").map_or(8, |count| count.parse().unwrap());
    let sweep = Sweep::new(0..seeds).name(name).shrink_runs(200);
    let sweep = LABELS.iter().copied().fold(sweep, Sweep::expect);
    let report = sweep.assert(|sim| {
        let servers = servers(sim);
        search_with_crashes::<R>(sim, servers, servers as usize / 2)
    });
    println!("{name}: {report}");
}
