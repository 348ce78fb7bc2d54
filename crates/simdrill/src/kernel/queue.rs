//! The event queue and the clock that it drives.
//!
//! Time never goes back. Within one instant, events run by `order`. An event made for the current
//! instant is placed a random step after the running one, so any interleaving can occur, and yet a
//! task that keeps waking itself soon falls behind everything that was already waiting.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::time::{MILLISECOND, NEVER};
use super::wheel::{BUCKET_BITS, Wheel};

/// Orders below this are for faults, which apply before anything else at their instant.
const ORDER_FIRST: u64 = 1 << 34;
/// Below this many cancelled entries, a compaction costs more than it saves.
const CANCELLED_MIN: usize = 24;
/// At least this many deadlines may gather before the cancelled ones are weeded out.
const UNFILED_MIN: usize = 256;
/// When one deadline has to be filed, at most this many others are left to be looked at again.
const UNFILED_LEFT_MAX: usize = 16;
/// It takes those of this much later with it, so that frequent timeouts share one look.
const FILING_AHEAD: u64 = 50 * MILLISECOND;
/// An event that is too near for the wheel is sorted in among fewer than this many, or goes on the heap.
const DUE_INSERTS_MAX: usize = 8;
/// A bucket with this many entries is a crowd.
const CROWD_MIN: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) at: u64,
    pub(crate) order: u64,
}

impl Key {
    /// A key that comes before every drawn one at its instant.
    pub(crate) fn first(at: u64, rank: u64) -> Self {
        assert!(rank < ORDER_FIRST);
        Self { at, order: rank }
    }

    fn packed(self) -> u128 {
        u128::from(self.at) << 64 | u128::from(self.order)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry<E> {
    pub(crate) key: Key,
    pub(crate) event: E,
}

pub(crate) struct Queue<E> {
    wheel: Wheel<Entry<E>>,
    /// What comes before all that is in the wheel, sorted with its earliest entry last.
    due: Vec<Entry<E>>,
    /// Whatever is too far for the wheel, or too near while many are due.
    heap: BinaryHeap<Entry<E>>,
    /// Deadlines, which are mostly cancelled before they have to be filed, and the earliest of them.
    unfiled: Vec<Entry<E>>,
    unfiled_at: u64,
    unfiled_max: usize,
    is_crowd_new: bool,
    /// Room for sorting.
    words: Vec<u64>,
    sorted: Vec<Entry<E>>,
    /// The key of the running event.
    cursor: Key,
    cancelled: usize,
}

impl<E: Copy + Default> Queue<E> {
    pub(crate) fn new() -> Self {
        Self {
            wheel: Wheel::new(),
            due: Vec::with_capacity(8),
            heap: BinaryHeap::with_capacity(8),
            unfiled: Vec::new(),
            unfiled_at: u64::MAX,
            unfiled_max: UNFILED_MIN,
            is_crowd_new: false,
            words: Vec::new(),
            sorted: Vec::new(),
            cursor: Key {
                at: 0,
                order: ORDER_FIRST,
            },
            cancelled: 0,
        }
    }

    pub(crate) fn now(&self) -> u64 {
        self.cursor.at
    }

    /// The key for an event at `at`, placed among that instant's events by a random `word`.
    pub(crate) fn key(&self, at: u64, word: u64) -> Key {
        debug_assert!(at >= self.now());
        // Steps vary in magnitude, so that a long chain of tasks can still beat a single one.
        let step = 1 + (word >> 24 >> (word & 7));
        let base = if at == self.now() {
            self.cursor.order
        } else {
            ORDER_FIRST
        };
        Key {
            at,
            order: base.saturating_add(step),
        }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, key: Key, event: E) {
        if !self.wheel.try_insert(key.at, Entry { key, event }) {
            self.push_off_wheel(key, event);
        }
    }

    #[inline(never)]
    fn push_off_wheel(&mut self, key: Key, event: E) {
        if !self.wheel.has_passed(key.at) || self.due.len() >= DUE_INSERTS_MAX {
            return self.push_on_heap(key, event);
        }
        let mut position = self.due.len();
        self.due.push(Entry { key, event });
        while position > 0 && self.due[position - 1].key.packed() <= key.packed() {
            self.due.swap(position - 1, position);
            position -= 1;
        }
    }

    /// Like `push`, but cheaper for an event that will probably be cancelled.
    #[inline(always)]
    pub(crate) fn push_deadline(
        &mut self,
        key: Key,
        event: E,
        is_live: impl Fn(&Entry<E>) -> bool,
    ) {
        if self.unfiled.len() >= self.unfiled_max {
            self.weed_deadlines(is_live);
        }
        self.unfiled.push(Entry { key, event });
        self.unfiled_at = self.unfiled_at.min(key.at);
    }

    /// Takes the next live event up to `until`, and moves the clock to it.
    #[inline(always)]
    pub(crate) fn pop(
        &mut self,
        until: u64,
        is_live: impl Fn(&Entry<E>) -> bool,
    ) -> Option<Entry<E>> {
        loop {
            // Up to this time, the wheel and `due` hold all that there is.
            let bar = self.heap_at().min(self.unfiled_at);
            let entry = match self.due.last() {
                None if let Some(lone) = self.wheel.take_lone(bar) => lone,
                next => {
                    if next.is_none_or(|next| next.key.at >= bar) {
                        self.make_next_due(&is_live);
                    }
                    self.due.pop()?
                }
            };
            let Key { at, order } = entry.key;
            if !is_live(&entry) {
                continue;
            }
            if at > until {
                self.push_on_heap(entry.key, entry.event);
                return None;
            }
            self.skip_to(at);
            self.cursor.order = self.cursor.order.max(order);
            return Some(entry);
        }
    }

    /// Puts the earliest entry of all last in `due`, wherever it is.
    #[inline(never)]
    fn make_next_due(&mut self, is_live: impl Fn(&Entry<E>) -> bool) {
        loop {
            if self.due.is_empty() {
                self.refill(self.heap_at());
            }
            let due_at = self.due.last().map_or(NEVER, |next| next.key.at);
            let at = due_at.min(self.heap_at());
            if at < self.unfiled_at || self.unfiled.is_empty() {
                break;
            }
            self.file_deadlines(at, &is_live);
        }
        if let Some(top) = self.heap.peek()
            && self.due.last().is_none_or(|next| top > next)
        {
            self.due.extend(self.heap.pop());
        }
    }

    fn heap_at(&self) -> u64 {
        self.heap.peek().map_or(NEVER, |top| top.key.at)
    }

    #[inline(never)]
    fn weed_deadlines(&mut self, is_live: impl Fn(&Entry<E>) -> bool) {
        self.unfiled.retain(is_live);
        self.unfiled_max = UNFILED_MIN.max(4 * self.unfiled.len());
        let times = self.unfiled.iter().map(|entry| entry.key.at);
        self.unfiled_at = times.min().unwrap_or(u64::MAX);
    }

    /// Files at least the live deadlines up to `until`.
    #[inline(never)]
    fn file_deadlines(&mut self, until: u64, is_live: impl Fn(&Entry<E>) -> bool) {
        self.weed_deadlines(is_live);
        if self.unfiled_at > until {
            return;
        }
        let mut unfiled = std::mem::take(&mut self.unfiled);
        let are_few = unfiled.len() <= UNFILED_LEFT_MAX;
        let until = until.saturating_add(FILING_AHEAD);
        self.unfiled_at = u64::MAX;
        unfiled.retain(|entry| {
            let is_left = are_few && entry.key.at > until;
            if is_left {
                self.unfiled_at = self.unfiled_at.min(entry.key.at);
            } else {
                self.push(entry.key, entry.event);
            }
            is_left
        });
        self.unfiled = unfiled;
    }

    /// Whether many events have become the next ones since this was last asked.
    #[inline(always)]
    pub(crate) fn meets_crowd(&mut self) -> bool {
        self.is_crowd_new && std::mem::take(&mut self.is_crowd_new)
    }

    /// Some of the events that are about to run, in no order.
    pub(crate) fn upcoming(&self) -> impl Iterator<Item = E> {
        self.due.iter().map(|entry| entry.event)
    }

    /// Moves the clock over a stretch in which nothing happens.
    pub(crate) fn skip_to(&mut self, at: u64) {
        if at != self.now() {
            assert!(at > self.now(), "time went back");
            self.cursor = Key {
                at,
                order: ORDER_FIRST,
            };
            self.wheel.pass(at);
        }
    }

    /// Whether the running event is the only one of its instant.
    #[inline]
    pub(crate) fn is_alone(&self) -> bool {
        let is_later = |entry: &Entry<E>| entry.key.at > self.now();
        self.due.last().is_none_or(is_later)
            && self.heap.peek().is_none_or(is_later)
            && self.unfiled_at > self.now()
    }

    /// Notes that one entry is no longer live. Dead entries go once they may be half of the heap.
    pub(crate) fn cancel(&mut self, is_live: impl Fn(&Entry<E>) -> bool) {
        self.cancelled += 1;
        if self.cancelled > CANCELLED_MIN && self.cancelled * 2 > self.heap.len() {
            self.heap.retain(is_live);
            self.cancelled = 0;
        }
    }

    /// Once `pop` has given nothing, whether it never will. It leaves the next live entry on the heap.
    pub(crate) fn is_spent(&self) -> bool {
        self.heap.peek().is_none_or(|next| next.key.at == NEVER)
    }

    fn refill(&mut self, latest: u64) {
        self.wheel.take_earliest(latest, &mut self.due);
        self.is_crowd_new = self.due.len() >= CROWD_MIN;
        match &mut self.due[..] {
            [] | [_] => {}
            [first, second] => {
                let is_swapped = first.key.packed() < second.key.packed();
                (*first, *second) = std::hint::select_unpredictable(
                    is_swapped,
                    (*second, *first),
                    (*first, *second),
                );
            }
            _ => self.sort_due(),
        }
    }

    /// Single words sort much faster than entries. Each has the time within the bucket, the order
    /// and a position, if those fit.
    #[inline(never)]
    fn sort_due(&mut self) {
        const POSITION_BITS: u32 = 7;
        const ORDER_BITS: u32 = u64::BITS - BUCKET_BITS - POSITION_BITS;
        let (due, words) = (&mut self.due, &mut self.words);
        let mut orders = 0;
        words.clear();
        words.extend(due.iter().enumerate().map(|(position, entry)| {
            orders |= entry.key.order;
            (entry.key.at << ORDER_BITS | entry.key.order) << POSITION_BITS | position as u64
        }));
        if orders >> ORDER_BITS != 0 || due.len() > 1 << POSITION_BITS {
            return due.sort_unstable_by_key(|entry| Reverse(entry.key.packed()));
        }
        words.sort_unstable();
        let positions = words.iter().map(|word| word % (1 << POSITION_BITS));
        self.sorted.clear();
        (self.sorted).extend(positions.rev().map(|position| due[position as usize]));
        std::mem::swap(due, &mut self.sorted);
    }

    /// Out of line, to keep the common path short.
    #[inline(never)]
    fn push_on_heap(&mut self, key: Key, event: E) {
        self.heap.push(Entry { key, event });
    }
}

impl<E> Ord for Entry<E> {
    /// Reversed, since the heap keeps its greatest entry on top.
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.packed().cmp(&self.key.packed())
    }
}

impl<E> PartialOrd for Entry<E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// The heap sifts with this; one wide comparison needs no branch.
    fn le(&self, other: &Self) -> bool {
        other.key.packed() <= self.key.packed()
    }
}

impl<E> PartialEq for Entry<E> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<E> Eq for Entry<E> {}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::kernel::hash::mix;

    #[test]
    fn events_come_out_as_from_a_sorted_set_however_near_or_far_they_are() {
        for seed in 0..200 {
            let (mut queue, mut sorted) = (Queue::new(), BTreeSet::new());
            for step in 0..500 {
                let word = mix(mix(0, seed), step);
                let time = queue.now() + (word >> 32 >> (word % 33));
                if mix(word, 1) % 5 < 3 {
                    let key = queue.key(time, mix(word, 2));
                    if mix(word, 3).is_multiple_of(4) {
                        queue.push_deadline(key, (), |_| true);
                    } else {
                        queue.push(key, ());
                    }
                    sorted.insert(key);
                    continue;
                }
                let expected = sorted.first().copied().filter(|key| key.at <= time);
                assert_eq!(queue.pop(time, |_| true).map(|entry| entry.key), expected);
                match expected {
                    Some(key) => assert!(sorted.remove(&key)),
                    None => {
                        assert_eq!(queue.is_spent(), sorted.is_empty());
                        queue.skip_to(time);
                    }
                }
                assert_eq!(
                    queue.is_alone(),
                    sorted.iter().all(|key| key.at > queue.now())
                );
            }
        }
    }
}
