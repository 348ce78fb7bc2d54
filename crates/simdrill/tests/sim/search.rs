//! Guided search: what it finds, what it may do to a system, and what it keeps.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{
    Chaos, EventKind, Failure, FailureKind, Fault, Profile, Recording, Replay, Report, Search, Sim,
    Sweep, SweepReport, ms, secs,
};

use crate::fixture::Note;

const SERVERS: [&str; 3] = ["a", "b", "c"];

/// Servers that chat, and now and then spend a microsecond in a step that must not be cut short.
fn cluster(sim: &mut Sim, chaos: Chaos, is_fragile: bool) {
    sim.chaos(chaos);
    for name in SERVERS {
        let is_half_way = Rc::new(Cell::new(false));
        sim.node(name, async move |node| {
            assert!(!(is_fragile && is_half_way.get()), "the step was cut short");
            node.serve(async |Note(_)| {});
            for turn in 1.. {
                node.sleep(node.rng().between(ms(20), ms(60))).await;
                if turn % 5 > 0 {
                    node.send(node.rng().choose::<&str>(&SERVERS), &Note(0));
                    continue;
                }
                is_half_way.set(true);
                node.sometimes("half way");
                node.sleep(Duration::from_micros(1)).await;
                is_half_way.set(false);
            }
        });
    }
    sim.client("client", async |node| node.sleep(ms(1_100)).await);
}

fn test(profile: Profile, is_fragile: bool) -> impl Fn(&mut Sim) -> Result<Report, Failure> + Sync {
    move |sim| {
        cluster(sim, Chaos::new(profile, secs(1)), is_fragile);
        sim.run()
    }
}

fn search(runs: u64) -> Sweep {
    Sweep::new(0..runs).guided_by(Search::new())
}

fn search_in(folder: &Path, runs: u64) -> Sweep {
    Sweep::new(0..runs).guided_by(Search::in_folder(folder).unwrap())
}

fn files_in(folder: &Path) -> Vec<Vec<u8>> {
    let files = fs::read_dir(folder).unwrap();
    files
        .map(|file| fs::read(file.unwrap().path()).unwrap())
        .collect()
}

fn shortfall(report: &SweepReport) -> String {
    assert!(!report.is_pass() && report.failed().is_empty(), "{report}");
    report.shortfalls().join("\n")
}

#[test]
fn a_search_finds_a_narrow_window_that_a_sweep_misses_and_the_case_replays_from_its_file() {
    let fragile = test(Profile::Standard, true);
    assert!(Sweep::new(0..200).run(&fragile).is_pass());

    let report = search(200).run(&fragile);
    let finding = report.finding().expect("the search finds it");
    let [fault] = finding.replay().faults() else {
        panic!("{}", finding.failure());
    };
    assert!(
        fault.ends_with("just after it reached \"half way\""),
        "{fault}"
    );
    let text = finding.failure().to_string();
    assert!(text.contains("run the finding's replay"), "{text}");

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("found.replay");
    finding.replay().save(&path).unwrap();
    let replay = Replay::load(&path).unwrap();
    let again = replay.run(&fragile);
    assert!(again.is_exact());
    assert_eq!(again.into_result().unwrap_err().kind(), FailureKind::Panic);
    replay
        .run(test(Profile::Standard, false))
        .into_result()
        .unwrap();
}

#[test]
fn the_result_and_the_saved_cases_are_the_same_for_any_number_of_jobs() {
    for is_fragile in [false, true] {
        let [one, five] = [1, 5].map(|jobs| {
            let folder = tempfile::tempdir().unwrap();
            let search = search_in(folder.path(), 150).jobs(jobs).shrink_runs(50);
            let report = search.run(test(Profile::Hostile, is_fragile));
            assert_eq!(report.is_pass(), !is_fragile, "{report}");
            let digest = report.finding().map(|finding| finding.failure().digest());
            (report.to_string(), digest, files_in(folder.path()))
        });
        assert!(one == five, "{}\n{}", one.0, five.0);
    }
}

#[test]
fn a_search_keeps_to_the_profile_the_end_and_the_cap_of_the_chaos() {
    for (profile, down_max) in [(Profile::Network, 0), (Profile::Standard, 1)] {
        let report = search(200).run(|sim| {
            let chaos = Chaos::new(profile, secs(1));
            cluster(
                sim,
                if down_max > 0 {
                    chaos.down_max(1)
                } else {
                    chaos
                },
                false,
            );
            sim.set_recording(Recording::Recent);
            let control = sim.control();
            sim.run_until(|| {
                assert!(SERVERS.iter().filter(|name| !control.is_up(name)).count() <= down_max);
                control.now() > secs(1)
            })?;
            let faults = sim.run()?.timeline().kinds([EventKind::Fault]);
            let text = faults.to_string();
            assert!(faults.during(ms(1_001)..).is_empty(), "{text}");
            assert!(!text.contains("clock") && !text.contains("disk"), "{text}");
            Ok(())
        });
        assert!(
            report.is_pass() && report.learning().unwrap().kept > 3,
            "{report}"
        );
    }
}

#[test]
fn a_search_that_tested_nothing_does_not_pass() {
    let sound = test(Profile::Network, false);
    assert!(shortfall(&search(0).run(&sound)).contains("no seed was run"));
    assert!(shortfall(&search(20).expect("never").run(&sound)).contains("\"never\""));
    let missed = search(20).run(|sim| {
        sim.inject(Fault::crash("@leader"));
        sound(sim)
    });
    assert!(shortfall(&missed).contains("no seed passed"));
}

#[test]
fn values_of_the_user_s_own_are_new_and_a_search_says_when_nothing_more_is() {
    let learning = |values: u64| {
        let report = search(300).run(|sim| {
            sim.chaos(Chaos::new(Profile::Standard, secs(1)));
            sim.node("a", async |_| {});
            let value = sim.seed() % values;
            sim.client("b", async move |node| {
                node.note("value", value);
                node.sleep(ms(1_100)).await;
            });
            sim.run()
        });
        report.learning().unwrap()
    };
    let (few, many) = (learning(2), learning(1_000));
    assert!(few.to_string().contains("stopped learning"), "{few}");
    assert!(
        many.behaviours > few.behaviours + 50 && !many.has_stopped(),
        "{many}"
    );
}

#[test]
fn a_search_goes_on_from_its_folder_and_from_those_of_its_shards() {
    let sound = test(Profile::Standard, false);
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let [one, two, whole] = folders.each_ref().map(|folder| folder.path());
    let shards = [(one, 1), (two, 2)].map(|(folder, shard)| {
        let report = search_in(folder, 60).shard(shard, 2).run(&sound);
        report.learning().unwrap()
    });
    assert_eq!(shards.map(|shard| shard.runs), [30, 30]);
    let before = files_in(one);

    let both = Search::in_folder(whole).unwrap().merge(one).unwrap();
    let both = Sweep::new(0..0).guided_by(both.merge(two).unwrap());
    let merged = both.run(&sound).learning().unwrap();
    assert_eq!(merged.saved, shards[0].kept + shards[1].kept);
    assert!(
        shards
            .iter()
            .all(|shard| shard.behaviours <= merged.behaviours)
    );
    assert_eq!(files_in(one), before);

    // Each shard has run eight seeds or more, so those below 16 have all been tried.
    let next = search_in(whole, 1).run(|sim| {
        let is_new = sim.seed() >= 16;
        sim.client("witness", async move |node| {
            node.sometimes(if is_new { "new" } else { "old" })
        });
        sound(sim)
    });
    assert_eq!(
        next.labels().keys().collect::<Vec<_>>(),
        ["half way", "new"]
    );
    // That test has another node, so the saved cases were not its own. They are not lost.
    assert_eq!(next.learning().unwrap().stale, merged.kept);
    let last = search_in(whole, 0).run(&sound).learning().unwrap();
    assert_eq!(
        (last.behaviours, files_in(whole).len()),
        (merged.behaviours, 1)
    );
}

#[test]
fn a_saved_failure_fails_the_next_search_at_once_unless_the_chaos_no_longer_allows_it() {
    let folder = tempfile::tempdir().unwrap();
    let run = |profile, runs| {
        let search = search_in(folder.path(), runs).shrink_runs(0);
        search.run(test(profile, true))
    };
    assert!(run(Profile::Standard, 200).seeds() > 8);
    let again = run(Profile::Standard, 200);
    assert_eq!((again.seeds(), again.failed().len()), (1, 1));

    let milder = run(Profile::Network, 10);
    assert!(milder.is_pass(), "{milder}");
    assert!(milder.warnings().any(|text| text.contains("have changed")));
}

#[test]
fn a_search_says_if_all_the_saved_cases_are_those_of_another_name() {
    let folder = tempfile::tempdir().unwrap();
    let warns = |name| {
        let search = search_in(folder.path(), 4).name(name);
        let report = search.run(test(Profile::Network, false));
        (report.warnings()).any(|text| text.contains("are named \"old\""))
    };
    assert_eq!(["old", "old", "new"].map(warns), [false, false, true]);
}

#[test]
fn a_damaged_foreign_or_newer_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let report = search_in(folder.path(), 10).run(test(Profile::Network, false));
    assert!(report.is_pass());
    let whole = files_in(folder.path()).remove(0);
    let mut newer = whole.clone();
    newer[16] += 1;
    for (bytes, cause) in [
        (&whole[..whole.len() - 1], "damaged"),
        (&whole[..18], "damaged"),
        (&newer[..], "format 2"),
        (b"my notes", "not the file of a simdrill search"),
    ] {
        let path = folder.path().join("other.search");
        fs::write(&path, bytes).unwrap();
        let error = Search::in_folder(&folder).unwrap_err().to_string();
        assert!(
            error.contains("other.search") && error.contains(cause),
            "{error}"
        );
        assert_eq!(fs::read(path).unwrap(), bytes);
    }
}

#[test]
fn a_search_that_cannot_save_its_cases_does_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("inner");
    let search = search_in(&inner, 10);
    fs::remove_dir(&inner).unwrap();
    fs::write(&inner, "").unwrap();
    assert!(shortfall(&search.run(test(Profile::Network, false))).contains("could not be saved"));
}
