//! The sockets of one incarnation of a node. No call waits, and none sends: packets wait for
//! `poll_transmit`, so that an answer can carry the acknowledgement of its question.

use std::collections::VecDeque;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};
use std::time::Duration;

use slab::Slab;

use crate::connection::Connection;
use crate::error::{Discard, Error, Result};
use crate::packet::{Datagram, Outbox, Packet, Payload, Segment};
use crate::ports::Ports;
use crate::socket::{Event, Protocol, Readiness, Socket};
use crate::tcp::{Connections, Written};

const UNBOUND: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
const DATAGRAM_BYTES_MAX: usize = 65_507;
/// Further datagrams are dropped until the application has read some.
const DATAGRAMS_QUEUED_MAX: usize = 1_024;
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
}

enum Role {
    /// A TCP socket that neither listens nor connects yet.
    Fresh,
    /// With the connections that wait to be accepted.
    Listener(VecDeque<u64>),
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
        self.add(match protocol {
            Protocol::Tcp => Role::Fresh,
            Protocol::Udp => Role::Datagrams(VecDeque::new()),
        })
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

    /// The backlog has no limit.
    pub fn listen(&mut self, socket: Socket) -> Result<()> {
        match self.sockets[socket.0].role {
            Role::Fresh => {
                self.ensure_bound(socket)?;
                self.sockets[socket.0].role = Role::Listener(VecDeque::new());
                Ok(())
            }
            Role::Listener(_) => Ok(()),
            Role::Stream(_) => Err(Error::Invalid),
            Role::Datagrams(_) => Err(Error::NotSupported),
        }
    }

    /// The next connection, with its peer's address.
    pub fn accept(&mut self, listener: Socket) -> Result<(Socket, SocketAddr)> {
        let number = match &mut self.sockets[listener.0].role {
            Role::Listener(waiting) => waiting.pop_front().ok_or(Error::WouldBlock)?,
            Role::Datagrams(_) => return Err(Error::NotSupported),
            _ => return Err(Error::Invalid),
        };
        let socket = self.add(Role::Stream(number));
        let peer = self.act(number, |connection| connection.adopt(socket));
        self.sockets[socket.0].peer = Some(peer);
        Ok((socket, peer))
    }

    /// TCP gives `InProgress`, and becomes writable when the handshake ends. Further calls give
    /// `Already` until then, and the outcome afterwards. UDP hears only this peer from now on.
    pub fn connect(&mut self, socket: Socket, peer: SocketAddr) -> Result<()> {
        match self.sockets[socket.0].role {
            Role::Stream(number) => return self.act(number, Connection::confirm),
            Role::Listener(_) => return Err(Error::IsConnected),
            _ => {}
        }
        let (port, peer) = self.route(socket, peer)?;
        let entry = &mut self.sockets[socket.0];
        entry.peer = Some(peer);
        if let Role::Fresh = entry.role {
            entry.role = Role::Stream(self.connections.connect(port, peer, socket));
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
            Role::Listener(_) if how == Shutdown::Write => Ok(()),
            Role::Listener(waiting) => {
                let waiting = std::mem::take(waiting);
                *role = Role::Fresh;
                (waiting.into_iter()).for_each(|number| self.act(number, Connection::abort));
                self.events.push_back(Event::Readable(socket));
                Ok(())
            }
            _ => Err(Error::NotConnected),
        }
    }

    /// A stream closes once all that was written has arrived, or resets if received data is unread.
    /// A listener resets the connections that it has not accepted.
    pub fn close(&mut self, socket: Socket) {
        let Entry { bound, role, .. } = self.sockets.remove(socket.0);
        if let Some(address) = bound {
            self.ports.release(role.protocol(), address);
        }
        match role {
            Role::Stream(number) => self.act(number, Connection::release),
            Role::Listener(waiting) => {
                (waiting.into_iter()).for_each(|number| self.act(number, Connection::abort));
            }
            _ => {}
        }
        let stale = [Event::Readable(socket), Event::Writable(socket)];
        self.events.retain(|event| !stale.contains(event));
    }

    /// Closes with a reset, as under `SO_LINGER` with no time.
    pub fn abort(&mut self, socket: Socket) {
        if let Role::Stream(number) = self.sockets[socket.0].role {
            self.act(number, Connection::abort);
        }
        self.close(socket);
    }

    /// Ends every connection as a killed process does, within the next transmits. The sockets stay
    /// open, for a front end whose handles outlive the process.
    pub fn hang_up(&mut self) {
        self.connections.hang_up();
    }

    /// Hangs up, and closes every socket.
    pub fn close_all(&mut self) {
        self.hang_up();
        let open: Vec<_> = self.sockets.iter().map(|(key, _)| Socket(key)).collect();
        open.into_iter().for_each(|socket| self.close(socket));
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
            Role::Listener(waiting) => (!waiting.is_empty(), false, false),
            Role::Datagrams(queue) => (!queue.is_empty(), true, false),
        };
        Readiness {
            is_readable,
            is_writable,
            is_hung_up,
            ..Readiness::default()
        }
    }

    /// `SO_ERROR`: the error that no call has returned yet.
    pub fn take_error(&mut self, socket: Socket) -> Option<Error> {
        match self.sockets[socket.0].role {
            Role::Stream(number) => self.act(number, Connection::take_error),
            _ => None,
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

/// The network's side.
impl Host {
    /// Takes a packet from the host at `sender`. Only a datagram can be discarded without an answer.
    pub fn receive(
        &mut self,
        now: Duration,
        sender: IpAddr,
        packet: Packet,
    ) -> std::result::Result<(), Discard> {
        let Datagram { from, to, bytes } = match packet.0 {
            Payload::Udp(datagram) => datagram,
            Payload::Tcp(segment) => {
                self.receive_segment(now, sender, segment);
                return Ok(());
            }
        };
        let socket = self.ports.holder(Protocol::Udp, to, sender);
        let (socket, sender) = (socket.ok_or(Discard::PortClosed)?, (sender, from).into());
        let Entry { peer, role, .. } = &mut self.sockets[socket.0];
        match role {
            _ if peer.is_some_and(|peer| peer != sender) => Err(Discard::OtherPeer),
            Role::Datagrams(queue) if queue.len() < DATAGRAMS_QUEUED_MAX => {
                queue.push_back((sender, bytes));
                self.events.push_back(Event::Readable(socket));
                Ok(())
            }
            _ => Err(Discard::SocketFull),
        }
    }

    /// The next packet that is due at `now`, with its destination. Timers fire here, so it may cause
    /// events. A packet for a [local](Self::is_local) address goes back in as if from that address.
    #[inline]
    pub fn poll_transmit(&mut self, now: Duration) -> Option<(IpAddr, Packet)> {
        if self.outbox.is_empty() {
            (self.connections).transmit(now, &mut self.outbox, &mut self.events);
        }
        self.outbox.pop_front()
    }

    /// When to poll for transmits again, once there are none. An idle host has no timer.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.connections.deadline
    }

    /// The oldest event. Any call may cause some, and they pile up until they are taken.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Marks all that has been written so far.
    pub fn written(&self) -> Written {
        self.connections.written()
    }

    /// Whether it is still trying to deliver any of that.
    pub fn owes(&self, written: &Written) -> bool {
        self.connections.owes(written)
    }

    /// Whether the address is loopback or this host's own.
    pub fn is_local(&self, address: IpAddr) -> bool {
        address.is_loopback() || address == self.address
    }
}

impl Host {
    fn add(&mut self, role: Role) -> Socket {
        Socket(self.sockets.insert(Entry {
            bound: None,
            peer: None,
            role,
        }))
    }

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

    fn read(
        &mut self,
        socket: Socket,
        buffer: &mut [u8],
        consumes: bool,
    ) -> Result<(usize, SocketAddr)> {
        let Entry { peer, role, .. } = &mut self.sockets[socket.0];
        match (role, *peer) {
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

    fn receive_segment(&mut self, now: Duration, sender: IpAddr, segment: Segment) {
        let port = segment.to.port;
        let listener = || {
            let socket = self.ports.holder(Protocol::Tcp, port, sender);
            socket.filter(|socket| matches!(self.sockets[socket.0].role, Role::Listener(_)))
        };
        let Some(number) = (self.connections).addressee(sender, &segment, || listener().is_some())
        else {
            self.outbox
                .extend(segment.reset().map(|reset| (sender, reset)));
            return;
        };
        let receive = |connection: &mut Connection| connection.receive(now, segment);
        if !self.connections.act(number, &mut self.events, receive) {
            return;
        }
        match listener().map(|socket| (socket, &mut self.sockets[socket.0].role)) {
            Some((socket, Role::Listener(waiting))) => {
                waiting.push_back(number);
                self.events.push_back(Event::Readable(socket));
            }
            _ => self.act(number, Connection::abort),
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
