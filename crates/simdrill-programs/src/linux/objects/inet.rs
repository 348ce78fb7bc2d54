//! TCP and UDP sockets, which are the host's.

use std::cell::{RefCell, RefMut};
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use simdrill_host::{Error, Event, Host, Names, Protocol, Socket};

use super::readiness::Readiness;

/// The network of one incarnation.
pub(crate) struct Network {
    pub(crate) host: RefCell<Host>,
    pub(crate) names: Rc<Names>,
    pub(crate) address: Ipv4Addr,
    /// By a socket's index.
    edges: RefCell<Vec<u64>>,
}

pub(crate) struct InetSocket {
    network: Rc<Network>,
    pub(crate) id: Socket,
    pub(crate) protocol: Protocol,
}

impl Network {
    pub(crate) fn new(host: Host, names: Rc<Names>, address: Ipv4Addr) -> Rc<Self> {
        Rc::new(Self {
            host: RefCell::new(host),
            names,
            address,
            edges: RefCell::default(),
        })
    }

    /// Whether any socket has news.
    pub(crate) fn take_events(&self) -> bool {
        let mut has_news = false;
        while let Some(Event::Readable(id) | Event::Writable(id)) =
            self.host.borrow_mut().poll_event()
        {
            self.edges.borrow_mut()[id.index()] += 1;
            has_news = true;
        }
        has_news
    }
}

impl InetSocket {
    pub(crate) fn new(network: &Rc<Network>, id: Socket, protocol: Protocol) -> Self {
        let mut edges = network.edges.borrow_mut();
        let count = edges.len().max(id.index() + 1);
        edges.resize(count, 0);
        Self {
            network: network.clone(),
            id,
            protocol,
        }
    }

    pub(crate) fn host(&self) -> RefMut<'_, Host> {
        self.network.host.borrow_mut()
    }

    /// Up to `count` bytes of a stream, or a whole datagram with its sender.
    pub(crate) fn receive(
        &self,
        count: usize,
        peeks: bool,
    ) -> Result<(Vec<u8>, Option<SocketAddr>), Error> {
        let is_stream = self.protocol == Protocol::Tcp;
        let mut host = self.host();
        let unread = host.unread(self.id);
        let mut bytes = vec![
            0;
            if is_stream {
                count.min(unread.max(1))
            } else {
                unread
            }
        ];
        let read = if peeks { Host::peek } else { Host::recv };
        let (length, sender) = read(&mut host, self.id, &mut bytes)?;
        bytes.truncate(length);
        Ok((bytes, (!is_stream).then_some(sender)))
    }

    pub(crate) fn readiness(&self) -> Readiness {
        Readiness {
            events: self.host().readiness(self.id).bits(),
            edge: self.network.edges.borrow()[self.id.index()],
        }
    }
}

impl Drop for InetSocket {
    fn drop(&mut self) {
        self.host().close(self.id)
    }
}
