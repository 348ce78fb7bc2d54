//! A drill's fault: whom it hits, and how many it has hit. It outlives crashes of its target.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use simdrill::Rng;
use simdrill_drills::internal::{Drill, Fault};

pub(crate) struct Injector {
    pub(crate) target: usize,
    fault: Fault,
    /// The share of requests that have the route and method, which a model does not know.
    matching: f64,
    tenant: Option<usize>,
    rng: Rng,
    /// `None` while it is off.
    ratio: Cell<Option<f64>>,
    total: Cell<u64>,
    unfinished: Cell<u64>,
    held: RefCell<Vec<Waker>>,
}

impl Injector {
    pub(crate) fn new(target: usize, drill: &Drill, tenant: Option<usize>, rng: Rng) -> Self {
        Self {
            target,
            fault: match drill.injection.fault {
                // All replies have one size, so each is slowed by the same time.
                Fault::Bandwidth(_) => Fault::SlowBody(drill.wait().unwrap_or_default()),
                fault => fault,
            },
            matching: drill.injection.matching,
            tenant,
            rng,
            ratio: Cell::new(None),
            total: Cell::new(0),
            unfinished: Cell::new(0),
            held: RefCell::default(),
        }
    }

    pub(crate) fn set_ratio(&self, ratio: Option<f64>) {
        self.ratio.set(ratio);
        if ratio.is_none() {
            self.held.take().into_iter().for_each(Waker::wake);
        }
    }

    pub(crate) fn stalls(&self, service: usize) -> bool {
        service == self.target && self.fault == Fault::Outage && self.ratio.get().is_some()
    }

    /// The fault that meets a request as it arrives. A request that is hit must be [`finished`](Self::finished).
    pub(crate) fn hit(&self, service: usize, tenant: usize) -> Option<Fault> {
        let ratio = self.ratio.get().filter(|_| service == self.target)?;
        let is_hit = self.fault == Fault::Outage
            || (self.tenant.is_none_or(|chosen| chosen == tenant)
                && self.rng.chance(ratio * self.matching));
        is_hit.then(|| {
            self.total.update(|total| total + 1);
            self.unfinished.update(|unfinished| unfinished + 1);
            match self.fault {
                Fault::Jitter(most) => Fault::Delay(Duration::from_micros(
                    self.rng.below(most.as_micros() as u64),
                )),
                fault => fault,
            }
        })
    }

    pub(crate) fn finished(&self) {
        self.unfinished.update(|unfinished| unfinished - 1);
    }

    /// How many requests it has hit, and how many of those are unfinished.
    pub(crate) fn counts(&self) -> (u64, u64) {
        (self.total.get(), self.unfinished.get())
    }

    pub(crate) fn until_off(&self) -> impl Future<Output = ()> {
        poll_fn(|context| match self.ratio.get() {
            None => Poll::Ready(()),
            Some(_) => {
                self.held.borrow_mut().push(context.waker().clone());
                Poll::Pending
            }
        })
    }
}
