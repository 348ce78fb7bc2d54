//! Lends one value to tasks in their order of asking. An unfair lock would starve writes under load.
//!
//! Invariant: a task that has asked ends early only in a crash, which drops all the others too.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

pub(super) struct Turns<T>(RefCell<Line<T>>);

struct Line<T> {
    /// None while it is lent.
    value: Option<T>,
    asked: u64,
    ended: u64,
    waiting: VecDeque<Waker>,
}

impl<T> Turns<T> {
    pub(super) fn new(value: T) -> Self {
        Self(RefCell::new(Line {
            value: Some(value),
            asked: 0,
            ended: 0,
            waiting: VecDeque::new(),
        }))
    }

    /// Waits until all who asked before have handed the value on.
    pub(super) fn take(&self) -> impl Future<Output = T> {
        let mut ticket = None;
        poll_fn(move |context| {
            let line = &mut *self.0.borrow_mut();
            let ticket = *ticket.get_or_insert_with(|| {
                if line.asked > line.ended {
                    line.waiting.push_back(context.waker().clone());
                }
                line.asked += 1;
                line.asked - 1
            });
            let value = line.value.take_if(|_| ticket == line.ended);
            value.map_or(Poll::Pending, Poll::Ready)
        })
    }

    pub(super) fn hand_on(&self, value: T) {
        let line = &mut *self.0.borrow_mut();
        (line.value, line.ended) = (Some(value), line.ended + 1);
        if let Some(next) = line.waiting.pop_front() {
            next.wake();
        }
    }
}
