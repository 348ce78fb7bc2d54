//! Making, naming, connecting and tuning sockets. None of them is real.

use std::ffi::{c_int, c_void};
use std::net::Shutdown;

use libc::{AF_INET, AF_INET6, O_NONBLOCK, O_RDWR, SOCK_DGRAM, SOCK_STREAM, sockaddr, socklen_t};
use simdrill_host::{Error, Host, Protocol};

use super::descriptors::{bytes, bytes_mut};
use super::socket::Socket;
use crate::net::stack::Handle;
use crate::os::{self, Errno, OpenFile};
use crate::thread::guard::{Escape, refuses};

const SOCKET_FLAGS: c_int = libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;

os::system_calls! {
    fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int {
        let protocol = match (family, kind & !SOCKET_FLAGS, protocol) {
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP) => Some(Protocol::Tcp),
            (AF_INET | AF_INET6, SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => Some(Protocol::Udp),
            _ => None,
        };
        let Some((process, protocol)) = os::caller().zip(protocol) else {
            return refuses(Escape::Socket).then_some(Err(Errno(libc::EPERM)));
        };
        Some(process.map(|process| {
            let (handle, is_v6) = (Handle::open(protocol), family == AF_INET6);
            process.open(Socket { handle, protocol, is_v6 }, O_RDWR | kind & O_NONBLOCK)
        }))
    }
    fn bind(number: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
        // SAFETY: the caller passes an address of that length.
        act(number, |_, socket| socket.bind(unsafe { bytes(address.cast(), length as usize) }))
    }
    fn listen(number: c_int, backlog: c_int) -> c_int {
        act(number, |_, socket| socket.call(|host, socket| host.listen(socket, backlog as u32)))
    }
    fn accept(number: c_int, address: *mut sockaddr, length: *mut socklen_t) -> c_int {
        // SAFETY: the caller passes null, or room of that length.
        with_socket(number, |file, listener| unsafe { take_connection(file, listener, address, length, 0) })
    }
    fn accept4(number: c_int, address: *mut sockaddr, length: *mut socklen_t, flags: c_int) -> c_int {
        // SAFETY: the caller passes null, or room of that length.
        with_socket(number, |file, listener| unsafe { take_connection(file, listener, address, length, flags) })
    }
    fn connect(number: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
        // SAFETY: the caller passes an address of that length.
        act(number, |file, socket| dial(file, socket, unsafe { bytes(address.cast(), length as usize) }))
    }
    fn shutdown(number: c_int, how: c_int) -> c_int {
        act(number, |_, socket| {
            let ways = [Shutdown::Read, Shutdown::Write, Shutdown::Both];
            let how = *ways.get(how as usize).ok_or(Error::Invalid)?;
            socket.call(|host, socket| host.shutdown(socket, how))
        })
    }

    fn getsockname(number: c_int, place: *mut sockaddr, length: *mut socklen_t) -> c_int {
        act(number, |_, socket| {
            let address = socket.call(|host, socket| Ok(host.local_address(socket)))?;
            // SAFETY: the caller passes room of that length.
            unsafe { put(&socket.encode(address), place.cast(), length) };
            Ok(())
        })
    }
    fn getpeername(number: c_int, place: *mut sockaddr, length: *mut socklen_t) -> c_int {
        act(number, |_, socket| {
            let address = socket.call(|host, socket| host.peer_address(socket))?;
            // SAFETY: the caller passes room of that length.
            unsafe { put(&socket.encode(address), place.cast(), length) };
            Ok(())
        })
    }
    fn setsockopt(number: c_int, level: c_int, name: c_int, value: *const c_void, length: socklen_t) -> c_int {
        act(number, |_, socket| match (level, name) {
            (libc::IPPROTO_IP, libc::IP_ADD_MEMBERSHIP) | (libc::IPPROTO_IPV6, libc::IPV6_ADD_MEMBERSHIP) => {
                refuses(Escape::Socket);
                Err(Errno(libc::ENODEV))
            }
            // A caller that is told of segmentation offload would send many datagrams as one.
            (libc::SOL_UDP, _) => Err(Errno(libc::ENOPROTOOPT)),
            // SAFETY: the caller passes a value of that length.
            option => socket.call(|host, socket| host.set_option(socket, option, unsafe { bytes(value, length as usize) })),
        })
    }
    fn getsockopt(number: c_int, level: c_int, name: c_int, place: *mut c_void, length: *mut socklen_t) -> c_int {
        act(number, |_, socket| {
            let value = match (level, name) {
                (libc::SOL_SOCKET, libc::SO_DOMAIN) => (if socket.is_v6 { AF_INET6 } else { AF_INET }).to_ne_bytes().into(),
                (libc::SOL_UDP, _) => return Err(Errno(libc::ENOPROTOOPT)),
                option => socket.call(|host, socket| Ok(host.option(socket, option)))?,
            };
            // SAFETY: the caller passes room of that length.
            unsafe { put(&value[..value.len().min(*length as usize)], place, length) };
            Ok(())
        })
    }
}

/// Copies as much of `value` as fits, and leaves its whole length at `length`.
///
/// # Safety
/// `place` is null, or has as much room as `length` says.
pub(super) unsafe fn put(value: &[u8], place: *mut c_void, length: *mut socklen_t) {
    if !place.is_null() {
        // SAFETY: promised by the caller.
        unsafe {
            let count = value
                .len()
                .min(length.replace(value.len() as socklen_t) as usize);
            bytes_mut(place, count).copy_from_slice(&value[..count]);
        }
    }
}

/// None for a real descriptor.
fn with_socket<T>(
    number: c_int,
    call: impl FnOnce(&OpenFile, &Socket) -> Result<T, Errno>,
) -> Option<Result<T, Errno>> {
    Some(os::file(number)?.and_then(|file| call(&file, file.get().ok_or(Errno(libc::ENOTSOCK))?)))
}

fn act(
    number: c_int,
    call: impl FnOnce(&OpenFile, &Socket) -> Result<(), Errno>,
) -> Option<Result<c_int, Errno>> {
    with_socket(number, |file, socket| call(file, socket).map(|()| 0))
}

/// # Safety
/// As for [`put`].
unsafe fn take_connection(
    file: &OpenFile,
    listener: &Socket,
    address: *mut sockaddr,
    length: *mut socklen_t,
    flags: c_int,
) -> Result<c_int, Errno> {
    let process = os::caller().ok_or(Errno(libc::EPERM))??;
    let (accepted, peer) = file.retry(false, false, || listener.call(Host::accept))?;
    // SAFETY: promised by the caller.
    unsafe { put(&listener.encode(peer), address.cast(), length) };
    let handle = listener.handle.adopt(accepted);
    Ok(process.open(
        Socket {
            handle,
            ..*listener
        },
        O_RDWR | flags & O_NONBLOCK,
    ))
}

fn dial(file: &OpenFile, socket: &Socket, address: &[u8]) -> Result<(), Errno> {
    // This is `AF_UNSPEC`.
    if socket.protocol == Protocol::Udp && address.starts_with(&[0, 0]) {
        socket.handle.call(Host::disconnect);
        return Ok(());
    }
    let (peer, mut first) = (socket.decode(address)?, None);
    let connected = file.retry(true, false, || {
        socket.call(|host, socket| match host.connect(socket, peer) {
            Err(error @ (Error::InProgress | Error::Already)) => {
                first.get_or_insert(error);
                Err(Error::WouldBlock)
            }
            result => result,
        })
    });
    connected.map_err(|error| {
        first
            .filter(|_| error == Errno(libc::EAGAIN))
            .map_or(error, Errno::from)
    })
}
