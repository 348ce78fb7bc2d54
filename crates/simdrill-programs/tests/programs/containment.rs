//! A program's accidents stay inside the simulation, and it does not outlive its supervisor.

use std::io::{BufRead, BufReader, ErrorKind};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use simdrill::{FailureKind, Sim, ms};
use simdrill_programs::ProgramNodes;

use crate::fixture::{guest, output_of, run_client, shell};

/// The real processes whose parent is a thread of `process`, or just the one thread.
fn children(process: &str) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{process}/task"))
        .map(|tasks| tasks.map(|task| task.unwrap().path()).collect());
    let tasks: Vec<_> = tasks.unwrap_or_else(|_| vec![format!("/proc/{process}").into()]);
    let lists = tasks
        .iter()
        .map(|task| fs::read_to_string(task.join("children")).unwrap());
    lists
        .collect::<String>()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_write_to_the_machines_files_fails_and_the_timeline_says_so() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("kept"), "kept").unwrap();
    let script = "cd /data; echo x > new; echo x > kept; rm -f kept; mv kept gone; mkdir d; chmod 0 kept; ln kept /node/l; touch kept; cat kept";
    let (report, output) = run_client(1, shell(script).share(directory.path(), "/data"));
    assert_eq!(
        output.matches("Read-only file system").count(),
        7,
        "{output}"
    );
    assert!(output.ends_with("\nkept"));
    assert!(
        report
            .unwrap()
            .timeline()
            .to_string()
            .contains("cannot change /data/new: the machine's files are read-only")
    );
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    assert_eq!(fs::read(directory.path().join("kept")).unwrap(), b"kept");
}

#[test]
fn each_node_has_a_tmp_of_its_own() {
    let real = tempfile::tempdir_in("/tmp").unwrap();
    let path = real.path().to_str().unwrap();
    let mut sim = Sim::new(1);
    for name in ["a", "b"] {
        sim.program(
            name,
            shell(&format!(
                "mkdir {path} /dev/shm/d && echo x > {path}/file && sleep 1"
            ))
            .client(),
        );
    }
    sim.run().unwrap();
    assert_eq!(fs::read_dir(&real).unwrap().count(), 0);
}

#[test]
fn loopback_is_the_nodes_own_and_other_addresses_are_unreachable() {
    let program = guest(|| {
        let port: u16 = std::env::var("PORT").unwrap().parse().unwrap();
        assert_eq!(
            TcpStream::connect(("127.0.0.1", port)).unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );
        // It is the address that a second node would get.
        assert_eq!(
            TcpStream::connect(("10.0.0.2", port)).unwrap_err().kind(),
            ErrorKind::NetworkUnreachable
        );
        assert!("no-such-node:80".to_socket_addrs().is_err());
    });
    let real = TcpListener::bind("127.0.0.1:0").unwrap();
    output_of(
        1,
        program.env("PORT", real.local_addr().unwrap().port().to_string()),
    );
    real.set_nonblocking(true).unwrap();
    assert_eq!(real.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_signal_cannot_reach_a_real_process() {
    let mut real = Command::new("sleep").arg("60").spawn().unwrap();
    let output = output_of(
        1,
        shell(&format!(
            "[ $$ = {0} ] || kill {0} 2> /dev/null || echo refused",
            real.id()
        )),
    );
    assert!(real.try_wait().unwrap().is_none() && (output == "refused\n" || real.id() == 100));
    real.kill().unwrap();
    real.wait().unwrap();
}

#[test]
fn no_process_is_left_after_a_crash_or_a_run() {
    let mut sim = Sim::new(1);
    for name in ["a", "b"] {
        sim.program(name, shell("sleep 100 & sleep 100 & wait"));
    }
    sim.run_for(ms(100)).unwrap();
    assert_eq!(children("thread-self").len(), 6);
    sim.crash("a");
    assert_eq!(children("thread-self").len(), 3);
    drop(sim);
    assert_eq!(children("thread-self"), [""; 0]);
}

#[test]
fn a_program_that_is_killed_from_outside_makes_the_run_inconclusive() {
    let program = guest(|| {
        thread::spawn(thread::park);
        thread::sleep(Duration::from_secs(1));
    });
    let mut sim = Sim::new(1);
    sim.program("client", program.client());
    sim.run_for(ms(100)).unwrap();
    call!(
        SYS_kill,
        children("thread-self")[0].parse::<i32>().unwrap(),
        libc::SIGKILL
    )
    .unwrap();
    assert_eq!(sim.run().unwrap_err().kind(), FailureKind::Inconclusive);
    assert_eq!(children("thread-self"), [""; 0]);
}

#[test]
fn programs_die_with_a_supervisor_that_is_killed() {
    const ROLE: &str = "SIMDRILL_TEST_SUPERVISOR";
    if std::env::var_os(ROLE).is_some() {
        let mut sim = Sim::new(1);
        sim.program("a", shell("sleep 100 & wait"));
        sim.run_for(ms(100)).unwrap();
        println!("running");
        return thread::sleep(Duration::from_secs(60));
    }
    let mut supervisor = Command::new(std::env::current_exe().unwrap());
    supervisor
        .args(["programs_die_with_a_supervisor", "--nocapture"])
        .env(ROLE, "1");
    let mut supervisor = supervisor.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(supervisor.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("running")));
    let programs = children(&supervisor.id().to_string());
    assert_eq!(programs.len(), 2);
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    let is_alive = |id: &String| {
        fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
    };
    let mut checks = (0..3_000).map(|_| thread::sleep(ms(10)));
    assert!(checks.any(|()| !programs.iter().any(is_alive)));
}

#[test]
fn a_machine_that_forbids_tracing_gets_a_plain_message() {
    let message = thread::spawn(|| {
        // A filter for this thread and its children, like a container's: ptrace gives EPERM.
        let instruction = |code: u32, jf, k| libc::sock_filter {
            code: code as u16,
            jt: 0,
            jf,
            k,
        };
        let mut filter = [
            instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
            instruction(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_ptrace as u32),
            instruction(
                libc::BPF_RET,
                0,
                libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
            ),
            instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
        ];
        call!(SYS_prctl, libc::PR_SET_NO_NEW_PRIVS, 1).unwrap();
        call!(
            SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            0,
            &libc::sock_fprog {
                len: 4,
                filter: filter.as_mut_ptr()
            }
        )
        .unwrap();
        run_client(1, shell("true"))
            .0
            .unwrap_err()
            .message()
            .to_owned()
    });
    let message = message.join().unwrap();
    assert!(
        message.contains("does not let simdrill trace it with ptrace(2). In a container, add"),
        "{message}"
    );
}
