//! The C library's streams of directory entries, and its functions that give whole paths.
//!
//! A stream on the node's disk is its descriptor, written as an odd address, which no real one has.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use libc::{AT_FDCWD, DIR, ENOTDIR, dirent64};
use simdrill_host::files;

use super::contents::on_stored;
use super::paths::{self, copy_out, find};
use crate::files::{Place, View};
use crate::os::{self, Errno, descriptors};

const PATH_BYTES_MAX: usize = libc::PATH_MAX as usize;

os::system_calls! {
    fn opendir(path: *const c_char) -> *mut DIR {
        let flags = libc::O_RDONLY | libc::O_DIRECTORY | libc::O_CLOEXEC;
        // SAFETY: the caller passes a path.
        let opened = unsafe { paths::open([AT_FDCWD as _, path as _, flags as _, 0, 0, 0]) }?;
        // SAFETY: the descriptor has just been opened, on a directory.
        let real = |number| Ok(unsafe { libc::fdopendir(number) });
        Some(opened.and_then(|number| stream_of(number as c_int).unwrap_or_else(|| real(number as c_int))))
    }
    fn fdopendir(number: c_int) -> *mut DIR {
        stream_of(number)
    }
    fn readdir(stream: *mut DIR) -> *mut dirent64 {
        next_entry(stream)
    }
    fn readdir64(stream: *mut DIR) -> *mut dirent64 {
        next_entry(stream)
    }
    fn rewinddir(stream: *mut DIR) -> () {
        on_stored(number_of(stream)?, ENOTDIR, |file| {
            file.position.set(0);
            Ok(())
        })
    }
    fn dirfd(stream: *mut DIR) -> c_int {
        number_of(stream).map(Ok)
    }
    fn closedir(stream: *mut DIR) -> c_int {
        Some(descriptors::close(number_of(stream)?)?.and(Ok(0)))
    }

    fn getcwd(place: *mut c_char, size: usize) -> *mut c_char {
        let size = if place.is_null() && size == 0 { u64::MAX } else { size as u64 };
        Some(os::caller()?.and_then(|process| {
            let path = View::of(&process).directory.borrow().path_with_zero(size)?;
            // SAFETY: the caller passes null or a place of that size, and the path is no longer.
            unsafe { give_path(&path, place) }
        }))
    }
    fn realpath(path: *const c_char, place: *mut c_char) -> *mut c_char {
        // SAFETY: the caller passes a path, and null or a place for the longest one.
        Some(os::caller()?.and_then(|process| unsafe {
            let whole = match find(&View::of(&process), [AT_FDCWD as _, path as _], 0)? {
                Place::Own(found) if found.existing()?.is_directory() => found.existing()?.path_of(b""),
                Place::Own(found) => found.entry.path(),
                Place::Machine(_, real) => {
                    let real = CString::new(real).expect("a path has no zero byte");
                    let found = libc::realpath(real.as_ptr(), place);
                    return if found.is_null() { Err(files::Errno::last().into()) } else { Ok(found) };
                }
            };
            if whole.len() >= PATH_BYTES_MAX {
                return Err(Errno(libc::ENAMETOOLONG));
            }
            give_path(&[&whole[..], b"\0"].concat(), place)
        }))
    }
}

/// None for a real descriptor.
fn stream_of(number: c_int) -> Option<Result<*mut DIR, Errno>> {
    on_stored(number, ENOTDIR, |file| {
        file.inode.directory()?;
        Ok(ptr::without_provenance_mut(2 * number as usize + 1))
    })
}

fn number_of(stream: *mut DIR) -> Option<c_int> {
    (stream.addr() % 2 == 1).then_some((stream.addr() / 2) as c_int)
}

fn next_entry(stream: *mut DIR) -> Option<Result<*mut dirent64, Errno>> {
    on_stored(number_of(stream)?, ENOTDIR, |file| {
        let (bytes, place) = (file.list(size_of::<dirent64>(), true)?, file.entry.as_ptr());
        // SAFETY: the entry is no larger than its place, whose layout is that of the system call.
        let count = unsafe { copy_out(&bytes, place.cast()) };
        Ok(if count == 0 { ptr::null_mut() } else { place })
    })
}

/// Copies a path to `place` or, if that is null, to memory that the caller will free.
///
/// # Safety
/// `place` is null or valid for writing the path.
unsafe fn give_path(path: &[u8], mut place: *mut c_char) -> Result<*mut c_char, Errno> {
    // SAFETY: promised by the caller, or just allocated.
    unsafe {
        if place.is_null() {
            let memory: *mut c_void = libc::malloc(path.len().max(PATH_BYTES_MAX));
            place = ptr::NonNull::new(memory)
                .ok_or(Errno(libc::ENOMEM))?
                .as_ptr()
                .cast();
        }
        copy_out(path, place.cast());
    }
    Ok(place)
}
