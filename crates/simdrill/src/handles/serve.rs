//! Handlers, and their replies.

use std::fmt::Debug;
use std::rc::Rc;

use serde::Serialize;

use super::node::Node;
use crate::kernel::executor::Waiter;
use crate::kernel::request::{Class, Method, Request};
use crate::network::{Handler, Message, Served};

impl Node {
    /// Answers requests of type `R`, each in its own task, until the node crashes.
    ///
    /// Panics if the node already serves that method.
    #[track_caller]
    pub fn serve<R: Request>(&self, handler: impl AsyncFn(R) -> R::Reply + 'static) {
        let server = Rc::new((self.clone(), handler));
        self.register(
            Method::of::<R>(),
            Rc::new(move |message| {
                let Some(request) = server.0.decode(&message, |request: R| request) else {
                    return Served::Queued(Waiter::Nobody);
                };
                let server = server.clone();
                Served::By(Box::pin(async move {
                    let reply = (server.1)(request).await;
                    server.0.reply(message, &reply);
                }))
            }),
        );
    }

    /// Turns a request round as its own reply, unless it was one-way.
    pub(super) fn reply<T: Serialize + Debug>(&self, mut message: Box<Message>, reply: &T) {
        if message.envelope.class != Class::Request {
            return self.world().spares.give(message);
        }
        if self.encode(reply, &mut message).is_some()
            && let Some(mut state) = self.living()
        {
            message.turn_round();
            state.post(message);
        }
    }

    #[track_caller]
    pub(super) fn register(&self, method: &'static Method, handler: Handler) {
        let Some(mut state) = self.living() else {
            return;
        };
        let (handlers, name) = (state.network.handlers(), self.name());
        let is_new = handlers.get(self.index(), method).is_none();
        assert!(is_new, "{name} already serves the method {:?}", method.name);
        handlers.insert(self.index(), method, handler);
    }
}
