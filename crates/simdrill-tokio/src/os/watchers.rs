//! Those who wait for the next change of something.

use std::cell::RefCell;
use std::task::Waker;

#[derive(Default)]
pub(crate) struct Watchers(RefCell<Vec<Waker>>);

impl Watchers {
    pub(crate) fn add(&self, waker: &Waker) {
        add_once(&mut self.0.borrow_mut(), waker);
    }

    /// Wakes each once. They are the wakers of threads and of epoll sets, which run no users' code.
    pub(crate) fn wake(&self) {
        self.0.borrow_mut().drain(..).for_each(Waker::wake);
    }
}

pub(super) fn add_once(wakers: &mut Vec<Waker>, waker: &Waker) {
    if !wakers.iter().any(|known| known.will_wake(waker)) {
        wakers.push(waker.clone());
    }
}
