//! Socket options. Most only tune a real network stack, so they are remembered and do nothing.

use libc::{IPPROTO_TCP, SOL_SOCKET};
use nix::errno::Errno;
use simdrill_host::Protocol;

use super::time::{MICROS, joined};
use crate::linux::facts::USER_ID;
use crate::linux::files::{Object, OpenFile, SocketOptions};
use crate::linux::kernel::{Answer, Kernel};

const VALUE_BYTES_MAX: u32 = 1_024;
const BUFFER_BYTES: i32 = 64 << 10;
const SEGMENT_BYTES: i32 = 1_460;
/// A `struct tcp_info` of Linux 2.6.
const TCP_INFO_BYTES: usize = 104;
const TCP_ESTABLISHED: u8 = 1;
const TCP_CLOSE: u8 = 7;

impl Kernel {
    pub(super) fn set_option(
        &mut self,
        descriptor: i32,
        option: (i32, i32),
        value: u64,
        length: u32,
    ) -> Answer {
        let file = self.file(descriptor)?;
        let options = options(&file).ok_or(Errno::ENOTSOCK)?;
        let value: Vec<u8> = self
            .memory()
            .read_many(value, length.min(VALUE_BYTES_MAX) as usize)?;
        let is_on = value.iter().any(|&byte| byte != 0);
        match (option, &file.object) {
            ((SOL_SOCKET, libc::SO_LINGER), Object::Inet(socket, _)) => {
                socket
                    .resets_on_close
                    .set(is_on && value.get(4..8) == Some(&[0; 4]));
            }
            ((libc::IPPROTO_IP, libc::IP_ADD_MEMBERSHIP), _) => {
                return Err(self.unsupported("multicast", Errno::ENODEV));
            }
            ((libc::IPPROTO_IPV6 | libc::SOL_UDP, _) | (SOL_SOCKET, libc::SO_ZEROCOPY), _) => {
                return Err(Errno::ENOPROTOOPT.into());
            }
            ((SOL_SOCKET, libc::SO_PASSCRED), _) | ((libc::IPPROTO_IP, libc::IP_PKTINFO), _)
                if is_on =>
            {
                self.warn(format!("{} asked for details with each message, which are not simulated and never come", self.node.name()));
            }
            _ => {}
        }
        options.borrow_mut().insert(option, value);
        Ok(0)
    }

    pub(super) fn get_option(
        &mut self,
        descriptor: i32,
        option: (i32, i32),
        place: u64,
        length: u64,
    ) -> Answer {
        let file = self.file(descriptor)?;
        let stored = options(&file)
            .ok_or(Errno::ENOTSOCK)?
            .borrow()
            .get(&option)
            .cloned();
        let number = |value: i32| value.to_le_bytes().to_vec();
        let value = match (option, &file.object) {
            ((SOL_SOCKET, libc::SO_ERROR), Object::Inet(socket, _)) => number(
                socket
                    .host()
                    .take_error(socket.id)
                    .map_or(0, |error| error.errno()),
            ),
            ((SOL_SOCKET, libc::SO_TYPE), _) => number(kind(&file).unwrap_or(libc::SOCK_RAW)),
            ((SOL_SOCKET, libc::SO_DOMAIN), Object::Inet(..)) => number(libc::AF_INET),
            ((SOL_SOCKET, libc::SO_DOMAIN), Object::Unix(..)) => number(libc::AF_UNIX),
            ((SOL_SOCKET, libc::SO_PROTOCOL), Object::Inet(socket, _)) => {
                number(if socket.protocol == Protocol::Tcp {
                    IPPROTO_TCP
                } else {
                    libc::IPPROTO_UDP
                })
            }
            ((SOL_SOCKET, libc::SO_ACCEPTCONN), Object::Inet(socket, _)) => {
                number(socket.is_listening.get().into())
            }
            ((SOL_SOCKET, libc::SO_ACCEPTCONN), Object::Unix(socket, _)) => {
                number(socket.is_listening().into())
            }
            ((SOL_SOCKET, libc::SO_PEERCRED), Object::Unix(socket, _)) => {
                let process = socket.peer.borrow().as_ref().map_or(0, |peer| peer.process);
                [process, USER_ID as i32, USER_ID as i32]
                    .map(number)
                    .concat()
            }
            ((IPPROTO_TCP, libc::TCP_INFO), Object::Inet(socket, _)) => {
                let mut info = vec![0; TCP_INFO_BYTES];
                info[0] = if socket.host().peer_address(socket.id).is_ok() {
                    TCP_ESTABLISHED
                } else {
                    TCP_CLOSE
                };
                info
            }
            ((libc::IPPROTO_IPV6 | libc::SOL_UDP, _), _) => return Err(Errno::ENOPROTOOPT.into()),
            _ if let Some(value) = stored => value,
            ((SOL_SOCKET, libc::SO_SNDBUF | libc::SO_RCVBUF), _) => number(BUFFER_BYTES),
            ((SOL_SOCKET, libc::SO_LINGER), _) => vec![0; 8],
            ((SOL_SOCKET, libc::SO_RCVTIMEO | libc::SO_SNDTIMEO), _) => vec![0; 16],
            ((IPPROTO_TCP, libc::TCP_MAXSEG), _) => number(SEGMENT_BYTES),
            ((libc::IPPROTO_IP, libc::IP_OPTIONS), _) => Vec::new(),
            _ => number(0),
        };
        let room: u32 = self.memory().read(length)?;
        self.write_sized(place, length, &value[..value.len().min(room as usize)])
    }
}

/// `SOCK_STREAM` or its kin, if the file is a socket that has one.
pub(super) fn kind(file: &OpenFile) -> Option<i32> {
    match &file.object {
        Object::Inet(socket, _) if socket.protocol == Protocol::Tcp => Some(libc::SOCK_STREAM),
        Object::Inet(..) => Some(libc::SOCK_DGRAM),
        Object::Unix(socket, _) => Some(socket.kind),
        _ => None,
    }
}

/// How long a call on the file may wait for `event`.
pub(super) fn timeout(file: &OpenFile, event: i32) -> Option<u64> {
    let name = if event == libc::EPOLLIN {
        libc::SO_RCVTIMEO
    } else {
        libc::SO_SNDTIMEO
    };
    let time =
        bytemuck::try_pod_read_unaligned(options(file)?.borrow().get(&(SOL_SOCKET, name))?).ok()?;
    joined(time, MICROS).ok().filter(|&nanos| nanos > 0)
}

fn options(file: &OpenFile) -> Option<&SocketOptions> {
    match &file.object {
        Object::Inet(_, options) | Object::Unix(_, options) | Object::Netlink(_, options) => {
            Some(options)
        }
        _ => None,
    }
}
