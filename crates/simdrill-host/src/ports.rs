//! Which socket holds each port of one host.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use crate::error::{Error, Result};
use crate::packet::EPHEMERAL;
use crate::socket::{Protocol, Socket};

/// Each boot starts this many ports on, since a peer may still hold the last one's connections.
const PORTS_A_BOOT: usize = 5_003;

pub(crate) struct Ports {
    holders: BTreeMap<(Protocol, u16, Scope), Socket>,
    next: u16,
}

/// Whom a bound port hears.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    All,
    Loopback,
    Network,
    /// `::1`, whose port can be bound beside any other.
    Loopback6,
}

impl Ports {
    pub(crate) fn new(incarnation: u32) -> Self {
        let skipped = incarnation as usize % EPHEMERAL.len() * PORTS_A_BOOT % EPHEMERAL.len();
        Self {
            holders: BTreeMap::new(),
            next: EPHEMERAL.start() + skipped as u16,
        }
    }

    /// Gives `socket` the address, with a free port in place of port zero.
    pub(crate) fn claim(
        &mut self,
        protocol: Protocol,
        mut address: SocketAddr,
        socket: Socket,
    ) -> Result<SocketAddr> {
        let scope = Scope::of(address.ip());
        let is_taken = |port, scope| {
            let all = (protocol, port, Scope::All)..=(protocol, port, Scope::Loopback6);
            let mut held = self.holders.range(all).map(|((.., held), _)| *held);
            held.any(|held| held.clashes(scope))
        };
        if address.port() == 0 {
            let free = EPHEMERAL.into_iter().find_map(|_| {
                let port = self.next;
                self.next = port.checked_add(1).unwrap_or(*EPHEMERAL.start());
                (!is_taken(port, Scope::All) && !is_taken(port, Scope::Loopback6)).then_some(port)
            });
            address.set_port(free.ok_or(Error::AddressInUse)?);
        } else if is_taken(address.port(), scope) {
            return Err(Error::AddressInUse);
        }
        (self.holders).insert((protocol, address.port(), scope), socket);
        Ok(address)
    }

    pub(crate) fn release(&mut self, protocol: Protocol, address: SocketAddr) {
        (self.holders).remove(&(protocol, address.port(), Scope::of(address.ip())));
    }

    /// The socket that hears `sender` on this port.
    pub(crate) fn holder(&self, protocol: Protocol, port: u16, sender: IpAddr) -> Option<Socket> {
        let holder = |scope| self.holders.get(&(protocol, port, scope)).copied();
        // `localhost` resolves to one address, where a real client would try both.
        let other = || {
            (holder(Scope::Loopback).or(holder(Scope::Loopback6))).filter(|_| sender.is_loopback())
        };
        holder(Scope::of(sender))
            .or_else(|| holder(Scope::All))
            .or_else(other)
    }
}

impl Scope {
    fn clashes(self, other: Self) -> bool {
        let both = [self, other];
        self == other || both.contains(&Self::All) && !both.contains(&Self::Loopback6)
    }

    fn of(address: IpAddr) -> Self {
        match address {
            _ if address.is_unspecified() => Self::All,
            IpAddr::V6(_) if address.is_loopback() => Self::Loopback6,
            _ if address.is_loopback() => Self::Loopback,
            _ => Self::Network,
        }
    }
}
