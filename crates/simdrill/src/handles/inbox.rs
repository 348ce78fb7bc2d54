//! One-way messages, queued for a task to take.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::node::Node;
use crate::kernel::executor::Waiter;
use crate::kernel::request::{Method, Request};
use crate::network::Served;
use crate::scheduler::Waiting;
use crate::trace::event::{DropReason, End};
use crate::trace::recorder::Cause;

/// The messages of one type that have reached a node, in order of arrival. Made by [`Node::inbox`].
pub struct Inbox<M> {
    node: Node,
    shared: Rc<RefCell<Shared<M>>>,
}

struct Shared<M> {
    /// Two queues in step, since pairing a large message with its sender would copy it again.
    messages: VecDeque<M>,
    senders: VecDeque<(u32, Cause)>,
    /// The timeline's line of the message that was taken last.
    taken: Cause,
    waiter: Waiter,
}

impl Node {
    /// Starts to queue messages of type `M`. Once the inbox is dropped, they are discarded.
    ///
    /// A [`call`](Node::call) is answered when its message is queued. Panics if the node already
    /// serves that method.
    ///
    /// ```
    /// # #[derive(Debug, serde::Serialize, serde::Deserialize)]
    /// # struct Beat(u64);
    /// # impl simdrill::Request for Beat {
    /// #     const NAME: &str = "Beat";
    /// #     type Reply = ();
    /// # }
    /// # let mut sim = simdrill::Sim::new(1);
    /// sim.node("a", async |node| node.send("b", &Beat(7)));
    /// sim.client("b", async |node| {
    ///     let (sender, Beat(count)) = node.inbox().recv().await;
    ///     assert_eq!((&*sender, count), ("a", 7));
    /// });
    /// sim.run()?;
    /// # Ok::<(), simdrill::Failure>(())
    /// ```
    #[track_caller]
    pub fn inbox<M: Request<Reply = ()>>(&self) -> Inbox<M> {
        let shared = Rc::new(RefCell::new(Shared {
            messages: VecDeque::new(),
            senders: VecDeque::new(),
            taken: Cause::default(),
            waiter: Waiter::Nobody,
        }));
        let (node, inbox) = (self.clone(), Rc::downgrade(&shared));
        self.register(
            Method::of::<M>(),
            Rc::new(move |message| {
                let queue = |value: M| {
                    let Some(inbox) = inbox.upgrade() else {
                        return Waiter::Nobody;
                    };
                    let mut inbox = inbox.borrow_mut();
                    inbox.messages.push_back(value);
                    inbox
                        .senders
                        .push_back((message.envelope.from, message.event));
                    std::mem::take(&mut inbox.waiter)
                };
                let waiter = node.decode(&message, queue, Waiter::default);
                node.reply(message, &());
                Served::Queued(waiter)
            }),
        );
        Inbox {
            node: self.clone(),
            shared,
        }
    }
}

impl<M: Request> Inbox<M> {
    /// The next message, with its sender's name. Dropping the future loses no message.
    pub fn recv(&mut self) -> impl Future<Output = (Rc<str>, M)> {
        Recv(self)
    }

    /// The next message, if one is waiting.
    #[inline]
    pub fn try_recv(&mut self) -> Option<(Rc<str>, M)> {
        if self.shared.borrow().senders.is_empty() {
            drop(self.node.world().visit());
            return None;
        }
        self.take(&mut self.shared.borrow_mut())
    }

    pub(crate) fn note_closed_port(&self) {
        let mut state = self.node.world().state.borrow_mut();
        let end = End::Dropped(state.now(), DropReason::ClosedPort);
        state.trace.end(self.shared.borrow().taken, end);
    }

    #[inline(always)]
    fn take(&self, shared: &mut Shared<M>) -> Option<(Rc<str>, M)> {
        let from;
        (from, shared.taken) = shared.senders.pop_front()?;
        let sender = self
            .node
            .world()
            .state
            .borrow()
            .nodes
            .name(from)
            .text
            .clone();
        Some((sender, shared.messages.pop_front()?))
    }
}

/// Not `poll_fn`, which is left out of line and so copies each message once more.
struct Recv<'a, M>(&'a Inbox<M>);

impl<M: Request> Future for Recv<'_, M> {
    type Output = (Rc<str>, M);

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let shared = &mut *self.0.shared.borrow_mut();
        if let Some(message) = self.0.take(shared) {
            return Poll::Ready(message);
        }
        let scheduler = &mut self.0.node.world().state.borrow_mut().scheduler;
        scheduler.note_waiting(Waiting::Inbox(Method::of::<M>()));
        scheduler.register(&mut shared.waiter, context);
        Poll::Pending
    }
}

impl<M: Request> fmt::Debug for Inbox<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Inbox({})", M::NAME)
    }
}
