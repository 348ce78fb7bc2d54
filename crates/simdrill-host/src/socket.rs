//! The words in which a front end and a host speak of sockets.

/// A socket of one host. Like a descriptor, its number is used again once it is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Socket(pub(crate) usize);

/// Each protocol has its own ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Protocol {
    Tcp,
    Udp,
}

/// What `poll` would say of a socket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Readiness {
    /// `POLLIN`: `recv` or `accept` would not block.
    pub is_readable: bool,
    /// `POLLOUT`: `send` would not block, and a `connect` has ended.
    pub is_writable: bool,
    /// `POLLRDHUP`: nothing more will arrive.
    pub is_read_closed: bool,
    /// `POLLHUP`: both directions are closed, or the socket was never connected.
    pub is_hung_up: bool,
    /// `POLLERR`: there is an error that no call has returned yet.
    pub has_error: bool,
}

/// An edge: whoever waits on one side of this socket should try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Data, a connection, the end of the stream or an error has come.
    Readable(Socket),
    /// Room, the end of a handshake or an error has come.
    Writable(Socket),
}

impl Readiness {
    /// As the bits of Linux's `poll` and `epoll`.
    pub fn bits(self) -> i32 {
        i32::from(self.is_readable)
            | i32::from(self.is_writable) << 2
            | i32::from(self.has_error) << 3
            | i32::from(self.is_hung_up) << 4
            | i32::from(self.is_read_closed) << 13
    }
}

impl Socket {
    /// A small number, for a front end's own tables.
    pub fn index(self) -> usize {
        self.0
    }
}
