//! Runs a closure of a test as a program.
//!
//! The program is this binary, told to run just that test. When the test comes to the closure it
//! runs it and exits, so whatever comes before must be harmless to do twice.

use std::panic::Location;
use std::process::Command;
use std::thread;
use std::time::Duration;

use simdrill::{Failure, Report, Sim};
use simdrill_programs::{Program, ProgramNodes};
use simdrill_tokio::TokioNodes;

const GUEST: &str = "SIMDRILL_TEST_GUEST";
/// A body that hangs is killed after this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Makes a raw system call, and gives its result or its error number.
macro_rules! call {
    ($name:ident $(, $argument:expr)* $(,)?) => {{
        let arguments: &[usize] = &[$(crate::fixture::Word::word($argument)),*];
        crate::fixture::system_call(libc::$name, arguments)
    }};
}

pub(crate) trait Word {
    fn word(self) -> usize;
}

macro_rules! words {
    ($($type:ty),*) => {$(
        impl Word for $type {
            fn word(self) -> usize {
                self as usize
            }
        }
    )*};
}

words!(i32, u32, i64, u64, usize);

impl<T: ?Sized> Word for &T {
    fn word(self) -> usize {
        std::ptr::from_ref(self).cast::<u8>().expose_provenance()
    }
}

impl<T: ?Sized> Word for &mut T {
    fn word(self) -> usize {
        std::ptr::from_mut(self).cast::<u8>().expose_provenance()
    }
}

pub(crate) fn system_call(number: i64, arguments: &[usize]) -> Result<i64, i32> {
    let [a, b, c, d, e, f] =
        std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    match unsafe { libc::syscall(number, a, b, c, d, e, f) } {
        -1 => Err(std::io::Error::last_os_error().raw_os_error().unwrap()),
        result => Ok(result),
    }
}

/// `body` must be written inside the test's own function.
#[track_caller]
pub(crate) fn guest<F: FnOnce()>(body: F) -> Program {
    let (command, id) = enter::<F>(body);
    Program::new(command).env(GUEST, id)
}

/// Runs `body` on the real kernel, in an empty directory, and then in the simulator under two seeds.
#[track_caller]
pub(crate) fn on_both_kernels<F: FnOnce()>(body: F) {
    let (command, id) = enter_in_fork::<F>(body);
    let directory = tempfile::tempdir().unwrap();
    let mut real = Command::new(&command[0]);
    let real = real
        .args(&command[1..])
        .env(GUEST, &id)
        .current_dir(&directory)
        .output()
        .unwrap();
    let [output, errors] =
        [real.stdout, real.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        real.status.success() && output.ends_with("done\n"),
        "on the real kernel: {}\n{output}{errors}",
        real.status
    );
    for seed in 0..2 {
        let (result, output) = run_client(seed, Program::new(&command).env(GUEST, &id));
        assert!(
            result.is_ok() && output.ends_with("done\n"),
            "in the simulator: {result:?}\n{output}"
        );
    }
}

/// As [`on_both_kernels`], and in a sealed tokio node too.
#[track_caller]
pub(crate) fn on_all_three<F: Fn() + Copy + Sync + 'static>(body: F) {
    enter_in_fork::<F>(body);
    // It comes first, since a sealed run starts this test again.
    simdrill_tokio::sweep(0..2, |sim| {
        sim.tokio_client("client", async move |_| body());
        sim.run()
    });
    on_both_kernels(body);
}

/// Runs one client, and gives its output too.
pub(crate) fn run_client(seed: u64, program: Program) -> (Result<Report, Failure>, String) {
    let mut sim = Sim::new(seed);
    let client = sim.program("client", program.client());
    (sim.run(), client.output())
}

/// The output of a client that must pass. For a guest, it is only what the closure printed.
#[track_caller]
pub(crate) fn output_of(seed: u64, program: Program) -> String {
    let (result, output) = run_client(seed, program);
    result.unwrap();
    printed(&output).to_owned()
}

pub(crate) fn printed(output: &str) -> &str {
    let own = output.rsplit_once("begin\n").map_or(output, |(_, own)| own);
    own.strip_suffix("done\n").unwrap_or(own)
}

pub(crate) fn shell(script: &str) -> Program {
    Program::new(["/bin/sh", "-c", script])
}

/// Runs `body` in a fork, which exits with its result.
pub(crate) fn fork(body: impl FnOnce() -> i32) -> i32 {
    match unsafe { libc::fork() } {
        0 => unsafe {
            libc::_exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).unwrap_or(101))
        },
        child => child,
    }
}

/// The child's status, as `wait` gives it.
pub(crate) fn wait_for(child: i32) -> i32 {
    let mut status = 0;
    assert_eq!(call!(SYS_wait4, child, &mut status), Ok(child.into()));
    status
}

pub(crate) fn pipe() -> [i32; 2] {
    let mut ends = [0; 2];
    call!(SYS_pipe, &mut ends).unwrap();
    ends
}

/// In a fork the harness's own thread is gone, and cannot take a signal that is meant for the body.
#[track_caller]
fn enter_in_fork<F>(body: impl FnOnce()) -> (Vec<String>, String) {
    enter::<F>(|| {
        let child = fork(|| {
            body();
            0
        });
        thread::spawn(move || {
            thread::sleep(PATIENCE);
            call!(SYS_kill, child, libc::SIGKILL)
        });
        assert_eq!(wait_for(child), 0);
    })
}

/// Gives the command that runs the test in which the closure `F` is written, and the guest's id.
#[track_caller]
fn enter<F>(body: impl FnOnce()) -> (Vec<String>, String) {
    let id = Location::caller().line().to_string();
    if std::env::var(GUEST).is_ok_and(|wanted| wanted == id) {
        println!("begin");
        body();
        println!("done");
        std::process::exit(0);
    }
    let path = std::any::type_name::<F>().split_once("::").unwrap().1;
    let binary = std::env::current_exe().unwrap();
    let test = path.trim_end_matches("::{{closure}}");
    let command = [
        binary.to_str().unwrap(),
        test,
        "--exact",
        "--nocapture",
        "--test-threads=1",
        "--color=never",
    ];
    (command.map(str::to_owned).into(), id)
}
