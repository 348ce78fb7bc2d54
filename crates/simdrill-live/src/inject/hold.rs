//! The waits that a fault puts in a request's way.
//!
//! Invariant: every one of them ends when its injection does, so no rollback waits for it.

use super::injection::End;
use std::{num::NonZeroU32, time::Duration};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

/// A paced reply goes in pieces that each take this long, and makes up for timers that are this late.
const PIECE_TIME: Duration = Duration::from_millis(50);

/// One of the limited places for a held request.
#[derive(Debug)]
pub(crate) struct Hold {
    pub(super) place: Option<OwnedSemaphorePermit>,
    pub(super) until: Option<Instant>,
    pub(super) end: End,
}

/// How slowly the body of a reply goes.
#[derive(Debug)]
pub(crate) struct Pace {
    pub(super) hold: Hold,
    /// The wait before its first byte.
    pub(super) pause: Duration,
    pub(super) kilobytes_per_second: Option<NonZeroU32>,
}

impl Hold {
    /// Waits, and gives the place back. It may be cancelled and called again.
    pub(crate) async fn over(&mut self) {
        self.wait().await;
        self.place = None;
    }

    async fn wait(&mut self) {
        match self.until {
            Some(until) => drop(timeout_at(until, self.end.reached()).await),
            None => self.end.reached().await,
        }
    }
}

impl Pace {
    /// The most to send at once, so that the body trickles.
    pub(crate) fn piece_bytes(&self) -> usize {
        (self.kilobytes_per_second).map_or(usize::MAX, |rate| {
            (rate.get() as usize).saturating_mul(PIECE_TIME.as_millis() as usize)
        })
    }

    /// Waits for as long as the next `bytes` take.
    pub(crate) async fn pass(&mut self, bytes: u64) {
        let sending =
            (self.kilobytes_per_second).map(|rate| Duration::from_millis(bytes) / rate.get());
        let time = std::mem::take(&mut self.pause) + sending.unwrap_or_default();
        if time.is_zero() {
            return;
        }
        let now = Instant::now();
        let from = self.hold.until.filter(|last| now < *last + PIECE_TIME);
        self.hold.until = from.unwrap_or(now).checked_add(time);
        self.hold.wait().await;
    }
}
