//! Sleeps, timeouts and intervals, all on the node's monotonic clock.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::claim::Claim;
use super::node::Node;
use crate::kernel::time::nanos;
use crate::scheduler::Purpose;

/// Ends at a deadline. Made by [`Node::sleep`].
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep(Claim);

/// The deadline of [`Node::timeout`] came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the deadline passed")]
#[non_exhaustive]
pub struct Elapsed;

/// Ticks at a steady period. Made by [`Node::interval`].
#[derive(Debug)]
pub struct Interval {
    node: Node,
    period: u64,
    next: u64,
}

pin_project! {
    /// Not an async block, which would take room for the future twice and copy it across.
    #[project = TimeoutInPlace]
    enum Timeout<F> {
        Running {
            #[pin]
            future: F,
            deadline: Sleep,
        },
        Ended,
    }
}

impl Node {
    /// Waits for `duration`, counted from this call. Even a zero sleep lets other tasks run.
    ///
    /// A sleep that is already due takes no time. So that a loop of them can end, they begin to
    /// take from 1 ns up to 1 ms once a task has made 1,000 in a row, or all tasks 100,000.
    #[inline]
    pub fn sleep(&self, duration: Duration) -> Sleep {
        self.sleep_for(nanos(duration))
    }

    /// Waits until [`Node::now`] has reached `deadline`.
    pub fn sleep_until(&self, deadline: Duration) -> Sleep {
        self.sleep_to(nanos(deadline))
    }

    /// Runs `future` for at most `duration`, counted from this call, and then drops it.
    pub fn timeout<F: Future>(
        &self,
        duration: Duration,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Elapsed>> + use<F> {
        Timeout::Running {
            future,
            deadline: self.deadline_in(nanos(duration)),
        }
    }

    /// Ticks now and then once each `period`. Ticks missed while nobody waited count as one.
    ///
    /// ```
    /// # use simdrill::ms;
    /// # let mut sim = simdrill::Sim::new(1);
    /// sim.client("a", async |node| {
    ///     let mut heartbeat = node.interval(ms(50));
    ///     for expected in [0, 50, 100] {
    ///         heartbeat.tick().await;
    ///         assert_eq!(node.now(), ms(expected));
    ///     }
    /// });
    /// sim.run()?;
    /// # Ok::<(), simdrill::Failure>(())
    /// ```
    #[track_caller]
    pub fn interval(&self, period: Duration) -> Interval {
        assert!(!period.is_zero(), "an interval needs a period above zero");
        Interval {
            node: self.clone(),
            period: nanos(period),
            next: nanos(self.now()),
        }
    }

    pub(super) fn sleep_for(&self, length: u64) -> Sleep {
        self.wait(|now| now.saturating_add(length), Purpose::Sleep)
    }

    fn sleep_to(&self, deadline: u64) -> Sleep {
        self.wait(|_| deadline, Purpose::Sleep)
    }

    fn deadline_in(&self, length: u64) -> Sleep {
        self.wait(|now| now.saturating_add(length), Purpose::Timeout)
    }

    #[inline(always)]
    fn wait(&self, deadline: impl FnOnce(u64) -> u64, purpose: Purpose) -> Sleep {
        let mut slot = None;
        if let Some(mut state) = self.living() {
            slot = Some(state.scheduler.add_wait(self.index(), deadline, purpose));
        }
        Sleep(Claim::new(self, slot))
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if self.0.is_over() || self.0.poll(context).is_ready() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let TimeoutInPlace::Running { future, deadline } = self.as_mut().project() else {
            panic!("a timeout is polled after its end");
        };
        let has_elapsed = Pin::new(deadline).poll(context).is_ready();
        let result = match future.poll(context) {
            Poll::Ready(output) => Ok(output),
            Poll::Pending if has_elapsed => Err(Elapsed),
            Poll::Pending => return Poll::Pending,
        };
        self.set(Self::Ended);
        Poll::Ready(result)
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").finish_non_exhaustive()
    }
}

impl Interval {
    /// Waits for the next tick. Dropping the future loses no tick.
    pub async fn tick(&mut self) {
        self.node.sleep_to(self.next).await;
        let periods_late = (nanos(self.node.now()) - self.next) / self.period;
        self.next = self
            .next
            .saturating_add((periods_late + 1).saturating_mul(self.period));
    }
}
