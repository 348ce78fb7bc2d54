//! One request to many nodes, and a quorum of their replies.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use super::call::{Call, NoReply};
use super::node::Node;
use crate::kernel::request::Request;

/// Calls under way to several nodes. Made by [`Node::call_all`]. Dropping it gives up the rest.
#[must_use = "the requests have been sent, but the replies are lost unless they are awaited"]
pub struct Calls<R> {
    open: Vec<(String, Call<R>)>,
}

/// Too few nodes gave a reply that counts, and those that may still reply cannot make up for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no quorum: {counted} of the {needed} replies that are needed")]
#[non_exhaustive]
pub struct NoQuorum {
    /// How many replies had counted by then.
    pub counted: usize,
    /// How many were asked for.
    pub needed: usize,
}

impl Node {
    /// Sends `request` to each of `peers` now, as [`call`](Self::call) does. A name that is given
    /// twice is called once, so that no node counts twice.
    ///
    /// ```
    /// # use simdrill::{Fault, ms};
    /// # #[derive(Debug, serde::Serialize, serde::Deserialize)]
    /// # struct Vote;
    /// # impl simdrill::Request for Vote {
    /// #     const NAME: &str = "Vote";
    /// #     type Reply = bool;
    /// # }
    /// # let mut sim = simdrill::Sim::new(1);
    /// for name in ["a", "b", "c"] {
    ///     sim.node(name, async |node| node.serve(async |Vote| true));
    /// }
    /// sim.inject(Fault::crash("c"));
    /// sim.client("candidate", async |node| {
    ///     let mut votes = node.call_all(["a", "b", "c"], &Vote, ms(100));
    ///     assert!(votes.quorum(2, |&granted| granted).await.is_ok());
    /// });
    /// sim.run()?;
    /// # Ok::<(), simdrill::Failure>(())
    /// ```
    pub fn call_all<R: Request>(
        &self,
        peers: impl IntoIterator<Item: AsRef<str>>,
        request: &R,
        timeout: Duration,
    ) -> Calls<R> {
        let mut names = Vec::from_iter(peers.into_iter().map(|peer| peer.as_ref().to_owned()));
        names.sort_unstable();
        names.dedup();
        let open = names.into_iter().map(|name| {
            let call = self.call(&name, request, timeout);
            (name, call)
        });
        Calls {
            open: open.collect(),
        }
    }
}

impl<R: Request> Calls<R> {
    /// The next call to end, with the node's name, or none once all have. Dropping the future loses no reply.
    pub async fn next(&mut self) -> Option<(String, Result<R::Reply, NoReply>)> {
        poll_fn(|context| {
            for (position, (_, call)) in self.open.iter_mut().enumerate() {
                if let Poll::Ready(reply) = Pin::new(call).poll(context) {
                    return Poll::Ready(Some((self.open.remove(position).0, reply)));
                }
            }
            if self.open.is_empty() {
                Poll::Ready(None)
            } else {
                Poll::Pending
            }
        })
        .await
    }

    /// The first `needed` replies that `counts` accepts, each with the node's name.
    ///
    /// It gives up as soon as too few calls are left. The others stay open, for [`next`](Self::next).
    pub async fn quorum(
        &mut self,
        needed: usize,
        mut counts: impl FnMut(&R::Reply) -> bool,
    ) -> Result<Vec<(String, R::Reply)>, NoQuorum> {
        let mut replies = Vec::new();
        while replies.len() < needed {
            let counted = replies.len();
            if counted + self.open.len() < needed {
                return Err(NoQuorum { counted, needed });
            }
            if let Some((name, Ok(reply))) = self.next().await
                && counts(&reply)
            {
                replies.push((name, reply));
            }
        }
        Ok(replies)
    }
}

impl<R: Request> fmt::Debug for Calls<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Calls({}, {} open)", R::NAME, self.open.len())
    }
}
