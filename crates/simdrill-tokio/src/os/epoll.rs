//! An epoll set. A file's event queues its watch, so a wait costs only as much as is ready.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::{Wake, Waker};

use libc::{EPOLLERR, EPOLLET, EPOLLHUP, EPOLLIN, EPOLLONESHOT};

use super::descriptors::{Descriptor, OpenFile};
use super::errno::Errno;
use super::pace::Pace;
use super::unshared::Unshared;
use super::watchers::add_once;

pub(crate) struct Epoll {
    watches: RefCell<BTreeMap<c_int, Watch>>,
    queue: Arc<Unshared<RefCell<Queue>>>,
    pub(crate) pace: Pace,
}

struct Watch {
    file: Weak<OpenFile>,
    /// 0 once a one-shot watch has fired.
    interest: c_int,
    data: u64,
    edge: Arc<Edge>,
    waker: Waker,
}

#[derive(Default)]
struct Queue {
    /// The descriptors that may have something to report.
    stirred: VecDeque<c_int>,
    waiters: Vec<Waker>,
}

struct Edge {
    number: c_int,
    is_queued: Unshared<Cell<bool>>,
    queue: Arc<Unshared<RefCell<Queue>>>,
}

impl Epoll {
    pub(crate) fn new(pace: Pace) -> Self {
        Self {
            watches: RefCell::default(),
            queue: Arc::default(),
            pace,
        }
    }

    /// Adds a watch, or changes one. The file is looked at afresh either way, as on Linux.
    pub(crate) fn set(
        &self,
        is_new: bool,
        number: c_int,
        file: &Rc<OpenFile>,
        event: libc::epoll_event,
    ) -> Result<(), Errno> {
        let (mut watches, file) = (self.watches.borrow_mut(), Rc::downgrade(file));
        let known = watches.get(&number).filter(|old| old.file.ptr_eq(&file));
        let edge = match (known, is_new) {
            (Some(_), true) => return Err(Errno(libc::EEXIST)),
            (None, false) => return Err(Errno(libc::ENOENT)),
            (Some(watch), false) => watch.edge.clone(),
            (None, true) => Arc::new(Edge {
                number,
                is_queued: Unshared::default(),
                queue: self.queue.clone(),
            }),
        };
        if is_new {
            self.queue
                .borrow_mut()
                .stirred
                .retain(|&other| other != number);
        }
        edge.wake_by_ref();
        let watch = Watch {
            file,
            interest: event.events as c_int | EPOLLERR | EPOLLHUP,
            data: event.u64,
            waker: edge.clone().into(),
            edge,
        };
        if let Some(old) = watches.insert(number, watch).filter(|_| is_new) {
            old.silence();
        }
        Ok(())
    }

    pub(crate) fn remove(&self, number: c_int) -> Result<(), Errno> {
        let watch = self.watches.borrow_mut().remove(&number);
        watch.map(Watch::silence).ok_or(Errno(libc::ENOENT))
    }

    /// Gives up to `count_max` events to `report`, and says how many.
    pub(crate) fn report(
        &self,
        count_max: usize,
        mut report: impl FnMut(usize, libc::epoll_event),
    ) -> usize {
        let (mut watches, mut count) = (self.watches.borrow_mut(), 0);
        let stirred = self.queue.borrow_mut().stirred.len();
        for _ in 0..stirred {
            if count == count_max {
                break;
            }
            let number = self.queue.borrow_mut().stirred.pop_front();
            let Some(watch) = number.and_then(|number| watches.get_mut(&number)) else {
                continue;
            };
            watch.edge.is_queued.set(false);
            let events = watch.look() as u32;
            if events == 0 {
                continue;
            }
            let u64 = watch.data;
            report(count, libc::epoll_event { events, u64 });
            count += 1;
            if watch.interest & EPOLLONESHOT != 0 {
                watch.interest = 0;
            } else if watch.interest & EPOLLET == 0 {
                watch.waker.wake_by_ref();
            }
        }
        count
    }
}

impl Descriptor for Epoll {
    fn readiness(&self) -> c_int {
        // A set that watches itself, by any path, is busy here and adds nothing.
        let Ok(watches) = self.watches.try_borrow_mut() else {
            return 0;
        };
        let stirred = std::mem::take(&mut self.queue.borrow_mut().stirred);
        let has_news = |number: &c_int| {
            watches.get(number).is_some_and(|watch| {
                let has_news = watch.look() != 0;
                watch.edge.is_queued.set(has_news);
                has_news
            })
        };
        let news: Vec<_> = stirred.into_iter().filter(has_news).collect();
        self.queue.borrow_mut().stirred.extend(&news);
        if news.is_empty() { 0 } else { EPOLLIN }
    }

    fn watch(&self, waker: &Waker) {
        add_once(&mut self.queue.borrow_mut().waiters, waker);
    }

    fn is_internal(&self) -> bool {
        true
    }
}

impl Watch {
    /// The events of interest that hold. It also asks to hear of the next.
    fn look(&self) -> c_int {
        self.file.upgrade().map_or(0, |file| {
            file.descriptor().watch(&self.waker);
            file.descriptor().readiness() & self.interest
        })
    }

    /// Its file may still hold its waker, which must not speak for a later watch of that number.
    fn silence(self) {
        self.edge.is_queued.set(true);
    }
}

impl Wake for Edge {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_queued.replace(true) {
            let mut queue = self.queue.borrow_mut();
            queue.stirred.push_back(self.number);
            // A waiter may be the watch of another set, or of this one.
            while let Some(waiter) = queue.waiters.pop() {
                drop(queue);
                waiter.wake();
                queue = self.queue.borrow_mut();
            }
        }
    }
}
