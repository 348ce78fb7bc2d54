//! A socket of the node's host, as a descriptor.
//!
//! Nodes have IPv4 addresses. An IPv6 socket reaches them in their mapped form, as on Linux.

use std::ffi::c_int;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::Waker;
use std::time::Duration;

use simdrill::FailureKind;
use simdrill_host::{Error, Host, Protocol, decode_address, encode_address};

use crate::net::stack::Handle;
use crate::os::{self, Descriptor, Errno};
use crate::thread::guard;

pub(super) struct Socket {
    pub(super) handle: Handle,
    pub(super) protocol: Protocol,
    pub(super) is_v6: bool,
}

/// What one read has taken.
pub(super) struct Received {
    pub(super) count: usize,
    /// For a datagram, its whole length and its sender.
    pub(super) datagram: Option<(usize, SocketAddr)>,
}

impl Socket {
    pub(super) fn call<T>(
        &self,
        call: impl FnOnce(&mut Host, simdrill_host::Socket) -> Result<T, Error>,
    ) -> Result<T, Errno> {
        Ok(self.handle.call(call)?)
    }

    pub(super) fn bind(&self, address: &[u8]) -> Result<(), Errno> {
        let mut address = self.decode(address)?;
        self.call(|host, socket| {
            let option = host.option(socket, (libc::IPPROTO_IPV6, libc::IPV6_V6ONLY));
            // Loopback is the only IPv6 address that a node has.
            if address.ip() == Ipv6Addr::UNSPECIFIED && option.iter().any(|&byte| byte != 0) {
                address.set_ip(Ipv6Addr::LOCALHOST.into());
            }
            host.bind(socket, address)
        })
    }

    pub(super) fn receive(&self, buffer: &mut [u8], peeks: bool) -> Result<Received, Errno> {
        self.call(|host, socket| {
            let length = (self.protocol == Protocol::Udp).then(|| host.unread(socket));
            let read = if peeks { Host::peek } else { Host::recv };
            let (count, sender) = read(host, socket, buffer)?;
            let datagram = length.map(|length| (length, sender));
            Ok(Received { count, datagram })
        })
    }

    pub(super) fn send(&self, bytes: &[u8], to: Option<SocketAddr>) -> Result<usize, Errno> {
        let sent = self
            .handle
            .call(|host, socket| host.send(socket, bytes, to));
        // The loop might ignore an error, and would never let the run end.
        if let Err(error @ Error::NoBuffers) = sent {
            guard::fail(
                FailureKind::Livelock,
                "datagrams",
                &format!("is stuck: {error}"),
            );
            os::sleep_until(Duration::MAX)?;
        }
        Ok(sent?)
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Result<SocketAddr, Errno> {
        let address = decode_address(bytes, self.is_v6)?;
        Ok(SocketAddr::new(address.ip().to_canonical(), address.port()))
    }

    pub(super) fn encode(&self, address: SocketAddr) -> Vec<u8> {
        let ip: IpAddr = match (address.ip(), self.is_v6) {
            (IpAddr::V4(Ipv4Addr::UNSPECIFIED), true) => Ipv6Addr::UNSPECIFIED.into(),
            (IpAddr::V4(ip), true) => ip.to_ipv6_mapped().into(),
            (IpAddr::V6(_), false) => Ipv4Addr::LOCALHOST.into(),
            (ip, _) => ip,
        };
        encode_address(SocketAddr::new(ip, address.port()))
    }
}

impl Descriptor for Socket {
    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        Ok(self.receive(buffer, false)?.count)
    }

    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        self.send(bytes, None)
    }

    fn readiness(&self) -> c_int {
        self.handle
            .call(|host, socket| host.readiness(socket).bits())
    }

    fn watch(&self, waker: &Waker) {
        self.handle.watch(waker);
    }

    fn timeout(&self, is_write: bool) -> Option<Duration> {
        self.handle
            .call(|host, socket| host.options(socket).timeout(!is_write))
    }

    unsafe fn ioctl(&self, request: libc::Ioctl, argument: usize) -> Result<c_int, Errno> {
        if request != libc::FIONREAD {
            return Err(Errno(libc::ENOTTY));
        }
        let unread = self.handle.call(|host, socket| host.unread(socket));
        // SAFETY: this request takes the address of an integer.
        unsafe { (argument as *mut c_int).write(unread as c_int) };
        Ok(0)
    }
}

impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        Self(error.errno())
    }
}
