//! Carries packets between a host and the simulated network, as the methods `Tcp` and `Udp`.
//!
//! Packets for the node itself never reach the network, so they take no time and meet no fault.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use simdrill::{Inbox, Node, Request, driver};

use crate::error::Discard;
use crate::host::Host;
use crate::names::Names;
use crate::packet::{Datagram, Packet, Payload, Segment};

/// The network card of one incarnation of a node, for its `NodeDriver`.
pub struct Interface {
    node: Node,
    names: Rc<Names>,
    /// By where the simulator keeps each name, which is quicker than comparing names.
    senders: BTreeMap<*const u8, (Rc<str>, IpAddr)>,
    segments: Inbox<Segment>,
    datagrams: Inbox<Datagram>,
    looped: VecDeque<(IpAddr, Packet)>,
}

impl Interface {
    /// Starts to take the packets of a node that is in `names`, and makes its host.
    pub fn new(node: &Node, names: &Rc<Names>) -> (Self, Host) {
        let interface = Self {
            node: node.clone(),
            names: names.clone(),
            senders: BTreeMap::new(),
            segments: node.inbox(),
            datagrams: node.inbox(),
            looped: VecDeque::new(),
        };
        let host = Host::new(address_of(names, node.name()), node.incarnation());
        (interface, host)
    }

    /// Hands the host all that has arrived. `context` is woken when more does.
    pub fn receive(&mut self, host: &mut Host, now: Duration, context: &mut Context<'_>) {
        while let Some((sender, packet)) = self.looped.pop_front() {
            self.hand_over(host, now, sender, packet);
        }
        while let Poll::Ready((sender, segment)) = poll_inbox(&mut self.segments, context) {
            let packet = Packet(Payload::Tcp(segment));
            let sender = self.sender(sender);
            self.hand_over(host, now, sender, packet);
        }
        while let Poll::Ready((sender, datagram)) = poll_inbox(&mut self.datagrams, context) {
            let (packet, sender) = (Packet(Payload::Udp(datagram)), self.sender(sender));
            let ports = packet.ports();
            match host.receive(now, sender, packet) {
                Ok(()) => {}
                Err(Discard::PortClosed) => driver::note_closed_port(&self.datagrams),
                Err(why) => self.log_loss(sender, ports, why),
            }
        }
    }

    /// Sends all that is due; call it again by [`Host::poll_timeout`]. `context` is woken if the
    /// host has sent itself something. Packets for an address that no node has are dropped, and the
    /// first such address is returned.
    pub fn transmit(
        &mut self,
        host: &mut Host,
        now: Duration,
        context: &Context<'_>,
    ) -> Option<IpAddr> {
        let mut unknown = None;
        while let Some((to, packet)) = host.poll_transmit(now) {
            if host.is_local(to) {
                self.looped.push_back((to, packet));
                continue;
            }
            match (self.names.name(to), packet.0) {
                (Some(name), Payload::Tcp(segment)) => self.node.send(&name, &segment),
                (Some(name), Payload::Udp(datagram)) => self.node.send(&name, &datagram),
                (None, _) => unknown = unknown.or(Some(to)),
            }
        }
        if !self.looped.is_empty() {
            context.waker().wake_by_ref();
        }
        unknown
    }

    /// Whether packets that the host has sent itself wait for the next `receive`.
    pub fn has_looped(&self) -> bool {
        !self.looped.is_empty()
    }

    fn hand_over(&self, host: &mut Host, now: Duration, sender: IpAddr, packet: Packet) {
        let ports = packet.ports();
        if let Err(why) = host.receive(now, sender, packet) {
            self.log_loss(sender, ports, why);
        }
    }

    fn log_loss(&self, sender: IpAddr, (from, to): (u16, u16), why: Discard) {
        (self.node).log(format_args!("udp {from}>{to} from {sender} is lost, {why}"));
    }

    fn sender(&mut self, name: Rc<str>) -> IpAddr {
        let look_up = || (name.clone(), address_of(&self.names, &name));
        self.senders.entry(name.as_ptr()).or_insert_with(look_up).1
    }
}

impl Request for Segment {
    const NAME: &str = "Tcp";
    type Reply = ();
}

impl Request for Datagram {
    const NAME: &str = "Udp";
    type Reply = ();
}

fn poll_inbox<M: Request>(inbox: &mut Inbox<M>, context: &mut Context<'_>) -> Poll<(Rc<str>, M)> {
    pin!(inbox.recv()).poll(context)
}

fn address_of(names: &Names, name: &str) -> IpAddr {
    let address = names.address(name);
    address.expect("only nodes with a host use the methods Tcp and Udp")
}
