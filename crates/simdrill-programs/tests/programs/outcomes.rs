//! What makes a run of programs pass, fail or prove nothing.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::thread;

use simdrill::{FailureKind, Fault, Sim, ms, secs};
use simdrill_programs::{Program, ProgramNodes};

use crate::fixture::{guest, output_of, run_client, shell};

/// The kind and message of the failure of a run with this server and a patient client.
fn failure_of(server: Program) -> (FailureKind, String) {
    let mut sim = Sim::new(1);
    sim.program("server", server);
    sim.client("client", async |node| node.sleep(secs(600)).await);
    let failure = sim.run().unwrap_err();
    (failure.kind(), failure.message().to_owned())
}

#[test]
fn a_client_that_exits_with_an_error_fails_the_run_with_its_last_lines() {
    let failure = run_client(1, shell("seq 20; echo oops >&2; exit 3"))
        .0
        .unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Program);
    assert_eq!(
        failure.message(),
        "client exited with code 3; its last lines:\n  12\n  13\n  14\n  15\n  16\n  17\n  18\n  19\n  20\n  oops"
    );
}

#[test]
fn a_long_dump_is_shown_from_its_opening_too() {
    let script = "echo up; echo 'panic: bad page'; seq 99; exit 2";
    let failure = run_client(1, shell(script)).0.unwrap_err();
    let lines: Vec<_> = failure.message().lines().skip(1).map(str::trim).collect();
    assert_eq!(lines[..5], ["panic: bad page", "1", "2", "...", "90"]);
}

#[test]
fn a_server_that_ends_or_never_listens_or_prints_the_wrong_thing_fails_the_run() {
    for (server, message) in [
        (
            shell("true"),
            "server exited with code 0; it printed nothing",
        ),
        (
            shell("kill -SEGV $$"),
            "server was killed by SIGSEGV; it printed nothing",
        ),
        (
            shell("sleep 900 &").restart(),
            "server exited with code 0 and left processes behind, as a daemon does; make it stay in the foreground; it printed nothing",
        ),
        (
            shell("echo up; sleep 900").ready(80),
            "server did not listen on port 80 within 120s; its last lines:\n  up",
        ),
        (
            shell("echo a PANIC; sleep 900").fail_on("PAN.C"),
            "server printed a line that matches \"PAN.C\"; its last lines:\n  a PANIC",
        ),
    ] {
        assert_eq!(
            failure_of(server),
            (FailureKind::Program, message.to_owned())
        );
    }
}

#[test]
fn a_client_that_hangs_is_reported_with_its_call() {
    let failure = run_client(1, shell("sleep 1d; true")).0.unwrap_err();
    assert_eq!(failure.kind(), FailureKind::TimeLimit);
    let waits = "wait4 in thread 100 (sh), and for clock_nanosleep in thread 101 (sleep)";
    assert!(failure.message().ends_with(waits), "{}", failure.message());
}

#[test]
fn a_program_that_cannot_start_says_why() {
    for (server, reason) in [
        (
            Program::new(["no-such-program"]),
            "\"no-such-program\" is not on PATH",
        ),
        (
            Program::new(["/no/such/program"]),
            "there is no /no/such/program",
        ),
        (Program::new([""; 0]), "its command is empty"),
        (
            Program::new(["./run"]).file("run", "text"),
            "./run is not a file that may be read and run",
        ),
        (
            Program::new(["./run"]).file("run", "#!/no/shell"),
            "no interpreter that it names",
        ),
        (
            Program::new(["./run"]).binary_file("run", *b"\x7fELF\x01"),
            "neither an x86-64 executable nor a script",
        ),
        (shell("a\0b"), "holds a zero byte"),
        (
            shell("").role("leader", "("),
            "\"(\" is no regular expression",
        ),
        (shell("").file("../a", ""), "cannot put a file at \"../a\""),
        (
            shell("").share("/no/such/folder", "/a"),
            "cannot show /no/such/folder at /a",
        ),
    ] {
        let (kind, message) = failure_of(server);
        assert!(
            kind == FailureKind::Misuse
                && message.starts_with("cannot start server: ")
                && message.contains(reason),
            "{message}"
        );
    }
}

#[test]
fn a_thread_that_computes_on_and_on_makes_the_run_inconclusive() {
    let program = guest(|| {
        let counting = thread::Builder::new()
            .name("counter".into())
            .spawn(|| (0..u64::MAX).for_each(|number| _ = std::hint::black_box(number)));
        counting.unwrap().join().unwrap();
    });
    let failure = run_client(1, program.compute_limit(ms(100))).0.unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Inconclusive);
    assert!(
        failure
            .message()
            .contains(" (counter), with no system call"),
        "{failure}"
    );
}

#[test]
fn a_call_that_is_not_simulated_fails_and_is_named_in_the_report() {
    let program = guest(|| {
        assert_eq!(call!(SYS_inotify_init1, 0), Err(libc::ENOSYS));
        assert_eq!(crate::fixture::system_call(999, &[]), Err(libc::ENOSYS));
    });
    let report = run_client(1, program).0.unwrap();
    let named = ["inotify_init1", "system call 999"]
        .map(|call| format!("client asked for {call}, which is not simulated, and got ENOSYS"));
    assert!(report.warnings().eq(&named), "{report}");
}

#[test]
fn a_server_that_fails_on_a_clients_last_words_or_at_its_start_is_not_missed() {
    let server = guest(|| {
        let (stream, _) = TcpListener::bind("0.0.0.0:80").unwrap().accept().unwrap();
        std::fs::write("request", std::io::read_to_string(stream).unwrap()).unwrap();
        std::fs::File::open("request").unwrap().sync_all().unwrap();
        std::process::exit(7);
    });
    let client = guest(|| {
        TcpStream::connect("server:80")
            .unwrap()
            .write_all(b"stop")
            .unwrap()
    });
    for (seed, server, client) in [(1, shell("ls /usr; exit 7"), shell(""))]
        .into_iter()
        .chain((0..6).map(|seed| (seed, server.clone().ready(80), client.clone())))
    {
        let mut sim = Sim::new(seed);
        sim.program("server", server);
        sim.program("client", client.client());
        sim.network().set_unreliable(0.1);
        let failure = sim.run().unwrap_err();
        assert!(
            failure.message().starts_with("server exited with code 7"),
            "{failure}"
        );
    }
}

#[test]
fn what_a_client_leaves_running_is_waited_for() {
    let leaving = |script: &str| run_client(1, shell(&format!("({script}) &")).fail_on("BAD")).0;
    assert_eq!(
        leaving("sleep 1; echo BAD").unwrap_err().kind(),
        FailureKind::Program
    );
    assert_eq!(
        leaving("sleep 100").unwrap_err().kind(),
        FailureKind::Inconclusive
    );
    let report = leaving("sleep 1; exit 3").unwrap().to_string();
    assert!(
        report.contains("a process that client left behind exited with code 3"),
        "{report}"
    );
}

#[test]
fn supervision_does_not_hide_a_server_that_never_runs() {
    let (kind, message) = failure_of(shell("exit 1").restart());
    assert!(
        kind == FailureKind::Program && message.contains("at once, each of the 5 times"),
        "{message}"
    );

    let mut sim = Sim::new(1);
    sim.program(
        "server",
        shell("[ -e ran ] || sleep 2; : > ran; exit 1").restart(),
    );
    sim.client("client", async |node| node.sleep(secs(20)).await);
    let report = sim.run().unwrap().to_string();
    assert!(
        report.contains("server exited with code 1, and was started again"),
        "{report}"
    );
}

#[test]
fn a_line_with_no_end_can_fail_the_run_even_if_a_crash_cuts_it_off() {
    for is_crashed in [false, true] {
        let mut sim = Sim::new(1);
        sim.program(
            "server",
            shell("[ -e ran ] || printf PANIC; : > ran; sync; sleep 9").fail_on("PANIC"),
        );
        sim.client("client", async |node| node.sleep(secs(3)).await);
        if is_crashed {
            sim.inject(Fault::crash("server").at(secs(1)).lasting(secs(1)));
        }
        let failure = sim.run().unwrap_err();
        assert!(
            failure
                .message()
                .contains("server printed a line that matches \"PANIC\""),
            "{failure}"
        );
    }
}

#[test]
fn a_supervised_server_starts_again_with_its_files() {
    let mut sim = Sim::new(1);
    let server = sim.program("server", shell("echo up >> boots; exit 1").restart());
    sim.run_for(ms(2_500)).unwrap();
    assert_eq!(server.file("boots").unwrap(), b"up\nup\nup\n");
}

#[test]
fn clients_wait_until_the_servers_listen() {
    let server = guest(|| {
        let _other = TcpListener::bind("0.0.0.0:81").unwrap();
        thread::sleep(secs(5));
        TcpListener::bind("0.0.0.0:80")
            .unwrap()
            .incoming()
            .for_each(drop);
    });
    let client = guest(|| drop(TcpStream::connect("server:80").unwrap()));
    let mut sim = Sim::new(1);
    sim.program("client", client.client());
    sim.program("server", server.ready(80));
    let cluster = sim.cluster();
    sim.client("native", async move |node| {
        cluster.ready().await;
        assert_eq!(node.now().as_secs(), 5);
    });
    sim.run().unwrap();
}

#[test]
fn a_line_of_output_publishes_a_role_at_which_faults_aim() {
    let mut sim = Sim::new(1);
    for (name, script) in [
        ("a", "echo I lead; sleep 1; echo I follow; sleep 9"),
        ("b", "sleep 0.5; echo I lead; sleep 9"),
    ] {
        sim.program(
            name,
            shell(script)
                .role("leader", "lead$")
                .role("follower", "follow$"),
        );
    }
    sim.inject(Fault::crash("@leader").at(secs(2)));
    sim.run_for(secs(3)).unwrap();
    let control = sim.control();
    assert_eq!(
        (
            control.is_up("a"),
            control.is_up("b"),
            control.holder("follower")
        ),
        (true, false, Some("a".to_owned()))
    );
}

#[test]
fn the_history_has_every_clients_lines_in_the_order_of_true_time() {
    let mut sim = Sim::new(1);
    sim.program(
        "a",
        shell("exec >> $SIMDRILL_HISTORY; printf fir; sleep 2; echo st; sleep 2; printf last")
            .client(),
    );
    sim.program(
        "b",
        shell("sleep 1; echo early > $SIMDRILL_HISTORY; sleep 2; echo late > $SIMDRILL_HISTORY")
            .client(),
    );
    sim.inject(Fault::clock_ahead("b", secs(100)));
    sim.run().unwrap();
    let lines = sim
        .cluster()
        .history()
        .into_iter()
        .map(|line| format!("{} {} {}", line.at.as_secs(), line.node, line.text));
    assert_eq!(
        lines.collect::<Vec<_>>(),
        ["1 b early", "2 a first", "3 b late", "4 a last"]
    );
}

#[test]
fn a_program_gets_its_own_name_files_and_variables_and_no_others() {
    let program = Program::new(["./bin/run", "{name}", "{other}"])
        .file("bin/run", "#!/bin/sh\necho $@ $WHERE {ip} $CARGO_PKG_NAME [$CARGO_MANIFEST_DIR] $(uname -n) $(id -un) $(nproc) $PWD; cat /etc/own")
        .binary_file("/etc/own", "{name}")
        .env("WHERE", "{dir}/data")
        .inherit("CARGO_PKG_NAME");
    assert_eq!(
        output_of(1, program),
        "client {other} /node/data 10.0.0.1 simdrill-programs [] client simdrill 2 /node\n{name}"
    );
}

#[test]
fn a_stop_lets_a_server_finish_kills_one_that_lingers_and_fails_one_that_breaks() {
    let stopped = |trap: &str| {
        let mut sim = Sim::new(1);
        let script = format!("echo up; {trap}; while :; do sleep 9 & wait; done");
        let server = sim.program("server", shell(&script));
        sim.inject(Fault::stop("server", secs(3)).at(secs(1)).lasting(ms(1)));
        let result = sim.run_for(secs(3)).and_then(|()| {
            let early = server.output();
            sim.run_for(secs(2))?;
            sim.finish().map(|_| [early, server.output()])
        });
        result.map_err(|failure| failure.message().to_owned())
    };
    assert_eq!(stopped(":").unwrap(), ["up\nup\n"; 2]);
    assert_eq!(
        stopped("trap 'sleep 1; echo bye; exit' TERM").unwrap(),
        ["up\nbye\nup\n"; 2]
    );
    assert_eq!(stopped("trap '' TERM").unwrap(), ["up\n", "up\nup\n"]);
    let broken = stopped("trap 'exit 2' TERM").unwrap_err();
    assert!(
        broken.contains("exited with code 2 when it was asked to stop"),
        "{broken}"
    );
}
