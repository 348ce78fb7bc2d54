//! Paused nodes. What comes due for one waits in its backlog, and is taken up in the same order.

use super::agenda::Scheduler;
use super::records::Event;
use crate::kernel::executor::TaskId;
use crate::kernel::queue::{Entry, Key};

impl<Reply: Default> Scheduler<Reply> {
    /// Counts one pause more or less.
    pub(crate) fn count_pause(&mut self, node: u32, step: i32) {
        let pauses = &mut self.lanes[node as usize].pauses;
        *pauses = pauses.strict_add_signed(step);
        self.catch_up(node);
    }

    pub(crate) fn is_paused(&self, node: u32) -> bool {
        self.lanes[node as usize].pauses > 0
    }

    /// Whether a timer or message must join the backlog: the node is paused, or still catching up.
    pub(crate) fn is_behind(&self, node: u32) -> bool {
        self.is_paused(node) || !self.lanes[node as usize].backlog.is_empty()
    }

    /// The node's boot function, if it has yet to run. Nothing is delivered before it has.
    pub(crate) fn unpolled_boot(&self, node: u32) -> Option<TaskId> {
        self.lanes[node as usize].unpolled_boot
    }

    #[cold]
    pub(crate) fn defer(&mut self, node: u32, key: Key, event: Event) {
        self.lanes[node as usize]
            .backlog
            .push_back(Entry { key, event });
    }

    /// Puts an event off only until the node's boot function has been polled.
    #[cold]
    pub(crate) fn defer_past_boot(&mut self, node: u32, key: Key, event: Event) {
        self.lanes[node as usize]
            .backlog
            .push_front(Entry { key, event });
        self.catch_up(node);
    }

    pub(crate) fn next_in_backlog(&mut self, node: u32) -> Option<Entry<Event>> {
        if self.is_paused(node) {
            return None;
        }
        let entry = self.lanes[node as usize].backlog.pop_front();
        self.catch_up(node);
        entry.filter(|entry| self.pending.is_live(entry))
    }

    /// Empties a backlog, and gives the slots of the messages that were in it.
    pub(crate) fn clear_backlog(&mut self, node: u32) -> impl Iterator<Item = u32> + use<Reply> {
        let backlog = std::mem::take(&mut self.lanes[node as usize].backlog);
        backlog.into_iter().filter_map(|entry| match entry.event {
            Event::Message(slot) => Some(slot),
            _ => None,
        })
    }

    /// Queues the next step through the backlog. Tasks that the backlog wakes race with it.
    fn catch_up(&mut self, node: u32) {
        if !self.is_paused(node) && self.is_behind(node) {
            let key = self.next_key(node, self.now());
            self.queue.push(key, Event::Backlog(node));
        }
    }
}
