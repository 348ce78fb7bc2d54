//! One host's TCP connections: which of them a segment is for, and which must send.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::connection::{Connection, Phase};
use crate::numbered::Numbered;
use crate::packet::{Body, End, Outbox, Packet, Payload, Segment};
use crate::socket::{Event, Socket};

const KEPT: &str = "a connection is kept until it is released";

/// How much had been written to each of a host's streams at some moment.
#[derive(Debug)]
pub(crate) struct Written(Vec<(u64, u64)>);

pub(crate) struct Connections {
    by_number: Numbered<Connection>,
    /// The connections that peers opened, by the peer's number, so that a repeated `Syn` opens none.
    accepted: BTreeMap<(IpAddr, u64), u64>,
    latest_number: u64,
    /// Connections that may have something to send.
    touched: Vec<u64>,
    /// A timer that moves later stays filed where it was, since most are cancelled.
    agenda: BTreeSet<(Duration, u64)>,
    /// If anyone asks, the peer and the port of each handshake that has ended with no answer.
    pub(crate) unanswered: Option<Vec<(IpAddr, u16)>>,
}

impl Connections {
    pub(crate) fn new(incarnation: u32) -> Self {
        Self {
            by_number: Numbered::new(),
            accepted: BTreeMap::new(),
            latest_number: u64::from(incarnation) << 32,
            touched: Vec::new(),
            agenda: BTreeSet::new(),
            unanswered: None,
        }
    }

    pub(crate) fn connect(&mut self, port: u16, peer: SocketAddr, owner: Socket) -> u64 {
        let remote = End {
            port: peer.port(),
            number: 0,
        };
        self.add(peer.ip(), port, remote, Some(owner))
    }

    #[inline]
    pub(crate) fn get(&self, number: u64) -> &Connection {
        self.by_number.get(number).expect(KEPT)
    }

    /// Takes over another's connections, and goes on with its own numbers.
    pub(crate) fn take_from(&mut self, other: &mut Self) {
        self.by_number.append(&mut other.by_number);
        self.accepted.append(&mut other.accepted);
        self.touched.append(&mut other.touched);
        self.agenda.append(&mut other.agenda);
        self.unanswered = other.unanswered.take();
    }

    /// Changes each connection for which `action` says that it has, and says whether there was any.
    pub(crate) fn act_on_some(
        &mut self,
        events: &mut VecDeque<Event>,
        mut action: impl FnMut(&mut Connection) -> bool,
    ) -> bool {
        let count = self.touched.len();
        self.by_number.for_each_mut(|number, connection| {
            if action(connection) {
                connection.report(events);
                self.touched.push(number);
            }
        });
        self.touched.len() > count
    }

    pub(crate) fn written(&self) -> Written {
        let all = self.by_number.iter();
        Written(
            all.map(|(number, connection)| (number, connection.written()))
                .collect(),
        )
    }

    pub(crate) fn owed(&self, written: &Written) -> u64 {
        let owed = |(number, offset): &(u64, u64)| Some(self.by_number.get(*number)?.owed(*offset));
        written.0.iter().filter_map(owed).sum()
    }

    /// Changes a connection, which will then be asked what it has to send.
    #[inline]
    pub(crate) fn act<T>(
        &mut self,
        number: u64,
        events: &mut VecDeque<Event>,
        action: impl FnOnce(&mut Connection) -> T,
    ) -> T {
        if self.touched.last() != Some(&number) {
            self.touched.push(number);
        }
        let connection = self.by_number.get_mut(number).expect(KEPT);
        let result = action(connection);
        connection.report(events);
        result
    }

    /// Whether [`Self::transmit`] has anything to look at.
    #[inline]
    pub(crate) fn is_due(&self, now: Duration) -> bool {
        !self.touched.is_empty() || self.deadline().is_some_and(|deadline| deadline <= now)
    }

    pub(crate) fn transmit(
        &mut self,
        now: Duration,
        outbox: &mut Outbox,
        events: &mut VecDeque<Event>,
    ) {
        while self.deadline().is_some_and(|deadline| deadline <= now)
            && let Some((_, number)) = self.agenda.pop_first()
        {
            self.act(number, events, |connection| connection.filed_at = None);
        }
        for number in self.touched.drain(..) {
            let Some(connection) = self.by_number.get_mut(number) else {
                continue;
            };
            let host = connection.host;
            connection.transmit(now, |segment| {
                outbox.push_back((host, Packet(Payload::Tcp(segment))))
            });
            connection.report(events);
            let (filed, due) = (connection.filed_at, connection.timers.deadline());
            let earliest = filed.into_iter().chain(due).min();
            connection.filed_at = earliest.filter(|_| !connection.is_over());
            if connection.filed_at != filed {
                filed.map(|at| self.agenda.remove(&(at, number)));
                self.agenda
                    .extend(connection.filed_at.map(|at| (at, number)));
            }
            if connection.is_over() {
                if let (Some(all), 0) = (&mut self.unanswered, connection.remote.number) {
                    all.push((host, connection.local.port));
                }
                // On loopback both ends are in this table, and only one of them owns the entry.
                let key = (host, connection.remote.number);
                if self.accepted.get(&key) == Some(&number) {
                    self.accepted.remove(&key);
                }
                self.by_number.remove(number);
            }
        }
    }

    /// No timer is due before this.
    #[inline]
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.agenda.first().map(|&(at, _)| at)
    }

    /// Whether a segment would start a handshake, or complete one that a peer started.
    #[inline]
    pub(crate) fn would_admit(&self, Segment { to, body, .. }: &Segment) -> bool {
        match body {
            Body::Syn => true,
            Body::Reset => false,
            _ => (self.by_number.get(to.number)).is_some_and(|it| it.phase == Phase::Accepting),
        }
    }

    /// The connection that a segment from `host` is for. A first `Syn` makes one, if it is heard.
    #[inline]
    pub(crate) fn addressee(
        &mut self,
        host: IpAddr,
        Segment { from, to, body }: &Segment,
        is_heard: bool,
    ) -> Option<u64> {
        let number = match body {
            Body::Syn => match self.accepted.get(&(host, from.number)) {
                Some(&number) => number,
                None => {
                    let number = is_heard.then(|| self.add(host, to.port, *from, None))?;
                    self.accepted.insert((host, from.number), number);
                    number
                }
            },
            _ => to.number,
        };
        let connection = self.by_number.get(number)?;
        let fits = match connection.phase {
            Phase::Connecting => matches!(body, Body::SynAck | Body::Reset),
            Phase::Failed => false,
            _ => connection.remote == *from,
        };
        (fits && connection.host == host).then_some(number)
    }

    fn add(&mut self, host: IpAddr, port: u16, remote: End, owner: Option<Socket>) -> u64 {
        self.latest_number += 1;
        let number = self.latest_number;
        let connection = Connection::new(host, End { port, number }, remote, owner);
        self.by_number.insert(number, connection);
        self.touched.push(number);
        number
    }
}
