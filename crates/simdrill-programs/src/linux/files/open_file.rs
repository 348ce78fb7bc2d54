//! An open file, of any kind.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::rc::Rc;

use libc::{EPOLLIN, EPOLLOUT};

use crate::linux::fs::{Inode, Listed, Owner};
use crate::linux::objects::{
    Channel, Epoll, EventCounter, InetSocket, PipeEnd, Readiness, Signals, Timer, UnixSocket,
    Watched, when,
};

/// What `open` makes and `dup` shares. It is closed when the last reference goes.
pub(crate) struct OpenFile {
    pub(crate) number: u64,
    pub(crate) inode: Rc<Inode>,
    /// Its path when it was opened, or a text such as `pipe:[7]`.
    pub(crate) name: Vec<u8>,
    pub(crate) flags: Cell<i32>,
    pub(crate) object: Object,
}

pub(crate) enum Object {
    /// A file, a directory or a device.
    Stored(Stored),
    Pipe(PipeEnd),
    Unix(Rc<UnixSocket>, SocketOptions),
    Inet(InetSocket),
    /// A socket that describes the network interfaces, with its unread answers.
    Netlink(Rc<Channel>, SocketOptions),
    Epoll(Epoll),
    Counter(EventCounter),
    Timer(Rc<Timer>),
    /// With the mask of the signals that it reads.
    Signals(Cell<u64>),
}

#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) position: Cell<u64>,
    /// The machine's file, if it is one.
    pub(crate) real: Option<File>,
    /// A directory as it was when the reading of it began.
    pub(crate) listing: RefCell<Vec<Listed>>,
}

/// The values that were set, by level and name.
pub(crate) type SocketOptions = RefCell<simdrill_host::Options>;

impl OpenFile {
    pub(crate) fn has_flag(&self, flag: i32) -> bool {
        self.flags.get() & flag != 0
    }

    pub(crate) fn is_readable(&self) -> bool {
        !self.has_flag(libc::O_PATH) && self.flags.get() & libc::O_ACCMODE != libc::O_WRONLY
    }

    pub(crate) fn is_writable(&self) -> bool {
        !self.has_flag(libc::O_PATH) && self.flags.get() & libc::O_ACCMODE != libc::O_RDONLY
    }
}

impl Watched for OpenFile {
    fn number(&self) -> u64 {
        self.number
    }

    fn readiness(&self, signals: Signals) -> Readiness {
        match &self.object {
            Object::Stored(_) => Readiness {
                events: EPOLLIN | EPOLLOUT,
                edge: 0,
            },
            Object::Pipe(end) => end.readiness(),
            Object::Unix(socket, _) => socket.readiness(),
            Object::Inet(socket) => socket.readiness(),
            Object::Netlink(answers, _) => answers.readiness(),
            Object::Epoll(epoll) => epoll.readiness(signals),
            Object::Counter(counter) => counter.readiness(),
            Object::Timer(timer) => timer.readiness(),
            Object::Signals(mask) => Readiness {
                events: when(signals.pending & mask.get() != 0, EPOLLIN),
                edge: signals.received,
            },
        }
    }

    fn as_epoll(&self) -> Option<&Epoll> {
        match &self.object {
            Object::Epoll(epoll) => Some(epoll),
            _ => None,
        }
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        for owner in [Owner::OpenFile(self.number), Owner::WholeFile(self.number)] {
            self.inode.locks.release(owner, 0..u64::MAX);
        }
    }
}
