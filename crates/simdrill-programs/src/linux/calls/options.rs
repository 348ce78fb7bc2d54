//! Socket options. The host keeps those of internet sockets, and knows which of them act.

use libc::SOL_SOCKET;
use nix::errno::Errno;
use simdrill_host::Protocol;

use crate::linux::facts::USER_ID;
use crate::linux::files::{Object, OpenFile};
use crate::linux::kernel::{Answer, Kernel};

const VALUE_BYTES_MAX: u32 = 1_024;

impl Kernel {
    pub(super) fn set_option(
        &mut self,
        descriptor: i32,
        option: (i32, i32),
        value: u64,
        length: u32,
    ) -> Answer {
        let file = self.file(descriptor)?;
        let value: Vec<u8> = self
            .memory()
            .read_many(value, length.min(VALUE_BYTES_MAX) as usize)?;
        let is_on = value.iter().any(|&byte| byte != 0);
        match option {
            (libc::IPPROTO_IP, libc::IP_ADD_MEMBERSHIP) => {
                return Err(self.unsupported("multicast", Errno::ENODEV));
            }
            (libc::IPPROTO_IPV6 | libc::SOL_UDP, _) | (SOL_SOCKET, libc::SO_ZEROCOPY) => {
                return Err(Errno::ENOPROTOOPT.into());
            }
            (SOL_SOCKET, libc::SO_PASSCRED) | (libc::IPPROTO_IP, libc::IP_PKTINFO) if is_on => {
                self.warn(format!("{} asked for details with each message, which are not simulated and never come", self.node.name()));
            }
            _ => {}
        }
        match &file.object {
            Object::Inet(socket) => socket.host().set_option(socket.id, option, &value)?,
            Object::Unix(_, options) | Object::Netlink(_, options) => {
                options.borrow_mut().set(option, &value)?
            }
            _ => return Err(Errno::ENOTSOCK.into()),
        }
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
        let number = |value: i32| value.to_le_bytes().to_vec();
        let value = match (option, &file.object) {
            ((libc::IPPROTO_IPV6 | libc::SOL_UDP, _), _) => return Err(Errno::ENOPROTOOPT.into()),
            ((SOL_SOCKET, libc::SO_DOMAIN), Object::Inet(_)) => number(libc::AF_INET),
            (_, Object::Inet(socket)) => socket.host().option(socket.id, option),
            ((SOL_SOCKET, libc::SO_TYPE), _) => number(kind(&file).unwrap_or(libc::SOCK_RAW)),
            ((SOL_SOCKET, libc::SO_DOMAIN), Object::Unix(..)) => number(libc::AF_UNIX),
            ((SOL_SOCKET, libc::SO_ACCEPTCONN), Object::Unix(socket, _)) => {
                number(socket.is_listening().into())
            }
            ((SOL_SOCKET, libc::SO_PEERCRED), Object::Unix(socket, _)) => {
                let process = socket.peer.borrow().as_ref().map_or(0, |peer| peer.process);
                [process, USER_ID as i32, USER_ID as i32]
                    .map(number)
                    .concat()
            }
            (_, Object::Unix(_, options) | Object::Netlink(_, options)) => {
                options.borrow().get(option)
            }
            _ => return Err(Errno::ENOTSOCK.into()),
        };
        let room: u32 = self.memory().read(length)?;
        self.write_sized(place, length, &value[..value.len().min(room as usize)])
    }
}

/// `SOCK_STREAM` or its kin, if the file is a socket that has one.
pub(super) fn kind(file: &OpenFile) -> Option<i32> {
    match &file.object {
        Object::Inet(socket) if socket.protocol == Protocol::Tcp => Some(libc::SOCK_STREAM),
        Object::Inet(..) => Some(libc::SOCK_DGRAM),
        Object::Unix(socket, _) => Some(socket.kind),
        _ => None,
    }
}

/// How long a call on the file may wait for `event`.
pub(super) fn timeout(file: &OpenFile, event: i32) -> Option<u64> {
    let is_for_reading = event == libc::EPOLLIN;
    let timeout = match &file.object {
        Object::Inet(socket) => socket.host().options(socket.id).timeout(is_for_reading),
        Object::Unix(_, options) | Object::Netlink(_, options) => {
            options.borrow().timeout(is_for_reading)
        }
        _ => None,
    };
    timeout.map(|timeout| timeout.as_nanos().try_into().unwrap_or(u64::MAX))
}
