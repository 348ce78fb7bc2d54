//! Virtual time: whole nanoseconds since the run began.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hash::below;

/// That many milliseconds.
pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// That many seconds.
pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const MILLISECOND: u64 = 1_000_000;

/// Times saturate here, and no event at this time ever runs.
pub(crate) const NEVER: u64 = u64::MAX;

/// Saturates, so that `Duration::MAX` means [`NEVER`].
pub(crate) fn nanos(duration: Duration) -> u64 {
    duration
        .as_secs()
        .saturating_mul(1_000_000_000)
        .saturating_add(duration.subsec_nanos().into())
}

/// A range of durations with both ends included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) min: u64,
    pub(crate) max: u64,
}

impl Span {
    #[track_caller]
    pub(crate) fn new(min: Duration, max: Duration) -> Self {
        assert!(min <= max, "the range {min:?}..{max:?} is reversed");
        Self {
            min: nanos(min),
            max: nanos(max),
        }
    }

    pub(crate) fn draw(self, word: u64) -> u64 {
        self.min.saturating_add(below(
            word,
            self.max.saturating_sub(self.min).saturating_add(1),
        ))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            Length(self.min).fmt(f)
        } else {
            write!(f, "{}..{}", Length(self.min), Length(self.max))
        }
    }
}

/// Shows an instant as timelines do: `131.2ms`.
pub(crate) struct Stamp(pub(crate) u64);

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!(
            "{}.{}ms",
            self.0 / MILLISECOND,
            self.0 % MILLISECOND / 100_000
        ))
    }
}

/// Shows a length of time as scenario files write it: `1.5s`, `200ms`.
pub(crate) struct Length(pub(crate) u64);

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, name) = match self.0 {
            1..1_000 => (1, "ns"),
            1_000..MILLISECOND => (1_000, "us"),
            MILLISECOND..1_000_000_000 => (MILLISECOND, "ms"),
            _ => (1_000_000_000, "s"),
        };
        let thousandths = format!(".{:03}", self.0 % unit * 1_000 / unit);
        write!(
            f,
            "{}{}{name}",
            self.0 / unit,
            thousandths.trim_end_matches('0').trim_end_matches('.')
        )
    }
}
