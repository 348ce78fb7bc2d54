//! One rehearsal, and the exit code of any drill.

use simdrill_drills::internal::{Machine, Record, Setup};
use simdrill_scenario::drill::DrillFile;

use crate::error::Error;
use crate::exit::Exit;

/// Rehearses `file` once with `seed`, and keeps no record on disk.
pub(super) fn rehearse(file: &DrillFile, seed: u64) -> Result<Record, Error> {
    let mut drill = file.drill.clone();
    drill.seed = seed;
    let machine = Machine::new(drill, Setup::simulated());
    Ok(file.rehearse(machine, |_| {})?)
}

pub(super) fn exit(record: &Record) -> Exit {
    match record.exit_code() {
        0 => Exit::Passed,
        1 => Exit::Failed,
        2 => Exit::BadInput,
        3 => Exit::Inconclusive,
        4 => Exit::Stopped,
        _ => Exit::RollbackFailed,
    }
}
