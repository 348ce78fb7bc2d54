//! Typed calls and one-way messages.
//!
//! A caller learns nothing but the reply or the deadline, as on a real network. Nothing is retried.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::claim::Claim;
use super::node::Node;
use crate::kernel::request::{Method, Request};
use crate::kernel::time::nanos;
use crate::network::Message;

/// A call under way. Made by [`Node::call`]. Dropping it gives up, but does not stop the handler.
#[must_use = "the request has been sent, but the reply is lost unless the call is awaited"]
pub struct Call<R> {
    claim: Claim,
    reply: PhantomData<fn() -> R>,
}

/// No reply came before the deadline. The handler ran zero, one or several times.
///
/// It is the same error, at the same instant, whatever the cause. Only the timeline knows more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no reply before the deadline")]
#[non_exhaustive]
pub struct NoReply;

impl Node {
    /// Sends `request` now, and returns a future for its reply, or for [`NoReply`] after `timeout`.
    ///
    /// Nothing is retried. An unknown node, or one that does not serve `R`, fails the run.
    ///
    /// ```
    /// # use simdrill::ms;
    /// # #[derive(Debug, serde::Serialize, serde::Deserialize)]
    /// # struct Double(u64);
    /// # impl simdrill::Request for Double {
    /// #     const NAME: &str = "Double";
    /// #     type Reply = u64;
    /// # }
    /// # let mut sim = simdrill::Sim::new(1);
    /// sim.node("server", async |node| node.serve(async |Double(n)| 2 * n));
    /// sim.client("client", async |node| {
    ///     assert_eq!(node.call("server", &Double(21), ms(100)).await, Ok(42));
    ///     // A round trip takes at least 2 ms.
    ///     assert!(node.call("server", &Double(21), ms(1)).await.is_err());
    /// });
    /// sim.run()?;
    /// # Ok::<(), simdrill::Failure>(())
    /// ```
    #[inline]
    pub fn call<R: Request>(&self, to: &str, request: &R, timeout: Duration) -> Call<R> {
        let slot = self.compose(request).and_then(|message| {
            self.living()?
                .call(self.index(), to, message, nanos(timeout))
        });
        Call {
            claim: Claim::new(self, slot),
            reply: PhantomData,
        }
    }

    /// Sends a one-way message, to the receiver's [`inbox`](Node::inbox) or handler.
    #[inline]
    pub fn send<M: Request<Reply = ()>>(&self, to: &str, message: &M) {
        if let Some(message) = self.compose(message)
            && let Some(mut state) = self.living()
        {
            state.send(self.index(), to, message);
        }
    }

    #[inline]
    fn compose<R: Request>(&self, request: &R) -> Option<Box<Message>> {
        let mut message = self.world().spares.take();
        message.envelope.method = Method::of::<R>();
        self.encode(request, &mut message)?;
        Some(message)
    }
}

impl<R: Request> Future for Call<R> {
    type Output = Result<R::Reply, NoReply>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(message) = ready!(self.claim.poll(context)) else {
            return Poll::Ready(Err(NoReply));
        };
        let node = &self.claim.node;
        // A reply that does not decode has failed the run, so the caller goes no further.
        let reply = node.decode(&message, |reply| Poll::Ready(Ok(reply)), || Poll::Pending);
        node.world().spares.give(message);
        reply
    }
}

impl<R: Request> fmt::Debug for Call<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Call({})", R::NAME)
    }
}
