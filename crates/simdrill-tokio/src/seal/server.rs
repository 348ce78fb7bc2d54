//! The copy of the test binary that forks for each run. It talks over its standard input.
//!
//! The server runs no simulation itself, so every fork starts from the same clean state. It forks on
//! a thread that does nothing else, and that thread's copy is the simulation's.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, process, thread};

use simdrill::driver::SeedRunner;
use simdrill::{Failure, Sim, Sweep};

use super::debugger;
use super::stack::Stack;
use super::system::{self, Fork};
use super::wire::{self, Answer, Briefing, Ending, SERVER_VARIABLE};
use crate::os::storage;

/// Only the end of what a run prints is passed on.
const PRINTED_BYTES_MAX: u64 = 1 << 20;
const LAST_WORDS_LINES: usize = 3;

pub(super) type Test<'a, T> = &'a (dyn Fn(&mut Sim) -> Result<T, Failure> + Sync);
type Execute<'a> = &'a (dyn Fn(&[u8]) -> Vec<u8> + Sync);

/// What this process was told, if it is a server.
pub(super) fn briefing() -> Option<&'static Briefing> {
    static BRIEFING: OnceLock<Option<Briefing>> = OnceLock::new();
    let read = || {
        if let Some((briefing, _)) = debugger::order() {
            return Some(briefing);
        }
        // The variable is inherited, so the id tells a server from what a server starts.
        (env::var(SERVER_VARIABLE).ok()? == parent_id().to_string())
            .then(|| wire::read(line()).expect("a server is briefed first"))
    };
    BRIEFING.get_or_init(read).as_ref()
}

/// Runs jobs for `test` until the test's process hangs up.
pub(super) fn serve<T>(time_limit: Duration, test: Test<'_, T>) -> ! {
    // A sweep hands its runner the function that executes a job. One seed starts no threads.
    let _ = Sweep::new(0..1).runner(Starter { time_limit }).run(test);
    unreachable!("a server never returns from its first job")
}

struct Starter {
    time_limit: Duration,
}

struct Server<'a> {
    time_limit: Duration,
    execute: Execute<'a>,
    stack: Stack,
    /// A file for the next run to print to, if the last one left its own empty.
    output: Option<File>,
    /// The most that one run has started.
    threads_most: usize,
}

impl SeedRunner for Starter {
    fn run(&self, _: &[u8], execute: Execute<'_>) -> Result<Vec<u8>, String> {
        system::prepare_process();
        let serve = || {
            storage::begin();
            let server = Server {
                time_limit: self.time_limit,
                execute,
                stack: Stack::map()?,
                output: None,
                threads_most: 0,
            };
            if let Some((_, job)) = debugger::order() {
                server.run_job(&job, &debugger::result_file()?);
            }
            server.answer_all();
            io::Result::Ok(())
        };
        // A new thread has new thread-local state, such as `HashMap`'s keys and `rand::rng()`.
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("simulation".to_owned());
            match builder
                .spawn_scoped(scope, serve)
                .map(|thread| thread.join())
            {
                Ok(Ok(Ok(()))) => process::exit(0),
                Ok(Ok(Err(error))) | Err(error) => eprintln!("no thread could be started: {error}"),
                Ok(Err(_panic)) => {}
            }
            process::exit(1)
        })
    }
}

impl Server<'_> {
    fn answer_all(mut self) {
        let line = line();
        // Or else each fork would print what is still in the buffer.
        let mut said = io::stdout().flush().and(wire::write(&line, &()));
        while said.is_ok()
            && let Ok(job) = wire::read::<Vec<u8>>(&line)
        {
            let answer = self.fork(&job).unwrap_or_else(|error| Answer {
                outcome: Err(format!(
                    "no process could be started for this seed: {error}"
                )),
                printed: String::new(),
            });
            said = wire::write(&line, &answer);
        }
    }

    fn fork(&mut self, job: &[u8]) -> io::Result<Answer> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(self.time_limit))?;
        let output = self.output.take().map_or_else(tempfile::tempfile, Ok)?;
        let fork = Fork::run(output.as_fd(), self.threads_most, || {
            self.run_job(job, &theirs)
        })?;
        drop(theirs);
        let result = wire::read(&ours).map(|Ending { result, threads }| {
            self.threads_most = self.threads_most.max(threads);
            result
        });
        // After its result it only exits, which is when a profiler writes its file.
        let status = if result.is_ok() {
            fork.wait()
        } else {
            fork.kill()
        };
        let printed = tail(&output)?;
        self.output = printed.is_empty().then_some(output);
        let outcome = result.map_err(|error| {
            let what = if error.kind() == ErrorKind::WouldBlock {
                format!(
                    "the run hung: it took over {:?} of real time; look for a loop that never awaits \
                     or a blocking call, or raise `Seal::time_limit`",
                    self.time_limit
                )
            } else if status.signal() == Some(libc::SIGSEGV) {
                format!("the run's process died, with {status}; a stack may have overflowed")
            } else {
                format!("the run's process died, with {status}")
            };
            with_last_words(what, &printed)
        });
        Ok(Answer { outcome, printed })
    }

    /// Writes the result and ends the process.
    fn run_job(&self, job: &[u8], results: impl Write + Copy) -> ! {
        self.stack.run_and_exit(&mut || {
            let (result, threads) = ((self.execute)(job), storage::taken());
            // Nobody is left to tell of an error.
            let _ = (io::stdout().flush()).and(wire::write(results, &Ending { result, threads }));
        })
    }
}

/// Adds the last lines that a process printed to the account of its end.
pub(super) fn with_last_words(what: String, printed: &str) -> String {
    let lines: Vec<&str> = printed.lines().filter(|line| !line.is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(LAST_WORDS_LINES)..];
    last.iter()
        .fold(what, |text, line| format!("{text}\n  {line}"))
}

pub(super) fn tail(mut file: &File) -> io::Result<String> {
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(PRINTED_BYTES_MAX)))?;
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn line() -> UnixStream {
    let copy = io::stdin().as_fd().try_clone_to_owned();
    copy.expect("a server's standard input is open").into()
}
