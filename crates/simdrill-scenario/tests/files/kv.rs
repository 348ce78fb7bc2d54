//! The `kv` workload holds when it is correct, and each planted bug is caught and shrunk.
//!
//! `tests/tools/kv_figures.py` does the same over many more seeds.

use simdrill::{FailureKind, Sweep};

use crate::fixture::{bundled, read, run};

#[test]
fn the_correct_store_passes_under_chaos_and_reaches_its_hard_cases() {
    let scenario = bundled("kv-chaos");
    let sweep = scenario
        .expect()
        .iter()
        .fold(Sweep::new(0..100), |sweep, label| sweep.expect(label));
    let report = sweep.run(|sim| scenario.run(sim));
    assert!(report.is_pass() && report.passed() == 100, "{report}");
}

#[test]
fn the_correct_store_survives_crashes_on_a_slow_and_failing_disk() {
    let scenario = read(
        "workload = { kind = 'kv', ops = 20 }
         chaos.profile = 'hostile'
         fault = [
             { kind = 'disk', node = 'server', latency = '0ms..30ms', errors = '20%' },
             { kind = 'crash', node = 'server', at = '200ms', for = '10ms' },
             { kind = 'crash', node = 'server', at = '600ms', for = '10ms' },
         ]",
    );
    let scenario = scenario.unwrap();
    let report = Sweep::new(0..60)
        .expect("a torn record is cut off")
        .run(|sim| scenario.run(sim));
    assert!(report.is_pass(), "{report}");
}

#[test]
fn both_stores_keep_their_word_through_failed_syncs_and_a_kill_before_a_crash() {
    for (workload, node, seeds) in [
        ("kind = 'kv'", "server", 60),
        ("kind = 'raft-kv'", "raft-*", 6),
    ] {
        let text = format!(
            "duration = '4s'
             workload = {{ {workload} }}
             fault = [
                 {{ kind = 'kill', node = '{node}', at = '600ms', after = 'mid-sync', for = '1ms' }},
                 {{ kind = 'crash', node = '{node}', at = '750ms', for = '1ms' }},
                 {{ kind = 'disk', node = '{node}', at = '100ms', after = 'mid-sync', for = '20ms', full = true }},
                 {{ kind = 'disk', node = '{node}', for = '1500ms', errors = '5%' }},
                 {{ kind = 'kill', node = '{node}', at = '400ms', for = '1ms' }},
                 {{ kind = 'crash', node = '{node}', at = '1600ms', for = '1ms' }},
             ]"
        );
        let scenario = read(&text).unwrap();
        let report = Sweep::new(0..seeds).run(|sim| scenario.run(sim));
        assert!(report.is_pass(), "{report}");
    }
}

#[test]
fn each_planted_bug_shrinks_to_a_minimum_that_passes_without_the_bug() {
    let correct = bundled("kv-chaos");
    for name in ["kv-no-dedup", "kv-dedup-not-durable"] {
        let scenario = bundled(name);
        for start in [0, 1 << 40, u64::MAX - 1_000] {
            let sweep = Sweep::new(start..start + 1_000).stop_at_failure();
            let report = sweep.run(|sim| scenario.run(sim));
            let finding = report.finding().expect(name);
            assert_eq!(finding.failure().kind(), FailureKind::Check);
            assert!(
                (1..=3).contains(&finding.faults_after()),
                "{}",
                finding.failure()
            );

            let replay = finding.replay();
            replay.run(|sim| correct.run(sim)).into_result().unwrap();
            for position in 0..finding.faults_after() {
                // Without an early fault, the work may be over before a late one comes.
                let result = replay.without(position).run(|sim| scenario.run(sim));
                if let Err(failure) = result.into_result() {
                    assert_eq!(failure.kind(), FailureKind::Inconclusive, "{failure}");
                }
            }
        }
    }
}

#[test]
fn a_forgotten_duplicate_table_is_harmless_without_crashes() {
    let text = "workload = { kind = 'kv', bug = 'dedup-not-durable' }\nchaos.profile = 'network'";
    let scenario = read(text).unwrap();
    let sweep = Sweep::new(0..20).expect("a repeated write is ignored");
    assert!(sweep.run(|sim| scenario.run(sim)).is_pass());
}

#[test]
fn damage_to_synced_data_is_caught_as_lost_writes() {
    let scenario = read(
        "workload = { kind = 'kv', ops = 15 }
         fault = [
             { kind = 'disk', node = 'server', corrupt = true, at = '400ms' },
             { kind = 'crash', node = 'server', at = '410ms', for = '10ms' },
         ]",
    );
    let scenario = scenario.unwrap();
    let report = Sweep::new(0..10).run(|sim| scenario.run(sim));
    assert_eq!(
        report.finding().unwrap().failure().kind(),
        FailureKind::Check
    );
}

#[test]
fn a_server_that_never_comes_back_is_not_a_pass() {
    let (result, summary) = run(
        "workload = { kind = 'kv', clients = 1 }\nfault = [{ kind = 'crash', node = 'server' }]",
    );
    assert_eq!(result.unwrap_err().kind(), FailureKind::TimeLimit);
    assert_eq!(summary["ok"], 0);
}

#[test]
fn more_clients_than_the_server_keeps_up_with_are_still_checked() {
    let (result, summary) = run("workload = { kind = 'kv', clients = 100, ops = 10 }");
    result.unwrap();
    assert_eq!(summary["ok"], 100 * (10 + 2));
    assert!(summary["retries"].as_u64() > Some(0));
}
