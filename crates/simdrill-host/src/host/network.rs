//! The network's side of a host: packets in and out, timers and events.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::{Entry, Host, Role};
use crate::connection::Connection;
use crate::error::Discard;
use crate::packet::{Datagram, DatagramKind, Packet, Payload, Segment};
use crate::socket::{Event, Protocol};
use crate::tcp::Written;

/// Further datagrams are dropped until the application has read some.
const DATAGRAMS_QUEUED_MAX: usize = 1_024;

impl Host {
    /// Takes a packet from the host at `sender`. Only a datagram can be discarded.
    pub fn receive(
        &mut self,
        now: Duration,
        sender: IpAddr,
        packet: Packet,
    ) -> Result<(), Discard> {
        match packet.0 {
            Payload::Udp(datagram) => self.receive_datagram(sender, datagram),
            Payload::Tcp(segment) => {
                self.receive_segment(now, sender, segment);
                Ok(())
            }
        }
    }

    /// The next packet that is due at `now`, with its destination. Timers fire here, so it may cause
    /// events. A packet for a [local](Self::is_local) address goes back in as if from that address.
    #[inline]
    pub fn poll_transmit(&mut self, now: Duration) -> Option<(IpAddr, Packet)> {
        if self.outbox.is_empty() && self.connections.is_due(now) {
            (self.connections).transmit(now, &mut self.outbox, &mut self.events);
        }
        self.outbox.pop_front()
    }

    /// When to poll for transmits again, once there are none. An idle host has no timer.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.connections.deadline()
    }

    /// The oldest event. Any call may cause some, and they pile up until they are taken.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Whether the address is loopback or this host's own.
    #[inline]
    pub fn is_local(&self, address: IpAddr) -> bool {
        address.is_loopback() || address == self.address
    }

    /// The peer and the port of each handshake that has ended with no answer since the last call.
    pub(crate) fn take_unanswered(&mut self) -> Vec<(IpAddr, u16)> {
        std::mem::take(self.connections.unanswered.get_or_insert_default())
    }

    /// Marks all that has been written so far.
    pub(crate) fn written(&self) -> Written {
        self.connections.written()
    }

    /// How much of that it is still trying to deliver.
    pub(crate) fn owed(&self, written: &Written) -> u64 {
        self.connections.owed(written)
    }

    /// Has every stream that is backing off try again at once. False if there is none.
    pub(crate) fn hurry(&mut self) -> bool {
        let hurry = |connection: &mut Connection| connection.is_open() && connection.timers.hurry();
        self.connections.act_on_some(&mut self.events, hurry)
    }

    /// Acts as if these peers had reset their connections. Gives the port and the peer of each.
    pub fn reset(&mut self, is_meant: impl Fn(IpAddr) -> bool) -> Vec<(u16, SocketAddr)> {
        let mut all = Vec::new();
        self.connections
            .act_on_some(&mut self.events, |connection| {
                let is_reset = connection.is_in_use() && is_meant(connection.host);
                if is_reset {
                    connection.take_reset();
                    all.push((
                        connection.local.port,
                        (connection.host, connection.remote.port).into(),
                    ));
                }
                is_reset
            });
        all
    }

    fn receive_datagram(&mut self, host: IpAddr, datagram: Datagram) -> Result<(), Discard> {
        let Datagram {
            from,
            to,
            kind,
            bytes,
        } = datagram;
        let (sender, socket) = (
            (host, from).into(),
            self.ports.holder(Protocol::Udp, to, host),
        );
        let why = match socket.map(|socket| (socket, &mut self.sockets[socket.0])) {
            Some((socket, entry))
                if kind == DatagramKind::Refusal && entry.peer == Some(sender) =>
            {
                entry.is_refused = true;
                self.events.push_back(Event::Readable(socket));
                return Ok(());
            }
            _ if kind == DatagramKind::Refusal => return Ok(()),
            None => Discard::PortClosed,
            Some((_, entry)) if entry.peer.is_some_and(|peer| peer != sender) => Discard::OtherPeer,
            Some((
                socket,
                Entry {
                    role: Role::Datagrams(queue),
                    ..
                },
            )) if queue.len() < DATAGRAMS_QUEUED_MAX => {
                queue.push_back((sender, bytes));
                self.events.push_back(Event::Readable(socket));
                return Ok(());
            }
            Some(_) => return Err(Discard::SocketFull),
        };
        if kind == DatagramKind::Connected {
            let refusal = Datagram {
                from: to,
                to: from,
                kind: DatagramKind::Refusal,
                bytes: Vec::new(),
            };
            self.outbox.push_back((host, Packet(Payload::Udp(refusal))));
        }
        Err(why)
    }

    fn receive_segment(&mut self, now: Duration, sender: IpAddr, segment: Segment) {
        let holder = (self.connections.would_admit(&segment))
            .then(|| self.ports.holder(Protocol::Tcp, segment.to.port, sender));
        let listener = match holder
            .flatten()
            .map(|socket| (socket, &mut self.sockets[socket.0].role))
        {
            Some((_, Role::Listener(waiting, backlog))) if waiting.len() > *backlog => return,
            Some((socket, Role::Listener(waiting, _))) => Some((socket, waiting)),
            _ => None,
        };
        let Some(number) = (self.connections).addressee(sender, &segment, listener.is_some())
        else {
            return (self.outbox).extend(segment.reset().map(|reset| (sender, reset)));
        };
        let receive = |connection: &mut Connection| connection.receive(now, segment);
        match (
            self.connections.act(number, &mut self.events, receive),
            listener,
        ) {
            (false, _) => {}
            (true, Some((socket, waiting))) => {
                waiting.push_back(number);
                self.events.push_back(Event::Readable(socket));
            }
            (true, None) => self.act(number, Connection::abort),
        }
    }
}
