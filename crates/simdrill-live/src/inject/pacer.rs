//! Slows a body whose frames cannot be split or kept, since their type is the service's own.
//!
//! A body of known length waits for its whole time first. Any other waits after each frame, and
//! so before its end.

use super::hold::Pace;
use std::task::{Context, Poll, ready};
use std::{fmt, pin::Pin};

pub(super) struct Pacer {
    /// It is lent to `waiting` for each wait.
    pace: Option<Pace>,
    waiting: Option<Pin<Box<dyn Future<Output = Pace> + Send + Sync>>>,
    /// The bytes that have been waited for and not yet sent; `None` before the first wait.
    paid: Option<u64>,
}

impl Pacer {
    pub(super) fn new(pace: Pace) -> Self {
        Self {
            pace: Some(pace),
            waiting: None,
            paid: None,
        }
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// Whether the next frame may go, of a body that has `length` if that is known.
    pub(super) fn poll_ready(
        &mut self,
        context: &mut Context<'_>,
        length: Option<u64>,
    ) -> Poll<()> {
        if self.paid.is_none() {
            let length = length.unwrap_or(0);
            self.paid = Some(length);
            self.wait_for(length);
        }
        if let Some(waiting) = &mut self.waiting {
            self.pace = Some(ready!(waiting.as_mut().poll(context)));
            self.waiting = None;
        }
        Poll::Ready(())
    }

    pub(super) fn sent(&mut self, bytes: u64) {
        let paid = self.paid.unwrap_or(0);
        self.paid = Some(paid.saturating_sub(bytes));
        if bytes > paid {
            self.wait_for(bytes - paid);
        }
    }

    fn wait_for(&mut self, bytes: u64) {
        if let Some(mut pace) = self.pace.take() {
            self.waiting = Some(Box::pin(async move {
                pace.pass(bytes).await;
                pace
            }));
        }
    }
}

impl fmt::Debug for Pacer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pacer").finish_non_exhaustive()
    }
}
