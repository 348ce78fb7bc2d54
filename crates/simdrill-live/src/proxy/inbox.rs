//! The bytes that one side of a connection has sent, and how it stopped sending.
//!
//! Every method may be cancelled without losing a byte.

use crate::inject::Meter;
use bytes::BytesMut;
use std::{future::pending, io::ErrorKind, pin::pin, time::Duration};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::Instant;

const READ_BYTES_MIN: usize = 2 << 10;
const READ_BYTES_MAX: usize = 64 << 10;
/// The most that is read before it can be passed on, which bounds what a held request costs.
const AHEAD_BYTES_MAX: usize = 64 << 10;
/// TCP shows a caller who half-closes and one who gives up alike, but only the second waits first.
const HALF_CLOSE_WITHIN: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(super) struct Inbox<R> {
    pub(super) reader: R,
    pub(super) bytes: BytesMut,
    pub(super) end: Option<End>,
    /// When a read first looked for more than has come.
    waiting_since: Option<Instant>,
    /// It follows the size of recent reads, so that a quiet connection has a small buffer.
    room: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// It closed straight after its last byte, so it may still be reading.
    Prompt,
    Late,
    Broken,
}

impl<R: AsyncRead + Unpin> Inbox<R> {
    pub(super) fn new(reader: R) -> Self {
        Self {
            reader,
            bytes: BytesMut::new(),
            end: None,
            waiting_since: None,
            room: READ_BYTES_MIN,
        }
    }

    /// Reads more, or says that no more will come.
    pub(super) async fn fill(&mut self) -> bool {
        if self.end.is_some() {
            return false;
        }
        let waiting_since = *self.waiting_since.get_or_insert_with(Instant::now);
        self.bytes.reserve(self.room);
        self.end = match self.reader.read_buf(&mut self.bytes).await {
            Ok(bytes @ 1..) => {
                self.waiting_since = None;
                self.room = (bytes * 2).clamp(READ_BYTES_MIN, READ_BYTES_MAX);
                None
            }
            // Many TLS servers close without saying so first.
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Some(End::Broken),
            _ if waiting_since.elapsed() <= HALF_CLOSE_WITHIN => Some(End::Prompt),
            _ => Some(End::Late),
        };
        self.end.is_none()
    }

    /// Reads ahead to the end, which it never finds behind more than it may keep.
    pub(super) async fn ended(&mut self) {
        while self.end.is_none() {
            if self.bytes.len() >= AHEAD_BYTES_MAX {
                return pending().await;
            }
            self.fill().await;
        }
    }

    async fn given_up(&mut self) {
        self.ended().await;
        if self.end == Some(End::Prompt) {
            pending().await
        }
    }

    /// Does `work` to its end, and counts the request at once if this caller gives up meanwhile.
    pub(super) async fn watching<T>(
        &mut self,
        meter: &mut Option<Meter>,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return done,
            () = self.given_up() => *meter = None,
        }
        work.await
    }

    /// Whether another message has begun. Some clients send an empty line after each.
    pub(super) fn has_more(&self) -> bool {
        !self.bytes.trim_ascii_start().is_empty()
    }
}
