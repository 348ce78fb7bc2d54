//! The services of one run as nodes: which of them are up, and each one's incarnation.

use std::cell::RefCell;
use std::rc::Rc;

use simdrill::{Node, Sim};

use crate::cluster::{Cluster, Observer};
use crate::injector::Injector;
use crate::server::Server;
use crate::system::System;
use crate::work::Work;

pub(crate) struct Fleet<O> {
    pub(crate) cluster: Rc<Cluster<O>>,
    /// Each service's current incarnation, or `None` while it is down.
    servers: RefCell<Vec<Option<Rc<Server>>>>,
}

impl<O: Observer> Fleet<O> {
    /// Adds a node for each service.
    pub(crate) fn install(
        sim: &mut Sim,
        system: &System,
        observer: Rc<RefCell<O>>,
        injector: Option<Injector>,
    ) -> Rc<Self> {
        let fleet = Rc::new(Self {
            cluster: Cluster::new(sim, system, observer, injector),
            servers: RefCell::new(vec![None; system.services.len()]),
        });
        for (index, service) in system.services.iter().enumerate() {
            let fleet = fleet.clone();
            sim.node(&service.name, async move |node| {
                fleet.boot(index, node).await
            });
        }
        fleet
    }

    pub(crate) fn server(&self, service: usize) -> Option<Rc<Server>> {
        self.servers.borrow()[service].clone()
    }

    /// Turns the drill's fault on at this ratio, or off.
    pub(crate) fn inject(&self, ratio: Option<f64>) {
        let Some(injector) = &self.cluster.injector else {
            return;
        };
        injector.set_ratio(ratio);
        if let Some(server) = self.server(injector.target) {
            server.pool.set_stalled(injector.stalls(injector.target));
            self.cluster
                .observer
                .borrow_mut()
                .queue_changed(injector.target, server.pool.waiting());
        }
    }

    /// It never returns, so that a crash drops what it holds.
    async fn boot(&self, index: usize, node: Node) {
        let server = Rc::new(Server::new(&self.cluster, index, &node));
        self.servers.borrow_mut()[index] = Some(server.clone());
        let _listed = Listed { fleet: self, index };
        let cluster = self.cluster.clone();
        node.serve(async move |work: Work| {
            server.handle(cluster.begin(index, work.tenant), work).await
        });
        std::future::pending().await
    }
}

/// Takes a service off the list when it crashes.
struct Listed<'a, O: Observer> {
    fleet: &'a Fleet<O>,
    index: usize,
}

impl<O: Observer> Drop for Listed<'_, O> {
    fn drop(&mut self) {
        self.fleet.servers.borrow_mut()[self.index] = None;
        let mut observer = self.fleet.cluster.observer.borrow_mut();
        observer.queue_changed(self.index, 0);
    }
}
