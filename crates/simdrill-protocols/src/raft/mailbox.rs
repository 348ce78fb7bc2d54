//! A server's end of the network: one-way messages from its peers, and calls from clients.
//!
//! Each kind of message is a method of its own, so that a fault can name it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use futures_channel::oneshot;
use simdrill::{Inbox, Node, Request};

use super::protocol::{AppendEntries, Appended, InstallSnapshot, Message, RequestVote, Vote};
use super::store::{Answer, Command};

pub(super) enum Input {
    Peer(Message),
    /// Dropping the sender answers that this server is not the leader.
    Client(Command, oneshot::Sender<Answer>),
}

/// The clients' calls that wait for the server, and how to wake it if it waits for one.
#[derive(Default)]
struct Calls {
    queue: VecDeque<Input>,
    server: Option<Waker>,
}

impl Calls {
    fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        if !self.queue.is_empty() {
            return Poll::Ready(());
        }
        match &mut self.server {
            Some(waker) => waker.clone_from(context.waker()),
            none => *none = Some(context.waker().clone()),
        }
        Poll::Pending
    }

    fn push(&mut self, call: Input) {
        self.queue.push_back(call);
        if let Some(server) = self.server.take() {
            server.wake();
        }
    }
}

macro_rules! mailbox {
    ($($inbox:ident: $kind:ident,)*) => {
        pub(super) struct Mailbox {
            $($inbox: Inbox<$kind>,)*
            clients: Rc<RefCell<Calls>>,
            /// What ended the last wait.
            first: Option<Input>,
        }

        impl Mailbox {
            pub(super) fn open(node: &Node) -> Self {
                Self {
                    $($inbox: node.inbox(),)*
                    clients: serve_clients(node),
                    first: None,
                }
            }

            /// Ends once `try_recv` has something to give. Dropping the future loses nothing.
            pub(super) fn wait(&mut self) -> impl Future<Output = ()> {
                std::future::poll_fn(|context| {
                    $(if let Poll::Ready((_, message)) = pin!(self.$inbox.recv()).poll(context) {
                        self.first = Some(Input::Peer(Message::$kind(message)));
                        return Poll::Ready(());
                    })*
                    self.clients.borrow_mut().poll(context)
                })
            }

            #[inline(always)]
            pub(super) fn try_recv(&mut self) -> Option<Input> {
                if self.first.is_some() {
                    return self.first.take();
                }
                $(if let Some((_, message)) = self.$inbox.try_recv() {
                    return Some(Input::Peer(Message::$kind(message)));
                })*
                self.clients.borrow_mut().queue.pop_front()
            }
        }

        pub(super) fn send(node: &Node, to: &str, message: &Message) {
            match message {
                $(Message::$kind(message) => node.send(to, message),)*
            }
        }

        $(impl Request for $kind {
            const NAME: &str = stringify!($kind);
            type Reply = ();
        })*
    };
}

mailbox! {
    appends: AppendEntries,
    replies: Appended,
    snapshots: InstallSnapshot,
    vote_requests: RequestVote,
    votes: Vote,
}

fn serve_clients(node: &Node) -> Rc<RefCell<Calls>> {
    let calls = Rc::<RefCell<Calls>>::default();
    // A server that has halted has dropped its mailbox.
    let open = Rc::downgrade(&calls);
    node.serve(async move |command| {
        let (client, answer) = oneshot::channel();
        let call = Input::Client(command, client);
        match open.upgrade() {
            Some(calls) => calls.borrow_mut().push(call),
            None => drop(call),
        }
        answer.await.unwrap_or(Answer::NotLeader(None))
    });
    calls
}
