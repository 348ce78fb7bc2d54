//! The handles of a TCP connection.

use std::future::poll_fn;
use std::net::{Shutdown, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use simdrill_host::{Error, Event, Host, Protocol, Socket};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::coop;

use super::address::{ToSocketAddrs, resolve};
use super::stack::{Handle, await_readable, await_writable, recv_into};

/// Like `tokio::net::TcpStream`: ordered and reliable, whatever the network loses or repeats.
///
/// Dropping it closes the connection once all that was written has arrived, or resets it if
/// received data is left unread.
pub struct TcpStream {
    handle: Handle,
    local: SocketAddr,
    peer: SocketAddr,
}

/// The reading half from [`TcpStream::split`].
#[derive(Debug)]
pub struct ReadHalf<'a>(&'a TcpStream);

/// The writing half from [`TcpStream::split`].
#[derive(Debug)]
pub struct WriteHalf<'a>(&'a TcpStream);

/// The reading half from [`TcpStream::into_split`].
#[derive(Debug)]
pub struct OwnedReadHalf(Arc<TcpStream>);

/// The writing half from [`TcpStream::into_split`]. Dropping it closes that direction.
#[derive(Debug)]
pub struct OwnedWriteHalf(Arc<TcpStream>);

impl TcpStream {
    /// Connects to a listener.
    ///
    /// It is refused if the node is up and nothing listens. If the node is down or cut off, it keeps
    /// trying, and times out after about two minutes.
    pub async fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        let (peer, handle) = (resolve(&address)?, Handle::open(Protocol::Tcp));
        let connect = |host: &mut Host, socket| {
            host.connect(socket, peer)?;
            host.peer_address(socket)
        };
        let peer = poll_fn(|context| handle.poll(context, Event::Writable, connect)).await?;
        Ok(Self::new(handle, peer))
    }

    /// Does nothing: no write is ever held back.
    pub fn set_nodelay(&self, _nodelay: bool) -> io::Result<()> {
        Ok(())
    }

    /// Borrows the two directions separately.
    pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
        (ReadHalf(self), WriteHalf(self))
    }

    /// Splits it into halves that can move to different tasks.
    pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
        let stream = Arc::new(self);
        (OwnedReadHalf(stream.clone()), OwnedWriteHalf(stream))
    }

    pub(super) fn new(handle: Handle, peer: SocketAddr) -> Self {
        let local = handle.call(|host, socket| host.local_address(socket));
        Self {
            handle,
            local,
            peer,
        }
    }

    /// A stream that has already failed counts as shut.
    fn shut_down(&self) {
        let _ = (self.handle).call(|host, socket| host.shutdown(socket, Shutdown::Write));
    }

    /// Spends the task's budget as a real socket does, so that a loop on a closed stream yields.
    fn poll<T>(
        &self,
        context: &mut Context<'_>,
        event: fn(Socket) -> Event,
        call: impl FnOnce(&mut Host, Socket) -> Result<T, Error>,
    ) -> Poll<io::Result<T>> {
        let budget = ready!(coop::poll_proceed(context));
        let result = ready!(self.handle.poll(context, event, call));
        budget.made_progress();
        Poll::Ready(result)
    }
}

macro_rules! addressed {
    ($($type:ty $(=> $field:tt)?),*) => {$(
        impl $type {
            /// The address of this end.
            pub fn local_addr(&self) -> io::Result<SocketAddr> {
                Ok(self$(.$field)?.local)
            }

            /// The address of the other end.
            pub fn peer_addr(&self) -> io::Result<SocketAddr> {
                Ok(self$(.$field)?.peer)
            }
        }
    )*};
}

macro_rules! readable {
    ($($type:ty $(=> $field:tt)?),*) => {$(
        impl $type {
            /// Waits for data, the end of the stream or an error.
            pub async fn readable(&self) -> io::Result<()> {
                poll_fn(|context| self$(.$field)?.poll(context, Event::Readable, await_readable)).await
            }

            /// Reads what has arrived, or fails with `WouldBlock`.
            pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
                Ok(self$(.$field)?.handle.call(|host, socket| host.recv(socket, buffer))?.0)
            }

            /// Reads without consuming.
            pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
                let mut peek = |host: &mut Host, socket| Ok(host.peek(socket, buffer)?.0);
                poll_fn(|context| self$(.$field)?.poll(context, Event::Readable, &mut peek)).await
            }
        }

        impl AsyncRead for $type {
            fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
                self$(.$field)?.poll(context, Event::Readable, |host, socket| recv_into(host, socket, buffer).map(drop))
            }
        }
    )*};
}

macro_rules! writable {
    ($($type:ty $(=> $field:tt)?),*) => {$(
        impl $type {
            /// Waits for room in the send buffer, or an error.
            pub async fn writable(&self) -> io::Result<()> {
                poll_fn(|context| self$(.$field)?.poll(context, Event::Writable, await_writable)).await
            }

            /// Writes what fits in the send buffer, or fails with `WouldBlock`.
            pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
                Ok(self$(.$field)?.handle.call(|host, socket| host.send(socket, bytes, None))?)
            }
        }

        impl AsyncWrite for $type {
            fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
                self$(.$field)?.poll(context, Event::Writable, |host, socket| host.send(socket, bytes, None))
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                self$(.$field)?.shut_down();
                Poll::Ready(Ok(()))
            }
        }
    )*};
}

addressed!(TcpStream, ReadHalf<'_> => 0, WriteHalf<'_> => 0, OwnedReadHalf => 0, OwnedWriteHalf => 0);
readable!(TcpStream, ReadHalf<'_> => 0, OwnedReadHalf => 0);
writable!(TcpStream, WriteHalf<'_> => 0, OwnedWriteHalf => 0);

impl Drop for OwnedWriteHalf {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

impl fmt::Debug for TcpStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TcpStream({} to {})", self.local, self.peer)
    }
}
