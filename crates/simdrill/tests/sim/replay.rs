//! Replay files.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use simdrill::{FailureKind, Fault, Replay, ReplayError, Sim, Sweep, ms};

use crate::fixture::{assert_contains, assert_fails, counter, echo_server, reaches};

fn saved() -> (tempfile::TempDir, std::path::PathBuf, Replay) {
    let replay = Sweep::new(0..100)
        .run(|sim| counter(sim, false))
        .finding()
        .unwrap()
        .replay()
        .clone()
        .with_attachment("场景");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new folder/counter.replay");
    replay.save(&path).unwrap();
    (folder, path, replay)
}

#[test]
fn a_saved_replay_gives_the_same_failure_and_digest() {
    let (_folder, path, original) = saved();
    let replay = Replay::load(&path).unwrap();
    assert_eq!((&replay, replay.attachment()), (&original, "场景"));
    let replayed = replay.run(|sim| counter(sim, false));
    assert!(replayed.is_exact());
    assert_eq!(
        replayed.into_result().unwrap_err().digest(),
        original.digest()
    );
    assert_eq!(
        fs::read_dir(path.parent().unwrap()).unwrap().count(),
        1,
        "no temporary file is left"
    );
}

#[test]
fn a_replay_of_changed_code_says_so_and_still_applies_its_faults() {
    let replayed = saved().2.run(|sim| {
        sim.node("newcomer", async |node| node.sleep(simdrill::ms(1)).await);
        counter(sim, false)
    });
    assert!(!replayed.is_exact());
    assert_contains(
        &replayed.into_result().unwrap_err().to_string(),
        &["the code has changed", "server -x client"],
    );
}

#[test]
fn every_truncation_and_every_altered_byte_is_refused_with_its_cause() {
    let (_folder, path, _) = saved();
    let whole = fs::read(&path).unwrap();
    let load = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Replay::load(&path).unwrap_err()
    };
    for position in 0..whole.len() {
        assert!(matches!(load(&whole[..position]), ReplayError::Truncated));
        let mut altered = whole.clone();
        altered[position] ^= 0x40;
        match (position, load(&altered)) {
            (..16, ReplayError::NotAReplay)
            | (16..24, ReplayError::Newer { .. })
            | (24.., ReplayError::Altered) => {}
            other => panic!("{other:?}"),
        }
    }
    assert!(matches!(
        load(&[&whole[..], b"\n"].concat()),
        ReplayError::Altered
    ));
}

#[test]
fn a_saved_fault_on_a_node_that_has_been_renamed_is_refused_rather_than_left_out() {
    let replayed = saved().2.run(|sim| {
        echo_server(sim, "server-1");
        sim.client("client", async |node| {
            reaches(&node, "server-1").await;
        });
        sim.run()
    });
    let words = [
        "lose message 1 of those from server",
        "nearest is \"server-1\"",
    ];
    assert_fails(replayed.into_result(), FailureKind::Misuse, &words);
}

#[test]
fn a_replay_whose_message_is_no_longer_sent_is_inconclusive() {
    let replayed = saved().2.run(|sim| {
        echo_server(sim, "server");
        sim.client("client", async |node| node.sleep(ms(1)).await);
        sim.run()
    });
    let words = [
        "`lose reply #1 from server to client` no longer",
        "record it again",
        "delete",
    ];
    assert_fails(replayed.into_result(), FailureKind::Inconclusive, &words);
}

#[test]
fn a_replay_passes_only_while_each_fault_that_the_failure_needed_takes_effect() {
    let test = |crashes: &'static [u64], lives_max: u64| {
        move |sim: &mut Sim| {
            sim.node("a", async move |node| {
                assert!(u64::from(node.incarnation()) < lives_max)
            });
            for &at in crashes {
                sim.inject(Fault::crash("a").at(ms(at)).lasting(ms(1)).shrinkable());
            }
            sim.run_for(ms(50))
        }
    };
    let report = Sweep::new(0..1).run(test(&[10, 20], 2));
    let replay = report.finding().unwrap().replay();
    replay.run(test(&[10, 20], 3)).into_result().unwrap();
    let escaped = replay.run(test(&[10], 2)).into_result();
    assert_fails(escaped, FailureKind::Inconclusive, &["`crash a at 20ms"]);
}

#[test]
fn a_saved_nondeterministic_failure_fails_until_it_is_mended() {
    let count = AtomicU64::new(0);
    let test = |sim: &mut Sim, leak: u64| {
        let nap = ms(1 + count.fetch_add(leak, Relaxed));
        sim.client("a", async move |node| node.sleep(nap).await);
        sim.run()
    };
    let report = Sweep::new(0..1).run(|sim| test(sim, 1));
    let replay = report.finding().unwrap().replay();
    let again = replay.run(|sim| test(sim, 1)).into_result();
    assert_fails(
        again,
        FailureKind::Nondeterministic,
        &["two different runs"],
    );
    replay.run(|sim| test(sim, 0)).into_result().unwrap();
}
