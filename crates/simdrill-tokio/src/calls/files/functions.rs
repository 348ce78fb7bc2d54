//! The C library's functions for files, each as the system call that it stands for.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

use libc::*;

use super::paths::Arguments;
use super::table::file_call;
use crate::os;

type Path = *const c_char;

const HERE: c_int = AT_FDCWD;
const CREATE: c_int = O_CREAT | O_WRONLY | O_TRUNC;

fn padded(given: &[usize]) -> Arguments {
    std::array::from_fn(|index| given.get(index).copied().unwrap_or(0))
}

/// Defines functions, under one or more names each, that a node's process answers as a system call.
macro_rules! stand_for {
    ($($($name:ident)|+ = fn $parameters:tt -> $result:ty => $number:ident $arguments:tt;)*) => {
        $($(stand_for!(@one $name $parameters -> $result = $number $arguments);)+)*
    };
    (@one $name:ident($($parameter:ident: $type:ty),*) -> $result:ty = $number:ident($($argument:expr),*)) => {
        os::system_calls! {
            fn $name($($parameter: $type),*) -> $result {
                // SAFETY: the function takes what its system call does.
                let answer = unsafe { file_call($number, padded(&[$($argument as usize),*])) };
                Some(answer?.map(|value| value as $result))
            }
        }
    };
}

/// Defines functions that an older C library lacks, so that there may be none to pass a call on to.
/// They go through `syscall`, which is interposed too.
macro_rules! always_call {
    ($($($name:ident)|+ = fn $parameters:tt => $number:ident $arguments:tt;)*) => {
        $($(always_call!(@one $name $parameters = $number $arguments);)+)*
    };
    (@one $name:ident $parameters:tt = $number:ident($($argument:expr),*)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters -> c_int {
            let [a, b, c, d, e, f] = padded(&[$($argument as usize),*]);
            // SAFETY: the function takes what its system call does.
            unsafe { syscall($number, a, b, c, d, e, f) as c_int }
        }
    };
}

stand_for! {
    open | open64 = fn(path: Path, flags: c_int, mode: mode_t) -> c_int => SYS_openat(HERE, path, flags, mode);
    openat | openat64 = fn(at: c_int, path: Path, flags: c_int, mode: mode_t) -> c_int => SYS_openat(at, path, flags, mode);
    __open_2 | __open64_2 = fn(path: Path, flags: c_int) -> c_int => SYS_openat(HERE, path, flags);
    __openat_2 | __openat64_2 = fn(at: c_int, path: Path, flags: c_int) -> c_int => SYS_openat(at, path, flags);
    creat | creat64 = fn(path: Path, mode: mode_t) -> c_int => SYS_openat(HERE, path, CREATE, mode);
    mkdir = fn(path: Path, mode: mode_t) -> c_int => SYS_mkdirat(HERE, path, mode);
    mkdirat = fn(at: c_int, path: Path, mode: mode_t) -> c_int => SYS_mkdirat(at, path, mode);
    mkfifo = fn(path: Path, mode: mode_t) -> c_int => SYS_mknodat(HERE, path, mode | S_IFIFO);
    mkfifoat = fn(at: c_int, path: Path, mode: mode_t) -> c_int => SYS_mknodat(at, path, mode | S_IFIFO);
    unlink = fn(path: Path) -> c_int => SYS_unlinkat(HERE, path);
    rmdir = fn(path: Path) -> c_int => SYS_unlinkat(HERE, path, AT_REMOVEDIR);
    unlinkat = fn(at: c_int, path: Path, flags: c_int) -> c_int => SYS_unlinkat(at, path, flags);
    symlink = fn(text: Path, path: Path) -> c_int => SYS_symlinkat(text, HERE, path);
    symlinkat = fn(text: Path, at: c_int, path: Path) -> c_int => SYS_symlinkat(text, at, path);
    link = fn(old: Path, new: Path) -> c_int => SYS_linkat(HERE, old, HERE, new);
    linkat = fn(from: c_int, old: Path, to: c_int, new: Path, flags: c_int) -> c_int => SYS_linkat(from, old, to, new, flags);
    rename = fn(old: Path, new: Path) -> c_int => SYS_renameat2(HERE, old, HERE, new);
    renameat = fn(from: c_int, old: Path, to: c_int, new: Path) -> c_int => SYS_renameat2(from, old, to, new);
    readlink = fn(path: Path, place: *mut c_char, size: usize) -> isize => SYS_readlinkat(HERE, path, place, size);
    readlinkat = fn(at: c_int, path: Path, place: *mut c_char, size: usize) -> isize => SYS_readlinkat(at, path, place, size);
    chdir = fn(path: Path) -> c_int => SYS_chdir(path);
    fchdir = fn(file: c_int) -> c_int => SYS_fchdir(file);

    access | eaccess | euidaccess = fn(path: Path, mode: c_int) -> c_int => SYS_faccessat(HERE, path, mode);
    faccessat = fn(at: c_int, path: Path, mode: c_int, flags: c_int) -> c_int => SYS_faccessat2(at, path, mode, flags);
    chmod = fn(path: Path, mode: mode_t) -> c_int => SYS_fchmodat(HERE, path, mode);
    lchmod = fn(path: Path, mode: mode_t) -> c_int => SYS_fchmodat(HERE, path, mode);
    fchmod = fn(file: c_int, mode: mode_t) -> c_int => SYS_fchmod(file, mode);
    fchmodat = fn(at: c_int, path: Path, mode: mode_t, flags: c_int) -> c_int => SYS_fchmodat(at, path, mode);
    chown = fn(path: Path, user: uid_t, group: gid_t) -> c_int => SYS_fchownat(HERE, path, user, group);
    lchown = fn(path: Path, user: uid_t, group: gid_t) -> c_int => SYS_fchownat(HERE, path, user, group, AT_SYMLINK_NOFOLLOW);
    fchown = fn(file: c_int, user: uid_t, group: gid_t) -> c_int => SYS_fchown(file, user, group);
    fchownat = fn(at: c_int, path: Path, user: uid_t, group: gid_t, flags: c_int) -> c_int => SYS_fchownat(at, path, user, group, flags);
    futimens = fn(file: c_int, times: *const timespec) -> c_int => SYS_utimensat(file, 0, times);
    utimensat = fn(at: c_int, path: Path, times: *const timespec, flags: c_int) -> c_int => SYS_utimensat(at, path, times, flags);
    setxattr | lsetxattr = fn(path: Path, name: Path, value: *const c_void, size: usize, flags: c_int) -> c_int => SYS_setxattr();
    fsetxattr = fn(file: c_int, name: Path, value: *const c_void, size: usize, flags: c_int) -> c_int => SYS_fsetxattr();
    removexattr | lremovexattr = fn(path: Path, name: Path) -> c_int => SYS_removexattr();
    fremovexattr = fn(file: c_int, name: Path) -> c_int => SYS_fremovexattr();

    pread | pread64 = fn(file: c_int, place: *mut c_void, size: usize, offset: off_t) -> isize => SYS_pread64(file, place, size, offset);
    pwrite | pwrite64 = fn(file: c_int, bytes: *const c_void, size: usize, offset: off_t) -> isize => SYS_pwrite64(file, bytes, size, offset);
    preadv | preadv64 = fn(file: c_int, parts: *const iovec, count: c_int, offset: off_t) -> isize => SYS_preadv(file, parts, count, offset);
    pwritev | pwritev64 = fn(file: c_int, parts: *const iovec, count: c_int, offset: off_t) -> isize => SYS_pwritev(file, parts, count, offset);
    lseek | lseek64 = fn(file: c_int, offset: off_t, whence: c_int) -> off_t => SYS_lseek(file, offset, whence);
    truncate | truncate64 = fn(path: Path, length: off_t) -> c_int => SYS_truncate(path, length);
    ftruncate | ftruncate64 = fn(file: c_int, length: off_t) -> c_int => SYS_ftruncate(file, length);
    fallocate | fallocate64 = fn(file: c_int, mode: c_int, offset: off_t, count: off_t) -> c_int => SYS_fallocate(file, mode, offset, count);
    fsync | fdatasync = fn(file: c_int) -> c_int => SYS_fsync(file);
    syncfs = fn(file: c_int) -> c_int => SYS_syncfs();
    sync_file_range = fn(file: c_int, offset: off_t, count: off_t, flags: c_uint) -> c_int => SYS_fadvise64(file);
    flock = fn(file: c_int, operation: c_int) -> c_int => SYS_flock(file, operation);
    copy_file_range = fn(from: c_int, start: *mut off_t, to: c_int, end: *mut off_t, count: usize, flags: c_uint) -> isize => SYS_copy_file_range(from, start, to);
    splice = fn(from: c_int, start: *mut off_t, to: c_int, end: *mut off_t, count: usize, flags: c_uint) -> isize => SYS_splice(from, start, to);
    sendfile | sendfile64 = fn(to: c_int, from: c_int, start: *mut off_t, count: usize) -> isize => SYS_sendfile(to, from);
}

always_call! {
    stat | stat64 = fn(path: Path, place: *mut c_void) => SYS_newfstatat(HERE, path, place);
    lstat | lstat64 = fn(path: Path, place: *mut c_void) => SYS_newfstatat(HERE, path, place, AT_SYMLINK_NOFOLLOW);
    fstat | fstat64 = fn(file: c_int, place: *mut c_void) => SYS_fstat(file, place);
    fstatat | fstatat64 = fn(at: c_int, path: Path, place: *mut c_void, flags: c_int) => SYS_newfstatat(at, path, place, flags);
    statx = fn(at: c_int, path: Path, flags: c_int, mask: c_uint, place: *mut c_void) => SYS_statx(at, path, flags, mask, place);
    mknod = fn(path: Path, mode: mode_t, device: dev_t) => SYS_mknodat(HERE, path, mode, device);
    mknodat = fn(at: c_int, path: Path, mode: mode_t, device: dev_t) => SYS_mknodat(at, path, mode, device);
    renameat2 = fn(from: c_int, old: Path, to: c_int, new: Path, flags: c_uint) => SYS_renameat2(from, old, to, new, flags);
}

os::system_calls! {
    fn sync() -> () {
        // SAFETY: the call takes nothing.
        unsafe { file_call(SYS_sync, [0; 6]) }.map(|_| Ok(()))
    }
    fn posix_fallocate(file: c_int, offset: off_t, count: off_t) -> c_int {
        error_number(SYS_fallocate, file, offset, count)
    }
    fn posix_fallocate64(file: c_int, offset: off_t, count: off_t) -> c_int {
        error_number(SYS_fallocate, file, offset, count)
    }
    fn posix_fadvise(file: c_int, offset: off_t, count: off_t, advice: c_int) -> c_int {
        error_number(SYS_fadvise64, file, offset, count)
    }
    fn posix_fadvise64(file: c_int, offset: off_t, count: off_t, advice: c_int) -> c_int {
        error_number(SYS_fadvise64, file, offset, count)
    }
}

/// For the functions on a range of a file that return their error, or zero.
fn error_number(
    number: c_long,
    file: c_int,
    offset: off_t,
    count: off_t,
) -> Option<Result<c_int, os::Errno>> {
    // SAFETY: these calls take no address.
    let answer = unsafe { file_call(number, padded(&[file as _, 0, offset as _, count as _])) };
    Some(Ok(answer?.err().map_or(0, |errno| errno.0)))
}
