//! Handlers, and their replies.

use std::cell::Cell;
use std::fmt::Debug;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Context;

use serde::Serialize;

use super::node::Node;
use crate::kernel::request::{Class, Method, Request};
use crate::network::{Handler, Message, Served};

impl Node {
    /// Answers requests of type `R`, each in its own task, until the node crashes.
    ///
    /// Panics if the node already serves that method.
    #[track_caller]
    pub fn serve<R: Request>(&self, handler: impl AsyncFn(R) -> R::Reply + 'static) {
        let server = Rc::new((self.clone(), handler));
        self.serve_with(Method::of::<R>(), move |message| {
            let server = server.clone();
            // The task decodes its own request, which so takes no room in it and is not copied in.
            async move {
                let Some(request) = server.0.decode(&message, Some, || None) else {
                    return;
                };
                let reply = (server.1)(request).await;
                server.0.reply(message, &reply);
            }
        });
    }

    /// Most tasks end in their first step, and leave their box to the next of their type.
    #[track_caller]
    fn serve_with<T: Future<Output = ()> + 'static>(
        &self,
        method: &'static Method,
        answer: impl Fn(Box<Message>) -> T + 'static,
    ) {
        let (node, spare) = (
            self.clone(),
            self.world().shared::<Cell<Option<Pin<Box<T>>>>>(),
        );
        self.register(
            method,
            Rc::new(move |message| {
                let task = answer(message);
                let mut body = match spare.take() {
                    Some(mut body) => {
                        body.set(task);
                        body
                    }
                    None => Box::pin(task),
                };
                let (world, index) = (node.world(), node.index());
                let (id, waker) = world.begin_handler(index, method);
                if body
                    .as_mut()
                    .poll(&mut Context::from_waker(&waker))
                    .is_ready()
                {
                    spare.set(Some(body));
                    world.end_handler(id, waker);
                } else {
                    world.suspend_handler(id, body, waker);
                }
                Served::Started
            }),
        );
    }

    /// Turns a request round as its own reply, unless it was one-way.
    #[inline]
    pub(super) fn reply<T: Serialize + Debug>(&self, mut message: Box<Message>, reply: &T) {
        if message.envelope.class != Class::Request {
            return self.world().spares.give(message);
        }
        if self.encode(reply, &mut message).is_some()
            && let Some(mut state) = self.living()
        {
            state.reply(message);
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
