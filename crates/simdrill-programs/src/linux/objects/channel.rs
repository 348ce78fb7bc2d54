//! A one-way queue of bytes inside a node: a pipe, or one direction of a Unix socket.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use libc::{EPOLLERR, EPOLLHUP, EPOLLIN, EPOLLOUT};
use nix::errno::Errno;

use super::readiness::{Readiness, when};

const PIPE_BYTES: usize = 64 << 10;

pub(crate) struct Channel {
    queue: RefCell<VecDeque<Message>>,
    queued_bytes: Cell<usize>,
    pub(crate) capacity: Cell<usize>,
    pub(crate) readers: Cell<u32>,
    pub(crate) writers: Cell<u32>,
    /// How often a reader and a writer have come, which is what opening a named pipe waits for.
    pub(crate) openings: Cell<[u64; 2]>,
    /// The edges for its readers and for its writers.
    pub(super) arrivals: Cell<u64>,
    pub(super) departures: Cell<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct Message {
    pub(crate) bytes: Vec<u8>,
    /// The open files that travel with it.
    pub(crate) files: Vec<Rc<dyn Any>>,
    /// The sender's address, as a program sees it.
    pub(crate) sender: Vec<u8>,
}

pub(crate) struct PipeEnd {
    pub(crate) channel: Rc<Channel>,
    reads: bool,
    writes: bool,
}

impl Channel {
    pub(crate) fn pipe() -> Rc<Self> {
        Self::new(PIPE_BYTES)
    }

    /// One whose two ends are open.
    pub(crate) fn open(capacity: usize) -> Rc<Self> {
        let channel = Self::new(capacity);
        channel.set_ends(1, 1);
        channel
    }

    fn new(capacity: usize) -> Rc<Self> {
        Rc::new(Self {
            queue: RefCell::default(),
            queued_bytes: Cell::new(0),
            capacity: Cell::new(capacity),
            readers: Cell::new(0),
            writers: Cell::new(0),
            openings: Cell::default(),
            arrivals: Cell::new(0),
            departures: Cell::new(0),
        })
    }

    pub(crate) fn queued_bytes(&self) -> usize {
        self.queued_bytes.get()
    }

    /// For a reader that is alone with the kernel, which never hangs up.
    pub(crate) fn readiness(&self) -> Readiness {
        Readiness {
            events: EPOLLOUT | when(!self.is_empty(), EPOLLIN),
            edge: self.arrivals.get(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.borrow().is_empty()
    }

    pub(super) fn room(&self) -> usize {
        self.capacity.get().saturating_sub(self.queued_bytes())
    }

    /// Takes as much as fits, but splits nothing that is at most `whole_bytes` long.
    pub(crate) fn send(&self, mut message: Message, whole_bytes: usize) -> Result<usize, Errno> {
        let length = message.bytes.len();
        if self.readers.get() == 0 {
            return Err(Errno::EPIPE);
        }
        if self.room() < if length <= whole_bytes { length } else { 1 } {
            return Err(Errno::EAGAIN);
        }
        message.bytes.truncate(self.room());
        let count = message.bytes.len();
        self.queued_bytes.update(|queued| queued + count);
        self.queue.borrow_mut().push_back(message);
        self.arrivals.update(|edge| edge + 1);
        Ok(count)
    }

    /// Up to `count` bytes, across messages but not past descriptors. There are none at the end.
    pub(crate) fn receive_stream(&self, count: usize, peeks: bool) -> Result<Message, Errno> {
        if self.is_empty() && self.writers.get() > 0 && count > 0 {
            return Err(Errno::EAGAIN);
        }
        let mut queue = self.queue.borrow_mut();
        let mut received = Message::default();
        for message in queue.iter_mut() {
            if received.bytes.len() == count || !received.files.is_empty() {
                break;
            }
            let taken = message.bytes.len().min(count - received.bytes.len());
            received.bytes.extend(&message.bytes[..taken]);
            received.files.clone_from(&message.files);
            if !peeks {
                message.bytes.drain(..taken);
                message.files.clear();
            }
        }
        if !peeks {
            while queue
                .pop_front_if(|message| message.bytes.is_empty())
                .is_some()
            {}
            self.note_departure(received.bytes.len());
        }
        Ok(received)
    }

    pub(crate) fn receive_whole(&self, peeks: bool) -> Result<Message, Errno> {
        let mut queue = self.queue.borrow_mut();
        match if peeks {
            queue.front().cloned()
        } else {
            queue.pop_front()
        } {
            Some(message) if peeks => Ok(message),
            Some(message) => {
                self.note_departure(message.bytes.len());
                Ok(message)
            }
            None if self.writers.get() > 0 => Err(Errno::EAGAIN),
            None => Ok(Message::default()),
        }
    }

    pub(super) fn set_ends(&self, readers: u32, writers: u32) {
        self.readers.set(readers);
        self.writers.set(writers);
        self.arrivals.update(|edge| edge + u64::from(writers == 0));
        self.departures
            .update(|edge| edge + u64::from(readers == 0));
    }

    pub(super) fn discard(&self) {
        drop(self.queue.take());
        self.queued_bytes.set(0);
    }

    fn note_departure(&self, count: usize) {
        self.queued_bytes.update(|queued| queued - count);
        self.departures.update(|edge| edge + 1);
    }
}

impl PipeEnd {
    pub(crate) fn open(channel: &Rc<Channel>, reads: bool, writes: bool) -> Self {
        channel.set_ends(
            channel.readers.get() + u32::from(reads),
            channel.writers.get() + u32::from(writes),
        );
        channel
            .openings
            .update(|[readers, writers]| [readers + u64::from(reads), writers + u64::from(writes)]);
        Self {
            channel: channel.clone(),
            reads,
            writes,
        }
    }

    pub(crate) fn readiness(&self) -> Readiness {
        let channel = &self.channel;
        let has_hung_up = channel.writers.get() == 0 && channel.openings.get()[1] > 0;
        let for_reader = when(!channel.is_empty(), EPOLLIN) | when(has_hung_up, EPOLLHUP);
        let for_writer = when(channel.room() >= libc::PIPE_BUF, EPOLLOUT)
            | when(channel.readers.get() == 0, EPOLLERR);
        Readiness {
            events: when(self.reads, for_reader) | when(self.writes, for_writer),
            edge: channel.arrivals.get() * u64::from(self.reads)
                + channel.departures.get() * u64::from(self.writes),
        }
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        let channel = &self.channel;
        channel.set_ends(
            channel.readers.get() - u32::from(self.reads),
            channel.writers.get() - u32::from(self.writes),
        );
        if channel.readers.get() + channel.writers.get() == 0 {
            channel.discard();
        }
    }
}
