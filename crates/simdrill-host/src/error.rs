//! Why a socket call fails, and why a datagram is dropped.

use std::io::{self, ErrorKind};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a socket call failed. Each is named after its `errno`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the call would block")]
    WouldBlock = 11,
    #[error("the call does not fit the socket's state or address")]
    Invalid = 22,
    #[error("the stream is closed for writing")]
    BrokenPipe = 32,
    #[error("the datagram has no destination")]
    DestinationRequired = 89,
    #[error("a datagram holds at most 65,507 bytes")]
    MessageSize = 90,
    #[error("the protocol has no such call")]
    NotSupported = 95,
    #[error("the address is of another family than the socket")]
    FamilyNotSupported = 97,
    #[error("the address is in use")]
    AddressInUse = 98,
    #[error("the address is not this host's")]
    AddressNotAvailable = 99,
    #[error("no node has that address")]
    NetworkUnreachable = 101,
    #[error("the connection failed, and another call was told why")]
    ConnectionAborted = 103,
    #[error("the connection was reset")]
    ConnectionReset = 104,
    #[error("a million datagrams were sent at one instant; a loop must sleep")]
    NoBuffers = 105,
    #[error("the socket is already connected")]
    IsConnected = 106,
    #[error("the socket is not connected")]
    NotConnected = 107,
    #[error("the peer was silent for too long")]
    TimedOut = 110,
    #[error("the connection was refused")]
    ConnectionRefused = 111,
    #[error("the socket is still connecting")]
    Already = 114,
    #[error("the socket has begun to connect")]
    InProgress = 115,
}

/// Why a datagram that reached its host went to no socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Discard {
    #[error("port closed")]
    PortClosed,
    #[error("socket connected to another peer")]
    OtherPeer,
    #[error("socket full")]
    SocketFull,
}

impl Error {
    /// Its number on Linux, on x86-64 and AArch64.
    pub fn errno(self) -> i32 {
        self as i32
    }
}

/// The same on every system, unlike `io::Error::from_raw_os_error`.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::WouldBlock | Error::Already | Error::InProgress => ErrorKind::WouldBlock,
            Error::BrokenPipe => ErrorKind::BrokenPipe,
            Error::AddressInUse => ErrorKind::AddrInUse,
            Error::AddressNotAvailable => ErrorKind::AddrNotAvailable,
            Error::NetworkUnreachable => ErrorKind::NetworkUnreachable,
            Error::ConnectionAborted => ErrorKind::ConnectionAborted,
            Error::ConnectionReset => ErrorKind::ConnectionReset,
            Error::NotConnected | Error::DestinationRequired => ErrorKind::NotConnected,
            Error::TimedOut => ErrorKind::TimedOut,
            Error::ConnectionRefused => ErrorKind::ConnectionRefused,
            _ => return Self::new(ErrorKind::InvalidInput, error),
        };
        kind.into()
    }
}
