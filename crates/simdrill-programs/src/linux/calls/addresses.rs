//! The family of a socket address, and the name in a Unix one.

use libc::AF_UNIX;
use nix::errno::Errno;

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
