//! The memory that a node's programs share with the supervisor: the vDSO and its clock.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};

use super::layout::{PAGE_BYTES, SHARED_BYTES};
use super::vdso;

/// How often a thread may read the clock between two stops.
const READS_A_TURN: u64 = 200;

pub(crate) struct SharedPage {
    file: File,
    clock: NonNull<[AtomicU64; 3]>,
}

impl SharedPage {
    pub(crate) fn new() -> io::Result<Self> {
        let file = File::from(memfd_create("vdso", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(SHARED_BYTES)?;
        file.write_all_at(&vdso::image(), 0)?;
        let length = NonZeroUsize::new(PAGE_BYTES as usize).expect("a page is not empty");
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no memory in use is replaced.
        let clock = unsafe {
            mmap(
                None,
                length,
                access,
                MapFlags::MAP_SHARED,
                &file,
                PAGE_BYTES as i64,
            )
        }?;
        Ok(Self {
            file,
            clock: clock.cast(),
        })
    }

    /// Sets the clocks for the thread that is about to run.
    pub(crate) fn set(&self, monotonic: u64, wall_offset: i64) {
        let values = [monotonic, wall_offset as u64, READS_A_TURN];
        for (word, value) in self.words().iter().zip(values) {
            word.store(value, Relaxed);
        }
    }

    /// The monotonic clock, as the thread's reads have left it.
    pub(crate) fn monotonic(&self) -> u64 {
        self.words()[0].load(Relaxed)
    }

    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    fn words(&self) -> &[AtomicU64; 3] {
        // SAFETY: the page is mapped until `self` is dropped, and atomics allow outside writes.
        unsafe { self.clock.as_ref() }
    }
}

impl Drop for SharedPage {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no reference to it outlives `self`.
        let _ = unsafe { munmap(self.clock.cast(), PAGE_BYTES as usize) };
    }
}
