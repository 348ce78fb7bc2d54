//! The two buffers of a TCP connection.
//!
//! A chunk's bytes never change once it has been sent, so chunks that arrive never overlap.

use std::collections::VecDeque;
use std::mem::replace;

use crate::packet::{Chunk, Progress};
use crate::piece::Piece;

pub(crate) const CHUNK_BYTES_MAX: usize = 1_460;
/// The size of the send buffer, and of the receive buffer.
pub(crate) const BUFFER_BYTES: u64 = 64 << 10;
/// Each write starts a chunk, so that readers see partial messages, until this many are waiting.
const SEPARATE_WRITES_MAX: usize = 16;

#[derive(Default)]
pub(crate) struct Sender {
    unacknowledged: VecDeque<Chunk>,
    /// How many of them have been sent.
    sent: usize,
    pub(crate) written: u64,
    limit: u64,
    /// A chunk with an earlier stamp has been overtaken by so much that it counts as lost.
    lost_before: u64,
    pub(crate) is_closed: bool,
    pub(crate) has_changed: bool,
}

#[derive(Default)]
pub(crate) struct Receiver {
    pub(crate) unread: VecDeque<u8>,
    /// In order of offset.
    early: VecDeque<Chunk>,
    received: u64,
    advertised: u64,
    stamp_latest: u64,
    pub(crate) is_closed: bool,
    /// By the application, which then no longer waits for data.
    pub(crate) is_shut: bool,
    pub(crate) has_changed: bool,
}

/// What an acknowledgement has changed.
pub(crate) enum Gain {
    Nothing,
    Room,
    Delivery,
}

impl Sender {
    pub(crate) fn new() -> Self {
        Self {
            limit: BUFFER_BYTES,
            ..Self::default()
        }
    }

    /// The offset up to which the peer has acknowledged all.
    #[inline]
    pub(crate) fn delivered(&self) -> u64 {
        (self.unacknowledged.front()).map_or(self.written, |chunk| chunk.offset)
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.unacknowledged.is_empty()
    }

    #[inline]
    pub(crate) fn has_sent_any(&self) -> bool {
        self.sent > 0
    }

    #[inline]
    pub(crate) fn room(&self) -> usize {
        BUFFER_BYTES.saturating_sub(self.written - self.delivered()) as usize
    }

    pub(crate) fn append(&mut self, mut bytes: &[u8]) {
        let waiting = self.unacknowledged.len() - self.sent;
        if waiting >= SEPARATE_WRITES_MAX
            && let Some(last) = self.unacknowledged.back_mut()
        {
            bytes = last.bytes.fill(bytes, CHUNK_BYTES_MAX);
            self.written = last.end();
        }
        if !bytes.is_empty() {
            Piece::cut(bytes, CHUNK_BYTES_MAX).for_each(|piece| self.push(piece));
        }
    }

    pub(crate) fn close(&mut self) {
        if !replace(&mut self.is_closed, true) {
            self.push(Piece::default());
            self.has_changed = true;
        }
    }

    /// `margin` is how much later a chunk may arrive than one that was sent after it.
    #[inline]
    pub(crate) fn note(&mut self, progress: Progress, margin: u64) -> Gain {
        let (is_delivered, mut count) = (|chunk: &mut Chunk| chunk.end() <= progress.received, 0);
        while self.unacknowledged.pop_front_if(is_delivered).is_some() {
            count += 1;
        }
        let has_room = progress.limit > self.limit && self.sent == 0;
        self.limit = self.limit.max(progress.limit);
        self.lost_before = self.lost_before.max(progress.echo.saturating_sub(margin));
        if count == 0 {
            return if has_room { Gain::Room } else { Gain::Nothing };
        }
        self.sent -= count;
        self.has_changed = true;
        Gain::Delivery
    }

    /// Sends the oldest chunk again if it has timed out, or else all that are known to be lost.
    #[inline]
    pub(crate) fn resend(&mut self, stamp: u64, is_timeout: bool, mut send: impl FnMut(&Chunk)) {
        let lost_before = self.lost_before;
        let count = match self.unacknowledged.front() {
            Some(oldest) if oldest.stamp < lost_before => self.sent,
            _ => self.sent.min(is_timeout.into()),
        };
        for position in 0..count {
            let chunk = &mut self.unacknowledged[position];
            if position == 0 || chunk.stamp < lost_before {
                chunk.stamp = stamp;
                send(chunk);
            }
        }
    }

    /// Sends the chunks that have not been sent, as far as the peer has room.
    #[inline]
    pub(crate) fn send(&mut self, stamp: u64, mut send: impl FnMut(&Chunk)) {
        while let Some(chunk) = self.unacknowledged.get_mut(self.sent)
            && chunk.offset + chunk.bytes.len() as u64 <= self.limit
        {
            chunk.stamp = stamp;
            send(chunk);
            self.sent += 1;
        }
    }

    fn push(&mut self, bytes: Piece) {
        let chunk = Chunk {
            offset: self.written,
            stamp: 0,
            bytes,
        };
        self.written = chunk.end();
        self.unacknowledged.push_back(chunk);
    }
}

impl Receiver {
    pub(crate) fn new() -> Self {
        Self {
            advertised: BUFFER_BYTES,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.is_closed || self.is_shut
    }

    #[inline]
    pub(crate) fn progress(&self) -> Progress {
        Progress {
            received: self.received,
            limit: self.received - self.unread.len() as u64 + BUFFER_BYTES,
            echo: self.stamp_latest,
        }
    }

    #[inline]
    pub(crate) fn note_advertised(&mut self) {
        self.advertised = self.progress().limit;
    }

    /// Whether reads have made so much room that the peer should hear of it.
    #[inline]
    pub(crate) fn has_room_to_tell(&self) -> bool {
        self.progress().limit >= self.advertised + BUFFER_BYTES / 2
    }

    pub(crate) fn copy_to(&self, buffer: &mut [u8]) -> usize {
        let count = self.unread.len().min(buffer.len());
        let (front, back) = self.unread.as_slices();
        let from_front = count.min(front.len());
        buffer[..from_front].copy_from_slice(&front[..from_front]);
        buffer[from_front..count].copy_from_slice(&back[..count - from_front]);
        count
    }

    pub(crate) fn consume(&mut self, count: usize) {
        if count == self.unread.len() {
            self.unread.clear();
        } else {
            self.unread.drain(..count);
        }
    }

    pub(crate) fn insert(&mut self, chunk: Chunk) {
        self.stamp_latest = self.stamp_latest.max(chunk.stamp);
        if chunk.offset > self.received {
            let place = (self.early).binary_search_by_key(&chunk.offset, |early| early.offset);
            if let Err(position) = place {
                self.early.insert(position, chunk);
            }
        } else if chunk.offset == self.received {
            let mut next = Some(chunk);
            while let Some(chunk) = next {
                self.received = chunk.end();
                self.is_closed = chunk.bytes.is_empty();
                self.unread.extend(&*chunk.bytes);
                next = (self.early).pop_front_if(|early| early.offset == self.received);
            }
            self.has_changed = true;
        }
    }
}
