//! omnipaxos 0.2.2 diverges, and only for the reason that the manual gives.

use simdrill::{Fault, Sim, Sweep, secs};
use simdrill_subjects::omnipaxos::{LABELS, Published, WorkedAround, run, search};

#[test]
fn the_search_finds_a_divergence_that_the_workaround_removes() {
    for servers in [3, 5] {
        let sweep = Sweep::new(0..2_000).stop_at_failure();
        let report = sweep.run(|sim| search::<Published>(sim, servers));
        let finding = report.finding().expect("some seed diverges");
        let failure = finding.failure();
        assert!(failure.message().contains("agreement"), "{failure}");
        assert!(
            finding.faults_after() < finding.faults_before(),
            "{failure}"
        );

        let replay = finding.replay();
        assert!(
            replay
                .run(|sim| search::<Published>(sim, servers))
                .is_exact()
        );
        let control = replay.run(|sim| search::<WorkedAround>(sim, servers));
        control.into_result().unwrap();
    }
}

#[test]
fn nothing_fails_with_the_workaround() {
    const SEEDS: u64 = 100;
    for servers in [3, 5] {
        let sweep = LABELS
            .iter()
            .copied()
            .fold(Sweep::new(0..SEEDS), Sweep::expect);
        let sweep = sweep.name(&format!("omnipaxos-control-{servers}"));
        let report = sweep.assert(|sim| search::<WorkedAround>(sim, servers));
        assert!(report.passed() > SEEDS * 3 / 4, "{report}");
    }
}

#[test]
fn a_server_that_never_catches_up_fails_the_progress_check() {
    let mut sim = Sim::new(1);
    sim.inject(Fault::isolate("paxos-2").at(secs(1)));
    let failure = run::<Published>(&mut sim, 3).unwrap_err();
    assert!(failure.message().contains("paxos-2 is stuck"), "{failure}");
}
