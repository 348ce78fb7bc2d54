//! What crashes, kills and a failing disk do to a program's files.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::thread;
use std::time::Instant;

use simdrill::{Fault, Sim, Trigger, ms, secs};
use simdrill_programs::{Program, ProgramNode, ProgramNodes};

use crate::fixture::{guest, printed, shell};

/// What `look` finds after a fault that strikes the server when it has done its work, over many seeds.
fn survivors<T: Ord>(
    server: &Program,
    fault: fn(&str) -> Fault,
    look: impl Fn(&ProgramNode) -> T,
) -> BTreeSet<T> {
    let run = |seed| {
        let mut sim = Sim::new(seed);
        let node = sim.program("server", server.clone());
        let episode = sim.inject(fault("server").at(secs(1)));
        sim.run_for(secs(2)).unwrap();
        assert!(episode.took_effect());
        look(&node)
    };
    (0..16).map(run).collect()
}

fn text(node: &ProgramNode, path: &str) -> String {
    node.file(path).map_or("no file".to_owned(), |bytes| {
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

fn set<const N: usize>(texts: [&str; N]) -> BTreeSet<String> {
    texts.map(str::to_owned).into()
}

#[test]
fn a_crash_may_lose_or_tear_what_was_not_synced_and_a_kill_keeps_it() {
    let server =
        shell("printf safe >> log; sync log; printf ++ >> log; exec sleep 9").file("log", "");
    let after_crash = survivors(&server, Fault::crash, |node| text(node, "log"));
    assert!(
        after_crash.iter().all(|log| log.starts_with("safe")),
        "{after_crash:?}"
    );
    assert!(
        after_crash.is_superset(&set(["safe", "safe++"])) && after_crash.len() > 2,
        "{after_crash:?}"
    );
    assert_eq!(
        survivors(&server, Fault::kill, |node| text(node, "log")),
        set(["safe++"])
    );
}

#[test]
fn a_name_is_sure_to_survive_only_once_its_directory_is_synced() {
    let after = |script: &str| {
        let server = shell(&format!("{script}; exec sleep 9")).file("d/state", "old");
        survivors(&server, Fault::crash, |node| text(node, "d/state"))
    };
    let replace = "printf new > d/next; sync d/next; mv d/next d/state";
    assert_eq!(after(replace), set(["old", "new"]));
    assert_eq!(after(&format!("{replace}; sync d")), set(["new"]));
    assert_eq!(after("rm d/state"), set(["old", "no file"]));
    assert!(after("printf new > d/next; mv d/next d/state; sync d").contains(""));
    assert_eq!(
        after("printf new > d/next; mv d/next d/state; sync"),
        set(["new"])
    );
}

#[test]
fn what_a_kill_leaves_unsynced_is_still_at_risk_in_a_later_crash() {
    let mut found = BTreeSet::new();
    for seed in 0..12 {
        let mut sim = Sim::new(seed);
        let node = sim.program(
            "server",
            shell("[ -s log ] || printf a >> log; exec sleep 9").file("log", ""),
        );
        sim.inject(Fault::kill("server").at(secs(1)).lasting(secs(1)));
        sim.inject(Fault::crash("server").at(secs(3)));
        sim.run_for(secs(4)).unwrap();
        found.insert(text(&node, "log"));
    }
    assert!(found.is_superset(&set(["", "a"])), "{found:?}");
}

#[test]
fn a_store_through_a_mapping_or_a_synchronous_write_is_safe_only_for_its_own_range() {
    let server = guest(|| {
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .open("mapped")
            .unwrap();
        let address = call!(
            SYS_mmap,
            0,
            8_192,
            libc::PROT_WRITE,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            0
        )
        .unwrap();
        for offset in [0, 4_096] {
            unsafe { ((address + offset) as *mut u8).write_volatile(b'n') };
        }
        call!(SYS_msync, address + 4_096, 1, libc::MS_SYNC).unwrap();

        let open = |flags| {
            OpenOptions::new()
                .write(true)
                .custom_flags(flags)
                .open("written")
                .unwrap()
        };
        open(0).write_all_at(&[b'n'; 8_192], 0).unwrap();
        open(libc::O_DSYNC).write_all_at(b"n", 4_096).unwrap();
        thread::sleep(secs(9));
    });
    let server = ["mapped", "written"]
        .iter()
        .fold(server, |server, name| server.file(*name, "o".repeat(8_192)));
    let both = survivors(&server, Fault::crash, |node| {
        ["mapped", "written"]
            .map(|name| text(node, name))
            .map(|text| [&text[..1], &text[4_096..4_097]].concat())
    });
    for file in 0..2 {
        assert_eq!(
            both.iter()
                .map(|texts| texts[file].clone())
                .collect::<BTreeSet<_>>(),
            set(["on", "nn"])
        );
    }
}

#[test]
fn a_crash_empties_shared_memory_and_the_next_boot_finds_the_disk() {
    let mut sim = Sim::new(1);
    let server = sim.program("server", shell("echo $(ls /dev/shm) $(cat /tmp/n); echo m > /dev/shm/m; echo 1 >> /tmp/n; sync; exec sleep 9"));
    sim.inject(Fault::kill("server").at(secs(1)).lasting(secs(1)));
    sim.inject(Fault::crash("server").at(secs(3)).lasting(secs(1)));
    sim.run_for(secs(5)).unwrap();
    assert!(
        server.output().ends_with("\nm 1\n1 1\n"),
        "{}",
        server.output()
    );
}

#[test]
fn a_fault_that_awaits_a_sync_strikes_before_the_program_hears_of_it() {
    let mut sim = Sim::new(1);
    let server = guest(|| {
        let mut file = File::create("log").unwrap();
        file.write_all(b"safe").unwrap();
        file.sync_data().unwrap();
        println!("acknowledged");
    });
    let server = sim.program("server", server.file("log", ""));
    sim.inject(Fault::crash("server").after(Trigger::Sync));
    sim.run_for(secs(1)).unwrap();
    assert_eq!(
        (text(&server, "log").as_str(), printed(&server.output())),
        ("safe", "")
    );
}

#[test]
fn the_disks_faults_reach_a_program_as_errors_delays_and_flipped_bits() {
    let client = guest(|| {
        let mut file = OpenOptions::new().append(true).open("log").unwrap();
        thread::sleep(secs(2));
        let start = Instant::now();
        let errors = [file.write_all(b"+"), file.sync_all()]
            .map(|result| result.err().and_then(|error| error.raw_os_error()));
        let seconds = start.elapsed().as_secs();
        thread::sleep(secs(20));
        let flipped: u32 = fs::read("log").unwrap()[..4]
            .iter()
            .map(|byte| (byte ^ b'a').count_ones())
            .sum();
        print!("{errors:?} {seconds} {flipped}");
    });
    let under = |fault: Fault| {
        let mut sim = Sim::new(1);
        let client = sim.program("client", client.clone().file("log", "aaaa").client());
        let episode = sim.inject(fault.at(secs(1)));
        sim.run_for(secs(15)).unwrap();
        episode.heal();
        sim.run().unwrap();
        printed(&client.output()).to_owned()
    };
    assert_eq!(under(Fault::full_disk("client")), "[Some(28), None] 0 0");
    assert_eq!(
        under(Fault::disk_errors("client", 1.0)),
        "[Some(5), Some(5)] 0 0"
    );
    assert_eq!(
        under(Fault::slow_disk("client", ms(3_000), ms(3_000))),
        "[None, None] 6 0"
    );
    assert_eq!(under(Fault::corrupt_disk("client")), "[None, None] 0 1");
}
