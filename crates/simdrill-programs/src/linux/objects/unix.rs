//! Unix sockets, which stay inside a node.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use libc::{EPOLLHUP, EPOLLIN, EPOLLOUT, EPOLLRDHUP, SOCK_DGRAM, SOCK_STREAM};
use nix::errno::Errno;

use super::channel::{Channel, Message};
use super::readiness::{Readiness, when};

/// Linux's default.
const BUFFER_BYTES: usize = 212_992;

pub(crate) struct UnixSocket {
    /// `SOCK_STREAM`, `SOCK_DGRAM` or `SOCK_SEQPACKET`.
    pub(crate) kind: i32,
    /// The process that made it, which its peer can ask for.
    process: i32,
    /// Its `sockaddr_un`, which is only the family if it is not bound.
    pub(crate) address: RefCell<Vec<u8>>,
    pub(crate) incoming: Rc<Channel>,
    pub(crate) peer: RefCell<Option<Peer>>,
    /// The connections that wait to be accepted, if it listens.
    backlog: RefCell<Option<VecDeque<Rc<UnixSocket>>>>,
    connections: Cell<u64>,
}

#[derive(Clone)]
pub(crate) struct Peer {
    outgoing: Rc<Channel>,
    pub(crate) address: Vec<u8>,
    pub(crate) process: i32,
}

impl UnixSocket {
    pub(crate) fn new(kind: i32, process: i32) -> Rc<Self> {
        Rc::new(Self {
            kind,
            process,
            address: RefCell::new((libc::AF_UNIX as u16).to_le_bytes().into()),
            incoming: Channel::open(BUFFER_BYTES),
            peer: RefCell::default(),
            backlog: RefCell::default(),
            connections: Cell::new(0),
        })
    }

    pub(crate) fn join(&self, other: &Self) {
        self.peer.replace(Some(other.as_peer()));
        other.peer.replace(Some(self.as_peer()));
    }

    pub(crate) fn is_bound(&self) -> bool {
        self.address.borrow().len() > 2
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.backlog.borrow().is_some()
    }

    pub(crate) fn listen(&self) -> Result<(), Errno> {
        if self.kind == SOCK_DGRAM {
            return Err(Errno::EOPNOTSUPP);
        }
        if !self.is_bound() || self.peer.borrow().is_some() {
            return Err(Errno::EINVAL);
        }
        self.backlog.borrow_mut().get_or_insert_default();
        Ok(())
    }

    pub(crate) fn accept(&self) -> Result<Rc<Self>, Errno> {
        self.backlog
            .borrow_mut()
            .as_mut()
            .ok_or(Errno::EINVAL)?
            .pop_front()
            .ok_or(Errno::EAGAIN)
    }

    pub(crate) fn connect(&self, target: &Self) -> Result<(), Errno> {
        if self.kind != target.kind {
            return Err(Errno::EPROTOTYPE);
        }
        if self.kind == SOCK_DGRAM {
            self.peer.replace(Some(target.as_peer()));
            return Ok(());
        }
        if self.peer.borrow().is_some() {
            return Err(Errno::EISCONN);
        }
        let mut backlog = target.backlog.borrow_mut();
        let backlog = backlog.as_mut().ok_or(Errno::ECONNREFUSED)?;
        let accepted = Self::new(self.kind, target.process);
        accepted.address.replace(target.address.borrow().clone());
        self.join(&accepted);
        backlog.push_back(accepted);
        target.connections.update(|count| count + 1);
        Ok(())
    }

    /// Only a datagram may have a `target`.
    pub(crate) fn send(&self, mut message: Message, target: Option<&Self>) -> Result<usize, Errno> {
        let peer = self.peer.borrow();
        let outgoing = target
            .map(|target| &target.incoming)
            .or(peer.as_ref().map(|peer| &peer.outgoing));
        let outgoing = outgoing.ok_or(Errno::ENOTCONN)?;
        match self.kind {
            SOCK_STREAM if message.bytes.is_empty() => Ok(0),
            SOCK_STREAM => outgoing.send(message, 0),
            _ if message.bytes.len() > BUFFER_BYTES => Err(Errno::EMSGSIZE),
            SOCK_DGRAM if outgoing.readers.get() == 0 => Err(Errno::ECONNREFUSED),
            _ => {
                if self.is_bound() {
                    message.sender.clone_from(&self.address.borrow());
                }
                outgoing.send(message, BUFFER_BYTES)
            }
        }
    }

    /// A message that is not from a stream may be longer than `count`.
    pub(crate) fn receive(&self, count: usize, peeks: bool) -> Result<Message, Errno> {
        match self.kind {
            SOCK_STREAM if self.peer.borrow().is_none() => Err(Errno::EINVAL),
            SOCK_STREAM => self.incoming.receive_stream(count, peeks),
            _ => self.incoming.receive_whole(peeks),
        }
    }

    pub(crate) fn shut_down(&self, reads: bool, writes: bool) {
        if reads {
            self.incoming.set_ends(0, 0);
        }
        if let Some(peer) = self
            .peer
            .borrow()
            .as_ref()
            .filter(|_| writes && self.kind != SOCK_DGRAM)
        {
            peer.outgoing.set_ends(0, 0);
        }
    }

    pub(crate) fn readiness(&self) -> Readiness {
        if let Some(backlog) = &*self.backlog.borrow() {
            return Readiness {
                events: when(!backlog.is_empty(), EPOLLIN),
                edge: self.connections.get(),
            };
        }
        let peer = self.peer.borrow();
        let outgoing = peer.as_ref().map(|peer| &peer.outgoing);
        let is_read_closed = self.incoming.writers.get() == 0;
        let is_write_closed = outgoing.is_some_and(|outgoing| outgoing.readers.get() == 0);
        let has_room = outgoing.is_none_or(|outgoing| outgoing.queued_bytes() <= BUFFER_BYTES / 4);
        let is_unconnected = outgoing.is_none() && self.kind != SOCK_DGRAM;
        Readiness {
            events: when(!self.incoming.is_empty(), EPOLLIN)
                | when(is_read_closed, EPOLLIN | EPOLLRDHUP)
                | when(has_room || is_write_closed, EPOLLOUT)
                | when(
                    is_read_closed && is_write_closed || is_unconnected,
                    EPOLLHUP,
                ),
            edge: self.incoming.arrivals.get()
                + outgoing.map_or(0, |outgoing| outgoing.departures.get()),
        }
    }

    fn as_peer(&self) -> Peer {
        Peer {
            outgoing: self.incoming.clone(),
            address: self.address.borrow().clone(),
            process: self.process,
        }
    }
}

impl Drop for UnixSocket {
    fn drop(&mut self) {
        self.shut_down(true, true);
        self.incoming.discard();
    }
}
