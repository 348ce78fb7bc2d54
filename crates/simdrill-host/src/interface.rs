//! Carries packets between a host and the simulated network, as the methods `Tcp` and `Udp`.
//!
//! Packets for the node itself never reach the network, so they take no time and meet no fault.
//! A host is part of a kernel, so the interface runs it while the process is paused or killed.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::net::IpAddr;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use simdrill::driver::{self, Machine};
use simdrill::{Inbox, Node, Request, secs};

use crate::detour::{Detour, Diverted};
use crate::error::Discard;
use crate::host::Host;
use crate::names::Names;
use crate::packet::{Datagram, Packet, Payload, Segment};
use crate::tcp::Written;

/// How long the end of a run waits for more of a client's bytes to arrive: six tries.
const LINGER: Duration = secs(12);

/// The network card of one incarnation of a node, for its `NodeDriver`.
pub struct Interface {
    node: Node,
    names: Rc<Names>,
    /// In order of where the simulator keeps each name, which is quicker than comparing names.
    senders: RefCell<Vec<(Rc<str>, IpAddr)>>,
    segments: RefCell<Inbox<Segment>>,
    datagrams: RefCell<Inbox<Datagram>>,
    looped: RefCell<VecDeque<(IpAddr, Packet)>>,
    detour: Option<Rc<Detour>>,
    driver: RefCell<Waker>,
    loan: OnceCell<Loan>,
    /// What a kill has left of the host.
    orphaned: RefCell<Option<Host>>,
    parting: RefCell<Option<Parting>>,
}

type Loan = Box<dyn Fn(&mut dyn FnMut(&mut Host))>;

/// What a client had written when the run began to end, while some of it has yet to arrive.
struct Parting {
    written: Written,
    owed: u64,
    given_up_at: Duration,
}

impl Interface {
    /// Starts to take the packets of a node that is in `names`, and makes its host. That goes on
    /// closing the connections of an incarnation that was killed.
    pub fn new(node: &Node, names: &Rc<Names>) -> (Rc<Self>, Host) {
        let interface = Rc::new(Self {
            node: node.clone(),
            names: names.clone(),
            senders: RefCell::default(),
            segments: node.inbox().into(),
            datagrams: node.inbox().into(),
            looped: RefCell::default(),
            detour: names.detour(node.name()),
            driver: Waker::noop().clone().into(),
            loan: OnceCell::new(),
            orphaned: RefCell::new(None),
            parting: RefCell::new(None),
        });
        let mut host = Host::new(address_of(names, node.name()), node.incarnation());
        let earlier = driver::attach_machine(node, interface.clone());
        let earlier = earlier.and_then(|machine| (machine as Rc<dyn Any>).downcast::<Self>().ok());
        if let Some(mut orphaned) = earlier.and_then(|earlier| earlier.orphaned.take()) {
            host.take_connections(&mut orphaned);
        }
        (interface, host)
    }

    /// Says how to reach the host between the driver's turns. It must leave the host's events alone.
    pub fn lend(&self, with_host: impl Fn(&mut dyn FnMut(&mut Host)) + 'static) {
        assert!(
            self.loan.set(Box::new(with_host)).is_ok(),
            "a host is lent once"
        );
    }

    /// For a kill: closes every socket, and keeps the connections until they have ended.
    pub fn hang_up(&self) {
        let orphaned = self.with_host(Host::hang_up);
        self.orphaned.replace(orphaned);
        self.driver.replace(Waker::noop().clone());
        self.stand_in();
    }

    /// Hands the host all that has arrived. `context` is woken when more does.
    pub fn receive(&self, host: &mut Host, now: Duration, context: &mut Context<'_>) {
        self.driver.borrow_mut().clone_from(context.waker());
        if let Some(detour) = &self.detour {
            detour.node.borrow_mut().clone_from(context.waker());
        }
        self.take_in(host, now, Some(context));
    }

    /// Sends all that is due; call it again by [`Host::poll_timeout`]. `context` is woken if the
    /// host has sent itself something. Packets for an address that no node has are dropped, and the
    /// first such address is returned.
    pub fn transmit(
        &self,
        host: &mut Host,
        now: Duration,
        context: &Context<'_>,
    ) -> Option<IpAddr> {
        let mut unknown = None;
        while let Some((to, packet)) = host.poll_transmit(now) {
            if host.is_local(to) {
                self.looped.borrow_mut().push_back((to, packet));
                continue;
            }
            let packet = match &self.detour {
                Some(detour) => detour.outgoing(to, packet),
                None => Some(packet),
            };
            if packet.is_some_and(|packet| !self.send(to, packet)) {
                unknown = unknown.or(Some(to));
            }
        }
        if let Some(detour) = &self.detour {
            for (peer, port) in host.take_unanswered() {
                detour.tell(Diverted::GivenUp(peer, port));
            }
            for (peer, packet) in detour.to_network.take() {
                self.send(peer, packet);
            }
        }
        if self.has_looped() {
            context.waker().wake_by_ref();
        }
        if self.has_loose_ends() {
            let parting = self.parting.take();
            (self.parting).replace(parting.and_then(|parting| parting.renewed(host, now)));
        }
        unknown
    }

    /// Whether packets that the host has sent itself wait for the next `receive`.
    #[inline]
    pub fn has_looped(&self) -> bool {
        !self.looped.borrow().is_empty()
    }

    /// False if no node has the address.
    #[inline]
    fn send(&self, to: IpAddr, packet: Packet) -> bool {
        match (self.names.name(to), packet.0) {
            (Some(name), Payload::Tcp(segment)) => self.node.send(&name, &segment),
            (Some(name), Payload::Udp(datagram)) => self.node.send(&name, &datagram),
            (None, _) => return false,
        }
        true
    }

    fn with_host<T>(&self, mut call: impl FnMut(&mut Host) -> T) -> Option<T> {
        let mut result = None;
        match &mut *self.orphaned.borrow_mut() {
            Some(host) => result = Some(call(host)),
            None => self.loan.get()?(&mut |host| result = Some(call(host))),
        }
        result
    }

    fn take_in(&self, host: &mut Host, now: Duration, mut context: Option<&mut Context<'_>>) {
        if let Some(detour) = &self.detour {
            (self.looped.borrow_mut()).append(&mut detour.to_node.borrow_mut());
        }
        self.receive_looped(host, now);
        while let Some((sender, segment)) = next_in(&self.segments, &mut context) {
            self.hand_over(
                host,
                now,
                self.sender(sender),
                Packet(Payload::Tcp(segment)),
            );
        }
        while let Some((sender, datagram)) = next_in(&self.datagrams, &mut context) {
            if !self.hand_over(
                host,
                now,
                self.sender(sender),
                Packet(Payload::Udp(datagram)),
            ) {
                driver::note_closed_port(&self.datagrams.borrow());
            }
        }
    }

    fn receive_looped(&self, host: &mut Host, now: Duration) {
        while let Some((sender, packet)) = self.looped.borrow_mut().pop_front() {
            let ports = packet.ports();
            if let Err(why) = host.receive(now, sender, packet) {
                self.log_loss(sender, ports, why);
            }
        }
    }

    /// False if the port is closed, which the timeline shows on the message's own line.
    #[inline]
    fn hand_over(&self, host: &mut Host, now: Duration, sender: IpAddr, packet: Packet) -> bool {
        let packet = match &self.detour {
            Some(detour) => detour.incoming(sender, packet),
            None => Some(packet),
        };
        let Some(packet) = packet else { return true };
        let ports = packet.ports();
        match host.receive(now, sender, packet) {
            Ok(()) => {}
            Err(Discard::PortClosed) => return false,
            Err(why) => self.log_loss(sender, ports, why),
        }
        true
    }

    fn log_loss(&self, sender: IpAddr, (from, to): (u16, u16), why: Discard) {
        (self.node).log(format_args!("udp {from}>{to} from {sender} is lost, {why}"));
    }

    #[inline]
    fn sender(&self, name: Rc<str>) -> IpAddr {
        let mut senders = self.senders.borrow_mut();
        match senders.binary_search_by_key(&name.as_ptr(), |(known, _)| known.as_ptr()) {
            Ok(position) => senders[position].1,
            Err(position) => {
                let address = address_of(&self.names, &name);
                senders.insert(position, (name, address));
                address
            }
        }
    }

    fn wake_driver(&self) {
        self.driver.borrow().wake_by_ref();
    }
}

impl Machine for Interface {
    fn takes(&self, method: &str) -> bool {
        [Segment::NAME, Datagram::NAME].contains(&method)
    }

    fn receive(&self, sender: &str, method: &str, bytes: &[u8]) -> bool {
        let payload = match method {
            Segment::NAME => postcard::from_bytes(bytes).map(Payload::Tcp),
            _ => postcard::from_bytes(bytes).map(Payload::Udp),
        };
        let mut packet = Some(Packet(
            payload.expect("only hosts use the methods Tcp and Udp"),
        ));
        let (sender, now) = (address_of(&self.names, sender), self.node.now());
        self.wake_driver();
        self.with_host(|host| Some(self.hand_over(host, now, sender, packet.take()?)))
            != Some(Some(false))
    }

    fn stand_in(&self) -> Option<Duration> {
        let (now, driver) = (self.node.now(), self.driver.borrow().clone());
        let context = &Context::from_waker(&driver);
        self.with_host(|host| {
            loop {
                self.take_in(host, now, None);
                self.transmit(host, now, context);
                if !self.has_looped() {
                    return host.poll_timeout();
                }
            }
        })?
    }

    fn reset(&self, peers: &[Rc<str>]) -> bool {
        let is_meant = |peer| {
            self.names
                .name(peer)
                .is_some_and(|name| peers.contains(&name))
        };
        if let Some(detour) = &self.detour {
            let peers = detour.peers().filter(|peer| is_meant(*peer));
            peers.for_each(|peer| detour.tell(Diverted::Reset(peer)));
        }
        let reset = self
            .with_host(|host| host.reset(is_meant))
            .unwrap_or_default();
        for (port, peer) in &reset {
            let name = self.names.name(peer.ip()).unwrap_or_default();
            (self.node).log(format_args!(
                "tcp {port}>{} to {name} is reset",
                peer.port()
            ));
            self.wake_driver();
        }
        !reset.is_empty()
    }

    fn wind_down(&self, is_client: bool) {
        let now = self.node.now();
        self.with_host(|host| {
            let parting = is_client.then(|| Parting {
                written: host.written(),
                owed: u64::MAX,
                given_up_at: now,
            });
            (self.parting).replace(parting.and_then(|parting| parting.renewed(host, now)));
            if host.hurry() {
                let driver = self.driver.borrow().clone();
                self.transmit(host, now, &Context::from_waker(&driver));
                driver.wake();
            }
        });
    }

    fn has_loose_ends(&self) -> bool {
        self.parting.borrow().is_some()
    }
}

impl Parting {
    fn renewed(mut self, host: &Host, now: Duration) -> Option<Self> {
        let owed = host.owed(&self.written);
        if owed < self.owed {
            (self.owed, self.given_up_at) = (owed, now + LINGER);
        }
        (owed > 0 && now < self.given_up_at).then_some(self)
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

#[inline]
fn next_in<M: Request>(
    inbox: &RefCell<Inbox<M>>,
    context: &mut Option<&mut Context<'_>>,
) -> Option<(Rc<str>, M)> {
    let Some(context) = context else {
        return inbox.borrow_mut().try_recv();
    };
    match pin!(inbox.borrow_mut().recv()).poll(context) {
        Poll::Ready(message) => Some(message),
        Poll::Pending => None,
    }
}

fn address_of(names: &Names, name: &str) -> IpAddr {
    let address = names.address(name);
    address.expect("only nodes with a host use the methods Tcp and Udp")
}
