//! The handle of a listening TCP port.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::{fmt, io};

use simdrill_host::{Event, Host, Protocol};

use super::address::{ToSocketAddrs, resolve};
use super::stack::Handle;
use super::stream::TcpStream;

/// As in tokio and the standard library.
const BACKLOG: u32 = 128;

/// Like `tokio::net::TcpListener`. Dropping it resets the connections that were not yet accepted.
pub struct TcpListener {
    handle: Handle,
    address: SocketAddr,
}

impl TcpListener {
    /// Listens on a port of this node; port 0 picks a free one.
    ///
    /// Other nodes cannot reach a listener that is bound to loopback.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let (wanted, handle) = (resolve(&address)?, Handle::open(Protocol::Tcp));
        let address = handle.call(|host, socket| {
            host.bind(socket, wanted)?;
            host.listen(socket, BACKLOG)
                .map(|()| host.local_address(socket))
        })?;
        Ok(Self { handle, address })
    }

    /// The next connection, with its peer's address. Dropping the future loses none.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        poll_fn(|context| self.poll_accept(context)).await
    }

    /// Polls for the next connection.
    pub fn poll_accept(
        &self,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let accepted = self.handle.poll(context, Event::Readable, Host::accept);
        accepted.map_ok(|(socket, peer)| (TcpStream::new(self.handle.adopt(socket), peer), peer))
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}

impl fmt::Debug for TcpListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TcpListener({})", self.address)
    }
}
