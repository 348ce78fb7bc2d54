//! The sockets of one incarnation of a node. No call waits, and none sends: packets wait for
//! `poll_transmit`, so that an answer can carry the acknowledgement of its question.

mod network;

use std::collections::VecDeque;
use std::io::Read;
use std::mem::{replace, take};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};

use slab::Slab;

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::options::{self, OptionName, Options};
use crate::packet::{Datagram, DatagramKind, Outbox, Packet, Payload};
use crate::ports::Ports;
use crate::socket::{Event, Protocol, Readiness, Socket};
use crate::tcp::Connections;

const UNBOUND: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
const DATAGRAM_BYTES_MAX: usize = 65_507;
/// Linux's `somaxconn`.
const BACKLOG_MAX: u32 = 4_096;
/// A `struct tcp_info` of Linux 2.6, and two of the states with which it starts.
const TCP_INFO_BYTES: usize = 104;
const TCP_ESTABLISHED: u8 = 1;
const TCP_CLOSE: u8 = 7;
/// A node that sends more at one instant is in a loop, which would otherwise use up all memory.
const DATAGRAMS_UNSENT_MAX: usize = 1_000_000;

/// One node's sockets. Its calls are named after Linux's, and panic on a socket that is closed.
pub struct Host {
    address: IpAddr,
    sockets: Slab<Entry>,
    ports: Ports,
    connections: Connections,
    outbox: Outbox,
    events: VecDeque<Event>,
}

struct Entry {
    /// None for an accepted stream too, which shares its listener's port.
    bound: Option<SocketAddr>,
    peer: Option<SocketAddr>,
    role: Role,
    options: Options,
    /// Whether a datagram was refused, until a call has said so.
    is_refused: bool,
}

enum Role {
    /// A TCP socket that neither listens nor connects yet.
    Fresh,
    /// With the connections that wait to be accepted, and its backlog.
    Listener(VecDeque<u64>, usize),
    Stream(u64),
    Datagrams(VecDeque<(SocketAddr, Vec<u8>)>),
}

/// Opening and closing.
impl Host {
    /// A host with no sockets. No packet meant for another incarnation fits its connections.
    pub fn new(address: IpAddr, incarnation: u32) -> Self {
        Self {
            address,
            sockets: Slab::new(),
            ports: Ports::new(incarnation),
            connections: Connections::new(incarnation),
            outbox: Outbox::new(),
            events: VecDeque::new(),
        }
    }

    /// A socket that is not bound yet.
    pub fn open(&mut self, protocol: Protocol) -> Socket {
        let role = match protocol {
            Protocol::Tcp => Role::Fresh,
            Protocol::Udp => Role::Datagrams(VecDeque::new()),
        };
        Socket(self.sockets.insert(Entry::new(role)))
    }

    /// Port zero picks a free one. A socket that is bound to loopback hears only loopback.
    pub fn bind(&mut self, socket: Socket, address: SocketAddr) -> Result<()> {
        if !address.ip().is_unspecified() && !self.is_local(address.ip()) {
            return Err(Error::AddressNotAvailable);
        }
        let entry = &mut self.sockets[socket.0];
        if entry.bound.or(entry.peer).is_some() {
            return Err(Error::Invalid);
        }
        entry.bound = Some(self.ports.claim(entry.role.protocol(), address, socket)?);
        Ok(())
    }

    /// One connection more than `backlog` can wait to be accepted. Further handshakes go unanswered.
    pub fn listen(&mut self, socket: Socket, backlog: u32) -> Result<()> {
        let backlog = backlog.min(BACKLOG_MAX) as usize;
        match &mut self.sockets[socket.0].role {
            Role::Fresh => {
                self.ensure_bound(socket)?;
                self.sockets[socket.0].role = Role::Listener(VecDeque::new(), backlog);
                Ok(())
            }
            Role::Listener(_, old) => {
                *old = backlog;
                Ok(())
            }
            Role::Stream(_) => Err(Error::Invalid),
            Role::Datagrams(_) => Err(Error::NotSupported),
        }
    }

    /// The next connection, with its peer's address. It has the listener's options.
    pub fn accept(&mut self, listener: Socket) -> Result<(Socket, SocketAddr)> {
        let number = match &mut self.sockets[listener.0].role {
            Role::Listener(waiting, _) => waiting.pop_front().ok_or(Error::WouldBlock)?,
            Role::Datagrams(_) => return Err(Error::NotSupported),
            _ => return Err(Error::Invalid),
        };
        let socket = Socket(self.sockets.insert(Entry {
            options: self.sockets[listener.0].options.clone(),
            ..Entry::new(Role::Stream(number))
        }));
        self.apply_options(socket);
        let peer = self.act(number, |connection| connection.adopt(socket));
        self.sockets[socket.0].peer = Some(peer);
        Ok((socket, peer))
    }

    /// TCP gives `InProgress`, and becomes writable when the handshake ends. Further calls give
    /// `Already` until then, and then the outcome; after a failure it can connect anew. UDP
    /// hears only this peer from now on.
    pub fn connect(&mut self, socket: Socket, peer: SocketAddr) -> Result<()> {
        match self.sockets[socket.0].role {
            Role::Stream(number) => {
                let result = self.act(number, Connection::confirm);
                if !matches!(result, Ok(()) | Err(Error::Already | Error::IsConnected)) {
                    self.act(number, Connection::abort);
                    let entry = &mut self.sockets[socket.0];
                    (entry.role, entry.peer) = (Role::Fresh, None);
                }
                return result;
            }
            Role::Listener(..) => return Err(Error::IsConnected),
            _ => {}
        }
        let (port, peer) = self.route(socket, peer)?;
        let entry = &mut self.sockets[socket.0];
        entry.peer = Some(peer);
        if let Role::Fresh = entry.role {
            entry.role = Role::Stream(self.connections.connect(port, peer, socket));
            self.apply_options(socket);
            return Err(Error::InProgress);
        }
        Ok(())
    }

    /// Makes a UDP socket hear every sender again, as `connect` to `AF_UNSPEC` does.
    pub fn disconnect(&mut self, socket: Socket) {
        let entry = &mut self.sockets[socket.0];
        entry
            .peer
            .take_if(|_| matches!(entry.role, Role::Datagrams(_)));
    }

    /// Ends one or both directions of a stream. A listener that is to read no more stops listening.
    pub fn shutdown(&mut self, socket: Socket, how: Shutdown) -> Result<()> {
        let role = &mut self.sockets[socket.0].role;
        match role {
            &mut Role::Stream(number) => self.act(number, |connection| connection.shut_down(how)),
            Role::Listener(..) if how == Shutdown::Write => Ok(()),
            Role::Listener(waiting, _) => {
                let waiting = take(waiting);
                *role = Role::Fresh;
                (waiting.into_iter()).for_each(|number| self.act(number, Connection::abort));
                self.events.push_back(Event::Readable(socket));
                Ok(())
            }
            _ => Err(Error::NotConnected),
        }
    }

    /// A stream closes once all that was written has arrived, or resets if received data is unread
    /// or `SO_LINGER` says so. A listener resets the connections that it has not accepted.
    pub fn close(&mut self, socket: Socket) {
        let entry = self.sockets.remove(socket.0);
        self.release(entry);
        let stale = [Event::Readable(socket), Event::Writable(socket)];
        self.events.retain(|event| !stale.contains(event));
    }

    /// Closes a socket, and resets its connection.
    pub fn abort(&mut self, socket: Socket) {
        let no_time = [1, 0, 0, 0, 0, 0, 0, 0];
        let set = self.set_option(socket, options::SO_LINGER, &no_time);
        set.expect("it is a whole `struct linger`");
        self.close(socket);
    }

    fn release(
        &mut self,
        Entry {
            bound,
            role,
            options,
            ..
        }: Entry,
    ) {
        if let Some(address) = bound {
            self.ports.release(role.protocol(), address);
        }
        match role {
            Role::Stream(number) if options.resets_on_close() => {
                self.act(number, Connection::abort)
            }
            Role::Stream(number) => self.act(number, Connection::release),
            Role::Listener(waiting, _) => {
                (waiting.into_iter()).for_each(|number| self.act(number, Connection::abort));
            }
            _ => {}
        }
    }

    /// Closes every socket, as the end of a process does, and gives a host that goes on closing the
    /// connections. The sockets stay, unconnected, for a front end whose handles outlive the process.
    pub fn hang_up(&mut self) -> Self {
        let open: Vec<_> = self.sockets.iter().map(|(key, _)| key).collect();
        for key in open {
            let entry = replace(&mut self.sockets[key], Entry::new(Role::Fresh));
            self.release(entry);
        }
        let mut orphaned = Self::new(self.address, 0);
        orphaned.take_connections(self);
        orphaned
    }

    /// Takes over from a host that has no sockets.
    pub(crate) fn take_connections(&mut self, other: &mut Self) {
        self.connections.take_from(&mut other.connections);
        self.outbox.append(&mut other.outbox);
    }
}

/// Options.
impl Host {
    /// `setsockopt`.
    pub fn set_option(&mut self, socket: Socket, name: OptionName, value: &[u8]) -> Result<()> {
        self.sockets[socket.0].options.set(name, value)?;
        self.apply_options(socket);
        Ok(())
    }

    /// `getsockopt`.
    pub fn option(&mut self, socket: Socket, name: OptionName) -> Vec<u8> {
        let role = &self.sockets[socket.0].role;
        let number = match (name, role.protocol()) {
            (options::SO_ERROR, _) => self.take_error(socket).map_or(0, Error::errno),
            (options::SO_ACCEPTCONN, _) => matches!(role, Role::Listener(..)).into(),
            (options::SO_TYPE, Protocol::Tcp) => 1,
            (options::SO_TYPE, Protocol::Udp) => 2,
            (options::SO_PROTOCOL, Protocol::Tcp) => options::TCP,
            (options::SO_PROTOCOL, Protocol::Udp) => options::UDP,
            (options::TCP_INFO, _) => {
                let mut info = vec![0; TCP_INFO_BYTES];
                info[0] = self
                    .peer_address(socket)
                    .map_or(TCP_CLOSE, |_| TCP_ESTABLISHED);
                return info;
            }
            _ => return self.options(socket).get(name),
        };
        number.to_le_bytes().to_vec()
    }

    /// What has been set.
    pub fn options(&self, socket: Socket) -> &Options {
        &self.sockets[socket.0].options
    }

    fn apply_options(&mut self, socket: Socket) {
        if let Role::Stream(number) = self.sockets[socket.0].role {
            let patience = self.options(socket).patience();
            self.act(number, |connection| {
                connection.timers.set_patience(patience)
            });
        }
    }
}

/// Reading, writing and asking.
impl Host {
    /// Writes what fits to a stream, or one datagram to `to` or else the connected peer.
    pub fn send(&mut self, socket: Socket, bytes: &[u8], to: Option<SocketAddr>) -> Result<usize> {
        let entry = &self.sockets[socket.0];
        let to = match entry.role {
            Role::Stream(number) => return self.act(number, |connection| connection.write(bytes)),
            Role::Datagrams(_) => to.or(entry.peer).ok_or(Error::DestinationRequired)?,
            _ => return Err(Error::BrokenPipe),
        };
        let kind = if entry.peer == Some(to) {
            DatagramKind::Connected
        } else {
            DatagramKind::Plain
        };
        self.take_error(socket).map_or(Ok(()), Err)?;
        if bytes.len() > DATAGRAM_BYTES_MAX {
            return Err(Error::MessageSize);
        }
        if self.outbox.len() >= DATAGRAMS_UNSENT_MAX {
            return Err(Error::NoBuffers);
        }
        let (from, to) = self.route(socket, to)?;
        let datagram = Datagram {
            from,
            to: to.port(),
            kind,
            bytes: bytes.to_vec(),
        };
        (self.outbox).push_back((to.ip(), Packet(Payload::Udp(datagram))));
        Ok(bytes.len())
    }

    /// Reads from a stream, whose end is a count of zero, or one datagram, cut to the buffer's
    /// length. It gives the sender too. What arrived before an error can still be read.
    #[inline]
    pub fn recv(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<(usize, SocketAddr)> {
        self.read(socket, buffer, true)
    }

    /// Like [`recv`](Self::recv), but leaves what it reads.
    pub fn peek(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<(usize, SocketAddr)> {
        self.read(socket, buffer, false)
    }

    /// `FIONREAD`: the bytes that wait in a stream, or the length of the next datagram.
    #[inline]
    pub fn unread(&self, socket: Socket) -> usize {
        match &self.sockets[socket.0].role {
            Role::Stream(number) => self.connections.get(*number).unread(),
            Role::Datagrams(queue) => queue.front().map_or(0, |(_, bytes)| bytes.len()),
            _ => 0,
        }
    }

    /// Its level, where an [`Event`] is an edge.
    pub fn readiness(&self, socket: Socket) -> Readiness {
        let (is_readable, is_writable, is_hung_up) = match &self.sockets[socket.0].role {
            Role::Stream(number) => return self.connections.get(*number).readiness(),
            Role::Fresh => (false, true, true),
            Role::Listener(waiting, _) => (!waiting.is_empty(), false, false),
            Role::Datagrams(queue) => (!queue.is_empty(), true, false),
        };
        Readiness {
            is_readable,
            is_writable,
            is_hung_up,
            has_error: self.sockets[socket.0].is_refused,
            ..Readiness::default()
        }
    }

    /// `SO_ERROR`: the error that no call has returned yet.
    pub fn take_error(&mut self, socket: Socket) -> Option<Error> {
        match self.sockets[socket.0].role {
            Role::Stream(number) => self.act(number, Connection::take_error),
            _ => take(&mut self.sockets[socket.0].is_refused).then_some(Error::ConnectionRefused),
        }
    }

    /// The address that it is bound to, or that its peer sees once it has one.
    pub fn local_address(&self, socket: Socket) -> SocketAddr {
        let entry = &self.sockets[socket.0];
        let mut local = entry.bound.unwrap_or(UNBOUND);
        if let Role::Stream(number) = entry.role {
            local.set_port(self.connections.get(number).local.port);
        }
        match entry.peer.map(|peer| peer.ip()) {
            Some(peer) if peer.is_loopback() => local.set_ip(peer),
            Some(_) => local.set_ip(self.address),
            None => {}
        }
        local
    }

    /// The address that it is connected to, which it is not during a handshake or after an error.
    pub fn peer_address(&self, socket: Socket) -> Result<SocketAddr> {
        let entry = &self.sockets[socket.0];
        match entry.role {
            Role::Stream(number) if !self.connections.get(number).is_open() => None,
            _ => entry.peer,
        }
        .ok_or(Error::NotConnected)
    }
}

impl Host {
    #[inline]
    fn act<T>(&mut self, number: u64, action: impl FnOnce(&mut Connection) -> T) -> T {
        self.connections.act(number, &mut self.events, action)
    }

    fn ensure_bound(&mut self, socket: Socket) -> Result<SocketAddr> {
        match self.sockets[socket.0].bound {
            Some(address) => Ok(address),
            None => (self.bind(socket, UNBOUND)).map(|()| self.local_address(socket)),
        }
    }

    /// The port from which `socket` reaches `peer`, and the peer, with this host for "unspecified".
    fn route(&mut self, socket: Socket, mut peer: SocketAddr) -> Result<(u16, SocketAddr)> {
        if peer.ip().is_unspecified() {
            peer.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let local = self.ensure_bound(socket)?;
        if local.ip().is_loopback() && !peer.ip().is_loopback() {
            return Err(Error::Invalid);
        }
        Ok((local.port(), peer))
    }

    #[inline]
    fn read(
        &mut self,
        socket: Socket,
        buffer: &mut [u8],
        consumes: bool,
    ) -> Result<(usize, SocketAddr)> {
        let Entry {
            peer,
            role,
            is_refused,
            ..
        } = &mut self.sockets[socket.0];
        match (role, *peer) {
            _ if take(is_refused) => Err(Error::ConnectionRefused),
            (&mut Role::Stream(number), Some(peer)) => {
                let count = self.act(number, |connection| connection.read(buffer, consumes))?;
                Ok((count, peer))
            }
            (Role::Datagrams(queue), _) => {
                let (sender, bytes) = queue.front().ok_or(Error::WouldBlock)?;
                let count = bytes.as_slice().read(buffer).expect("a slice can be read");
                let sender = *sender;
                queue.pop_front_if(|_| consumes);
                Ok((count, sender))
            }
            _ => Err(Error::NotConnected),
        }
    }
}

impl Entry {
    fn new(role: Role) -> Self {
        Self {
            bound: None,
            peer: None,
            role,
            options: Options::default(),
            is_refused: false,
        }
    }
}

impl Role {
    fn protocol(&self) -> Protocol {
        match self {
            Self::Datagrams(_) => Protocol::Udp,
            _ => Protocol::Tcp,
        }
    }
}
