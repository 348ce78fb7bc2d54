//! What all the nodes of one run share: the description, the observer and the injector.
//!
//! Observations are in true time, whatever a node's clock says. Every request and attempt is a
//! [`Span`], which reports its end when dropped, so one that a crash destroys counts as an error.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use simdrill::{Control, Sim, Verdict};
use simdrill_drills::internal::{Fault, Outcome};

use crate::injector::Injector;
use crate::limits::{BEGUN_MAX, TooLarge, UNFINISHED_MAX};
use crate::system::System;

const DISTURBED: &str = "a fault's pattern also paused or skewed the `traffic` node, which hides the harm; name the services instead";

/// Whoever measures the run. A subject is an index into
/// [`Topology::subjects`](simdrill_drills::internal::Topology::subjects), so a service's is its own index.
pub(crate) trait Observer: 'static {
    type Ticket;

    /// Returns `None` if it does not care how this one ends.
    fn arrive(&mut self, now: Duration, subject: usize, tenant: usize) -> Option<Self::Ticket>;
    fn finish(&mut self, now: Duration, ticket: Self::Ticket, outcome: Outcome);
    fn queue_changed(&mut self, _service: usize, _waiting: u32) {}
    fn breaker_opened(&mut self, _now: Duration, _subject: usize) {}
    fn injected(&mut self, _now: Duration, _total: u64, _unfinished: u64) {}
}

pub(crate) struct Cluster<O> {
    pub(crate) system: System,
    pub(crate) observer: Rc<RefCell<O>>,
    pub(crate) injector: Option<Injector>,
    pub(crate) halted: Cell<Option<TooLarge>>,
    /// An arrival or a health check did not come at its true time.
    pub(crate) is_traffic_disturbed: Cell<bool>,
    control: Control,
    pub(crate) begun: Cell<u64>,
    pub(crate) unfinished: Cell<u64>,
    awaiting_idle: Cell<Option<Waker>>,
}

/// A request at a service, or an attempt at a call, from its start to its end.
pub(crate) struct Span<O: Observer> {
    pub(crate) cluster: Rc<Cluster<O>>,
    pub(crate) fault: Option<Fault>,
    ticket: Option<O::Ticket>,
    outcome: Outcome,
}

impl<O: Observer> Cluster<O> {
    pub(crate) fn new(
        sim: &mut Sim,
        system: &System,
        observer: Rc<RefCell<O>>,
        injector: Option<Injector>,
    ) -> Rc<Self> {
        system.assert_in_range();
        let cluster = Rc::new(Self {
            system: system.clone(),
            observer,
            injector,
            halted: Cell::new(None),
            is_traffic_disturbed: Cell::new(false),
            control: sim.control(),
            begun: Cell::new(0),
            unfinished: Cell::new(0),
            awaiting_idle: Cell::new(None),
        });
        let shared = cluster.clone();
        sim.check("the traffic kept its time", move || {
            match shared.is_traffic_disturbed.get() {
                true => Verdict::Unknown(DISTURBED.to_owned()),
                false => Verdict::Holds,
            }
        });
        cluster
    }

    pub(crate) fn now(&self) -> Duration {
        self.control.now()
    }

    pub(crate) fn begin(self: &Rc<Self>, subject: usize, tenant: usize) -> Span<O> {
        self.begun.update(|begun| begun + 1);
        self.unfinished.update(|unfinished| unfinished + 1);
        if self.unfinished.get() > UNFINISHED_MAX {
            self.halted.set(Some(TooLarge::Unfinished));
        } else if self.begun.get() > BEGUN_MAX {
            self.halted.set(Some(TooLarge::Begun));
        }
        let ticket = self
            .observer
            .borrow_mut()
            .arrive(self.now(), subject, tenant);
        Span {
            cluster: self.clone(),
            fault: None,
            ticket,
            outcome: Outcome::Error,
        }
    }

    /// Waits until no request or attempt is unfinished.
    pub(crate) fn until_idle(&self) -> impl Future<Output = ()> {
        poll_fn(|context| {
            if self.unfinished.get() == 0 {
                return Poll::Ready(());
            }
            self.awaiting_idle.set(Some(context.waker().clone()));
            Poll::Pending
        })
    }

    fn report_injected(&self, injector: &Injector) {
        let (total, unfinished) = injector.counts();
        self.observer
            .borrow_mut()
            .injected(self.now(), total, unfinished);
    }
}

impl<O: Observer> Span<O> {
    /// Lets the injector decide on this request, which has arrived at `service`.
    pub(crate) fn meet_injector(&mut self, service: usize, tenant: usize) {
        let Some(injector) = &self.cluster.injector else {
            return;
        };
        self.fault = injector.hit(service, tenant);
        if self.fault.is_some() {
            self.cluster.report_injected(injector);
        }
    }

    pub(crate) fn end(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }
}

impl<O: Observer> Drop for Span<O> {
    fn drop(&mut self) {
        let cluster = &self.cluster;
        if let Some(ticket) = self.ticket.take() {
            cluster
                .observer
                .borrow_mut()
                .finish(cluster.now(), ticket, self.outcome);
        }
        if let (Some(_), Some(injector)) = (self.fault, &cluster.injector) {
            injector.finished();
            cluster.report_injected(injector);
        }
        cluster.unfinished.update(|unfinished| unfinished - 1);
        if cluster.unfinished.get() == 0 {
            cluster
                .awaiting_idle
                .take()
                .into_iter()
                .for_each(Waker::wake);
        }
    }
}
