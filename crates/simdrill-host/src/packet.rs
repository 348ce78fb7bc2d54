//! The messages that carry TCP and UDP. Their `Debug` text is what a timeline shows.

use std::collections::VecDeque;
use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::piece::Piece;

/// The ports that a host chooses by itself.
pub(crate) const EPHEMERAL: RangeInclusive<u16> = 49_152..=65_535;

/// A TCP segment or a UDP datagram, on its way between hosts.
#[derive(Clone, Debug)]
pub struct Packet(pub(crate) Payload);

/// Packets to send, each with the host that it is for.
pub(crate) type Outbox = VecDeque<(IpAddr, Packet)>;

/// One end of a connection. Its number is never reused on its host, even after a restart, so a
/// segment that was meant for an old connection fits no new one.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct End {
    pub(crate) port: u16,
    /// Zero while it is not known.
    pub(crate) number: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub(crate) from: End,
    pub(crate) to: End,
    pub(crate) body: Body,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Body {
    Syn,
    SynAck,
    Reset,
    Ack(Progress),
    /// Asks for an `Ack`, in case the one that opened the window was lost.
    Probe(Progress),
    Data(Progress, Chunk),
    KeepAlive(Progress),
}

/// What the sender of a segment has received, and the offset up to which it has room.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) received: u64,
    pub(crate) limit: u64,
    /// The latest stamp that has reached it.
    pub(crate) echo: u64,
}

/// A piece of the stream. An empty one is the end of the stream, and takes up one offset.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Chunk {
    pub(crate) offset: u64,
    /// When it was last sent, in microseconds by its sender's clock.
    pub(crate) stamp: u64,
    pub(crate) bytes: Piece,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Datagram {
    pub(crate) from: u16,
    pub(crate) to: u16,
    pub(crate) kind: DatagramKind,
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DatagramKind {
    Plain,
    /// Only a connected socket hears of a closed port, so only its datagrams draw a refusal.
    Connected,
    /// ICMP's "port unreachable".
    Refusal,
}

#[derive(Clone, Debug)]
pub(crate) enum Payload {
    Tcp(Segment),
    Udp(Datagram),
}

impl Packet {
    #[inline]
    pub(crate) fn ports(&self) -> (u16, u16) {
        match &self.0 {
            Payload::Tcp(segment) => (segment.from.port, segment.to.port),
            Payload::Udp(datagram) => (datagram.from, datagram.to),
        }
    }
}

impl Segment {
    /// The answer of a host on which this segment fits no connection.
    pub(crate) fn reset(&self) -> Option<Packet> {
        let (from, to, body) = (self.to, self.from, Body::Reset);
        let reset = Packet(Payload::Tcp(Self { from, to, body }));
        (!matches!(self.body, Body::Reset)).then_some(reset)
    }
}

impl Chunk {
    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.offset + self.bytes.len().max(1) as u64
    }
}

impl fmt::Debug for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tcp {}>{} ", self.from.port, self.to.port)?;
        match &self.body {
            Body::Syn => f.write_str("connect"),
            Body::SynAck => f.write_str("accept"),
            Body::Reset => f.write_str("reset"),
            Body::Ack(progress) => write!(f, "ack {}", progress.received),
            Body::KeepAlive(_) => f.write_str("keep-alive"),
            Body::Probe(_) => f.write_str("window probe"),
            Body::Data(_, chunk) if chunk.bytes.is_empty() => f.write_str("close"),
            Body::Data(_, chunk) => {
                // Whoever connects has a port that the host chose, and is taken to be the one who asks.
                let part = match [self.from, self.to].map(|end| EPHEMERAL.contains(&end.port)) {
                    [true, false] => "request ",
                    [false, true] => "reply ",
                    _ => "",
                };
                write!(f, "{part}at {} ", chunk.offset)?;
                write_bytes(f, [self.to.port, self.from.port], &chunk.bytes)
            }
        }
    }
}

impl fmt::Debug for Datagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "udp {}>{} ", self.from, self.to)?;
        match self.kind {
            DatagramKind::Refusal => f.write_str("refusal"),
            _ => write_bytes(f, [self.to, self.from], &self.bytes),
        }
    }
}

/// Unless a port has a decoder, text is quoted. Other bytes are counted, and shown with a dot for
/// each that is no letter or sign.
fn write_bytes(f: &mut fmt::Formatter<'_>, ports: [u16; 2], bytes: &[u8]) -> fmt::Result {
    if let Some(decoded) = simdrill::driver::decode(ports, bytes) {
        return f.write_str(&decoded);
    }
    let is_binary = |letter: char| letter.is_control() && !letter.is_ascii_whitespace();
    if let Some(text) = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(is_binary))
    {
        return write!(f, "{text:?}");
    }
    write!(
        f,
        "{} ",
        simdrill_support::counted(bytes.len() as u64, "byte")
    )?;
    let shown = |byte: &u8| {
        if byte.is_ascii_graphic() {
            char::from(*byte)
        } else {
            '.'
        }
    };
    bytes
        .iter()
        .map(shown)
        .try_for_each(|letter| fmt::Write::write_char(f, letter))
}
