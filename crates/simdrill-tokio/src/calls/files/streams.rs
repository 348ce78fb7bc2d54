//! The C library's functions that open or make a file behind the back of those that are interposed.
//!
//! They would reach the machine, so a node may use them only to read the machine's files.

use std::ffi::{c_char, c_int};

use libc::{AT_FDCWD, EPERM, FILE};

use super::paths::{find, text};
use crate::files::{Place, View};
use crate::os::{self, Errno};
use crate::thread::guard::{Escape, refuses};

os::system_calls! {
    fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
        // SAFETY: the caller passes two strings.
        unsafe { open(path, mode) }
    }
    fn fopen64(path: *const c_char, mode: *const c_char) -> *mut FILE {
        // SAFETY: the caller passes two strings.
        unsafe { open(path, mode) }
    }
    fn freopen(path: *const c_char, mode: *const c_char, stream: *mut FILE) -> *mut FILE { refuse() }
    fn freopen64(path: *const c_char, mode: *const c_char, stream: *mut FILE) -> *mut FILE { refuse() }
    fn tmpfile() -> *mut FILE { refuse() }
    fn tmpfile64() -> *mut FILE { refuse() }
    fn mkstemp(pattern: *mut c_char) -> c_int { refuse() }
    fn mkstemp64(pattern: *mut c_char) -> c_int { refuse() }
    fn mkostemp(pattern: *mut c_char, flags: c_int) -> c_int { refuse() }
    fn mkostemp64(pattern: *mut c_char, flags: c_int) -> c_int { refuse() }
    fn mkstemps(pattern: *mut c_char, suffix: c_int) -> c_int { refuse() }
    fn mkstemps64(pattern: *mut c_char, suffix: c_int) -> c_int { refuse() }
    fn mkdtemp(pattern: *mut c_char) -> *mut c_char { refuse() }
    fn remove(path: *const c_char) -> c_int { refuse() }
    fn utime(path: *const c_char, times: *const libc::utimbuf) -> c_int { refuse() }
    fn lutimes(path: *const c_char, times: *const libc::timeval) -> c_int { refuse() }
    fn futimes(file: c_int, times: *const libc::timeval) -> c_int { refuse() }
    fn shm_open(name: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int { refuse() }
    fn shm_unlink(name: *const c_char) -> c_int { refuse() }
    fn utimes(path: *const c_char, times: *const libc::timeval) -> c_int { refuse() }
}

/// # Safety
/// Both are strings.
unsafe fn open(path: *const c_char, mode: *const c_char) -> Option<Result<*mut FILE, Errno>> {
    let process = match os::caller()? {
        Ok(process) => process,
        Err(errno) => return Some(Err(errno)),
    };
    // SAFETY: promised by the caller.
    let (place, [path, mode]) = unsafe {
        let place = find(&View::of(&process), [AT_FDCWD as _, path as _], 0);
        (place, [path, mode].map(|string| text(string as _)))
    };
    let only_reads = mode.starts_with(b"r") && !mode.contains(&b'+');
    match place {
        Ok(Place::Machine(..)) if only_reads && path.starts_with(b"/") => None,
        Ok(Place::Own(found)) if only_reads && found.inode.is_none() => {
            Some(Err(Errno(libc::ENOENT)))
        }
        Ok(_) => refuse(),
        Err(errno) => Some(Err(errno)),
    }
}

fn refuse<T>() -> Option<Result<T, Errno>> {
    Some(os::caller()?.and_then(|_| {
        refuses(Escape::FileStream);
        Err(Errno(EPERM))
    }))
}
