//! Private parts of std and tokio that a node's threads need, found in the executable's symbols.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::{ptr, slice};

use elf::abi::{STT_FUNC, STT_TLS};
use elf::symbol::Symbol;
use serde::{Deserialize, Serialize};

use super::variables;
use crate::os::task_hook;
use crate::thread::identity;

/// Parts of names, as both of Rust's manglings spell them.
const THREAD_ID: &str = "3std6thread7current2id2ID";
pub(super) const TASKS: &CStr = c"5tokio7runtime4task3raw";
const TASK_POLL: &str = "5tokio7runtime4task3raw4poll";
const TASK_SCHEDULE: &str = "5tokio7runtime4task3raw8schedule";

/// All are offsets, since each process is loaded at another address.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Landmarks {
    /// In thread-local storage.
    thread_id: usize,
    /// The table of functions of each type of task. None are given if tokio's differ from ours.
    task_tables: Vec<usize>,
}

impl Landmarks {
    /// `constants` is the segment that holds the tables of functions.
    pub(super) fn find(
        symbols: &[(&str, Symbol)],
        constants: Option<Range<usize>>,
    ) -> Result<Self, &'static str> {
        let (mut thread_id, mut polls, mut schedules) = (None, BTreeSet::new(), BTreeSet::new());
        for (name, symbol) in symbols {
            let offset = symbol.st_value as usize;
            match symbol.st_symtype() {
                STT_TLS if symbol.st_size == 8 && name.contains(THREAD_ID) => {
                    thread_id = Some(offset)
                }
                STT_FUNC if name.contains(TASK_POLL) => drop(polls.insert(offset)),
                STT_FUNC if name.contains(TASK_SCHEDULE) => drop(schedules.insert(offset)),
                _ => {}
            }
        }
        Ok(Self {
            thread_id: thread_id.ok_or("std's thread id is not among them")?,
            task_tables: constants.map_or(Vec::new(), |at| task_tables(at, &polls, &schedules)),
        })
    }

    /// For a server, so that each fork finds it done.
    pub(super) fn hook_tasks(&self) {
        let [image, _] = variables::bases();
        let tables: Vec<usize> = self.task_tables.iter().map(|at| image + at).collect();
        let (Some(first), Some(last)) = (tables.first(), tables.last()) else {
            return;
        };
        // SAFETY: only `find` makes landmarks, in a process of the same executable. The pages are
        // data, which the loader made read-only.
        unsafe {
            let start = first - first % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let access = libc::PROT_READ | libc::PROT_WRITE;
            if libc::mprotect(start as *mut c_void, last + 1 - start, access) == 0 {
                task_hook::install(&tables);
            }
        }
    }

    /// # Safety
    /// This is the simulation's thread.
    pub(super) unsafe fn settle(&self) {
        let [_, storage] = variables::bases();
        // SAFETY: promised by the caller.
        unsafe { identity::locate(ptr::with_exposed_provenance_mut(storage + self.thread_id)) };
    }
}

/// Looks through the constants that hold addresses.
fn task_tables(
    constants: Range<usize>,
    polls: &BTreeSet<usize>,
    schedules: &BTreeSet<usize>,
) -> Vec<usize> {
    const WORD: usize = size_of::<usize>();
    let [image, _] = variables::bases();
    let start = (image + constants.start).next_multiple_of(WORD);
    let count = (image + constants.end - start) / WORD;
    // SAFETY: the segment is loaded, and no longer changes.
    let words =
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance::<usize>(start), count) };
    let is_table = |pair: &[usize]| {
        schedules.contains(&pair[1].wrapping_sub(image))
            && polls.contains(&pair[0].wrapping_sub(image))
    };
    let tables = words.windows(2).filter(|pair| is_table(pair));
    let tables: Vec<usize> = tables.map(|pair| pair.as_ptr().addr()).collect();
    if !task_hook::fits(&tables) {
        return Vec::new();
    }
    tables.iter().map(|table| table - image).collect()
}
