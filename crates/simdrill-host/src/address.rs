//! Socket addresses, as Linux lays them out on x86-64 and AArch64.

use std::net::{IpAddr, SocketAddr};

use crate::error::{Error, Result};

const INET: u16 = 2;
const INET6: u16 = 10;

/// As a `struct sockaddr_in` or `sockaddr_in6`.
pub fn encode_address(address: SocketAddr) -> Vec<u8> {
    let port = address.port().to_be_bytes();
    match address.ip() {
        IpAddr::V4(ip) => [&INET.to_le_bytes()[..], &port, &ip.octets(), &[0; 8]].concat(),
        IpAddr::V6(ip) => [
            &INET6.to_le_bytes()[..],
            &port,
            &[0; 4],
            &ip.octets(),
            &[0; 4],
        ]
        .concat(),
    }
}

/// The address, if it is of the socket's own family.
pub fn decode_address(bytes: &[u8], is_v6: bool) -> Result<SocketAddr> {
    let (&[low, high, port @ ..], rest) = bytes.split_first_chunk::<4>().ok_or(Error::Invalid)?;
    let (family, ip) = match is_v6 {
        false => (
            INET,
            (rest.first_chunk::<12>()).map(|&[a, b, c, d, ..]| IpAddr::from([a, b, c, d])),
        ),
        true => (
            INET6,
            (rest.first_chunk::<20>()).map(|&[_, _, _, _, ip @ ..]| IpAddr::from(ip)),
        ),
    };
    let address = SocketAddr::new(ip.ok_or(Error::Invalid)?, u16::from_be_bytes(port));
    (u16::from_le_bytes([low, high]) == family)
        .then_some(address)
        .ok_or(Error::FamilyNotSupported)
}
