//! Workers behind a first-in, first-out queue.
//!
//! Nobody leaves the queue early: only a crash drops a waiting request, and it drops the pool too.
//! While a worker is free and the pool is not stalled, the queue is empty.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

pub(crate) struct Pool(RefCell<State>);

/// A place in the order of service.
#[must_use = "a request that joined holds a worker once its turn comes"]
pub(crate) struct Turn(u64);

struct State {
    free: u32,
    places: Option<u32>,
    is_stalled: bool,
    queue: VecDeque<Waiter>,
    /// How many of the waiters are requests.
    waiting: u32,
    /// The number of the turn at the front of the queue. All earlier ones have come.
    front: u64,
}

struct Waiter {
    /// A health check waits like a request, but takes no place and no worker.
    is_request: bool,
    waker: Option<Waker>,
}

impl Pool {
    pub(crate) fn new(workers: u32, places: Option<u32>) -> Self {
        Self(RefCell::new(State {
            free: workers,
            places,
            is_stalled: false,
            queue: VecDeque::new(),
            waiting: 0,
            front: 0,
        }))
    }

    /// Adds a request, unless it would have to wait and there is no place left.
    #[inline]
    pub(crate) fn join(&self) -> Option<Turn> {
        let mut state = self.0.borrow_mut();
        let is_full = state.places.is_some_and(|places| state.waiting >= places);
        (state.can_start() || !is_full).then(|| state.push(true))
    }

    pub(crate) fn join_as_check(&self) -> Turn {
        self.0.borrow_mut().push(false)
    }

    pub(crate) fn wait_for(&self, Turn(turn): Turn) -> impl Future<Output = ()> {
        poll_fn(move |context| {
            let mut state = self.0.borrow_mut();
            let Some(ahead) = turn.checked_sub(state.front) else {
                return Poll::Ready(());
            };
            state.queue[ahead as usize].waker = Some(context.waker().clone());
            Poll::Pending
        })
    }

    /// Gives back the worker of a request that has ended.
    #[inline]
    pub(crate) fn release(&self) {
        let mut state = self.0.borrow_mut();
        state.free += 1;
        state.start_work();
    }

    /// A stalled pool finishes what it has begun, and starts nothing.
    pub(crate) fn set_stalled(&self, is_stalled: bool) {
        let mut state = self.0.borrow_mut();
        state.is_stalled = is_stalled;
        state.start_work();
    }

    pub(crate) fn waiting(&self) -> u32 {
        self.0.borrow().waiting
    }
}

impl State {
    fn can_start(&self) -> bool {
        self.free > 0 && !self.is_stalled
    }

    fn push(&mut self, is_request: bool) -> Turn {
        let turn = Turn(self.front + self.queue.len() as u64);
        if self.can_start() {
            self.front += 1;
            self.free -= u32::from(is_request);
        } else {
            let waker = None;
            self.queue.push_back(Waiter { is_request, waker });
            self.waiting += u32::from(is_request);
        }
        turn
    }

    fn start_work(&mut self) {
        while self.can_start()
            && let Some(Waiter { is_request, waker }) = self.queue.pop_front()
        {
            self.front += 1;
            self.free -= u32::from(is_request);
            self.waiting -= u32::from(is_request);
            waker.into_iter().for_each(Waker::wake);
        }
    }
}
