//! A server with its steps in a wrong order, for the unseen half of the suite of faulty variants.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::log::Log;
use super::messages::WriteId;
use super::store::{Change, Store};

/// A mistake that real stores have made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slip {
    /// A repeat is looked for when a write arrives, and not when its turn comes.
    CheckedBeforeTurn,
    /// Only a client's latest write is recognised when it comes again.
    OnlyLatestRecognised,
    /// A write can be read while it is still being synced.
    ReadableBeforeSync,
}

/// One life of a server that makes such a mistake.
pub(super) struct Slipping {
    slip: Slip,
    /// The number of each client's latest write since the boot.
    latest: RefCell<BTreeMap<u32, u64>>,
}

impl Slipping {
    pub(super) fn new(slip: Slip) -> Self {
        let latest = RefCell::default();
        Self { slip, latest }
    }

    /// Makes a write whose turn has come. `was_applied` is whether it had been when it arrived.
    pub(super) async fn write(
        &self,
        log: &mut Log,
        store: &RefCell<Store>,
        (id, change): (WriteId, Change),
        was_applied: bool,
    ) {
        let is_repeat = match (self.slip, self.latest.borrow().get(&id.client)) {
            (Slip::CheckedBeforeTurn, _) => was_applied,
            (Slip::OnlyLatestRecognised, Some(&latest)) => latest == id.sequence,
            _ => store.borrow().has_applied(id),
        };
        if is_repeat {
            return;
        }
        self.latest.borrow_mut().insert(id.client, id.sequence);
        if self.slip == Slip::ReadableBeforeSync {
            store.borrow_mut().apply(change.clone());
            log.append(&change).await;
        } else {
            log.append(&change).await;
            store.borrow_mut().apply(change);
        }
    }
}
