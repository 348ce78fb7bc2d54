//! Each mistake of the suite's unseen half is a true bug: written faults show it, and its twin survives them.

#[path = "../../examples/suite/unseen/systems.rs"]
mod systems;

use simdrill::{Chaos, FailureKind, Fault, Profile, Sim, Sweep, Trigger, ms, secs};
use simdrill_protocols::commit::{COORDINATOR, Config};

use self::systems::MISTAKES;

const SEEDS_MAX: u64 = 30;

/// The fault again and again, from half a second to `until_ms`.
fn repeated(fault: Fault, every_ms: usize, until_ms: u64) -> Vec<Fault> {
    let starts = (500..until_ms).step_by(every_ms);
    starts.map(|start| fault.clone().at(ms(start))).collect()
}

/// The faults that show a mistake, and words of its failure.
fn schedule(name: &str) -> (Vec<Fault>, &'static str) {
    let servers = ["raft-1", "raft-2", "raft-3"];
    let depose = Fault::partition([&["@leader"][..], &servers].map(|group| group.iter().copied()));
    let copies = |late| Fault::duplicate(1.0).lasting(late);
    let slow = |node, by| Fault::slow_disk(node, ms(by), ms(by)).lasting(secs(2));
    match name {
        "longest-log-wins" => (
            repeated(depose.lasting(ms(1_500)), 1_200, 6_000),
            "leader completeness",
        ),
        "match-is-log-length" => {
            let mut faults = repeated(depose.lasting(ms(1_000)), 1_500, 6_000);
            faults.push(Fault::delay(ms(50), ms(300)).lasting(secs(8)));
            (faults, "leader completeness")
        }
        "heartbeat-skips-check" => {
            let next_leader_falls = Fault::crash("@leader").at(ms(3_400)).lasting(secs(1));
            (
                vec![depose.at(ms(1_500)).lasting(secs(2)), next_leader_falls],
                "state-machine safety",
            )
        }
        "heartbeat-clears-vote" => {
            let no_entries = Fault::loss(1.0).method("Command").lasting(secs(2));
            let rivals = Fault::disconnect("raft-1", "raft-2").lasting(secs(2));
            (vec![rivals, no_entries], "one leader a term")
        }
        "vote-counted-twice" => {
            let split = Fault::partition(
                [&servers[..], &["raft-4", "raft-5"]].map(|group| group.iter().copied()),
            );
            (
                vec![split.lasting(secs(2)), copies(secs(2)).method("Vote")],
                "one leader a term",
            )
        }
        "checked-before-turn" => (vec![slow("server", 20), copies(secs(1))], "linearizability"),
        "only-latest-recognised" => {
            let late = Fault::reorder(0.3, ms(300), ms(400))
                .to("server")
                .lasting(secs(2));
            (vec![late], "linearizability")
        }
        "readable-before-sync" => {
            let mut faults = repeated(Fault::crash("server").lasting(ms(1)), 250, 2_000);
            faults.push(slow("server", 30));
            (faults, "linearizability")
        }
        "aborts-in-doubt" => {
            let alone = Fault::isolate("participant-1")
                .after(Trigger::Sync)
                .lasting(secs(1));
            let deaf = Fault::loss(1.0).method("Decide").lasting(secs(3));
            (vec![deaf, alone.at(secs(1))], "one outcome")
        }
        "doubt-not-resumed" => {
            let crash = Fault::crash("participant-1")
                .after(Trigger::Send)
                .lasting(ms(100));
            (repeated(crash, 1_000, 2_000), "in doubt")
        }
        "abort-presumed-early" => (vec![slow(COORDINATOR, 200)], "one outcome"),
        "commit-before-sync" => {
            let mut faults = repeated(Fault::crash(COORDINATOR).lasting(ms(1)), 400, 2_000);
            faults.push(slow(COORDINATOR, 40));
            faults.push(Fault::loss(1.0).method("Decide").lasting(secs(2)));
            (faults, "one outcome")
        }
        "refusal-not-durable" => {
            let mut faults = repeated(Fault::crash("participant-1").lasting(ms(1)), 150, 3_000);
            faults.push(
                Fault::loss(1.0)
                    .method("Ask")
                    .to(COORDINATOR)
                    .lasting(secs(3)),
            );
            faults.push(
                Fault::delay(ms(700), ms(800))
                    .method("Prepare")
                    .to("participant-1")
                    .lasting(secs(3)),
            );
            (faults, "one outcome")
        }
        _ => unreachable!("{name} has no schedule"),
    }
}

#[test]
fn written_faults_show_each_mistake_and_its_twin_passes_them() {
    for &(name, mistake) in MISTAKES {
        let (faults, words) = schedule(name);
        let run = |seed, is_broken| {
            let mut sim = Sim::new(seed);
            sim.set_recording(simdrill::Recording::Off);
            mistake.install(&mut sim, is_broken);
            faults
                .iter()
                .for_each(|fault| drop(sim.inject(fault.clone())));
            let result = sim.run().map(drop);
            result.map_err(|failure| (failure.kind(), failure.message().to_owned()))
        };
        let shows = |seed: u64| match run(seed, true) {
            Err((kind, why)) if kind != FailureKind::Inconclusive && why.contains(words) => {
                let twin = run(seed, false);
                let is_sound = matches!(twin, Ok(()) | Err((FailureKind::Inconclusive, _)));
                assert!(is_sound, "{name}, seed {seed}: {twin:?}");
                twin.is_ok()
            }
            _ => false,
        };
        assert!((0..SEEDS_MAX).any(shows), "nothing shows {name}");
    }
}

#[test]
fn two_phase_commit_passes_under_chaos_and_reaches_its_rare_paths() {
    let sweep = Sweep::new(0..60)
        .expect("commit: a transaction committed")
        .expect("commit: a participant restarted in doubt")
        .expect("commit: a transaction was refused in advance")
        .expect("commit: a peer knew the outcome");
    sweep.assert(|sim| {
        sim.chaos(Chaos::new(Profile::Hostile, secs(4)));
        Config::default().install(sim);
        sim.run()
    });
}

/// Taking faults away and moving them leaves eleven, which only lead up to a candidate that lacks one vote.
#[test]
fn a_failure_that_was_found_by_luck_shrinks_to_one_long_episode_and_a_copy() {
    let (_, mistake) = (MISTAKES
        .iter()
        .find(|(name, _)| *name == "vote-counted-twice"))
    .unwrap();
    let sweep = Sweep::new(1_000_112..1_000_113).shrink_runs(1_500);
    let report = sweep.run(|sim| {
        let faults_end = mistake.install(sim, true);
        sim.chaos(Chaos::new(Profile::Hostile, faults_end));
        sim.run()
    });
    let finding = report.finding().unwrap();
    assert!(
        finding.faults_before() > 20 && finding.faults_after() <= 3,
        "{}",
        finding.failure()
    );
}
