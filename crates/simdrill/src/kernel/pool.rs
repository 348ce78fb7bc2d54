//! Slots that are reused in place. Unlike a slab, it never moves a value in or out, which on the
//! hot path cost more than all the work done on the value.

use std::ops::{Index, IndexMut};

pub(crate) struct Pool<T> {
    /// Each value, with the next free slot if it is itself free.
    slots: Vec<(T, u32)>,
    /// The first free slot. When there is none, it is the index of the next one to be added.
    free: u32,
    in_use: usize,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            free: 0,
            in_use: 0,
        }
    }
}

impl<T: Default> Pool<T> {
    /// A free slot, as its last user left it.
    pub(crate) fn acquire(&mut self) -> (u32, &mut T) {
        let slot = self.free;
        if slot as usize >= self.slots.len() {
            self.grow();
        }
        let (value, next) = &mut self.slots[slot as usize];
        self.free = *next;
        self.in_use += 1;
        (slot, value)
    }

    /// Frees a slot, and gives it one last time to be emptied.
    pub(crate) fn release(&mut self, slot: u32) -> &mut T {
        let (value, next) = &mut self.slots[slot as usize];
        *next = std::mem::replace(&mut self.free, slot);
        self.in_use -= 1;
        value
    }

    pub(crate) fn in_use(&self) -> usize {
        self.in_use
    }

    /// Every slot, free or not.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(self.slots.iter().map(|(value, _)| value))
    }

    #[cold]
    fn grow(&mut self) {
        let next = self.free.checked_add(1);
        let next = next.expect("fewer than 2^32 things are pending at once");
        self.slots.push((T::default(), next));
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    fn index(&self, slot: u32) -> &T {
        &self.slots[slot as usize].0
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    fn index_mut(&mut self, slot: u32) -> &mut T {
        &mut self.slots[slot as usize].0
    }
}
