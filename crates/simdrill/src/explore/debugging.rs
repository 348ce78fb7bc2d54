//! Replays a failure under a debugger, if its run is in another process.

use std::env;
use std::ffi::OsStr;

use super::replay::Replay;
use super::trial::{Detail, SeedRunner, Subject};
use crate::report::Failure;
use crate::trace::FailureKind;

const DEBUGGER_VARIABLE: &str = "SIMDRILL_DEBUGGER";

struct Debugger<'a> {
    runner: &'a dyn SeedRunner,
    program: &'a OsStr,
}

impl SeedRunner for Debugger<'_> {
    fn run(&self, job: &[u8], _: &(dyn Fn(&[u8]) -> Vec<u8> + Sync)) -> Result<Vec<u8>, String> {
        self.runner.debug(self.program, job)
    }
}

/// Adds the lines that say how to reproduce a failure and how to debug it. If the test was run that
/// way, it starts the debugger, and the line says what came of it.
pub(super) fn with_commands(
    failure: Failure,
    subject: Subject<'_>,
    replay: &Replay,
    command: &str,
) -> Failure {
    let failure = failure.with_link("reproduce", command);
    let Some(runner) = subject.runner.filter(|runner| runner.can_debug()) else {
        return failure;
    };
    let Some(program) = &env::var_os(DEBUGGER_VARIABLE).filter(|name| !name.is_empty()) else {
        return failure.with_link("debug", &format!("{DEBUGGER_VARIABLE}=gdb {command}"));
    };
    let subject = Subject {
        runner: Some(&Debugger { runner, program }),
        ..subject
    };
    let run = subject.run(replay.seed(), replay.script(), Detail::Timeline);
    let line = match (run.problem, run.summary.digest) {
        (Some(problem), _) if problem.signature.kind() == FailureKind::Aborted => problem.message,
        (Some(problem), digest)
            if digest == failure.digest().0 && problem == *failure.problem() =>
        {
            format!("the same run, with digest {}", failure.digest())
        }
        (_, digest) => format!(
            "another run, with digest {digest:016x}; the failure's is {}",
            failure.digest()
        ),
    };
    failure.with_link("debugged", &line)
}
