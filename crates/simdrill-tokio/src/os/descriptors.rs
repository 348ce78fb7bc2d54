//! Simulated file descriptors.
//!
//! One table serves the run, since a task that wakes a task of another node writes to that node's
//! descriptor. Its numbers lie above those of real descriptors, so a number tells which it is.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::errno::Errno;
use super::threads::Threads;
use super::waiting;
use crate::thread::local::run_local;

const FIRST: c_int = 1 << 20;
/// The flags that `F_SETFL` can change.
const CHANGEABLE: c_int = libc::O_APPEND | libc::O_NONBLOCK;

/// What a descriptor stands for. It is dropped at the last `close`, and must not wait then.
pub(crate) trait Descriptor: Any {
    /// With `EAGAIN`, the caller waits for [`Self::watch`] unless the descriptor is non-blocking.
    fn read(&self, _buffer: &mut [u8]) -> Result<usize, Errno> {
        Err(Errno(libc::EINVAL))
    }

    /// `EAGAIN` is as for `read`.
    fn write(&self, _bytes: &[u8]) -> Result<usize, Errno> {
        Err(Errno(libc::EINVAL))
    }

    /// The `EPOLL` bits that hold now.
    fn readiness(&self) -> c_int {
        libc::EPOLLIN | libc::EPOLLOUT
    }

    /// Has `waker` woken once, at the next event in either direction. That is an edge to `EPOLLET`.
    fn watch(&self, _waker: &Waker) {}

    /// Hears of a change to the flags.
    fn note_flags(&self, _flags: c_int) {}

    /// How long a read or a write may wait.
    fn timeout(&self, _is_write: bool) -> Option<Duration> {
        None
    }

    /// # Safety
    /// The argument is what Linux takes for the request.
    unsafe fn ioctl(&self, _request: libc::Ioctl, _argument: usize) -> Result<c_int, Errno> {
        Err(Errno(libc::ENOTTY))
    }

    /// Gets the commands that are not about flags or duplicates.
    ///
    /// # Safety
    /// The argument is what Linux takes for the command.
    unsafe fn fcntl(&self, _command: c_int, _argument: usize) -> Result<c_int, Errno> {
        Err(Errno(libc::EINVAL))
    }

    /// Whether it touches nothing outside the process, so that destructors may use it after a crash.
    fn is_internal(&self) -> bool {
        false
    }
}

/// What the duplicates of a descriptor share.
pub(crate) struct OpenFile {
    descriptor: Box<dyn Descriptor>,
    flags: Cell<c_int>,
    owner: Rc<Threads>,
}

#[derive(Default)]
enum Slot {
    #[default]
    Free,
    Open(Rc<OpenFile>),
    /// Its incarnation has ended, and a destructor may yet close it.
    Dead,
}

struct Table {
    slots: Vec<Slot>,
    free: Vec<usize>,
}

run_local! {
    static TABLE: RefCell<Table> = RefCell::new(Table { slots: Vec::new(), free: Vec::new() });
}

/// None for a real descriptor.
pub(crate) fn file(number: c_int) -> Option<Result<Rc<OpenFile>, Errno>> {
    Some(match look_up(number)? {
        Ok(Some(file)) if file.descriptor.is_internal() || file.owner.is_alive() => Ok(file),
        Ok(_) => Err(waiting::refuse_the_dead()),
        Err(error) => Err(error),
    })
}

/// Like [`file`], for calls that have no effect. The file is None if its incarnation has ended.
#[inline]
pub(crate) fn look_up(number: c_int) -> Option<Result<Option<Rc<OpenFile>>, Errno>> {
    let index = index_of(number)?;
    Some(TABLE.with_borrow(|table| match table.slots.get(index) {
        Some(Slot::Open(file)) => Ok(Some(file.clone())),
        Some(Slot::Dead) => Ok(None),
        Some(Slot::Free) | None => Err(Errno(libc::EBADF)),
    }))
}

pub(super) fn open(owner: &Rc<Threads>, descriptor: impl Descriptor, flags: c_int) -> c_int {
    duplicate(Rc::new(OpenFile {
        descriptor: Box::new(descriptor),
        flags: Cell::new(flags & !(libc::O_CLOEXEC | libc::O_CREAT | libc::O_EXCL | libc::O_TRUNC)),
        owner: owner.clone(),
    }))
}

pub(crate) fn duplicate(file: Rc<OpenFile>) -> c_int {
    TABLE.with_borrow_mut(|Table { slots, free }| {
        let index = free.pop().unwrap_or(slots.len());
        slots.resize_with(slots.len().max(index + 1), Slot::default);
        slots[index] = Slot::Open(file);
        FIRST + index as c_int
    })
}

pub(crate) fn close(number: c_int) -> Option<Result<(), Errno>> {
    // It is held, so that it is dropped after the table has been given back.
    let (index, file) = (index_of(number)?, look_up(number)?);
    Some(file.map(|_file| {
        TABLE.with_borrow_mut(|table| {
            table.slots[index] = Slot::Free;
            table.free.push(index);
        });
    }))
}

/// Drops what an incarnation left open, unless one of its threads was stopped while using it.
pub(super) fn close_all(owner: &Rc<Threads>) {
    let is_left = |slot: &&mut Slot| match slot {
        Slot::Open(file) => Rc::ptr_eq(&file.owner, owner) && !file.descriptor.is_internal(),
        _ => false,
    };
    let _left: Vec<Slot> = TABLE.with_borrow_mut(|table| {
        let left = table.slots.iter_mut().filter(is_left);
        (left.map(|slot| std::mem::replace(slot, Slot::Dead))).collect()
    });
}

#[inline]
fn index_of(number: c_int) -> Option<usize> {
    number.checked_sub(FIRST)?.try_into().ok()
}

impl OpenFile {
    pub(crate) fn descriptor(&self) -> &dyn Descriptor {
        &*self.descriptor
    }

    pub(crate) fn get<T: Descriptor>(&self) -> Option<&T> {
        (self.descriptor() as &dyn Any).downcast_ref()
    }

    pub(crate) fn flags(&self) -> c_int {
        self.flags.get()
    }

    pub(crate) fn set_flags(&self, flags: c_int) {
        (self.flags).set(self.flags() & !CHANGEABLE | flags & CHANGEABLE);
        self.descriptor.note_flags(self.flags());
    }

    pub(crate) fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        self.retry(false, false, || self.descriptor.read(buffer))
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        self.retry(true, false, || self.descriptor.write(bytes))
    }

    /// Makes the attempt again after each event, for as long as it gives `EAGAIN` and may wait.
    #[inline]
    pub(crate) fn retry<T>(
        &self,
        is_write: bool,
        must_not_wait: bool,
        mut attempt: impl FnMut() -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        if must_not_wait || self.flags() & libc::O_NONBLOCK != 0 {
            return attempt();
        }
        let timeout = self.descriptor.timeout(is_write);
        let deadline = timeout.map(|timeout| waiting::now().saturating_add(timeout));
        let result = waiting::wait_for(deadline, |waker| match attempt() {
            Err(Errno(libc::EAGAIN)) => {
                self.descriptor.watch(waker);
                None
            }
            result => Some(result),
        });
        result?.unwrap_or(Err(Errno(libc::EAGAIN)))
    }
}
