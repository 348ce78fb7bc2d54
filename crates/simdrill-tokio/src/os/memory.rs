//! Memory that has the same address in every process, since hashers draw keys from addresses.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use super::errno::Errno;

/// Where thread-local storage and stacks go. It is far from where Linux puts anything, and within
/// the smallest address space of AArch64.
pub(crate) const FIXED: Range<usize> = STORAGE_ADDRESS..0x40_0000_0000;
pub(super) const STORAGE_ADDRESS: usize = 0x10_0000_0000;
pub(crate) const SIMULATION_STACK_ADDRESS: usize = 0x20_0000_0000;
pub(super) const FIBER_STACKS_ADDRESS: usize = 0x21_0000_0000;

pub(super) const PAGE_BYTES_MAX: usize = 64 << 10;
/// Below each stack, so that an overflow faults.
pub(crate) const GUARD_BYTES: usize = PAGE_BYTES_MAX;

/// New memory, at `address` if that is free.
pub(super) fn map(address: usize, bytes: usize) -> Result<Range<usize>, Errno> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK | libc::MAP_NORESERVE;
    let hint = ptr::without_provenance_mut(address);
    // SAFETY: the address is only a hint, so the mapping replaces none.
    match unsafe { libc::mmap(hint, bytes, access, flags, -1, 0) } {
        libc::MAP_FAILED => Err(Errno(libc::EAGAIN)),
        start => Ok(start.expose_provenance()..start.addr() + bytes),
    }
}

/// The same, for an address far from where Linux puts anything, with a guard's room left free below.
///
/// That gap is the guard. A stack that is put elsewhere gives up its lowest bytes for one.
pub(crate) fn map_stack(address: usize, bytes: usize) -> Result<Range<usize>, Errno> {
    let stack = map(address, bytes)?;
    // SAFETY: the mapping is new.
    let guard =
        || unsafe { libc::mprotect(stack.start as *mut c_void, GUARD_BYTES, libc::PROT_NONE) };
    if stack.start != address && guard() != 0 {
        return Err(Errno(libc::EAGAIN));
    }
    Ok(stack)
}
