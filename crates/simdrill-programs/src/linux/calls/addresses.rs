//! Socket addresses, as programs lay them out.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use libc::{AF_INET, AF_UNIX};
use nix::errno::Errno;

/// As a `struct sockaddr_in`.
pub(super) fn encode(address: SocketAddr) -> Vec<u8> {
    let IpAddr::V4(ip) = address.ip() else {
        unreachable!("a node has no IPv6")
    };
    [
        &(AF_INET as u16).to_le_bytes()[..],
        &address.port().to_be_bytes(),
        &ip.octets(),
        &[0; 8],
    ]
    .concat()
}

pub(super) fn decode(address: &[u8]) -> Result<SocketAddr, Errno> {
    match (family(address), address.first_chunk::<16>()) {
        (Some(AF_INET), Some(&[_, _, high, low, a, b, c, d, ..])) => {
            Ok((Ipv4Addr::new(a, b, c, d), u16::from_be_bytes([high, low])).into())
        }
        (_, None) => Err(Errno::EINVAL),
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

pub(super) fn family(address: &[u8]) -> Option<i32> {
    Some(u16::from_le_bytes(*address.first_chunk()?).into())
}

/// A path, or an abstract name, which starts with a zero byte.
pub(super) fn unix_name(address: &[u8]) -> Result<&[u8], Errno> {
    match (family(address), address.get(2..)) {
        (Some(AF_UNIX), Some(name @ [0, ..])) => Ok(name),
        (Some(AF_UNIX), Some(path)) => Ok(path.split(|&byte| byte == 0).next().unwrap_or(path)),
        _ => Err(Errno::EINVAL),
    }
}
