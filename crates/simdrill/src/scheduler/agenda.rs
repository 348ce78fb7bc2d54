//! The scheduler's data, and its queue of events.

use std::rc::Weak;

use super::records::{Current, Event, Hint, Lane, Probe, Spin, TaskInfo, Wait};
use crate::kernel::executor::{TaskId, Tasks};
use crate::kernel::hash::mix;
use crate::kernel::pool::Pool;
use crate::kernel::queue::{Entry, Key, Queue};

/// `Reply` is what ends a wait early. Its default stands for none.
pub(crate) struct Scheduler<Reply> {
    order_key: u64,
    pub(super) queue: Queue<Event>,
    pub(super) pending: Pending<Reply>,
    pub(super) lanes: Vec<Lane>,
    pub(super) current: Current,
    pub(super) events: u64,
    pub(super) has_polled: bool,
    /// The latest instant, and the count of events when it began.
    pub(super) instant: (u64, u64),
    /// That of no task and then each task's, by its slot, and that of all tasks together.
    pub(super) spins: Vec<(Option<TaskId>, Spin)>,
    pub(super) spin: Spin,
    pub(super) probes: Vec<Weak<dyn Probe>>,
    /// Those of them that are asked before each event.
    pub(super) hinted: Vec<(Hint, Weak<dyn Probe>)>,
}

/// What the queue's entries refer to.
pub(super) struct Pending<Reply> {
    pub(super) tasks: Tasks<TaskInfo>,
    pub(super) waits: Pool<Wait<Reply>>,
    cancelled_episodes: Vec<bool>,
}

impl<Reply: Default> Scheduler<Reply> {
    pub(crate) fn new(order_key: u64) -> Self {
        Self {
            order_key,
            queue: Queue::new(),
            pending: Pending {
                tasks: Tasks::new(),
                waits: Pool::default(),
                cancelled_episodes: Vec::new(),
            },
            lanes: Vec::new(),
            current: Current::default(),
            events: 0,
            has_polled: false,
            instant: (0, 0),
            spins: Vec::new(),
            spin: Spin::default(),
            probes: Vec::new(),
            hinted: Vec::new(),
        }
    }

    pub(crate) fn add_node(&mut self, hash: u64) {
        self.lanes.push(Lane {
            hash,
            order_key: mix(self.order_key, hash),
            ..Lane::default()
        });
    }

    pub(crate) fn now(&self) -> u64 {
        self.queue.now()
    }

    pub(crate) fn events(&self) -> u64 {
        self.events
    }

    /// Whether any node's code has run.
    pub(crate) fn has_polled(&self) -> bool {
        self.has_polled
    }

    /// A place for an event at `at`, among that instant's by a random `word`.
    pub(crate) fn place(&self, at: u64, word: u64) -> Key {
        self.queue.key(at, word)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, key: Key, event: Event) {
        self.queue.push(key, event);
    }

    /// Queues an event of a node that no pause holds up.
    pub(crate) fn remind(&mut self, node: u32, at: u64, event: Event) {
        let key = self.next_key(node, at);
        self.queue.push(key, event);
    }

    /// When a node's clock will read `local`, at its present speed.
    pub(crate) fn true_time(&self, node: u32, local: u64) -> u64 {
        self.lanes[node as usize].clock.reaches(local, self.now())
    }

    /// Takes the next event that is due by `until`, and moves the clock to it.
    #[inline(always)]
    pub(crate) fn pop(&mut self, until: u64) -> Option<Entry<Event>> {
        self.queue.pop(until, |entry| self.pending.is_live(entry))
    }

    #[inline(always)]
    pub(crate) fn meets_crowd(&mut self) -> bool {
        self.queue.meets_crowd()
    }

    pub(crate) fn upcoming(&self) -> impl Iterator<Item = Event> {
        self.queue.upcoming()
    }

    pub(crate) fn skip_to(&mut self, at: u64) {
        self.queue.skip_to(at);
    }

    /// Once `pop` has given nothing, whether it never will.
    pub(crate) fn is_spent(&self) -> bool {
        self.queue.is_spent()
    }

    /// Takes back the start and the end of an episode.
    pub(crate) fn cancel_episode(&mut self, index: u32) {
        let cancelled = &mut self.pending.cancelled_episodes;
        cancelled.resize(cancelled.len().max(index as usize + 1), false);
        cancelled[index as usize] = true;
    }

    /// A place in the queue, drawn from the instant, the node and that node's own event number.
    #[inline(always)]
    pub(super) fn next_key(&mut self, node: u32, at: u64) -> Key {
        let lane = &mut self.lanes[node as usize];
        lane.events += 1;
        self.queue.key(at, mix(lane.order_key ^ at, lane.events))
    }

    /// Tells the queue that one of its entries will never run.
    pub(super) fn cancel_entry(&mut self) {
        self.queue.cancel(|entry| self.pending.is_live(entry));
    }
}

impl<Reply: Default> Pending<Reply> {
    /// Slots are reused, so an entry is live only while its slot still holds the entry's own key.
    pub(super) fn is_live(&self, entry: &Entry<Event>) -> bool {
        match entry.event {
            Event::Message(_) => true,
            Event::Wait(slot) => self.waits[slot].key == entry.key && self.waits[slot].is_pending,
            event => self.is_other_live(event, entry.key.order),
        }
    }

    /// Out of line, so that the two commonest kinds are told apart by branches and not by a jump table.
    #[inline(never)]
    fn is_other_live(&self, event: Event, order: u64) -> bool {
        match event {
            Event::Task(slot) => {
                (self.tasks.at(slot)).is_some_and(|(_, task)| task.queued == order)
            }
            Event::EpisodeStart(index) | Event::EpisodeEnd(index) => {
                self.cancelled_episodes.get(index as usize) != Some(&true)
            }
            _ => true,
        }
    }
}
