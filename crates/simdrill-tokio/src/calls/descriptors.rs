//! Calls that work on any descriptor, and those that make a process's internal ones.

use std::ffi::{c_int, c_uint, c_void};
use std::slice;

use libc::{O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY, iovec};

use crate::os::descriptors::{self, duplicate, look_up};
use crate::os::pipes::{Counter, End};
use crate::os::{self, Errno};
use crate::thread::guard::{Escape, refuses};

os::system_calls! {
    fn read(number: c_int, buffer: *mut c_void, length: usize) -> isize {
        // The real one is the server's line to the test's process.
        if number == libc::STDIN_FILENO {
            return Some(Ok(0));
        }
        // SAFETY: the caller passes a buffer of that length.
        Some(os::file(number)?.and_then(|file| file.read(unsafe { bytes_mut(buffer, length) })).map(signed))
    }
    fn write(number: c_int, buffer: *const c_void, length: usize) -> isize {
        // SAFETY: the caller passes a buffer of that length.
        Some(os::file(number)?.and_then(|file| file.write(unsafe { bytes(buffer, length) })).map(signed))
    }
    fn readv(number: c_int, parts: *const iovec, count: c_int) -> isize {
        // SAFETY: the caller passes that many buffers.
        Some(os::file(number)?.and_then(|file| unsafe { scatter(parts, count, |all| file.read(all)) }).map(signed))
    }
    fn writev(number: c_int, parts: *const iovec, count: c_int) -> isize {
        // SAFETY: the caller passes that many buffers.
        Some(os::file(number)?.and_then(|file| file.write(&unsafe { gather(parts, count) }?)).map(signed))
    }
    fn close(number: c_int) -> c_int {
        Some(descriptors::close(number)?.map(|()| 0))
    }
    fn dup(number: c_int) -> c_int {
        Some(os::file(number)?.map(duplicate))
    }
    fn fcntl(number: c_int, command: c_int, argument: usize) -> c_int {
        // SAFETY: the caller passes what the command takes.
        unsafe { control(number, command, argument) }
    }
    fn fcntl64(number: c_int, command: c_int, argument: usize) -> c_int {
        // SAFETY: the caller passes what the command takes.
        unsafe { control(number, command, argument) }
    }
    fn ioctl(number: c_int, request: libc::Ioctl, argument: usize) -> c_int {
        Some(os::file(number)?.and_then(|file| match request {
            libc::FIOCLEX | libc::FIONCLEX => Ok(0),
            libc::FIONBIO => {
                // SAFETY: this request takes the address of an integer.
                let is_on = unsafe { (argument as *const c_int).read() } != 0;
                file.set_flags(file.flags() & !O_NONBLOCK | if is_on { O_NONBLOCK } else { 0 });
                Ok(0)
            }
            // SAFETY: the caller passes what the request takes.
            _ => unsafe { file.descriptor().ioctl(request, argument) },
        }))
    }

    fn eventfd(count: c_uint, flags: c_int) -> c_int {
        let counter = Counter::new(count.into(), flags & libc::EFD_SEMAPHORE != 0);
        Some(os::caller()?.map(|process| process.open(counter, O_RDWR | flags & O_NONBLOCK)))
    }
    fn pipe(numbers: *mut [c_int; 2]) -> c_int {
        // SAFETY: the caller passes a place for two descriptors.
        unsafe { open_pair(numbers, [O_RDONLY, O_WRONLY], 0) }
    }
    fn pipe2(numbers: *mut [c_int; 2], flags: c_int) -> c_int {
        // SAFETY: the caller passes a place for two descriptors.
        unsafe { open_pair(numbers, [O_RDONLY, O_WRONLY], flags) }
    }
    fn socketpair(domain: c_int, kind: c_int, protocol: c_int, numbers: *mut [c_int; 2]) -> c_int {
        if kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) != libc::SOCK_STREAM {
            return refuses(Escape::Socket).then_some(Err(Errno(libc::EPERM)));
        }
        // SAFETY: the caller passes a place for two descriptors.
        unsafe { open_pair(numbers, [O_RDWR; 2], kind) }
    }
}

/// # Safety
/// The argument is what Linux takes for the command.
unsafe fn control(number: c_int, command: c_int, argument: usize) -> Option<Result<c_int, Errno>> {
    // std asks this before each `close`. No program is ever started, so the flag means nothing.
    match command {
        libc::F_GETFD => return Some(look_up(number)?.map(|_| libc::FD_CLOEXEC)),
        libc::F_SETFD => return Some(look_up(number)?.map(|_| 0)),
        _ => {}
    }
    Some(os::file(number)?.and_then(|file| match command {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => Ok(duplicate(file)),
        libc::F_GETFL => Ok(file.flags()),
        libc::F_SETFL => {
            file.set_flags(argument as c_int);
            Ok(0)
        }
        // SAFETY: promised by the caller.
        _ => unsafe { file.descriptor().fcntl(command, argument) },
    }))
}

/// # Safety
/// `numbers` is valid for a write.
unsafe fn open_pair(
    numbers: *mut [c_int; 2],
    modes: [c_int; 2],
    flags: c_int,
) -> Option<Result<c_int, Errno>> {
    Some(os::caller()?.map(|process| {
        let [first, second] = End::pair(modes[0] == O_RDWR);
        let opened = [(first, modes[0]), (second, modes[1])]
            .map(|(end, mode)| process.open(end, mode | flags & O_NONBLOCK));
        // SAFETY: promised by the caller.
        unsafe { numbers.write(opened) };
        0
    }))
}

pub(super) fn signed(count: usize) -> isize {
    count as isize
}

/// # Safety
/// `start` is valid for reading `length` values, or `length` is zero.
pub(super) unsafe fn values<'a, T>(start: *const T, length: usize) -> &'a [T] {
    if length == 0 {
        return &[];
    }
    // SAFETY: promised by the caller.
    unsafe { slice::from_raw_parts(start, length) }
}

/// # Safety
/// `start` is valid for writing `length` values, or `length` is zero.
pub(super) unsafe fn values_mut<'a, T>(start: *mut T, length: usize) -> &'a mut [T] {
    if length == 0 {
        return &mut [];
    }
    // SAFETY: promised by the caller.
    unsafe { slice::from_raw_parts_mut(start, length) }
}

/// # Safety
/// As for [`values`].
pub(super) unsafe fn bytes<'a>(start: *const c_void, length: usize) -> &'a [u8] {
    // SAFETY: promised by the caller.
    unsafe { values(start.cast(), length) }
}

/// # Safety
/// As for [`values_mut`].
pub(super) unsafe fn bytes_mut<'a>(start: *mut c_void, length: usize) -> &'a mut [u8] {
    // SAFETY: promised by the caller.
    unsafe { values_mut(start.cast(), length) }
}

/// The bytes of all the buffers.
///
/// # Safety
/// `parts` describes `count` buffers that are valid for reading.
pub(super) unsafe fn gather(parts: *const iovec, count: c_int) -> Result<Vec<u8>, Errno> {
    // SAFETY: promised by the caller.
    let parts = unsafe { values(parts, checked(count)?) };
    let mut all = Vec::with_capacity(parts.iter().map(|part| part.iov_len).sum());
    for part in parts {
        // SAFETY: promised by the caller.
        all.extend_from_slice(unsafe { bytes(part.iov_base, part.iov_len) });
    }
    Ok(all)
}

/// Lets `read` fill the buffers as if they were one.
///
/// # Safety
/// `parts` describes `count` buffers that are valid for writing.
pub(super) unsafe fn scatter(
    parts: *const iovec,
    count: c_int,
    read: impl FnOnce(&mut [u8]) -> Result<usize, Errno>,
) -> Result<usize, Errno> {
    // SAFETY: promised by the caller.
    let parts = unsafe { values(parts, checked(count)?) };
    let mut all = vec![0; parts.iter().map(|part| part.iov_len).sum()];
    let length = read(&mut all)?;
    let mut rest = &all[..length.min(all.len())];
    for part in parts {
        let own;
        (own, rest) = rest.split_at(part.iov_len.min(rest.len()));
        // SAFETY: promised by the caller.
        unsafe { bytes_mut(part.iov_base, own.len()) }.copy_from_slice(own);
    }
    Ok(length)
}

fn checked(count: c_int) -> Result<usize, Errno> {
    let is_allowed = (0..=libc::UIO_MAXIOV).contains(&count);
    (is_allowed.then_some(count as usize)).ok_or(Errno(libc::EINVAL))
}
