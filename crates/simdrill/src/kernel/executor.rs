//! Tasks in a slab, and their wakers.
//!
//! A future leaves the slab while it is polled and is never dropped here, because both run users'
//! code, which may call back into the simulator. A waker that outlives its task wakes nothing.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Wake, Waker};

pub(crate) type Body = Pin<Box<dyn Future<Output = ()>>>;

/// A slot and its generation, in one word so that it is stored and loaded whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskId(u64);

impl TaskId {
    #[inline]
    fn new(slot: u32, generation: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(slot))
    }

    pub(crate) fn slot(self) -> u32 {
        self.0 as u32
    }

    fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// Whom to wake. A task that waits directly is named, which saves cloning and calling its waker.
#[derive(Default)]
pub(crate) enum Waiter {
    #[default]
    Nobody,
    Task(TaskId),
    Waker(Waker),
}

/// Live tasks, each with the owner's notes `I`.
pub(crate) struct Tasks<I> {
    slots: Vec<Slot<I>>,
    /// The first free slot. When there is none, it is the index of the next one to be added.
    free: u32,
    woken: Arc<Woken>,
}

struct Slot<I> {
    /// Odd while the slot is free, so that no id matches it.
    generation: u32,
    next_free: u32,
    info: I,
    body: Option<Body>,
    waker: Option<Waker>,
    signal: Arc<Signal>,
}

impl<I: Default> Tasks<I> {
    pub(crate) fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: 0,
            woken: Arc::default(),
        }
    }

    /// Adds a task, and gives its notes to be filled in.
    #[inline(always)]
    pub(crate) fn insert(&mut self, body: Body) -> (TaskId, &mut I) {
        let (id, slot) = self.occupy();
        slot.body = Some(body);
        (id, &mut slot.info)
    }

    /// Adds a task that is checked out from the start, so the caller keeps its body.
    #[inline(always)]
    pub(crate) fn insert_checked_out(&mut self) -> (TaskId, Waker, &mut I) {
        let (id, slot) = self.occupy();
        let waker = slot.waker.take().expect("a free slot has a waker");
        (id, waker, &mut slot.info)
    }

    #[inline(always)]
    fn occupy(&mut self) -> (TaskId, &mut Slot<I>) {
        let index = self.free;
        if index as usize >= self.slots.len() {
            self.grow();
        }
        let slot = &mut self.slots[index as usize];
        self.free = slot.next_free;
        slot.generation = slot.generation.wrapping_add(1);
        slot.signal.generation.store(slot.generation, Relaxed);
        (TaskId::new(index, slot.generation), slot)
    }

    #[cold]
    fn grow(&mut self) {
        let signal = Signal::new(self.free, &self.woken);
        let waker = Some(signal.clone().into());
        self.slots.push(Slot {
            generation: 1,
            next_free: self.free.checked_add(1).expect("too many tasks"),
            info: I::default(),
            body: None,
            waker,
            signal,
        });
    }

    /// The task that now occupies a slot.
    pub(crate) fn at(&self, slot: u32) -> Option<(TaskId, &I)> {
        let Slot {
            generation, info, ..
        } = &self.slots[slot as usize];
        generation
            .is_multiple_of(2)
            .then_some((TaskId::new(slot, *generation), info))
    }

    pub(crate) fn info(&mut self, id: TaskId) -> Option<&mut I> {
        Some(&mut self.slot(id)?.info)
    }

    /// Reads a task's slot, only to bring it into the cache, and gives its notes for the same.
    pub(crate) fn touch(&self, id: TaskId) -> &I {
        let slot = &self.slots[id.slot() as usize];
        std::hint::black_box((slot.generation, slot.body.is_some()));
        &slot.info
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (TaskId, &I)> {
        (0..self.slots.len() as u32).filter_map(|slot| self.at(slot))
    }

    /// Takes a task out to be polled, if it is live and `may_run`.
    #[inline(always)]
    pub(crate) fn check_out(
        &mut self,
        id: TaskId,
        may_run: impl FnOnce(&I) -> bool,
    ) -> Option<(Body, Waker, &mut I)> {
        let slot = &mut self.slots[id.slot() as usize];
        if slot.generation != id.generation() || !may_run(&slot.info) || slot.body.is_none() {
            return None;
        }
        match (slot.body.take(), slot.waker.take()) {
            (Some(body), Some(waker)) => Some((body, waker, &mut slot.info)),
            _ => None,
        }
    }

    /// Puts a polled task back. If it was removed meanwhile, its body is handed back to be dropped.
    #[inline(always)]
    pub(crate) fn check_in(
        &mut self,
        id: TaskId,
        body: Body,
        waker: Waker,
    ) -> Result<&mut I, Body> {
        let Some(slot) = self.slot(id) else {
            return Err(body);
        };
        // Both are empty. Saying so spares the hot path two destructors.
        std::mem::forget((slot.body.replace(body), slot.waker.replace(waker)));
        Ok(&mut slot.info)
    }

    /// Frees the slot of a task that was checked out and has ended, unless it was removed meanwhile.
    #[inline(always)]
    pub(crate) fn finish(&mut self, id: TaskId, waker: Waker) -> Option<&I> {
        let slot = &mut self.slots[id.slot() as usize];
        if slot.generation != id.generation() {
            return None;
        }
        std::mem::forget(slot.waker.replace(waker));
        slot.release(id.slot(), &mut self.free, &self.woken);
        Some(&slot.info)
    }

    /// Ends a task early, and gives its body unless that is checked out.
    pub(crate) fn remove(&mut self, id: TaskId) -> Option<Body> {
        let body = self.slot(id)?.body.take();
        self.slots[id.slot() as usize].release(id.slot(), &mut self.free, &self.woken);
        body
    }

    pub(crate) fn any_woken(&self) -> bool {
        self.woken.any.load(Relaxed)
    }

    /// Moves the tasks that were woken through a `Waker` into `into`, which must be empty.
    pub(crate) fn take_woken(&self, into: &mut Vec<TaskId>) {
        let mut tasks = self
            .woken
            .tasks
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        self.woken.any.store(false, Relaxed);
        std::mem::swap(&mut *tasks, into);
    }

    fn slot(&mut self, id: TaskId) -> Option<&mut Slot<I>> {
        let slot = &mut self.slots[id.slot() as usize];
        (slot.generation == id.generation()).then_some(slot)
    }
}

impl<I> Slot<I> {
    #[inline(always)]
    fn release(&mut self, index: u32, free: &mut u32, woken: &Arc<Woken>) {
        self.generation = self.generation.wrapping_add(1);
        self.next_free = std::mem::replace(free, index);
        // The slot and its waker hold one reference each. With no others, the waker can serve again.
        if self.waker.is_none() || Arc::strong_count(&self.signal) > 2 {
            self.renew_waker(index, woken);
        }
    }

    #[cold]
    fn renew_waker(&mut self, index: u32, woken: &Arc<Woken>) {
        self.signal = Signal::new(index, woken);
        self.waker = Some(self.signal.clone().into());
    }
}

#[derive(Default)]
struct Woken {
    any: AtomicBool,
    tasks: Mutex<Vec<TaskId>>,
}

struct Signal {
    slot: u32,
    generation: AtomicU32,
    woken: Arc<Woken>,
}

impl Signal {
    #[cold]
    fn new(slot: u32, woken: &Arc<Woken>) -> Arc<Self> {
        Arc::new(Self {
            slot,
            generation: 1.into(),
            woken: woken.clone(),
        })
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut tasks = self
            .woken
            .tasks
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        tasks.push(TaskId::new(self.slot, self.generation.load(Relaxed)));
        self.woken.any.store(true, Relaxed);
    }
}
