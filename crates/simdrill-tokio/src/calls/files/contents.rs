//! Calls on an open file, other than those that work on any descriptor.

use std::ffi::{c_int, c_long};

use libc::{EINVAL, ESPIPE, O_RDONLY};

use super::paths::{Answer, Arguments, copy_out, for_node};
use crate::calls::descriptors::{bytes, bytes_mut, gather, scatter};
use crate::files::Stored;
use crate::os::{self, Errno};

/// A simulated descriptor of another kind gets the error `otherwise`.
pub(super) fn on_stored<T>(
    descriptor: c_int,
    otherwise: c_int,
    call: impl FnOnce(&Stored) -> Result<T, Errno>,
) -> Option<Result<T, Errno>> {
    Some(os::file(descriptor)?.and_then(|file| call(file.get().ok_or(Errno(otherwise))?)))
}

/// # Safety
/// The arguments are those of `pread64`, `pwrite64`, `preadv` or `pwritev`, as the number says.
pub(super) unsafe fn transfer(
    number: c_long,
    [file, start, count, offset, ..]: Arguments,
) -> Answer {
    on_stored(file as c_int, ESPIPE, |file| {
        let offset = Some(u64::try_from(offset as i64).or(Err(Errno(EINVAL)))?);
        // SAFETY: promised by the caller.
        let moved = unsafe {
            match number {
                libc::SYS_pread64 => file.read_at(bytes_mut(start as _, count), offset),
                libc::SYS_pwrite64 => file.write_at(bytes(start as _, count), offset),
                libc::SYS_preadv => {
                    scatter(start as _, count as _, |all| file.read_at(all, offset))
                }
                _ => file.write_at(&gather(start as _, count as _)?, offset),
            }
        };
        Ok(moved? as c_long)
    })
}

pub(super) fn seek(descriptor: c_int, offset: i64, whence: c_int) -> Answer {
    on_stored(descriptor, ESPIPE, |file| {
        Ok(file.inode.seek(&file.position, offset, whence)? as c_long)
    })
}

pub(super) fn truncate(descriptor: c_int, length: u64) -> Answer {
    on_stored(descriptor, EINVAL, |file| {
        file.refuse_mode(O_RDONLY).or(Err(Errno(EINVAL)))?;
        (file.view).call(|caller| caller.resize(&file.inode, &file.name, length).and(Ok(0)))
    })
}

pub(super) fn allocate(descriptor: c_int, mode: c_int, range: [u64; 2]) -> Answer {
    on_stored(descriptor, ESPIPE, |file| {
        file.refuse_mode(O_RDONLY)?;
        (file.view).call(|caller| {
            caller
                .allocate(&file.inode, &file.name, mode, range)
                .and(Ok(0))
        })
    })
}

pub(super) fn sync_all() -> Answer {
    for_node(|_, view| {
        let sync = view.call(|caller| Ok(caller.begin_whole_sync()))?;
        view.finish_sync(sync).and(Ok(0))
    })
}

/// # Safety
/// `place` is valid for writing `size` bytes.
pub(super) unsafe fn list(descriptor: c_int, place: *mut u8, size: u32) -> Answer {
    on_stored(descriptor, libc::ENOTDIR, |file| {
        // SAFETY: promised by the caller, and the entries take no more.
        Ok(unsafe { copy_out(&file.list(size as usize, false)?, place) })
    })
}
