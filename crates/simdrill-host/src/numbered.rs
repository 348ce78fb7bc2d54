//! A table in order of number, for large values of which the same one is asked for many times in a row.

use std::cell::Cell;
use std::collections::BTreeMap;

use slab::Slab;

pub(crate) struct Numbered<T> {
    keys: BTreeMap<u64, usize>,
    values: Slab<T>,
    /// The number that was last found, with its key.
    recent: Cell<Option<(u64, usize)>>,
}

impl<T> Numbered<T> {
    pub(crate) fn new() -> Self {
        Self {
            keys: BTreeMap::new(),
            values: Slab::new(),
            recent: Cell::new(None),
        }
    }

    /// The number must be new.
    pub(crate) fn insert(&mut self, number: u64, value: T) {
        self.keys.insert(number, self.values.insert(value));
    }

    pub(crate) fn remove(&mut self, number: u64) -> Option<T> {
        self.recent.set(None);
        Some(self.values.remove(self.keys.remove(&number)?))
    }

    /// Moves all of another's values here.
    pub(crate) fn append(&mut self, other: &mut Self) {
        let mut other = std::mem::replace(other, Self::new());
        for (number, key) in other.keys {
            self.insert(number, other.values.remove(key));
        }
    }

    #[inline]
    pub(crate) fn get(&self, number: u64) -> Option<&T> {
        self.values.get(self.key(number)?)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, number: u64) -> Option<&mut T> {
        let key = self.key(number)?;
        self.values.get_mut(key)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        (self.keys.iter()).map(|(&number, &key)| (number, &self.values[key]))
    }

    pub(crate) fn for_each_mut(&mut self, mut action: impl FnMut(u64, &mut T)) {
        for (&number, &key) in &self.keys {
            action(number, &mut self.values[key]);
        }
    }

    #[inline]
    fn key(&self, number: u64) -> Option<usize> {
        match self.recent.get() {
            Some((recent, key)) if recent == number => Some(key),
            _ => self.look_up(number),
        }
    }

    #[inline(never)]
    fn look_up(&self, number: u64) -> Option<usize> {
        let key = *self.keys.get(&number)?;
        self.recent.set(Some((number, key)));
        Some(key)
    }
}
