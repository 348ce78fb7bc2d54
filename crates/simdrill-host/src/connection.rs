//! One end of a TCP connection, as a state machine with no I/O. Time is an argument.
//!
//! A chunk never changes once it has been sent, so chunks that arrive never overlap. The timer runs
//! only while the handshake or some data is unacknowledged, so an idle connection costs nothing.

use std::collections::{BTreeMap, VecDeque};
use std::mem::{replace, take};
use std::net::{IpAddr, Shutdown, SocketAddr};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::packet::{Body, Chunk, End, Progress, Segment};
use crate::socket::{Event, Readiness, Socket};

const CHUNK_BYTES_MAX: usize = 1_460;
/// The size of the send buffer, and of the receive buffer.
const BUFFER_BYTES: u64 = 64 << 10;
/// Each write starts a chunk, so that readers see partial messages, until this many are waiting.
const SEPARATE_WRITES_MAX: usize = 16;
const RETRY_FIRST: Duration = Duration::from_millis(200);
const RETRY_MAX: Duration = Duration::from_millis(3_200);
/// How long a silent peer is tried. Both are close to Linux's defaults.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(127);
const DATA_PATIENCE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Connecting,
    Accepting,
    Open,
    Failed(Error),
}

pub(crate) struct Connection {
    pub(crate) host: IpAddr,
    pub(crate) local: End,
    pub(crate) remote: End,
    pub(crate) phase: Phase,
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
    timer: Option<Timer>,
    sender: Sender,
    receiver: Receiver,
}

#[derive(Clone, Copy)]
struct Timer {
    due: Duration,
    interval: Duration,
    silent_since: Duration,
}

#[derive(Default)]
struct Sender {
    unacknowledged: VecDeque<Chunk>,
    /// How many of them have been sent.
    sent: usize,
    written: u64,
    limit: u64,
    is_closed: bool,
    has_changed: bool,
}

#[derive(Default)]
struct Receiver {
    unread: VecDeque<u8>,
    early: BTreeMap<u64, Chunk>,
    received: u64,
    advertised: u64,
    is_closed: bool,
    /// By the application, which then no longer waits for data.
    is_shut: bool,
    has_changed: bool,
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
            owner,
            is_confirmed: owner.is_none(),
            untold: None,
            is_released: false,
            owes_ack: true,
            owes_reset: false,
            timer: None,
            sender: Sender {
                limit: BUFFER_BYTES,
                ..Sender::default()
            },
            receiver: Receiver {
                advertised: BUFFER_BYTES,
                ..Receiver::default()
            },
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
            Phase::Failed(error) => Err(self.tell(error)),
            Phase::Open if replace(&mut self.is_confirmed, true) => Err(Error::IsConnected),
            Phase::Open => Ok(()),
            _ => Err(Error::Already),
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    pub(crate) fn unread(&self) -> usize {
        self.receiver.unread.len()
    }

    pub(crate) fn readiness(&self) -> Readiness {
        let has_failed = self.failure().is_some();
        let is_read_closed = has_failed || self.receiver.has_ended();
        Readiness {
            is_readable: is_read_closed || self.unread() > 0,
            is_writable: self.is_open() && self.sender.room() > 0 || self.write_error().is_some(),
            is_read_closed,
            is_hung_up: has_failed || is_read_closed && self.sender.is_closed,
            has_error: self.untold.is_some(),
        }
    }

    pub(crate) fn take_error(&mut self) -> Option<Error> {
        self.untold.take()
    }

    /// What arrived before a failure can still be read, as on Linux.
    pub(crate) fn read(&mut self, buffer: &mut [u8], consumes: bool) -> Result<usize> {
        if self.unread() == 0 && !self.receiver.has_ended() {
            return Err(self
                .failure()
                .map_or(Error::WouldBlock, |error| self.tell(error)));
        }
        let receiver = &mut self.receiver;
        let count = receiver.unread.len().min(buffer.len());
        let (front, back) = receiver.unread.as_slices();
        let from_front = count.min(front.len());
        buffer[..from_front].copy_from_slice(&front[..from_front]);
        buffer[from_front..count].copy_from_slice(&back[..count - from_front]);
        if consumes {
            receiver.unread.drain(..count);
            self.owes_ack |= receiver.limit() >= receiver.advertised + BUFFER_BYTES / 2;
        }
        Ok(count)
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if let Some(error) = self.write_error() {
            return Err(self.tell(error));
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
        (self.is_released, self.owner) = (true, None);
        if self.is_open() && self.unread() == 0 {
            self.sender.close();
        } else {
            self.abort();
        }
    }

    pub(crate) fn abort(&mut self) {
        self.is_released = true;
        self.reset();
    }

    /// Ends it with what can be sent at once. An end that would wait for the peer's window is a reset.
    pub(crate) fn hang_up(&mut self) {
        let is_accepted = self.owner.is_some() || self.is_released;
        let fits = self.sender.written <= self.sender.limit + u64::from(self.sender.is_closed);
        if self.is_open() && is_accepted && fits && self.unread() == 0 {
            self.sender.close();
        } else {
            self.reset();
        }
    }

    fn reset(&mut self) {
        self.owes_reset |= matches!(self.phase, Phase::Open | Phase::Accepting);
        self.fail(Error::ConnectionReset);
    }

    fn tell(&mut self, error: Error) -> Error {
        self.untold = None;
        error
    }

    fn failure(&self) -> Option<Error> {
        match self.phase {
            Phase::Failed(error) => Some(error),
            _ => None,
        }
    }

    fn write_error(&self) -> Option<Error> {
        match self.failure() {
            _ if self.sender.is_closed => Some(Error::BrokenPipe),
            Some(Error::ConnectionReset) if self.receiver.is_closed => Some(Error::BrokenPipe),
            failure => failure,
        }
    }
}

/// What the network does.
impl Connection {
    /// True if the segment completes a peer's handshake, so that the connection can be accepted.
    pub(crate) fn receive(&mut self, now: Duration, Segment { from, body, .. }: Segment) -> bool {
        let was_accepting = self.phase == Phase::Accepting;
        if let Some(timer) = &mut self.timer {
            timer.silent_since = now;
        }
        match body {
            Body::Reset if self.phase == Phase::Connecting => self.fail(Error::ConnectionRefused),
            Body::Reset => self.fail(Error::ConnectionReset),
            Body::Syn => self.owes_ack = true,
            Body::SynAck => {
                self.remote = from;
                self.owes_ack = true;
                self.open();
            }
            Body::Ack(progress) => self.note(progress),
            Body::Probe(progress) => {
                self.note(progress);
                self.owes_ack = true;
            }
            Body::Data(progress, chunk) => {
                self.note(progress);
                self.owes_ack = true;
                self.receiver.insert(chunk);
                if self.is_released && !self.receiver.unread.is_empty() {
                    self.abort();
                }
            }
        }
        was_accepting && self.is_open()
    }

    /// Tells its socket which sides have changed since the last report.
    pub(crate) fn report(&mut self, events: &mut VecDeque<Event>) {
        if take(&mut self.sender.has_changed) {
            events.extend(self.owner.map(Event::Writable));
        }
        if take(&mut self.receiver.has_changed) {
            events.extend(self.owner.map(Event::Readable));
        }
    }

    /// Sends whatever is due at `now`.
    pub(crate) fn transmit(&mut self, now: Duration, mut send: impl FnMut(Segment)) {
        let is_retry = self.expire(now);
        let (from, to) = (self.local, self.remote);
        let mut send = |body| send(Segment { from, to, body });
        let owes_ack = take(&mut self.owes_ack);
        match self.phase {
            Phase::Failed(_) if take(&mut self.owes_reset) => {
                // A real write would have left at once, ahead of the reset.
                self.transmit_data(false, false, &mut send);
                send(Body::Reset);
            }
            Phase::Connecting if owes_ack || is_retry => send(Body::Syn),
            Phase::Accepting if owes_ack || is_retry => send(Body::SynAck),
            Phase::Open => self.transmit_data(owes_ack, is_retry, send),
            _ => {}
        }
        let awaits_answer = match self.phase {
            Phase::Connecting | Phase::Accepting => true,
            Phase::Open => !self.sender.unacknowledged.is_empty(),
            Phase::Failed(_) => false,
        };
        let fresh = Timer {
            due: now + RETRY_FIRST,
            interval: RETRY_FIRST,
            silent_since: now,
        };
        self.timer = awaits_answer.then(|| self.timer.unwrap_or(fresh));
    }

    /// The offset up to which the peer has all that was written, or never will.
    pub(crate) fn delivered(&self) -> u64 {
        let oldest = self.sender.unacknowledged.front();
        oldest
            .filter(|_| self.is_open())
            .map_or(self.written(), |chunk| chunk.offset)
    }

    pub(crate) fn written(&self) -> u64 {
        self.sender.written
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.timer.map(|timer| timer.due)
    }

    /// Whether nothing more can happen, so that the connection can be forgotten.
    pub(crate) fn is_over(&self) -> bool {
        match self.phase {
            Phase::Failed(_) => self.is_released,
            _ => {
                self.is_released && self.receiver.is_closed && self.sender.unacknowledged.is_empty()
            }
        }
    }

    fn transmit_data(&mut self, owes_ack: bool, is_retry: bool, mut send: impl FnMut(Body)) {
        let progress = Progress {
            received: self.receiver.received,
            limit: self.receiver.limit(),
        };
        let sender = &mut self.sender;
        let first = if is_retry { 0 } else { sender.sent };
        let fits = |chunk: &&Chunk| chunk.offset + chunk.bytes.len() as u64 <= sender.limit;
        sender.sent = first;
        for chunk in sender.unacknowledged.range(first..).take_while(fits) {
            send(Body::Data(progress, chunk.clone()));
            sender.sent += 1;
        }
        if sender.sent == first {
            match (is_retry, owes_ack) {
                (true, _) => send(Body::Probe(progress)),
                (false, true) => send(Body::Ack(progress)),
                (false, false) => return,
            }
        }
        self.receiver.advertised = progress.limit;
    }

    /// Whether the timer calls for sending again.
    fn expire(&mut self, now: Duration) -> bool {
        let Some(timer) = self.timer.as_mut().filter(|timer| timer.due <= now) else {
            return false;
        };
        let patience = if self.phase == Phase::Open {
            DATA_PATIENCE
        } else {
            HANDSHAKE_PATIENCE
        };
        if now - timer.silent_since >= patience {
            self.fail(Error::TimedOut);
            return false;
        }
        timer.interval = (2 * timer.interval).min(RETRY_MAX);
        timer.due = now + timer.interval;
        true
    }

    fn note(&mut self, progress: Progress) {
        self.open();
        let sender = &mut self.sender;
        let count = sender
            .unacknowledged
            .partition_point(|chunk| chunk.end() <= progress.received);
        if count > 0 || progress.limit > sender.limit && sender.sent == 0 {
            self.timer = None;
        }
        sender.limit = sender.limit.max(progress.limit);
        if count > 0 {
            sender.unacknowledged.drain(..count);
            sender.sent -= count;
            sender.has_changed = true;
        }
    }

    fn open(&mut self) {
        if matches!(self.phase, Phase::Connecting | Phase::Accepting) {
            self.phase = Phase::Open;
            self.timer = None;
            self.sender.has_changed = true;
        }
    }

    fn fail(&mut self, error: Error) {
        self.is_released |= self.phase == Phase::Accepting;
        (self.phase, self.untold) = (Phase::Failed(error), Some(error));
        self.sender.has_changed = true;
        self.receiver.has_changed = true;
    }
}

impl Sender {
    fn room(&self) -> usize {
        let oldest = self.unacknowledged.front();
        let buffered = oldest.map_or(0, |chunk| self.written - chunk.offset);
        BUFFER_BYTES.saturating_sub(buffered) as usize
    }

    fn append(&mut self, mut bytes: &[u8]) {
        let waiting = self.unacknowledged.len() - self.sent;
        if waiting >= SEPARATE_WRITES_MAX
            && let Some(last) = self.unacknowledged.back_mut()
        {
            let (joined, rest) =
                bytes.split_at(bytes.len().min(CHUNK_BYTES_MAX - last.bytes.len()));
            last.bytes.extend_from_slice(joined);
            self.written = last.end();
            bytes = rest;
        }
        for piece in bytes.chunks(CHUNK_BYTES_MAX) {
            self.push(piece.to_vec());
        }
    }

    fn close(&mut self) {
        if !replace(&mut self.is_closed, true) {
            self.push(Vec::new());
            self.has_changed = true;
        }
    }

    fn push(&mut self, bytes: Vec<u8>) {
        let chunk = Chunk {
            offset: self.written,
            bytes,
        };
        self.written = chunk.end();
        self.unacknowledged.push_back(chunk);
    }
}

impl Receiver {
    fn has_ended(&self) -> bool {
        self.is_closed || self.is_shut
    }

    fn limit(&self) -> u64 {
        self.received - self.unread.len() as u64 + BUFFER_BYTES
    }

    fn insert(&mut self, chunk: Chunk) {
        if chunk.offset > self.received {
            self.early.insert(chunk.offset, chunk);
        } else if chunk.offset == self.received {
            let mut next = Some(chunk);
            while let Some(chunk) = next {
                self.received = chunk.end();
                self.is_closed = chunk.bytes.is_empty();
                self.unread.extend(&chunk.bytes);
                next = self.early.remove(&self.received);
            }
            self.has_changed = true;
        }
    }
}
