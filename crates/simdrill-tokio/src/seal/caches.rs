//! The places in which libraries keep entropy that they have drawn, or count their draws.
//!
//! Nothing is called when they are read, and they have no public names. So they are found among
//! the executable's variables, and their bytes are exchanged whenever another actor takes over.

use std::ptr;

use simdrill::Rng;

use super::variables::{Role, Variable, bases};
use crate::thread::local::here;

/// Shows where fastrand keeps its seed.
const MARK: u64 = 0x5eed_0ffa_57ca_c4e5;

/// The caches of the thread that made it.
pub(super) struct Caches {
    places: Vec<(*mut u8, &'static Variable)>,
    /// As they are before anything has been drawn.
    unused: Contents,
}

/// What the caches held for one actor. It is put back at most once, so nothing in it is duplicated.
pub(super) struct Contents(Box<[u8]>);

impl Caches {
    /// # Safety
    /// The thread is the only one that runs in its process, and has not used its caches yet. The
    /// variables are this executable's.
    pub(super) unsafe fn of_this_thread(variables: &'static [Variable]) -> Self {
        fastrand::seed(MARK);
        let bases = bases();
        let caches = variables
            .iter()
            .filter(|it| matches!(it.role, Role::Cache | Role::Key));
        let places = Vec::from_iter(caches.map(|it| (it.locate(bases), it)));
        // SAFETY: each place is a variable of that size, which nothing else is using.
        let bytes = (places.iter())
            .map(|&(start, variable)| unsafe { std::slice::from_raw_parts(start, variable.size) });
        let unused = Contents(bytes.flatten().copied().collect());
        Self { places, unused }
    }

    /// An unused cache owns nothing, so it may be copied.
    pub(super) fn unused(&self) -> Contents {
        Contents(self.unused.0.clone())
    }

    /// Moves what the caches hold to `leaving`, and fills them from `coming`.
    pub(super) fn exchange(&self, leaving: &mut Contents, coming: &Contents) {
        assert!(leaving.0.len() == self.unused.0.len() && coming.0.len() == self.unused.0.len());
        let (leaving, coming, mut offset) = (leaving.0.as_mut_ptr(), coming.0.as_ptr(), 0);
        for &(start, variable) in &self.places {
            let (start, size) = (running(start, variable), variable.size);
            // SAFETY: the contents are as long as all the places. Each is a variable of this thread,
            // and gets a value that it held before. Its library borrows it only within calls that
            // never reach the simulator.
            unsafe {
                ptr::copy_nonoverlapping(start, leaving.add(offset), size);
                ptr::copy_nonoverlapping(coming.add(offset), start, size);
            }
            offset += size;
        }
    }

    /// Seeds the generators that would start from the time, a thread's id or zero, which nodes share.
    ///
    /// It calls no library, since a new thread must not yet ask who it is.
    pub(super) fn seed(&self, stream: &Rng) {
        let mut rest = &self.unused.0[..];
        for &(start, variable) in &self.places {
            let unused = rest
                .split_off(..variable.size)
                .expect("they fit the caches");
            let Some(offset) = seed_offset(variable, unused) else {
                continue;
            };
            let start = running(start, variable);
            // SAFETY: the place is this thread's, and gets its unused value with another seed.
            unsafe {
                start.copy_from(unused.as_ptr(), unused.len());
                start.add(offset).cast::<u64>().write(stream.next_u64());
            }
        }
    }
}

fn seed_offset(variable: &Variable, unused: &[u8]) -> Option<usize> {
    let mut words = unused.as_chunks().0.iter();
    let marked = words.position(|word| *word == MARK.to_ne_bytes());
    (marked.map(|position| position * size_of::<u64>()))
        .or((variable.role == Role::Key).then_some(0))
}

fn running<T>(start: *mut T, variable: &Variable) -> *mut T {
    if variable.is_thread_local {
        here(start)
    } else {
        start
    }
}
