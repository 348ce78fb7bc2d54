//! One seed gives one run, and the digest would show it if not.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use simdrill::{FailureKind, Sim, Sweep, ms};
use simdrill_programs::{Program, ProgramNodes};

use crate::fixture::{guest, output_of, run_client, shell};

#[test]
fn entropy_addresses_and_the_order_of_threads_follow_from_the_seed() {
    let program = guest(|| {
        let mut bytes = [[0_u8; 8]; 2];
        call!(SYS_getrandom, &mut bytes[0], 8, 0).unwrap();
        std::fs::File::open("/dev/urandom")
            .unwrap()
            .read_exact(&mut bytes[1])
            .unwrap();
        let at_start = unsafe { *(libc::getauxval(libc::AT_RANDOM) as *const [u8; 16]) };
        let map: HashMap<u32, ()> = (0..20).map(|key| (key, ())).collect();
        let order = Mutex::new(Vec::new());
        thread::scope(|scope| {
            for name in 0..3 {
                let order = &order;
                scope.spawn(move || {
                    (0..8).for_each(|_| {
                        order
                            .lock()
                            .map(|mut order| order.push(name))
                            .map(|()| thread::yield_now())
                            .unwrap()
                    })
                });
            }
        });
        println!(
            "{:?}\n{:?}\n{at_start:?}\n{:?}\n{order:?}",
            bytes[0],
            bytes[1],
            map.keys()
        );
        println!("{:p} {:p} {}", &bytes, Box::new(1), std::process::id());
    });
    let run = |seed| {
        let (report, output) = run_client(seed, program.clone());
        (report.unwrap().digest(), output)
    };
    let first = run(1);
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| assert_eq!(run(1), first)))));

    let other = run(2);
    let differing = first
        .1
        .lines()
        .zip(other.1.lines())
        .filter(|(first, other)| first != other);
    assert_eq!(differing.count(), 5, "{}{}", first.1, other.1);
    assert_ne!(first.0, other.0);
}

#[test]
fn freed_pages_are_taken_at_once_and_newer_advice_is_unknown() {
    let program = guest(|| {
        let (access, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        let page = call!(SYS_mmap, 0, 4_096, access, flags, -1, 0).unwrap();
        let byte = std::ptr::with_exposed_provenance_mut::<u8>(page as usize);
        use libc::{MADV_DONTNEED, MADV_FREE, MADV_HUGEPAGE, MADV_PAGEOUT};
        for advice in [MADV_DONTNEED, MADV_FREE, MADV_HUGEPAGE, MADV_PAGEOUT] {
            unsafe { byte.write_volatile(7) };
            let result = call!(SYS_madvise, page, 4_096, advice);
            print!("{result:?} {}, ", unsafe { byte.read_volatile() });
        }
    });
    assert_eq!(
        output_of(1, program),
        "Ok(0) 0, Ok(0) 0, Ok(0) 7, Err(22) 7, "
    );
}

#[test]
fn each_node_and_incarnation_has_its_own_entropy() {
    let mut sim = Sim::new(1);
    let nodes = ["a", "b"]
        .map(|name| sim.program(name, shell("od -An -N8 -tx8 /dev/urandom; exec sleep 100")));
    sim.run_for(ms(100)).unwrap();
    sim.crash("a");
    sim.restart("a");
    sim.run_for(ms(100)).unwrap();
    let output = nodes.map(|node| node.output()).concat();
    assert_eq!(output.lines().collect::<BTreeSet<_>>().len(), 3, "{output}");
}

#[test]
fn a_spinning_thread_is_stopped_at_the_same_instruction_in_every_run() {
    let program = guest(|| {
        static IS_FREE: AtomicBool = AtomicBool::new(false);
        extern "C" fn show_place(_: i32, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
            println!("{:x}", unsafe {
                (*context).uc_mcontext.gregs[libc::REG_RIP as usize]
            });
            IS_FREE.store(true, SeqCst);
        }
        unsafe { libc::signal(libc::SIGALRM, show_place as *const () as usize) };
        call!(SYS_setitimer, libc::ITIMER_REAL, &[0_i64, 0, 0, 100], 0).unwrap();
        while !IS_FREE.load(SeqCst) {
            std::hint::spin_loop();
        }
    });
    let places: BTreeSet<String> = (0..5).map(|_| output_of(1, program.clone())).collect();
    assert_eq!(places.len(), 1, "{places:?}");
}

#[test]
fn a_shared_directory_gives_the_same_run_wherever_it_is() {
    let run = |prefix: &str| {
        let directory = tempfile::Builder::new().prefix(prefix).tempdir().unwrap();
        std::os::unix::fs::symlink("cat", directory.path().join("link")).unwrap();
        if prefix == "short" {
            std::fs::create_dir(directory.path().join("simdrill-out")).unwrap();
        }
        // Copied by another process, since a fork of this one could keep the file open for writing.
        assert!(
            std::process::Command::new("cp")
                .arg("/bin/cat")
                .arg(directory.path())
                .status()
                .unwrap()
                .success()
        );
        let program = shell("ls -li --full-time /here; /here/link /proc/self/maps")
            .share(directory.path(), "/here");
        let (report, output) = run_client(1, program);
        assert!(output.contains(" /here/cat\n"), "{output}");
        (report.unwrap().digest(), output)
    };
    assert_eq!(run("short"), run("a-much-longer-name"));
}

#[test]
fn the_digest_covers_what_a_program_writes_even_to_nowhere() {
    let digest = |word: &str| {
        run_client(1, shell(&format!("echo {word} > /dev/null")))
            .0
            .unwrap()
            .digest()
    };
    assert_eq!(digest("a"), digest("a"));
    assert_ne!(digest("a"), digest("b"));
}

#[test]
fn the_determinism_check_names_the_call_at_which_two_runs_part() {
    let directory = tempfile::tempdir().unwrap();
    let (path, runs) = (directory.path().join("changing"), Mutex::new(0));
    let report = Sweep::new(0..1).jobs(1).run(|sim| {
        let mut runs = runs.lock().unwrap();
        *runs += 1;
        std::fs::write(&path, "x".repeat(*runs)).unwrap();
        sim.program(
            "reader",
            Program::new(["/bin/cat", "/changing"])
                .share(&path, "/changing")
                .client(),
        );
        sim.run()
    });
    let failure = report.finding().unwrap().failure();
    assert_eq!(failure.kind(), FailureKind::Nondeterministic);
    assert!(
        failure.message().contains("first:") && failure.message().contains("thread 100: read(0x3"),
        "{failure}"
    );
}
