//! The event queue and the clock that it drives.
//!
//! Time never goes back. Within one instant, events run by `order`. An event made for the current
//! instant is placed a random step after the running one, so any interleaving can occur, and yet a
//! task that keeps waking itself soon falls behind everything that was already waiting.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::time::NEVER;
use super::wheel::Wheel;

/// Orders below this are for faults, which apply before anything else at their instant.
const ORDER_FIRST: u64 = 1 << 34;
/// Below this many cancelled entries, a compaction costs more than it saves.
const CANCELLED_MIN: usize = 24;
/// This many deadlines may wait to be filed.
const UNFILED_MAX: usize = 256;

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
    /// The bucket that was last taken from the wheel, sorted with its earliest entry last.
    due: Vec<Entry<E>>,
    /// Whatever is too near or too far for the wheel.
    heap: BinaryHeap<Entry<E>>,
    /// Deadlines, which are mostly cancelled before they have to be filed, and the earliest of them.
    unfiled: Vec<Entry<E>>,
    unfiled_at: u64,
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

    #[inline]
    pub(crate) fn push(&mut self, key: Key, event: E) {
        if !self.wheel.try_insert(key.at, Entry { key, event }) {
            self.push_on_heap(key, event);
        }
    }

    /// Like `push`, but cheaper for an event that will probably be cancelled.
    pub(crate) fn push_deadline(&mut self, key: Key, event: E) {
        self.unfiled.push(Entry { key, event });
        let is_full = self.unfiled.len() >= UNFILED_MAX;
        self.unfiled_at = self.unfiled_at.min(if is_full { 0 } else { key.at });
    }

    /// Takes the next live event up to `until`, and moves the clock to it.
    #[inline(always)]
    pub(crate) fn pop(
        &mut self,
        until: u64,
        is_live: impl Fn(&Entry<E>) -> bool,
    ) -> Option<Entry<E>> {
        loop {
            let Some(entry) = self.pop_filed() else {
                if self.unfiled.is_empty() {
                    return None;
                }
                self.file_deadlines(&is_live);
                continue;
            };
            let Key { at, order } = entry.key;
            if at >= self.unfiled_at && !self.unfiled.is_empty() {
                self.push_on_heap(entry.key, entry.event);
                self.file_deadlines(&is_live);
                continue;
            }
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

    #[inline(always)]
    fn pop_filed(&mut self) -> Option<Entry<E>> {
        if self.due.is_empty() {
            let latest = self.heap.peek().map_or(u64::MAX, |top| top.key.at);
            if let Some(entry) = self.wheel.take_lone(latest) {
                return Some(entry);
            }
            self.refill(latest);
        }
        match (self.due.last(), self.heap.peek()) {
            (Some(due), top) if top.is_none_or(|top| top <= due) => self.due.pop(),
            _ => self.pop_from_heap(),
        }
    }

    #[inline(never)]
    fn file_deadlines(&mut self, is_live: impl Fn(&Entry<E>) -> bool) {
        let mut unfiled = std::mem::take(&mut self.unfiled);
        for entry in unfiled.drain(..).filter(is_live) {
            self.push(entry.key, entry.event);
        }
        (self.unfiled, self.unfiled_at) = (unfiled, u64::MAX);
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

    #[inline(never)]
    fn refill(&mut self, latest: u64) {
        self.wheel.take_earliest(latest, &mut self.due);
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
            due => due.sort_unstable_by_key(|entry| Reverse(entry.key.packed())),
        }
    }

    /// Out of line, like `pop_from_heap`, to keep the common path short.
    #[inline(never)]
    fn push_on_heap(&mut self, key: Key, event: E) {
        self.heap.push(Entry { key, event });
    }

    #[inline(never)]
    fn pop_from_heap(&mut self) -> Option<Entry<E>> {
        self.heap.pop()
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
                        queue.push_deadline(key, ());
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
