//! An epoll set. It asks each file how it stands, so files know nothing of their watchers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use libc::{EPOLLERR, EPOLLET, EPOLLHUP, EPOLLIN, EPOLLONESHOT};
use nix::errno::Errno;

use super::readiness::{Readiness, Signals};

/// A descriptor and the number of its open file.
type Key = (i32, u64);

pub(crate) trait Watched {
    /// Tells it from every other open file.
    fn number(&self) -> u64;
    fn readiness(&self, signals: Signals) -> Readiness;
    fn as_epoll(&self) -> Option<&Epoll>;
}

#[derive(Default)]
pub(crate) struct Epoll {
    watches: RefCell<BTreeMap<Key, Watch>>,
    /// Where the next report starts, so that a short buffer starves no file.
    cursor: Cell<Key>,
}

struct Watch {
    file: Weak<dyn Watched>,
    /// 0 once a one-shot watch has fired.
    interest: i32,
    data: u64,
    /// The edge that was last reported.
    reported: Option<u64>,
}

impl Epoll {
    pub(crate) fn control(
        &self,
        operation: i32,
        descriptor: i32,
        file: Rc<dyn Watched>,
        events: i32,
        data: u64,
    ) -> Result<(), Errno> {
        let key = (descriptor, file.number());
        let is_watched = self.watches.borrow().contains_key(&key);
        match (operation, is_watched) {
            (libc::EPOLL_CTL_ADD, true) => return Err(Errno::EEXIST),
            (libc::EPOLL_CTL_MOD | libc::EPOLL_CTL_DEL, false) => return Err(Errno::ENOENT),
            (libc::EPOLL_CTL_DEL, true) => drop(self.watches.borrow_mut().remove(&key)),
            (libc::EPOLL_CTL_ADD, false) if self.is_inside(&*file) => return Err(Errno::ELOOP),
            (libc::EPOLL_CTL_ADD | libc::EPOLL_CTL_MOD, _) => {
                let watch = Watch {
                    file: Rc::downgrade(&file),
                    interest: events | EPOLLERR | EPOLLHUP,
                    data,
                    reported: None,
                };
                self.watches.borrow_mut().insert(key, watch);
            }
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    /// The events and data of up to `count_max` files that are ready.
    pub(crate) fn report(&self, signals: Signals, count_max: usize) -> Vec<(i32, u64)> {
        let mut watches = self.watches.borrow_mut();
        watches.retain(|_, watch| watch.file.strong_count() > 0);
        let cursor = self.cursor.get();
        let in_turn = watches.range(cursor..).chain(watches.range(..cursor));
        let ready: Vec<_> = in_turn
            .filter_map(|(key, watch)| Some((*key, watch.news(signals)?)))
            .take(count_max)
            .collect();
        let reports = ready.into_iter().map(|(key, readiness)| {
            let watch = watches.get_mut(&key).expect("it was just found");
            watch.reported = Some(readiness.edge);
            if watch.interest & EPOLLONESHOT != 0 {
                watch.interest = 0;
            }
            self.cursor.set((key.0, key.1 + 1));
            (readiness.events, watch.data)
        });
        reports.collect()
    }

    pub(crate) fn readiness(&self, signals: Signals) -> Readiness {
        let watches = self.watches.borrow();
        let news = watches.values().filter_map(|watch| watch.news(signals));
        news.fold(Readiness::default(), |sum, each| Readiness {
            events: EPOLLIN,
            edge: sum.edge + each.edge + 1,
        })
    }

    /// Whether `file` is this set, or one that watches it by any path.
    fn is_inside(&self, file: &dyn Watched) -> bool {
        let Some(other) = file.as_epoll() else {
            return false;
        };
        let watches = other.watches.borrow();
        let mut watched = watches.values().filter_map(|watch| watch.file.upgrade());
        std::ptr::eq(self, other) || watched.any(|file| self.is_inside(&*file))
    }
}

impl Watch {
    fn news(&self, signals: Signals) -> Option<Readiness> {
        let readiness = self.file.upgrade()?.readiness(signals);
        let is_old = self.interest & EPOLLET != 0 && self.reported == Some(readiness.edge);
        let events = readiness.among(self.interest);
        (events != 0 && !is_old).then_some(Readiness {
            events,
            ..readiness
        })
    }
}
