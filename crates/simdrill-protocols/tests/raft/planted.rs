//! Chaos alone exposes each planted bug. `just hunt` repeats the search from many starting seeds.

use simdrill::{Chaos, Failure, Profile, Report, Sim, Sweep, secs};
use simdrill_protocols::raft::{Bug, Workload};

/// The lowest seed that fails with five servers, and the property that it breaks.
const FIRST_FAILURES: [(Bug, u64, &str); 7] = [
    (Bug::VoteNotPersisted, 46, "one leader a term"),
    (Bug::CommitOldTerm, 31, "leader completeness"),
    (Bug::StaleRead, 0, "linearizable"),
    (Bug::NoLogCheckOnVote, 5, "leader completeness"),
    (Bug::AckBeforeSync, 1373, "one leader a term"),
    (Bug::TruncateOnStaleAppend, 183, "leader completeness"),
    (Bug::SnapshotDropsDedup, 37, "linearizable"),
];

fn hostile(bug: Option<Bug>) -> impl Fn(&mut Sim) -> Result<Report, Failure> + Sync {
    move |sim| {
        sim.chaos(Chaos::new(Profile::Hostile, secs(15)));
        Workload::new(5, 4, secs(20)).bug(bug).install(sim);
        sim.run()
    }
}

#[test]
fn each_bug_fails_a_seed_that_passes_without_it() {
    assert_eq!(FIRST_FAILURES.map(|(bug, ..)| bug), Bug::ALL);
    for (bug, seed, property) in FIRST_FAILURES {
        let failure = hostile(Some(bug))(&mut Sim::new(seed)).expect_err(bug.name());
        assert!(failure.message().contains(property), "{bug}: {failure}");
        hostile(None)(&mut Sim::new(seed)).unwrap();
    }
}

#[test]
fn a_storm_shrinks_to_a_few_faults_that_are_all_needed_and_pass_without_the_bug() {
    let broken = hostile(Some(Bug::NoLogCheckOnVote));
    let report = Sweep::new(14..15).run(&broken);
    let finding = report.finding().unwrap();
    let (replay, faults) = (finding.replay(), finding.faults_after());
    assert!(
        finding.faults_before() > 10 && (1..=2).contains(&faults),
        "{}",
        finding.failure()
    );
    replay.run(hostile(None)).into_result().unwrap();
    for position in 0..faults {
        replay.without(position).run(&broken).into_result().unwrap();
    }
}
