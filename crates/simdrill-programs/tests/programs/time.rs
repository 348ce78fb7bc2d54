//! Every clock follows the node's.

use std::thread;
use std::time::{Instant, SystemTime};

use simdrill::{Fault, Sim, ms, secs};
use simdrill_programs::ProgramNodes;

use crate::fixture::{guest, output_of, printed, run_client, shell};

const START_SECONDS: i64 = 1_767_225_600;

#[test]
fn a_line_stands_at_its_virtual_time_however_long_the_sleep() {
    let (report, output) = run_client(
        1,
        shell("date -u +%FT%T; sleep 3000; date -u +%FT%T; printf unfinished"),
    );
    assert_eq!(
        output,
        "2026-01-01T00:00:00\n2026-01-01T00:50:00\nunfinished"
    );
    let timeline = report.unwrap().timeline().to_string();
    for text in ["2026-01-01T00:50:00", "unfinished"] {
        assert!(
            timeline
                .lines()
                .any(|line| line.starts_with("30000") && line.ends_with(text)),
            "{timeline}"
        );
    }
}

#[test]
fn every_way_to_read_the_time_agrees() {
    let program = guest(|| {
        thread::sleep(secs(100));
        std::fs::write("a", "a").unwrap();
        let [mut raw, mut of_day] = [[0_i64; 2]; 2];
        call!(SYS_clock_gettime, libc::CLOCK_REALTIME, &mut raw).unwrap();
        unsafe { libc::gettimeofday(of_day.as_mut_ptr().cast(), std::ptr::null_mut()) };
        let seconds = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap()
                .as_secs() as i64
        };
        let modified = std::fs::metadata("a").unwrap().modified().unwrap();
        let all = [
            raw[0],
            of_day[0],
            unsafe { libc::time(std::ptr::null_mut()) },
            call!(SYS_time).unwrap(),
            seconds(SystemTime::now()),
            seconds(modified),
        ];
        assert_eq!(all, [START_SECONDS + 100; 6]);
        assert!((0..1_000).contains(&(of_day[1] - raw[1] / 1_000)));

        let counted = unsafe { std::arch::x86_64::_rdtsc() };
        thread::sleep(secs(2));
        print!(
            "{}",
            (unsafe { std::arch::x86_64::__rdtscp(&mut 0) } - counted) / 1_000_000
        );
    });
    assert_eq!(output_of(1, program), "2000");
}

#[test]
fn a_loop_that_watches_the_clock_ends_after_few_system_calls() {
    let program = guest(|| {
        let start = Instant::now();
        while start.elapsed() < secs(1) {}
    });
    let report = run_client(1, program).0.unwrap();
    assert!(
        (secs(1)..ms(1_010)).contains(&report.now()) && report.events() < 5_000,
        "{report}"
    );
}

#[test]
fn a_loop_that_polls_lets_time_pass() {
    let program = guest(|| {
        thread::spawn(|| {
            thread::sleep(secs(1));
            std::fs::write("flag", "")
        });
        let mut empty = std::fs::File::open("/dev/null").unwrap();
        while std::io::Read::read(&mut empty, &mut [0]).unwrap() == 0
            && !std::fs::exists("flag").unwrap()
        {}
    });
    let report = run_client(1, program).0.unwrap();
    assert!(
        (secs(1)..ms(1_010)).contains(&report.now()) && report.events() < 5_000,
        "{report}"
    );
}

#[test]
fn a_sleep_runs_a_little_over_and_more_so_in_a_loop_of_tiny_ones() {
    let program = guest(|| {
        for micros in [20, 500] {
            let start = Instant::now();
            (0..100).for_each(|_| thread::sleep(std::time::Duration::from_micros(micros)));
            print!("{} ", start.elapsed().as_millis());
        }
    });
    assert_eq!(output_of(1, program), "101 55 ");
}

#[test]
fn a_skewed_clock_moves_the_wall_time_and_a_pause_stretches_a_sleep() {
    let program = guest(|| {
        let (start, wall) = (Instant::now(), SystemTime::now());
        thread::sleep(secs(2));
        print!(
            "{} {}",
            start.elapsed().as_secs(),
            wall.elapsed().unwrap().as_secs()
        );
    });
    let under = |fault: Fault| {
        let mut sim = Sim::new(1);
        let client = sim.program("client", program.clone().client());
        let episode = sim.inject(fault.at(secs(1)));
        sim.run().unwrap();
        assert!(episode.took_effect());
        printed(&client.output()).to_owned()
    };
    assert_eq!(under(Fault::clock_ahead("client", secs(50))), "2 52");
    assert_eq!(under(Fault::pause("client").lasting(ms(6_500))), "7 7");
}
