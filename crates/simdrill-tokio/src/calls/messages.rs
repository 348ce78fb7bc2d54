//! The `send` and `recv` families. Ancillary data is ignored, and none ever comes.

use std::ffi::{c_int, c_uint, c_void};

use libc::{MSG_DONTWAIT, MSG_PEEK, MSG_TRUNC, mmsghdr, msghdr, sockaddr, socklen_t};

use super::descriptors::{bytes, bytes_mut, gather, scatter, signed, values_mut};
use super::socket::{Received, Socket};
use super::sockets::put;
use crate::os::{self, Errno, OpenFile};

os::system_calls! {
    fn send(number: c_int, buffer: *const c_void, length: usize, flags: c_int) -> isize {
        // SAFETY: the caller passes a buffer of that length.
        Some(os::file(number)?.and_then(|file| give(&file, unsafe { bytes(buffer, length) }, &[], flags)).map(signed))
    }
    fn sendto(
        number: c_int, buffer: *const c_void, length: usize, flags: c_int, to: *const sockaddr, to_length: socklen_t
    ) -> isize {
        // SAFETY: the caller passes a buffer, and null or an address, of those lengths.
        let send = |file: &OpenFile| unsafe { give(file, bytes(buffer, length), address(to.cast(), to_length), flags) };
        Some(os::file(number)?.and_then(|file| send(&file)).map(signed))
    }
    fn sendmsg(number: c_int, header: *const msghdr, flags: c_int) -> isize {
        // SAFETY: the caller passes a header that describes its buffers.
        Some(os::file(number)?.and_then(|file| unsafe { give_message(&file, &*header, flags) }).map(signed))
    }
    fn sendmmsg(number: c_int, headers: *mut mmsghdr, count: c_uint, flags: c_int) -> c_int {
        // SAFETY: the caller passes that many headers, which describe its buffers.
        let send = |file: &OpenFile| unsafe { each(headers, count, |header, _| give_message(file, header, flags)) };
        Some(os::file(number)?.and_then(|file| send(&file)))
    }

    fn recv(number: c_int, buffer: *mut c_void, length: usize, flags: c_int) -> isize {
        // SAFETY: the caller passes a buffer of that length.
        let received = os::file(number)?.and_then(|file| take(&file, unsafe { bytes_mut(buffer, length) }, flags));
        Some(received.map(|taken| signed(taken.length)))
    }
    fn recvfrom(
        number: c_int, buffer: *mut c_void, length: usize, flags: c_int, from: *mut sockaddr, from_length: *mut socklen_t
    ) -> isize {
        // SAFETY: the caller passes a buffer, and null or room for an address, of those lengths.
        Some(os::file(number)?.and_then(|file| unsafe {
            let taken = take(&file, bytes_mut(buffer, length), flags)?;
            put(&taken.sender, from.cast(), from_length);
            Ok(signed(taken.length))
        }))
    }
    fn recvmsg(number: c_int, header: *mut msghdr, flags: c_int) -> isize {
        // SAFETY: the caller passes a header that describes its buffers.
        Some(os::file(number)?.and_then(|file| unsafe { take_message(&file, &mut *header, flags) }).map(signed))
    }
    fn recvmmsg(number: c_int, headers: *mut mmsghdr, count: c_uint, flags: c_int, timeout: *mut c_void) -> c_int {
        let later = if flags & libc::MSG_WAITFORONE != 0 { flags | MSG_DONTWAIT } else { flags };
        // SAFETY: the caller passes that many headers, which describe its buffers.
        Some(os::file(number)?.and_then(|file| unsafe {
            each(headers, count, |header, is_first| take_message(&file, header, if is_first { flags } else { later }))
        }))
    }
}

#[derive(Default)]
struct Taken {
    /// What the call returns.
    length: usize,
    sender: Vec<u8>,
    is_cut: bool,
}

/// A call that may wait sends all its bytes. An empty `to` is no address.
fn give(file: &OpenFile, all: &[u8], to: &[u8], flags: c_int) -> Result<usize, Errno> {
    let must_not_wait = flags & MSG_DONTWAIT != 0;
    let Some(socket) = file.get::<Socket>() else {
        return file.retry(true, must_not_wait, || file.descriptor().write(all));
    };
    let to = (!to.is_empty()).then(|| socket.decode(to)).transpose()?;
    let mut sent = file.retry(true, must_not_wait, || socket.send(all, to))?;
    while sent < all.len() {
        // A call that has moved some bytes reports those, and leaves its error for the next.
        let more = || {
            if has_error(file) {
                Ok(0)
            } else {
                socket.send(&all[sent..], to)
            }
        };
        match file.retry(true, must_not_wait, more) {
            Ok(count @ 1..) => sent += count,
            _ => break,
        }
    }
    Ok(sent)
}

fn take(file: &OpenFile, buffer: &mut [u8], flags: c_int) -> Result<Taken, Errno> {
    let (must_not_wait, peeks) = (flags & MSG_DONTWAIT != 0, flags & MSG_PEEK != 0);
    let of_stream = |length| Taken {
        length,
        ..Taken::default()
    };
    // There is no urgent data, and no queue of errors.
    match (flags & libc::MSG_OOB, flags & libc::MSG_ERRQUEUE) {
        (0, 0) => {}
        (_, 0) => return Err(Errno(libc::EINVAL)),
        _ => return Err(Errno(libc::EAGAIN)),
    }
    let Some(socket) = file.get::<Socket>() else {
        let read = || {
            if peeks {
                Err(Errno(libc::EOPNOTSUPP))
            } else {
                file.descriptor().read(buffer)
            }
        };
        return file.retry(false, must_not_wait, read).map(of_stream);
    };
    let Received {
        mut count,
        datagram,
    } = file.retry(false, must_not_wait, || socket.receive(buffer, peeks))?;
    if let Some((whole, sender)) = datagram {
        return Ok(Taken {
            length: if flags & MSG_TRUNC != 0 { whole } else { count },
            sender: socket.encode(sender),
            is_cut: count < whole,
        });
    }
    while flags & libc::MSG_WAITALL != 0 && !peeks && (1..buffer.len()).contains(&count) {
        let more = || {
            if has_error(file) {
                Ok(0)
            } else {
                file.descriptor().read(&mut buffer[count..])
            }
        };
        match file.retry(false, must_not_wait, more) {
            Ok(more @ 1..) => count += more,
            _ => break,
        }
    }
    Ok(of_stream(count))
}

fn has_error(file: &OpenFile) -> bool {
    file.descriptor().readiness() & libc::EPOLLERR != 0
}

/// # Safety
/// `start` is null, or valid for reading `length` bytes.
unsafe fn address<'a>(start: *const c_void, length: socklen_t) -> &'a [u8] {
    // SAFETY: promised by the caller.
    unsafe { bytes(start, if start.is_null() { 0 } else { length as usize }) }
}

/// # Safety
/// The header describes buffers that are valid for reading.
unsafe fn give_message(file: &OpenFile, header: &msghdr, flags: c_int) -> Result<usize, Errno> {
    // SAFETY: promised by the caller.
    unsafe {
        let all = gather(header.msg_iov, header.msg_iovlen as c_int)?;
        give(
            file,
            &all,
            address(header.msg_name, header.msg_namelen),
            flags,
        )
    }
}

/// # Safety
/// The header describes buffers that are valid for writing.
unsafe fn take_message(file: &OpenFile, header: &mut msghdr, flags: c_int) -> Result<usize, Errno> {
    let (parts, count) = (header.msg_iov, header.msg_iovlen as c_int);
    // SAFETY: promised by the caller.
    unsafe {
        scatter(parts, count, |all| {
            let taken = take(file, all, flags)?;
            put(&taken.sender, header.msg_name, &raw mut header.msg_namelen);
            (header.msg_controllen, header.msg_flags) =
                (0, if taken.is_cut { MSG_TRUNC } else { 0 });
            Ok(taken.length)
        })
    }
}

/// Moves messages until one fails, which is an error only if it is the first.
///
/// # Safety
/// `headers` is valid for writing `count` values.
unsafe fn each(
    headers: *mut mmsghdr,
    count: c_uint,
    mut call: impl FnMut(&mut msghdr, bool) -> Result<usize, Errno>,
) -> Result<c_int, Errno> {
    // SAFETY: promised by the caller.
    for (done, header) in (0..).zip(unsafe { values_mut(headers, count as usize) }) {
        match call(&mut header.msg_hdr, done == 0) {
            Ok(length) => header.msg_len = length as c_uint,
            Err(error) if done == 0 => return Err(error),
            Err(_) => return Ok(done),
        }
    }
    Ok(count as c_int)
}
