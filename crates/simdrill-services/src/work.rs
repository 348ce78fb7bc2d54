//! What one service asks of another, and the answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use simdrill::Request;
use simdrill_drills::internal::Outcome;

/// The one method that every service serves.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) tenant: usize,
    /// When its caller gives up.
    pub(crate) expires: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Answer {
    Ok,
    Error,
    DeadlineExceeded,
    Rejected,
}

impl Request for Work {
    const NAME: &str = "Work";
    type Reply = Answer;
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Ok => Self::Ok,
            Answer::Error => Self::Error,
            Answer::DeadlineExceeded => Self::DeadlineExceeded,
            Answer::Rejected => Self::Rejected,
        }
    }
}

impl Work {
    pub(crate) fn has_expired(self, now: Duration) -> bool {
        self.expires.is_some_and(|expires| now >= expires)
    }
}
