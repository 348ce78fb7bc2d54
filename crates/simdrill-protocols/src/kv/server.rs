//! The server. Writes take turns in order of arrival, and each is durable before any client can see it.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use simdrill::{Node, Sim};

use super::config::{Bug, Config};
use super::log::Log;
use super::messages::{Append, Done, Get, Put, WriteId};
use super::slips::Slipping;
use super::store::{Change, Store};
use super::turns::Turns;

pub(super) async fn boot(node: Node, Config { bug, slip, .. }: Config) {
    let (log, mut store) = Log::recover(node.clone()).await;
    if bug == Some(Bug::DedupNotDurable) {
        store.forget_clients();
    }
    let server = Rc::new(Server {
        node: node.clone(),
        bug,
        slipping: slip.map(Slipping::new),
        store: RefCell::new(store),
        log: Turns::new(log),
    });
    node.expose(Rc::downgrade(&server));
    let (reader, putter, appender) = (server.clone(), server.clone(), server);
    node.serve(async move |Get(key)| reader.store.borrow().get(&key));
    node.serve(async move |put: Put| putter.write(put.0, Change::Put(put)).await);
    node.serve(async move |append: Append| appender.write(append.0, Change::Append(append)).await);
}

/// Puts the store in the run's picture.
pub(super) fn show(sim: &mut Sim) {
    sim.show(|server: &Weak<Server>| {
        (server.upgrade()).map_or_else(String::new, |server| server.store.borrow().lines())
    });
}

struct Server {
    node: Node,
    bug: Option<Bug>,
    slipping: Option<Slipping>,
    store: RefCell<Store>,
    /// Each write hands it to the next.
    log: Turns<Log>,
}

impl Server {
    async fn write(&self, id: WriteId, change: Change) -> Done {
        let was_applied = self.store.borrow().has_applied(id);
        // The turn comes first, or a retry could pass the check while the original is being synced.
        let mut log = self.log.take().await;
        // Thousands of writes may wait for their turn, so each takes room for its work only now.
        if let Some(slipping) = &self.slipping {
            Box::pin(slipping.write(&mut log, &self.store, (id, change), was_applied)).await;
        } else if self.bug != Some(Bug::NoDedup) && self.store.borrow().has_applied(id) {
            self.node.sometimes("a repeated write is ignored");
        } else {
            Box::pin(self.commit(&mut log, change)).await;
        }
        self.log.hand_on(log);
        Done
    }

    async fn commit(&self, log: &mut Log, change: Change) {
        log.append(&change).await;
        self.store.borrow_mut().apply(change);
        if log.is_long() || self.node.buggify("compact early") {
            // The largest part, and rare.
            Box::pin(log.compact(&self.store)).await;
        }
    }
}
