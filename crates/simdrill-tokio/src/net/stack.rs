//! A node's host, with the tasks that wait on its sockets. Handles share it, and are `Send` because
//! it holds no `Node`: they only queue packets, which the node's driver sends at the end of its turn.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use simdrill::{Node, driver};
use simdrill_host::{Error, Event, Host, Interface, Protocol, Socket};
use tokio::io::ReadBuf;

use crate::thread::run_local;

#[derive(Clone)]
pub(crate) struct Stack(Arc<Mutex<Shared>>);

struct Shared {
    host: Host,
    /// The readers and the writers of each socket. There may be several, as sockets can be shared.
    waiters: Vec<Vec<Waker>>,
    /// Between turns, a socket that is used from outside its runtime wakes the driver.
    driver: Waker,
    is_between_turns: bool,
}

/// An open socket, which closes when it is dropped.
pub(crate) struct Handle {
    stack: Stack,
    socket: Socket,
}

/// Makes new sockets belong to a node until it is dropped.
pub(crate) struct Entered(Option<Stack>);

run_local! {
    static CURRENT: RefCell<Option<Stack>> = RefCell::new(None);
}

impl Stack {
    pub(crate) fn new(host: Host) -> Self {
        Self(Arc::new(Mutex::new(Shared {
            host,
            waiters: Vec::new(),
            driver: Waker::noop().clone(),
            is_between_turns: false,
        })))
    }

    /// Has the interface run the host while the node is paused or killed.
    pub(crate) fn lend_to(&self, interface: &Rc<Interface>, node: &Node) {
        let (stack, interface) = (self.clone(), interface.clone());
        interface.lend(move |call| call(&mut stack.lock().host));
        driver::on_kill(node, move || interface.hang_up());
    }

    #[inline]
    pub(crate) fn enter(&self) -> Entered {
        Entered(CURRENT.replace(Some(self.clone())))
    }

    pub(crate) fn begin_turn(&self, receive: impl FnOnce(&mut Host)) {
        let mut shared = self.lock();
        shared.is_between_turns = false;
        shared.with(receive);
    }

    /// Leaves `driver` to be woken when a handle is next used.
    pub(crate) fn end_turn<T>(&self, driver: &Waker, transmit: impl FnOnce(&mut Host) -> T) -> T {
        let mut shared = self.lock();
        shared.is_between_turns = true;
        shared.driver.clone_from(driver);
        shared.with(transmit)
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shared {
    #[inline]
    fn with<T>(&mut self, body: impl FnOnce(&mut Host) -> T) -> T {
        let result = body(&mut self.host);
        while let Some(event) = self.host.poll_event() {
            self.wake(event);
        }
        result
    }

    #[inline(never)]
    fn wake(&mut self, event: Event) {
        self.waiters(event).drain(..).for_each(Waker::wake);
    }

    #[inline]
    fn add_waiter(&mut self, event: Event, waker: &Waker) {
        let waiters = self.waiters(event);
        if !waiters.iter().any(|known| known.will_wake(waker)) {
            waiters.push(waker.clone());
        }
    }

    #[inline]
    fn waiters(&mut self, event: Event) -> &mut Vec<Waker> {
        let position = match event {
            Event::Readable(socket) => 2 * socket.index(),
            Event::Writable(socket) => 2 * socket.index() + 1,
        };
        if position >= self.waiters.len() {
            self.waiters.resize(position + 1, Vec::new());
        }
        &mut self.waiters[position]
    }
}

impl Handle {
    pub(crate) fn open(protocol: Protocol) -> Self {
        let stack = CURRENT.with_borrow(Clone::clone);
        let stack = stack.expect("a simulated socket is opened only by a task of a tokio node");
        let socket = stack.lock().host.open(protocol);
        Self { stack, socket }
    }

    /// Takes over a socket that this one has accepted.
    pub(crate) fn adopt(&self, socket: Socket) -> Self {
        let stack = self.stack.clone();
        Self { stack, socket }
    }

    #[inline]
    pub(crate) fn call<T>(&self, call: impl FnOnce(&mut Host, Socket) -> T) -> T {
        self.lock().with(|host| call(host, self.socket))
    }

    /// Has `waker` woken by the next event of either kind.
    #[cfg(sealed)]
    pub(crate) fn watch(&self, waker: &Waker) {
        let mut shared = self.stack.lock();
        shared.add_waiter(Event::Readable(self.socket), waker);
        shared.add_waiter(Event::Writable(self.socket), waker);
    }

    /// Makes a call, and if it would block, has the task woken by that kind of event.
    #[inline]
    pub(super) fn poll<T>(
        &self,
        context: &Context<'_>,
        event: fn(Socket) -> Event,
        call: impl FnOnce(&mut Host, Socket) -> Result<T, Error>,
    ) -> Poll<io::Result<T>> {
        let mut shared = self.lock();
        match shared.with(|host| call(host, self.socket)) {
            Err(Error::WouldBlock | Error::InProgress | Error::Already) => {
                shared.add_waiter(event(self.socket), context.waker());
                Poll::Pending
            }
            result => Poll::Ready(Ok(result?)),
        }
    }

    /// Also makes sure that a turn follows, to send what the caller leaves in the host.
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Shared> {
        let mut shared = self.stack.lock();
        if std::mem::take(&mut shared.is_between_turns) {
            shared.driver.wake_by_ref();
        }
        shared
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let mut shared = self.lock();
        shared.with(|host| host.close(self.socket));
        shared.waiters(Event::Readable(self.socket)).clear();
        shared.waiters(Event::Writable(self.socket)).clear();
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// The call behind `readable`.
pub(super) fn await_readable(host: &mut Host, socket: Socket) -> Result<(), Error> {
    let readiness = host.readiness(socket);
    ((readiness.is_readable || readiness.has_error).then_some(())).ok_or(Error::WouldBlock)
}

/// The call behind `writable`.
pub(super) fn await_writable(host: &mut Host, socket: Socket) -> Result<(), Error> {
    (host.readiness(socket).is_writable.then_some(())).ok_or(Error::WouldBlock)
}

/// The call behind `poll_read`. It zeroes only as much of the buffer as it will fill.
#[inline]
pub(super) fn recv_into(
    host: &mut Host,
    socket: Socket,
    buffer: &mut ReadBuf<'_>,
) -> Result<SocketAddr, Error> {
    let length = host.unread(socket).min(buffer.remaining());
    let (count, sender) = host.recv(socket, buffer.initialize_unfilled_to(length))?;
    buffer.advance(count);
    Ok(sender)
}
