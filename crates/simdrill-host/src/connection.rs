//! One end of a TCP connection, as a state machine with no I/O. Time is an argument.
//!
//! Without keep-alive, a timer runs only while something is unacknowledged, so an idle connection
//! costs nothing. A failure is told to one call, as on Linux; after that the stream has simply ended.

use std::collections::VecDeque;
use std::mem::{replace, take};
use std::net::{IpAddr, Shutdown, SocketAddr};
use std::time::Duration;

use crate::buffers::{Gain, Receiver, Sender};
use crate::error::{Error, Result};
use crate::packet::{Body, Chunk, End, Progress, Segment};
use crate::socket::{Event, Readiness, Socket};
use crate::timers::{Awaited, Due, Timers};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Connecting,
    Accepting,
    Open,
    Failed,
}

pub(crate) struct Connection {
    pub(crate) host: IpAddr,
    pub(crate) local: End,
    pub(crate) remote: End,
    pub(crate) phase: Phase,
    pub(crate) timers: Timers,
    /// The time under which its host has filed it. None of its timers is due before then.
    pub(crate) filed_at: Option<Duration>,
    /// None until it is accepted, and once it is released.
    owner: Option<Socket>,
    /// Whether the application knows that it is open.
    is_confirmed: bool,
    /// Its failure, until a call has returned it.
    untold: Option<Error>,
    /// Whether the application has let go of it.
    is_released: bool,
    owes_ack: bool,
    owes_reset: bool,
    sender: Sender,
    receiver: Receiver,
}

/// What the application does.
impl Connection {
    /// With an owner it connects, and without one it answers.
    pub(crate) fn new(host: IpAddr, local: End, remote: End, owner: Option<Socket>) -> Self {
        Self {
            host,
            local,
            remote,
            phase: owner.map_or(Phase::Accepting, |_| Phase::Connecting),
            timers: Timers::default(),
            filed_at: None,
            owner,
            is_confirmed: owner.is_none(),
            untold: None,
            is_released: false,
            owes_ack: true,
            owes_reset: false,
            sender: Sender::new(),
            receiver: Receiver::new(),
        }
    }

    /// Gives an accepted connection its socket, and returns its peer.
    pub(crate) fn adopt(&mut self, owner: Socket) -> SocketAddr {
        self.owner = Some(owner);
        SocketAddr::new(self.host, self.remote.port)
    }

    /// The result of calling `connect` again.
    pub(crate) fn confirm(&mut self) -> Result<()> {
        match self.phase {
            _ if self.is_confirmed => Err(Error::IsConnected),
            Phase::Failed => Err(self.take_error().unwrap_or(Error::ConnectionAborted)),
            Phase::Open => {
                self.is_confirmed = true;
                Ok(())
            }
            _ => Err(Error::Already),
        }
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    #[inline]
    pub(crate) fn unread(&self) -> usize {
        self.receiver.unread.len()
    }

    #[inline]
    pub(crate) fn readiness(&self) -> Readiness {
        let is_read_closed = self.is_read_closed();
        Readiness {
            is_readable: is_read_closed || self.unread() > 0,
            is_writable: self.is_open() && self.sender.room() > 0 || self.is_write_closed(),
            is_read_closed,
            is_hung_up: is_read_closed && self.is_write_closed(),
            has_error: self.untold.is_some(),
        }
    }

    #[inline]
    pub(crate) fn take_error(&mut self) -> Option<Error> {
        self.untold.take()
    }

    /// What arrived before a failure can still be read, the end of the stream included.
    #[inline]
    pub(crate) fn read(&mut self, buffer: &mut [u8], consumes: bool) -> Result<usize> {
        if self.unread() == 0 && !self.receiver.is_closed {
            return match self.take_error() {
                None if self.is_read_closed() => Ok(0),
                error => Err(error.unwrap_or(Error::WouldBlock)),
            };
        }
        let count = self.receiver.copy_to(buffer);
        if consumes {
            self.receiver.consume(count);
            self.owes_ack |= self.receiver.has_room_to_tell();
        }
        Ok(count)
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if self.is_write_closed() {
            return Err(self.take_error().unwrap_or(Error::BrokenPipe));
        }
        let count = bytes.len().min(self.sender.room());
        if !self.is_open() || count == 0 && !bytes.is_empty() {
            return Err(Error::WouldBlock);
        }
        self.sender.append(&bytes[..count]);
        Ok(count)
    }

    pub(crate) fn shut_down(&mut self, how: Shutdown) -> Result<()> {
        if !self.is_open() {
            return Err(Error::NotConnected);
        }
        if how != Shutdown::Read {
            self.sender.close();
        }
        if how != Shutdown::Write {
            (self.receiver.is_shut, self.receiver.has_changed) = (true, true);
        }
        Ok(())
    }

    /// Closes in good order, unless that would discard data that the application has not read.
    pub(crate) fn release(&mut self) {
        if self.is_open() && self.unread() == 0 {
            (self.is_released, self.owner) = (true, None);
            self.sender.close();
        } else {
            self.abort();
        }
    }

    pub(crate) fn abort(&mut self) {
        (self.is_released, self.owner) = (true, None);
        self.owes_reset |= matches!(self.phase, Phase::Open | Phase::Accepting);
        self.fail(Error::ConnectionReset);
    }

    #[inline]
    fn is_read_closed(&self) -> bool {
        self.phase == Phase::Failed || self.receiver.has_ended()
    }

    #[inline]
    fn is_write_closed(&self) -> bool {
        self.phase == Phase::Failed || self.sender.is_closed
    }
}

/// What the network does.
impl Connection {
    /// True if the segment completes a peer's handshake, so that the connection can be accepted.
    pub(crate) fn receive(&mut self, now: Duration, Segment { from, body, .. }: Segment) -> bool {
        let was_accepting = self.phase == Phase::Accepting;
        let waits_for_room = self.is_open() && !self.sender.has_sent_any();
        self.timers.note_heard(now, waits_for_room);
        match body {
            Body::Reset => self.take_reset(),
            Body::Syn => self.owes_ack = true,
            Body::SynAck => {
                self.remote = from;
                self.owes_ack = true;
                self.open(now);
            }
            Body::Ack(progress) => self.note(now, progress),
            Body::Probe(progress) | Body::KeepAlive(progress) => {
                self.note(now, progress);
                self.owes_ack = true;
            }
            Body::Data(progress, chunk) => {
                self.note(now, progress);
                self.owes_ack = true;
                self.receiver.insert(chunk);
                if self.is_released && self.unread() > 0 {
                    self.abort();
                }
            }
        }
        was_accepting && self.is_open()
    }

    pub(crate) fn take_reset(&mut self) {
        self.fail(match self.phase {
            Phase::Connecting => Error::ConnectionRefused,
            _ if self.receiver.is_closed && !self.sender.is_closed => Error::BrokenPipe,
            _ => Error::ConnectionReset,
        });
    }

    /// Tells its socket which sides have changed since the last report.
    #[inline]
    pub(crate) fn report(&mut self, events: &mut VecDeque<Event>) {
        if take(&mut self.sender.has_changed)
            && let Some(owner) = self.owner
        {
            events.push_back(Event::Writable(owner));
        }
        if take(&mut self.receiver.has_changed)
            && let Some(owner) = self.owner
        {
            events.push_back(Event::Readable(owner));
        }
    }

    /// Sends whatever is due at `now`.
    pub(crate) fn transmit(&mut self, now: Duration, mut send: impl FnMut(Segment)) {
        let (from, to) = (self.local, self.remote);
        let mut send = |body| send(Segment { from, to, body });
        let (awaited, owes_ack) = (self.awaited(), take(&mut self.owes_ack));
        let due = self.timers.expire(now, awaited);
        match self.phase {
            _ if due == Due::GiveUp => {
                // Linux tells the peer only when it is keep-alive that gives up.
                if awaited == Awaited::Anything {
                    send(Body::Reset);
                }
                self.fail(Error::TimedOut);
            }
            Phase::Failed if take(&mut self.owes_reset) => {
                // A real write would have left at once, ahead of the reset.
                self.transmit_data(now, Due::Nothing, false, &mut send);
                send(Body::Reset);
            }
            Phase::Connecting if owes_ack || due == Due::Retry => send(Body::Syn),
            Phase::Accepting if owes_ack || due == Due::Retry => send(Body::SynAck),
            Phase::Open => self.transmit_data(now, due, owes_ack, send),
            _ => {}
        }
        self.timers.arm(now, self.awaited());
    }

    /// How much of what was written up to `offset` it is still trying to deliver.
    pub(crate) fn owed(&self, offset: u64) -> u64 {
        offset.saturating_sub(self.sender.delivered()) * u64::from(self.is_open())
    }

    pub(crate) fn written(&self) -> u64 {
        self.sender.written
    }

    /// Whether nothing more can happen, so that the connection can be forgotten.
    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        self.is_released && (self.phase == Phase::Failed || self.is_finished())
    }

    /// Whether it is open, and one of its directions has more to carry.
    pub(crate) fn is_in_use(&self) -> bool {
        self.is_open() && !self.is_finished()
    }

    #[inline]
    fn is_finished(&self) -> bool {
        self.receiver.is_closed && self.sender.is_closed && self.sender.is_idle()
    }

    #[inline]
    fn awaited(&self) -> Awaited {
        match (self.phase, self.sender.is_idle(), self.is_released) {
            (Phase::Connecting, ..) => Awaited::Accept,
            (Phase::Accepting, ..) => Awaited::HandshakeEnd,
            (Phase::Open, false, false) => Awaited::Progress,
            (Phase::Open, false, true) => Awaited::LastProgress,
            (Phase::Open, true, false) if !self.is_finished() => Awaited::Anything,
            _ => Awaited::Nothing,
        }
    }

    /// During a back-off only the oldest chunk is tried, so a link that has healed stays silent
    /// until the next try, whatever the application writes.
    fn transmit_data(
        &mut self,
        now: Duration,
        due: Due,
        owes_ack: bool,
        mut send: impl FnMut(Body),
    ) {
        let (progress, stamp) = (self.receiver.progress(), now.as_micros() as u64);
        let mut has_sent = false;
        let mut send_chunk = |chunk: &Chunk| {
            has_sent = true;
            send(Body::Data(progress, chunk.clone()));
        };
        (self.sender).resend(stamp, due == Due::Retry, &mut send_chunk);
        if !self.timers.is_backing_off() {
            self.sender.send(stamp, send_chunk);
        }
        match due {
            _ if has_sent => {}
            Due::Retry => send(Body::Probe(progress)),
            Due::KeepAlive => send(Body::KeepAlive(progress)),
            _ if owes_ack => send(Body::Ack(progress)),
            _ => return,
        }
        self.receiver.note_advertised();
    }

    fn note(&mut self, now: Duration, progress: Progress) {
        self.open(now);
        let margin = self.timers.retry_interval().as_micros() as u64 / 2;
        let round_trip = || now.saturating_sub(Duration::from_micros(progress.echo));
        match self.sender.note(progress, margin) {
            Gain::Delivery => self.timers.note_progress(Some(round_trip())),
            Gain::Room => self.timers.note_progress(None),
            Gain::Nothing => {}
        }
    }

    #[inline]
    fn open(&mut self, now: Duration) {
        if matches!(self.phase, Phase::Connecting | Phase::Accepting) {
            self.phase = Phase::Open;
            self.timers.note_handshake(now);
            self.sender.has_changed = true;
        }
    }

    fn fail(&mut self, error: Error) {
        self.is_released |= replace(&mut self.phase, Phase::Failed) == Phase::Accepting;
        self.untold = Some(error);
        self.sender.has_changed = true;
        self.receiver.has_changed = true;
    }
}
