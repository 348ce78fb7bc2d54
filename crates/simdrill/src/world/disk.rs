//! A disk operation meets the faults on its node, and is carried out.

use std::io;

use super::state::State;
use crate::fault::spec::{Harm, Moment};
use crate::kernel::queue::Key;
use crate::scheduler::Event;
use crate::storage::{Answer, Attempt, DiskAccess, DiskTrouble, Operation};
use crate::trace::sign::Sign;

impl State {
    #[inline(always)]
    pub(crate) fn begin_access(&mut self, node: u32, access: DiskAccess) -> DiskTrouble {
        let mut trouble = self.storage.draw(node, self.nodes.name(node).hash, access);
        self.faults
            .apply_harms(node, |harm, key| trouble.suffer(harm, key));
        self.storage
            .keep_busy(self.now().saturating_add(trouble.time));
        if matches!(access, DiskAccess::Sync) && self.faults.is_awaited(Moment::MidSync) {
            let middle = self.now().saturating_add(trouble.time / 2);
            let key = Key::first(middle, 2 << 32 | self.nodes.name(node).hash >> 32);
            self.scheduler.push(key, Event::MidSync(node));
        }
        trouble
    }

    /// Asks for room on a node's disk. A fault that refuses it has taken effect.
    pub(crate) fn finds_no_room(&mut self, node: u32) -> bool {
        let mut is_full = false;
        self.faults.apply_harms(node, |harm, _| {
            is_full |= harm == Harm::FullDisk;
            harm == Harm::FullDisk
        });
        is_full
    }

    pub(crate) fn begin_operation<'a>(
        &mut self,
        node: u32,
        operation: Operation<'a>,
        name: &'a str,
    ) -> Attempt<'a> {
        let now = self.now();
        self.storage.land(node, now, now, &mut self.trace);
        if self.trace.novelty.is_some() {
            self.note(node, Sign::Disk(operation.verb(), name));
        }
        let trouble = self.begin_access(node, operation.access());
        self.storage.begin(node, operation, name, trouble)
    }

    /// Says whether a fault may be waiting for this sync to have taken effect.
    pub(crate) fn reach_sync(&mut self, node: u32) -> bool {
        self.reach(Moment::Sync, node) | self.note(node, Sign::Synced)
    }

    pub(super) fn pass_middle_of_sync(&mut self, node: u32) {
        if self.nodes.is_up(node) {
            self.reach(Moment::MidSync, node);
        }
    }

    pub(crate) fn finish_operation(&mut self, attempt: &Attempt<'_>) -> io::Result<Answer> {
        let is_full = self.faults.has_full_disk(attempt.node)
            && self.storage.needs_room(attempt)
            && self.finds_no_room(attempt.node);
        let (hash, now) = (self.nodes.name(attempt.node).hash, self.now());
        self.storage
            .finish(attempt, is_full, hash, now, &mut self.trace)
    }
}
