//! When one end of a connection sends again, probes an idle peer, and gives up, by Linux's defaults.

use std::time::Duration;

use simdrill::{ms, secs};

const HANDSHAKE_INTERVAL_MIN: Duration = secs(1);
/// Added to the round trip, unless that varies by more.
const RETRY_MARGIN_MIN: Duration = ms(200);
const RETRY_INTERVAL_MAX: Duration = secs(120);

/// What a socket's options say about its timers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Patience {
    pub(crate) keep_alive: Option<KeepAlive>,
    pub(crate) user_timeout: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) struct KeepAlive {
    pub(crate) idle: Duration,
    pub(crate) interval: Duration,
    pub(crate) probes_max: u32,
}

/// What an end waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Awaited {
    Accept,
    HandshakeEnd,
    /// An acknowledgement, or room at the peer.
    Progress,
    /// The same, for a connection that the application has closed.
    LastProgress,
    /// Whatever the peer may send.
    Anything,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Due {
    Nothing,
    Retry,
    KeepAlive,
    GiveUp,
}

#[derive(Default)]
pub(crate) struct Timers {
    patience: Patience,
    /// Smoothed, with its mean deviation, in nanoseconds.
    round_trip: Option<(u128, u128)>,
    /// What the round trip makes of the time before the first retry, once there is one.
    retry_interval: Option<Duration>,
    retry: Option<Retry>,
    /// None until the next transmit, if the idle time is to count from then.
    heard_at: Option<Duration>,
    /// How many keep-alives are unanswered, and when the last was sent.
    probes: (u32, Duration),
    deadline: Option<Duration>,
}

#[derive(Clone, Copy)]
struct Retry {
    due: Duration,
    count: u32,
    began_at: Duration,
    /// A peer that has no room is waited for as long as it answers.
    answered_at: Duration,
}

impl Timers {
    pub(crate) fn set_patience(&mut self, patience: Patience) {
        if self.patience.keep_alive.is_none() {
            self.heard_at = None;
        }
        self.patience = patience;
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.deadline
    }

    /// Whether it has had to send again, and has made no progress since.
    #[inline]
    pub(crate) fn is_backing_off(&self) -> bool {
        self.retry.is_some_and(|retry| retry.count > 0)
    }

    /// The time before the first retry of data.
    #[inline]
    pub(crate) fn retry_interval(&self) -> Duration {
        self.retry_interval.unwrap_or(RETRY_MARGIN_MIN)
    }

    #[inline]
    pub(crate) fn note_heard(&mut self, now: Duration, waits_for_room: bool) {
        (self.heard_at, self.probes.0) = (Some(now), 0);
        if let Some(retry) = self.retry.as_mut().filter(|_| waits_for_room) {
            retry.answered_at = now;
        }
    }

    /// A handshake gives a round trip only if nothing was sent twice.
    pub(crate) fn note_handshake(&mut self, now: Duration) {
        let first = self.retry.take().filter(|retry| retry.count == 0);
        self.note_progress(first.map(|retry| now - retry.began_at));
    }

    /// Ends the back-off. The weights are those of RFC 6298.
    pub(crate) fn note_progress(&mut self, round_trip: Option<Duration>) {
        self.retry = None;
        if let Some(latest) = round_trip.map(|latest| latest.as_nanos()) {
            let (mean, deviation) = match self.round_trip {
                None => (latest, latest / 2),
                Some((mean, deviation)) => (
                    (7 * mean + latest) / 8,
                    (3 * deviation + mean.abs_diff(latest)) / 4,
                ),
            };
            self.round_trip = Some((mean, deviation));
            let interval = mean + (4 * deviation).max(RETRY_MARGIN_MIN.as_nanos());
            let interval = interval.min(RETRY_INTERVAL_MAX.as_nanos());
            self.retry_interval = Some(Duration::from_nanos(interval as u64));
        }
    }

    /// Makes a retry due at once, and starts its back-off afresh. False if there was no back-off.
    pub(crate) fn hurry(&mut self) -> bool {
        let retry = self.retry.as_mut().filter(|retry| retry.count > 0);
        retry
            .map(|retry| (retry.due, retry.count) = (Duration::ZERO, 0))
            .is_some()
    }

    #[inline]
    pub(crate) fn expire(&mut self, now: Duration, awaited: Awaited) -> Due {
        let heard_at = *self.heard_at.get_or_insert(now);
        let (first, user_timeout) = (self.first_interval(awaited), self.patience.user_timeout);
        match (awaited.patience(), self.retry.as_mut()) {
            (Some(_), Some(retry)) if user_timeout.is_some_and(|it| retry.began_at + it <= now) => {
                Due::GiveUp
            }
            (Some(patience), Some(retry)) if retry.due <= now => {
                if user_timeout.is_none() && retry.answered_at + patience <= now {
                    return Due::GiveUp;
                }
                retry.count += 1;
                retry.due = now + (first * (1 << retry.count.min(10))).min(RETRY_INTERVAL_MAX);
                Due::Retry
            }
            _ => match self.next_probe(awaited) {
                Some((at, KeepAlive { probes_max, .. })) if at <= now => {
                    let count = self.probes.0;
                    self.probes = (count + 1, now);
                    match user_timeout {
                        Some(timeout) if count > 0 && heard_at + timeout <= now => Due::GiveUp,
                        None if count >= probes_max => Due::GiveUp,
                        _ => Due::KeepAlive,
                    }
                }
                _ => Due::Nothing,
            },
        }
    }

    /// Sets the deadline for what is awaited once all that is due has been sent.
    #[inline]
    pub(crate) fn arm(&mut self, now: Duration, awaited: Awaited) {
        self.retry = awaited.patience().map(|_| {
            self.retry.unwrap_or_else(|| Retry {
                due: now + self.first_interval(awaited),
                count: 0,
                began_at: now,
                answered_at: now,
            })
        });
        self.deadline = match (self.retry, self.patience.user_timeout) {
            (Some(retry), Some(timeout)) => Some(retry.due.min(retry.began_at + timeout)),
            (Some(retry), None) => Some(retry.due),
            (None, _) => self.next_probe(awaited).map(|(at, _)| at),
        };
    }

    #[inline]
    fn first_interval(&self, awaited: Awaited) -> Duration {
        match awaited {
            Awaited::Accept | Awaited::HandshakeEnd => HANDSHAKE_INTERVAL_MIN,
            _ => self.retry_interval(),
        }
    }

    #[inline]
    fn next_probe(&self, awaited: Awaited) -> Option<(Duration, KeepAlive)> {
        let keep_alive = (self.patience.keep_alive).filter(|_| awaited == Awaited::Anything)?;
        let at = match self.probes {
            (0, _) => self.heard_at? + keep_alive.idle,
            (_, last) => last + keep_alive.interval,
        };
        Some((at, keep_alive))
    }
}

impl Awaited {
    /// How long it is tried for: the time that 6, 5, 15 and 8 retries take from the least interval.
    #[inline]
    fn patience(self) -> Option<Duration> {
        match self {
            Self::Accept => Some(secs(127)),
            Self::HandshakeEnd => Some(secs(63)),
            Self::Progress => Some(ms(924_600)),
            Self::LastProgress => Some(ms(102_200)),
            Self::Anything | Self::Nothing => None,
        }
    }
}
