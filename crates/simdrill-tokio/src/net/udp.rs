//! The handle of a UDP port. A datagram is one message, so it may be lost, repeated or overtaken.

use std::fmt;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use simdrill_host::{Error, Event, Protocol};
use tokio::io::ReadBuf;

use super::address::{ToSocketAddrs, resolve};
use super::stack::{Handle, await_readable, recv_into};

/// Like `tokio::net::UdpSocket`. A datagram for a closed port or a full socket is lost.
/// If the socket is connected, its next call then fails with `ConnectionRefused`.
pub struct UdpSocket {
    handle: Handle,
    address: SocketAddr,
}

impl UdpSocket {
    /// Binds a port of this node; port 0 picks a free one.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let (wanted, handle) = (resolve(&address)?, Handle::open(Protocol::Udp));
        let address = handle.call(|host, socket| {
            host.bind(socket, wanted)
                .map(|()| host.local_address(socket))
        })?;
        Ok(Self { handle, address })
    }

    /// Sets the peer that [`send`](Self::send) sends to, and ignores all others from now on.
    pub async fn connect(&self, address: impl ToSocketAddrs) -> io::Result<()> {
        let peer = resolve(&address)?;
        Ok(self
            .handle
            .call(|host, socket| host.connect(socket, peer))?)
    }

    /// Sends one datagram, of at most 65,507 bytes.
    pub async fn send_to(&self, bytes: &[u8], address: impl ToSocketAddrs) -> io::Result<usize> {
        self.try_send_to(bytes, resolve(&address)?)
    }

    /// Like [`send_to`](Self::send_to), which never has to wait.
    pub fn try_send_to(&self, bytes: &[u8], address: SocketAddr) -> io::Result<usize> {
        match (self.handle).call(|host, socket| host.send(socket, bytes, Some(address))) {
            // The loop might ignore an error.
            Err(error @ Error::NoBuffers) => panic!("{error}"),
            result => Ok(result?),
        }
    }

    /// Like [`send_to`](Self::send_to), and always ready.
    pub fn poll_send_to(
        &self,
        _: &mut Context<'_>,
        bytes: &[u8],
        address: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(self.try_send_to(bytes, address))
    }

    /// Sends one datagram to the connected peer.
    pub async fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.send_to(bytes, self.peer_addr()?).await
    }

    /// The next datagram, cut to the buffer's length, and its sender. Dropping the future loses none.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        let mut buffer = ReadBuf::new(buffer);
        let sender = poll_fn(|context| self.poll_recv_from(context, &mut buffer)).await?;
        Ok((buffer.filled().len(), sender))
    }

    /// Polls for the next datagram, and gives its sender.
    pub fn poll_recv_from(
        &self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.handle.poll(context, Event::Readable, |host, socket| {
            recv_into(host, socket, buffer)
        })
    }

    /// Like [`recv_from`](Self::recv_from), but fails with `WouldBlock` rather than wait.
    pub fn try_recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        Ok(self.handle.call(|host, socket| host.recv(socket, buffer))?)
    }

    /// Waits until a datagram has arrived.
    pub async fn readable(&self) -> io::Result<()> {
        poll_fn(|context| self.handle.poll(context, Event::Readable, await_readable)).await
    }

    /// Like [`recv_from`](Self::recv_from), without the sender.
    pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.recv_from(buffer).await?.0)
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }

    /// The address that it is connected to.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.handle.call(|host, socket| host.peer_address(socket))?)
    }
}

impl fmt::Debug for UdpSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "UdpSocket({})", self.address)
    }
}
