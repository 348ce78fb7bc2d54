//! Values that nodes expose, and the invariants that read them after every step.

use std::any::{Any, TypeId, type_name};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::lenses::Lenses;
use crate::kernel::time::Stamp;

/// What the living nodes have exposed, as an invariant or a check sees it.
pub struct Exposed<'a> {
    watch: &'a Watch,
    values: &'a [Value],
    now: u64,
    /// The values of the node that has just run.
    last_ran: &'a [Value],
}

pub(crate) type Check = Box<dyn FnMut(&Exposed<'_>) -> Result<(), String>>;

type Inspector = fn(&dyn Any);

#[derive(Default)]
pub(crate) struct Watch {
    is_on: Cell<bool>,
    pub(crate) inspector: Cell<Option<Inspector>>,
    pub(crate) lenses: Lenses,
    invariants: RefCell<Vec<(String, Check)>>,
    values: RefCell<Values>,
    types_exposed: RefCell<Vec<TypeId>>,
    /// The types that an invariant looked for and did not find.
    types_missed: RefCell<Vec<(TypeId, &'static str)>>,
}

#[derive(Default)]
struct Values {
    /// Sorted by node name.
    all: Vec<Value>,
    /// By node, where its own are.
    places: Vec<Range<usize>>,
}

struct Value {
    node: u32,
    name: Rc<str>,
    kind: TypeId,
    value: Box<dyn Any>,
}

impl<'a> Exposed<'a> {
    /// Each node's value of type `T`, with the node's name, in order of name.
    pub fn all<T: 'static>(&self) -> impl Iterator<Item = (&'a str, &'a T)> + Clone + use<'a, T> {
        let kind = TypeId::of::<T>();
        self.note_if_missing::<T>();
        let values = self.values.iter().filter(move |value| value.kind == kind);
        values.filter_map(|value| Some((&*value.name, value.value.downcast_ref()?)))
    }

    /// The value of the node that has just run, so that a costly check can skip the others.
    #[inline]
    pub fn last_ran<T: 'static>(&self) -> Option<(&'a str, &'a T)> {
        for own in self.last_ran {
            if let Some(value) = own.value.downcast_ref() {
                return Some((&own.name, value));
            }
        }
        self.note_if_missing::<T>();
        None
    }

    /// True virtual time.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.now)
    }

    fn note_if_missing<T: 'static>(&self) {
        let kind = TypeId::of::<T>();
        if !self.watch.types_exposed.borrow().contains(&kind) {
            let mut missed = self.watch.types_missed.borrow_mut();
            if missed.iter().all(|(other, _)| *other != kind) {
                missed.push((kind, type_name::<T>()));
            }
        }
    }
}

#[cold]
fn broken(name: &str, now: u64, why: &str) -> (String, String) {
    let message = format!("invariant {name:?} broken at {}: {why}", Stamp(now));
    (name.to_owned(), message)
}

impl fmt::Debug for Exposed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exposed").finish_non_exhaustive()
    }
}

impl Watch {
    /// Replaces a node's value of this type.
    pub(crate) fn expose<T: 'static>(&self, node: u32, name: &Rc<str>, value: T) {
        if let Some(inspect) = self.inspector.get() {
            inspect(&value);
        }
        let (mut values, kind) = (self.values.borrow_mut(), TypeId::of::<T>());
        let place = values.place_of(node);
        let mut own = values.all[place].iter_mut();
        let own = own.find(|own| own.kind == kind);
        if let Some(old) = own.and_then(|own| own.value.downcast_mut::<T>()) {
            let old = std::mem::replace(old, value);
            drop(values);
            return drop(old);
        }
        let position = values.all.partition_point(|other| other.name <= *name);
        let (name, value) = (name.clone(), Box::new(value));
        values.all.insert(
            position,
            Value {
                node,
                name,
                kind,
                value,
            },
        );
        values.note_places();
        let mut types = self.types_exposed.borrow_mut();
        if !types.contains(&kind) {
            types.push(kind);
        }
    }

    pub(super) fn is_on(&self) -> bool {
        self.is_on.get()
    }

    /// The error is the name of the first broken invariant, and what to say of it.
    #[inline(always)]
    pub(super) fn check(&self, now: u64, last_ran: Option<u32>) -> Result<(), (String, String)> {
        self.look(now, last_ran, |exposed| {
            for (name, check) in self.invariants.borrow_mut().iter_mut() {
                if let Err(why) = check(exposed) {
                    return Err(broken(name, now, &why));
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    pub(crate) fn look<T>(
        &self,
        now: u64,
        last_ran: Option<u32>,
        read: impl FnOnce(&Exposed<'_>) -> T,
    ) -> T {
        let values = self.values.borrow();
        let last_ran = &values.all[last_ran.map_or(0..0, |node| values.place_of(node))];
        read(&Exposed {
            watch: self,
            values: &values.all,
            now,
            last_ran,
        })
    }

    pub(crate) fn add(&self, name: &str, check: Check) {
        self.invariants.borrow_mut().push((name.to_owned(), check));
        self.is_on.set(true);
    }

    pub(super) fn keep_states(&self, are_kept: bool) {
        self.lenses.are_states_kept.set(are_kept);
        self.is_on.set(are_kept || self.len() > 0);
    }

    pub(super) fn for_values_of(&self, node: u32, mut read: impl FnMut(&dyn Any)) {
        let values = self.values.borrow();
        let own = values.all.iter().filter(|value| value.node == node);
        own.for_each(|own| read(&*own.value));
    }

    pub(crate) fn len(&self) -> usize {
        self.invariants.borrow().len()
    }

    /// An invariant that reads a type that nobody exposed has checked nothing.
    pub(crate) fn unexposed_types(&self) -> Vec<String> {
        let (exposed, missed) = (self.types_exposed.borrow(), self.types_missed.borrow());
        let unexposed = missed.iter().filter(|(kind, _)| !exposed.contains(kind));
        unexposed
            .map(|(_, name)| {
                format!("an invariant or a check reads `{name}`, which no node ever exposed")
            })
            .collect()
    }

    pub(super) fn clear_node(&self, node: u32) {
        let mut values = self.values.borrow_mut();
        let cleared: Vec<_> = (values.all.extract_if(.., |value| value.node == node)).collect();
        values.note_places();
        drop(values);
        drop(cleared);
        if self.lenses.are_states_kept.get() {
            self.lenses.cleared.borrow_mut().push(node);
        }
    }

    pub(super) fn clear(&self) {
        drop((self.values.take(), self.invariants.take()));
        self.lenses.clear();
    }
}

impl Values {
    #[inline]
    fn place_of(&self, node: u32) -> Range<usize> {
        self.places.get(node as usize).cloned().unwrap_or_default()
    }

    fn note_places(&mut self) {
        let (places, mut start) = (&mut self.places, 0);
        places.clear();
        for own in self.all.chunk_by(|a, b| a.node == b.node) {
            let node = own[0].node as usize;
            if places.len() <= node {
                places.resize(node + 1, 0..0);
            }
            places[node] = start..start + own.len();
            start += own.len();
        }
    }
}
