//! What a disk promises, and what it does not.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use proptest::prelude::*;
use simdrill::{Chaos, Disk, Failure, Fault, Profile, Report, Sim, Sweep, Trigger, ms, secs};

use crate::fixture::{Add, Log, Note, seeded};

type Files = BTreeMap<String, Vec<u8>>;

/// The files that a node finds after it has done `work` and crashed.
fn after_crash(seed: u64, work: impl AsyncFn(Disk) + 'static) -> Files {
    let (mut sim, found) = (Sim::new(seed), Log::new());
    let log = found.clone();
    sim.node("a", async move |node| {
        let disk = node.disk();
        if node.incarnation() == 0 {
            return work(disk).await;
        }
        for name in disk.list().await.unwrap() {
            log.push((name.clone(), disk.read(&name).await.unwrap()));
        }
    });
    sim.inject(Fault::crash("a").at(secs(5)).lasting(ms(1)));
    sim.run_for(secs(6)).unwrap();
    found.all().into_iter().collect()
}

/// Every state of the disk that 300 seeds leave, as `name=contents` words.
fn outcomes(work: impl AsyncFn(Disk) + Clone + 'static) -> Vec<String> {
    let show = |files: Files| {
        files
            .iter()
            .map(|(name, bytes)| {
                format!(
                    "{name}={}",
                    String::from_utf8_lossy(bytes).replace('\0', "0")
                )
            })
            .collect::<Vec<_>>()
            .join(" ")
    };
    (0..300)
        .map(|seed| show(after_crash(seed, work.clone())))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn on_disk(
    faults: impl IntoIterator<Item = Fault>,
    main: impl AsyncFnOnce(simdrill::Node, Disk) + 'static,
) {
    let mut sim = Sim::new(1);
    faults.into_iter().for_each(|fault| drop(sim.inject(fault)));
    sim.client("a", async |node| main(node.clone(), node.disk()).await);
    sim.run().unwrap();
}

#[test]
fn files_behave_as_files_and_each_operation_takes_time() {
    on_disk([], async |node, disk| {
        disk.write("f", b"a longer text").await.unwrap();
        disk.write("f", b"hello").await.unwrap();
        disk.append("f", b" world").await.unwrap();
        disk.write_at("f", 0, b"J").await.unwrap();
        disk.truncate("f", 8).await.unwrap();
        disk.write_at("g", 2, b"x").await.unwrap();
        assert_eq!(disk.read("g").await.unwrap(), b"\0\0x");
        disk.rename("f", "g").await.unwrap();
        assert_eq!(
            (disk.read("g").await.unwrap(), disk.list().await.unwrap()),
            (b"Jello wo".to_vec(), vec!["g".to_owned()])
        );
        disk.remove("g").await.unwrap();
        for missing in [
            disk.read("g").await.map(drop),
            disk.remove("g").await,
            disk.rename("g", "h").await,
            disk.truncate("g", 0).await,
        ] {
            assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
        }
        assert_eq!(
            disk.write_at("g", u64::MAX, b"x").await.unwrap_err().kind(),
            ErrorKind::FileTooLarge
        );
        assert!(node.now() > ms(0));
    });
}

#[test]
fn unsynced_data_is_kept_lost_or_torn() {
    let seen = outcomes(async |disk: Disk| {
        disk.append("f", b"S").await.unwrap();
        disk.sync("f").await.unwrap();
        disk.append("f", b"ab").await.unwrap();
    });
    assert_eq!(seen, ["f=S", "f=S00", "f=Sab"]);
}

/// What 300 seeds leave of a file, with a letter for each sector: its byte, or `?` if it is mixed.
fn sectors(work: impl AsyncFn(Disk) + Clone + 'static) -> BTreeSet<String> {
    let letter = |sector: &[u8]| match sector[0] {
        first if sector.iter().any(|byte| *byte != first) => '?',
        0 => '0',
        first => first as char,
    };
    let found = (0..300).map(|seed| after_crash(seed, work.clone()));
    found
        .map(|files| files["f"].chunks(512).map(letter).collect())
        .collect()
}

#[test]
fn the_sectors_of_one_write_land_whole_and_in_any_order() {
    let seen = sectors(async |disk: Disk| {
        disk.write("f", &[b'o'; 1_024]).await.unwrap();
        disk.sync("f").await.unwrap();
        disk.write_at("f", 0, &[b'n'; 1_024]).await.unwrap();
    });
    assert_eq!(Vec::from_iter(seen), ["nn", "no", "on", "oo"]);
}

#[test]
fn a_new_tail_may_hold_stale_bytes_but_one_that_was_set_aside_holds_zeros() {
    let after = |is_set_aside: bool| {
        Vec::from_iter(sectors(async move |disk: Disk| {
            disk.write("f", &[b'o'; 512]).await.unwrap();
            disk.sync("f").await.unwrap();
            if is_set_aside {
                disk.truncate("f", 1_024).await.unwrap();
            }
            disk.write_at("f", 512, &[b'n'; 512]).await.unwrap();
        }))
    };
    assert_eq!(after(false), ["o", "o0", "o?", "on"]);
    assert_eq!(after(true), ["o", "o0", "on"]);
}

#[test]
fn a_later_unsynced_write_can_survive_an_earlier_one() {
    let seen = sectors(async |disk: Disk| {
        disk.write("f", b"").await.unwrap();
        disk.sync("f").await.unwrap();
        disk.append("f", &[b'a'; 512]).await.unwrap();
        disk.append("f", &[b'b'; 512]).await.unwrap();
    });
    assert!(seen.contains("0b") && seen.contains("ab"), "{seen:?}");
}

/// What `main` gives in 40 seeds, under a fault that lasts for the second second.
fn under<T: Ord + Clone + 'static>(
    fault: Fault,
    main: impl AsyncFn(simdrill::Node, Disk) -> T + Clone + 'static,
) -> Vec<T> {
    let log = Log::new();
    for seed in 0..40 {
        let (mut sim, log, main) = (Sim::new(seed), log.clone(), main.clone());
        let episode = sim.inject(fault.clone().at(secs(1)).lasting(secs(1)));
        sim.client("a", async move |node| {
            log.push(main(node.clone(), node.disk()).await)
        });
        sim.run().unwrap();
        assert!(episode.took_effect());
    }
    Vec::from_iter(BTreeSet::from_iter(log.all()))
}

#[test]
fn a_sync_that_fails_or_finds_no_room_gives_up_writes_and_the_next_one_succeeds() {
    for fault in [Fault::disk_errors("a", 1.0), Fault::full_disk("a")] {
        let seen = under(fault, async |node, disk| {
            disk.write("f", b"ab").await.unwrap();
            node.sleep(secs(1)).await;
            assert!(disk.sync("f").await.is_err());
            node.sleep(secs(1)).await;
            disk.sync("f").await.unwrap();
            disk.read("f").await.unwrap()
        });
        assert_eq!(seen, [b"\0\0", b"ab"]);
    }
}

#[test]
fn a_sync_fails_if_another_has_given_up_what_it_covers() {
    let seen = under(Fault::disk_errors("a", 0.5), async |node, disk| {
        disk.write("f", b"ab").await.unwrap();
        node.sleep(secs(1)).await;
        let (one, other) = futures_util::future::join(disk.sync("f"), disk.sync("f")).await;
        node.sleep(secs(1)).await;
        (
            one.or(other).is_ok(),
            disk.read("f").await.unwrap() == b"ab",
        )
    });
    assert!(seen.contains(&(false, false)) && !seen.contains(&(true, false)));
}

#[test]
fn a_full_disk_lets_a_file_be_padded_but_has_no_room_for_its_hole() {
    let seen = under(Fault::full_disk("a"), async |node, disk| {
        disk.write("f", b"ab").await.unwrap();
        node.sleep(secs(1)).await;
        disk.truncate("f", 10_000).await.unwrap();
        disk.write_at("f", 4_000, b"c").await.unwrap();
        disk.write_at("f", 5_000, b"d").await.unwrap_err().kind()
    });
    assert_eq!(seen, [ErrorKind::StorageFull]);
}

#[test]
fn a_cancelled_write_lands_at_its_end_even_after_a_later_one() {
    let slow = Fault::slow_disk("a", ms(0), ms(100));
    let seen = under(slow, async |node, disk| {
        node.sleep(secs(1)).await;
        let _ = node.timeout(ms(50), disk.append("f", b"1")).await;
        disk.append("f", b"2").await.unwrap();
        node.sleep(secs(1)).await;
        disk.read("f").await.unwrap()
    });
    assert_eq!(seen, [b"12", b"21"]);
}

#[test]
fn a_lost_or_misdirected_write_succeeds_and_so_does_its_sync() {
    let after = |fault| {
        under(fault, async |node, disk| {
            disk.write("f", &[b'o'; 1_536]).await.unwrap();
            node.sleep(secs(1)).await;
            disk.write_at("f", 0, &[b'n'; 512]).await.unwrap();
            disk.sync("f").await.unwrap();
            let bytes = disk.read("f").await.unwrap();
            String::from_iter(bytes.iter().step_by(512).map(|byte| *byte as char))
        })
    };
    assert_eq!(after(Fault::lost_writes("a", 1.0)), ["ooo"]);
    assert_eq!(after(Fault::misdirected_writes("a", 1.0)), ["ono", "oon"]);
}

#[test]
fn a_rename_is_atomic_but_does_not_sync_the_contents() {
    let replace = |sync_first: bool, sync_after: bool| {
        outcomes(async move |disk: Disk| {
            disk.write("f", b"O").await.unwrap();
            disk.sync("f").await.unwrap();
            disk.write("tmp", b"N").await.unwrap();
            if sync_first {
                disk.sync("tmp").await.unwrap();
            }
            disk.rename("tmp", "f").await.unwrap();
            if sync_after {
                disk.sync("f").await.unwrap();
            }
        })
    };
    assert!(replace(false, false).contains(&"f=".to_owned()));
    assert_eq!(replace(true, false), ["f=N", "f=O tmp=N"]);
    assert_eq!(replace(true, true), ["f=N"]);
}

#[test]
fn a_sync_covers_its_own_file_as_it_was_when_the_sync_began() {
    let seen = outcomes(async |disk: Disk| {
        disk.append("other", b"x").await.unwrap();
        disk.append("f", b"a").await.unwrap();
        let (synced, appended) =
            futures_util::future::join(disk.sync("f"), disk.append("f", b"b")).await;
        synced.and(appended).unwrap();
    });
    assert!(
        seen.contains(&"f=a other=".to_owned())
            && seen.iter().all(|state| state.starts_with("f=a")),
        "{seen:?}"
    );
}

#[test]
fn a_removal_is_durable_only_once_its_name_is_synced() {
    let remove = |sync: bool| {
        outcomes(async move |disk: Disk| {
            disk.write("f", b"a").await.unwrap();
            disk.sync("f").await.unwrap();
            disk.remove("f").await.unwrap();
            if sync {
                disk.sync("f").await.unwrap();
            }
        })
    };
    assert_eq!(
        (remove(false), remove(true)),
        (vec![String::new(), "f=a".to_owned()], vec![String::new()])
    );
}

#[test]
fn disk_faults_act_while_they_last() {
    let second = |fault: Fault, at| fault.at(secs(at)).lasting(secs(1));
    let faults = [
        second(Fault::slow_disk("a", ms(200), ms(200)), 1),
        second(Fault::disk_errors("a", 1.0), 2),
        second(Fault::full_disk("a"), 3),
    ];
    on_disk(faults, async |node, disk| {
        node.sleep_until(secs(1)).await;
        disk.write("f", b"abc").await.unwrap();
        assert_eq!(node.now().as_millis(), 1_200);
        disk.sync("f").await.unwrap();
        node.sleep_until(secs(2)).await;
        assert!(
            disk.read("f").await.is_err()
                && disk.sync("f").await.is_err()
                && disk.append("g", b"xyz").await.is_err()
        );
        node.sleep_until(secs(3)).await;
        assert_eq!(
            disk.append("f", b"d").await.unwrap_err().kind(),
            ErrorKind::StorageFull
        );
        disk.write_at("f", 0, b"A").await.unwrap();
        node.sleep_until(secs(4)).await;
        disk.append("f", b"d").await.unwrap();
        assert_eq!(
            (disk.read("f").await.unwrap(), node.now().as_millis()),
            (b"Abcd".to_vec(), 4_000)
        );
    });
}

#[test]
fn a_write_that_finds_the_disk_full_has_still_written_what_fits() {
    on_disk([Fault::full_disk("a").at(secs(1))], async |node, disk| {
        disk.write("f", b"old").await.unwrap();
        node.sleep(secs(1)).await;
        assert!(disk.write("f", b"newer").await.is_err());
        assert_eq!(disk.read("f").await.unwrap(), b"new");
        assert!(disk.write_at("f", 2, b"XY").await.is_err());
        assert!(disk.write_at("f", 9, b"Z").await.is_err());
        assert_eq!(disk.read("f").await.unwrap(), b"neX");
        assert!(disk.append("g", b"x").await.is_err());
        assert_eq!(disk.read("g").await.unwrap(), b"");
    });
}

#[test]
fn corruption_flips_one_synced_bit() {
    on_disk(
        [Fault::corrupt_disk("a").at(secs(1))],
        async |node, disk| {
            disk.write("f", &[0; 100]).await.unwrap();
            disk.sync("f").await.unwrap();
            node.sleep(secs(2)).await;
            assert_eq!(
                disk.read("f")
                    .await
                    .unwrap()
                    .iter()
                    .map(|byte| byte.count_ones())
                    .sum::<u32>(),
                1
            );
        },
    );
}

#[test]
fn a_crash_just_after_a_sync_keeps_the_data_and_never_tells_the_node() {
    let (mut sim, log) = (Sim::new(1), Log::new());
    let shared = log.clone();
    sim.node("a", async move |node| {
        shared.push(node.disk().read("f").await.ok());
        node.disk().append("f", b"x").await.unwrap();
        node.disk().sync("f").await.unwrap();
        shared.push(Some(b"told".to_vec()));
    });
    sim.inject(Fault::crash("a").after(Trigger::Sync).lasting(ms(1)));
    sim.run_for(secs(1)).unwrap();
    assert_eq!(
        log.all(),
        [None, Some(b"x".to_vec()), Some(b"told".to_vec())]
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn synced_bytes_always_survive(seed: u64, steps in prop::collection::vec((0..3usize, prop::option::of(prop::collection::vec(1..=255u8, 0..9))), 0..30)) {
        const NAMES: [&str; 3] = ["f", "g", "h"];
        let (mut written, mut synced) = (Files::new(), Files::new());
        for (file, bytes) in &steps {
            let name = NAMES[*file].to_owned();
            match bytes {
                Some(bytes) => written.entry(name).or_default().extend(bytes),
                None => synced.extend(written.get(&name).map(|bytes| (name.clone(), bytes.clone()))),
            }
        }
        let found = after_crash(seed, async move |disk| {
            for (file, bytes) in &steps {
                match bytes {
                    Some(bytes) => disk.append(NAMES[*file], bytes).await.unwrap(),
                    None => disk.sync(NAMES[*file]).await.unwrap(),
                }
            }
        });
        for (name, bytes) in synced {
            prop_assert!(found.get(&name).is_some_and(|found| found.starts_with(&bytes)));
        }
        for (name, bytes) in found {
            prop_assert!(bytes.len() <= written[&name].len());
        }
    }
}

/// A log of one byte an entry. The client checks that every acknowledged entry is still there.
fn write_ahead_log(sim: &mut Sim, syncs: bool) -> Result<Report, Failure> {
    sim.chaos(Chaos::new(Profile::Hostile, ms(300)));
    sim.node("log", async move |node| {
        let (writer, reader) = (node.disk(), node.disk());
        node.serve(async move |Note(entry)| {
            writer.append("wal", &[entry as u8]).await.unwrap();
            if syncs {
                writer.sync("wal").await.unwrap();
            }
        });
        node.serve(async move |Add(_)| {
            reader
                .read("wal")
                .await
                .unwrap_or_default()
                .iter()
                .filter(|entry| **entry <= 4)
                .fold(0, |set, entry| set | 1 << entry)
        });
    });
    sim.client("client", async |node| {
        for entry in 1..=4 {
            while node.call("log", &Note(entry), ms(100)).await.is_err() {}
        }
        node.sleep_until(ms(300)).await;
        assert_eq!(
            node.call("log", &Add(0), secs(9)).await.unwrap() & !1,
            0b11110,
            "acknowledged entries"
        );
    });
    sim.run()
}

#[test]
fn a_log_that_forgets_to_sync_is_caught_under_hostile() {
    let report = Sweep::new(0..200).run(|sim| write_ahead_log(sim, false));
    let finding = report.finding().expect("some seed loses an entry");
    assert!(
        finding
            .replay()
            .faults()
            .iter()
            .any(|fault| fault.starts_with("crash")),
        "{}",
        finding.failure()
    );
    assert!(
        finding.failure().to_string().contains("disk: unsynced"),
        "{}",
        finding.failure()
    );
}

#[test]
fn a_log_that_syncs_passes_ten_thousand_hostile_seeds() {
    let report = Sweep::new(0..10_000).assert(|sim| write_ahead_log(sim, true));
    // In the others, every fault of the chaos missed.
    assert!(report.passed() > 8_000);
}
