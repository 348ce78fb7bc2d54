//! Descriptors through which a process talks to itself: event counters, pipes and socket pairs.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::c_int;
use std::rc::Rc;
use std::task::Waker;

use libc::{EAGAIN, EINVAL, EPOLLERR, EPOLLHUP, EPOLLIN, EPOLLOUT, EPOLLRDHUP};

use super::descriptors::Descriptor;
use super::errno::Errno;
use super::watchers::Watchers;

const COUNT_MAX: u64 = u64::MAX - 1;
const PIPE_BYTES: usize = 64 << 10;

/// What `eventfd` makes.
pub(crate) struct Counter {
    count: Cell<u64>,
    is_semaphore: bool,
    watchers: Watchers,
}

/// An end of a pipe or of a socket pair. It closes when it is dropped.
pub(crate) struct End {
    input: Option<Rc<Pipe>>,
    output: Option<Rc<Pipe>>,
}

#[derive(Default)]
struct Pipe {
    bytes: RefCell<VecDeque<u8>>,
    /// At either end.
    is_closed: Cell<bool>,
    watchers: Watchers,
}

impl Counter {
    pub(crate) fn new(count: u64, is_semaphore: bool) -> Self {
        Self {
            count: Cell::new(count),
            is_semaphore,
            watchers: Watchers::default(),
        }
    }

    fn set(&self, count: u64) -> usize {
        self.count.set(count);
        self.watchers.wake();
        size_of::<u64>()
    }
}

impl Descriptor for Counter {
    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        let word = buffer.first_chunk_mut().ok_or(Errno(EINVAL))?;
        let taken = match self.count.get() {
            0 => return Err(Errno(EAGAIN)),
            _ if self.is_semaphore => 1,
            count => count,
        };
        *word = taken.to_ne_bytes();
        Ok(self.set(self.count.get() - taken))
    }

    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        match bytes.first_chunk().copied().map(u64::from_ne_bytes) {
            None | Some(u64::MAX) => Err(Errno(EINVAL)),
            Some(added) if added > COUNT_MAX - self.count.get() => Err(Errno(EAGAIN)),
            Some(added) => Ok(self.set(self.count.get() + added)),
        }
    }

    fn readiness(&self) -> c_int {
        when(self.count.get() > 0, EPOLLIN) | when(self.count.get() < COUNT_MAX, EPOLLOUT)
    }

    fn watch(&self, waker: &Waker) {
        self.watchers.add(waker);
    }

    fn is_internal(&self) -> bool {
        true
    }
}

impl End {
    /// The first end reads what the second writes.
    pub(crate) fn pair(is_two_way: bool) -> [Self; 2] {
        let (forth, back) = (Some(Rc::default()), is_two_way.then(Rc::default));
        [(forth.clone(), back.clone()), (back, forth)].map(|(input, output)| Self { input, output })
    }

    fn pipes(&self) -> impl Iterator<Item = &Rc<Pipe>> {
        self.input.iter().chain(&self.output)
    }
}

impl Descriptor for End {
    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        let pipe = self.input.as_ref().ok_or(Errno(libc::EBADF))?;
        let mut bytes = pipe.bytes.borrow_mut();
        let count = bytes.len().min(buffer.len());
        if bytes.is_empty() && !buffer.is_empty() && !pipe.is_closed.get() {
            return Err(Errno(EAGAIN));
        }
        (buffer.iter_mut().zip(bytes.drain(..count))).for_each(|(place, byte)| *place = byte);
        pipe.watchers.wake();
        Ok(count)
    }

    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        let pipe = self.output.as_ref().ok_or(Errno(libc::EBADF))?;
        let count = bytes.len().min(pipe.room());
        if pipe.is_closed.get() {
            return Err(Errno(libc::EPIPE));
        }
        // A short write is never split.
        if count < bytes.len() && (count == 0 || bytes.len() <= libc::PIPE_BUF) {
            return Err(Errno(EAGAIN));
        }
        pipe.bytes.borrow_mut().extend(&bytes[..count]);
        pipe.watchers.wake();
        Ok(count)
    }

    fn readiness(&self) -> c_int {
        let closed = match (&self.input, &self.output) {
            (Some(_), Some(_)) => EPOLLIN | EPOLLOUT | EPOLLHUP | EPOLLRDHUP,
            (Some(_), None) => EPOLLHUP,
            (None, _) => EPOLLERR,
        };
        let has_bytes = (self.input.iter()).any(|pipe| pipe.room() < PIPE_BYTES);
        let has_room = (self.output.iter()).any(|pipe| pipe.room() >= libc::PIPE_BUF);
        let is_closed = self.pipes().any(|pipe| pipe.is_closed.get());
        when(has_bytes, EPOLLIN) | when(has_room, EPOLLOUT) | when(is_closed, closed)
    }

    fn watch(&self, waker: &Waker) {
        self.pipes().for_each(|pipe| pipe.watchers.add(waker));
    }

    fn is_internal(&self) -> bool {
        true
    }
}

impl Drop for End {
    fn drop(&mut self) {
        for pipe in self.pipes() {
            pipe.is_closed.set(true);
            pipe.watchers.wake();
        }
    }
}

impl Pipe {
    fn room(&self) -> usize {
        PIPE_BYTES - self.bytes.borrow().len()
    }
}

fn when(is_so: bool, events: c_int) -> c_int {
    if is_so { events } else { 0 }
}
