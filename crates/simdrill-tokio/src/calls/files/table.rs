//! Which system calls are about files, and what answers each.

use std::ffi::{c_int, c_long};

use libc::*;

use super::paths::{self, Answer, Arguments};
use super::{contents, metadata};
use crate::os::descriptors::look_up;
use crate::os::interposing::unless_simulator;
use crate::os::{Errno, errno, waiting};

/// Answers a call of `syscall` that is about a file or a descriptor, and sets `errno`.
///
/// # Safety
/// The arguments are what Linux takes for the call.
pub(crate) unsafe fn system_call(number: c_long, arguments: Arguments) -> Option<c_long> {
    // SAFETY: promised by the caller.
    unsafe {
        let own = unless_simulator(|| file_call(number, arguments)).inspect(|_| waiting::preempt());
        own.map(errno::answer)
            .or_else(|| through_library(number, arguments))
    }
}

/// None if the call is the real kernel's.
///
/// # Safety
/// As for [`system_call`].
#[allow(non_upper_case_globals, reason = "they are the C library's names")]
pub(super) unsafe fn file_call(number: c_long, arguments: Arguments) -> Answer {
    let [a, b, c, d, e, _] = arguments;
    let (first, here) = (a as c_int, AT_FDCWD as usize);
    let is_simulated = |descriptor: usize| look_up(descriptor as c_int).is_some();
    // SAFETY: promised by the caller. Each function takes the arguments of its call.
    unsafe {
        match number {
            SYS_openat => paths::open(arguments),
            SYS_mkdirat => {
                paths::change([a, b], |caller, found| caller.make_directory(found, c as _))
            }
            SYS_mknodat => paths::change([a, b], |caller, found| match c as mode_t & S_IFMT {
                0 | S_IFREG => caller.make_file(found, c as _).map(drop),
                _ => Err(simdrill_host::files::Errno::EPERM),
            }),
            SYS_unlinkat => paths::change([a, b], |caller, found| caller.remove(found, c as _)),
            SYS_symlinkat => paths::change([b, c], |caller, found| {
                caller.make_symlink(paths::text(a).to_vec(), found)
            }),
            SYS_linkat => paths::link([a, b], [c, d], e as _),
            SYS_renameat2 => paths::rename([a, b], [c, d], e as _),
            SYS_readlinkat => paths::read_link(arguments),
            SYS_chdir => paths::change_directory([here, a]),
            SYS_fchdir => paths::change_directory([a, 0]),
            SYS_getcwd => paths::working_directory(a as _, b),

            SYS_fstat => metadata::status([a, c"".as_ptr().addr(), b, AT_EMPTY_PATH as _, 0, 0]),
            SYS_newfstatat => metadata::status(arguments),
            SYS_statx => metadata::extended_status(arguments),
            SYS_faccessat | SYS_faccessat2 => metadata::check_access(number, arguments),
            SYS_fchmod => metadata::set_mode([a, 0], b as _),
            SYS_fchmodat => metadata::set_mode([a, b], c as _),
            SYS_fchown => metadata::set_owner([a, 0], 0),
            SYS_fchownat => metadata::set_owner([a, b], e as _),
            SYS_utimensat => metadata::set_times([a, b], c as _, d as _),
            SYS_truncate => metadata::truncate([here, a], b as _),
            SYS_setxattr | SYS_lsetxattr | SYS_fsetxattr | SYS_removexattr | SYS_lremovexattr
            | SYS_fremovexattr => paths::refuse(EOPNOTSUPP),
            // A ring would write the machine's files and use its network.
            SYS_openat2 | SYS_io_uring_setup => paths::refuse(ENOSYS),

            SYS_pread64 | SYS_pwrite64 | SYS_preadv | SYS_pwritev => {
                contents::transfer(number, arguments)
            }
            SYS_lseek => contents::seek(first, b as _, c as _),
            SYS_ftruncate => contents::truncate(first, b as _),
            SYS_fallocate => contents::allocate(first, b as _, [c as _, d as _]),
            SYS_fsync | SYS_fdatasync => {
                contents::on_stored(first, EINVAL, |file| file.sync().and(Ok(0)))
            }
            SYS_sync | SYS_syncfs => contents::sync_all(),
            SYS_flock => contents::on_stored(first, EINVAL, |file| file.lock(b as _).and(Ok(0))),
            SYS_getdents64 => contents::list(first, b as _, c as u32),
            // These only advise the kernel.
            SYS_fadvise64 | SYS_readahead => contents::on_stored(first, ESPIPE, |_| Ok(0)),
            // With these errors, a caller falls back on reading and writing.
            SYS_copy_file_range => {
                (is_simulated(a) || is_simulated(c)).then_some(Err(Errno(EXDEV)))
            }
            SYS_splice => (is_simulated(a) || is_simulated(c)).then_some(Err(Errno(EINVAL))),
            SYS_sendfile => (is_simulated(a) || is_simulated(b)).then_some(Err(Errno(EINVAL))),
            _ => None,
        }
    }
}

/// Makes a system call through the C library's function for it, where that is the one interposed.
///
/// # Safety
/// As for [`file_call`].
#[allow(non_upper_case_globals, reason = "they are the C library's names")]
unsafe fn through_library(number: c_long, arguments: Arguments) -> Option<c_long> {
    let [a, b, c, ..] = arguments;
    // SAFETY: promised by the caller. Each function takes the arguments of its call.
    Some(unsafe {
        match number {
            SYS_read => read(a as _, b as _, c) as _,
            SYS_write => write(a as _, b as _, c) as _,
            SYS_readv => readv(a as _, b as _, c as _) as _,
            SYS_writev => writev(a as _, b as _, c as _) as _,
            SYS_close => close(a as _).into(),
            SYS_dup => dup(a as _).into(),
            SYS_fcntl => fcntl(a as _, b as _, c).into(),
            SYS_ioctl => ioctl(a as _, b as _, c).into(),
            #[cfg(target_arch = "x86_64")]
            _ => super::direct::older_call(number, arguments)?.into(),
            #[cfg(not(target_arch = "x86_64"))]
            _ => return None,
        }
    })
}
