//! Gives each incarnation statics of its own, over the heap that all share.
//!
//! A variable stays alike for all until a node changes it. From then on each incarnation has a copy,
//! whose bytes are put in place when it runs. The test and its checks see the copy that was changed
//! last, so whatever a node has initialised is initialised for them too.
//!
//! Invariant: bytes that point into the heap are never duplicated, so nothing is freed twice.

mod copies;
mod memory;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::hint::black_box;
use std::sync::OnceLock;

use simdrill::driver::{self, Actor};
use simdrill::{Control, FailureKind};

use self::copies::{Copies, Owner};
use self::memory::{Mirror, points_into_heap};
use super::choices::Choices;
use super::variables::{self, Role, Variable};
use crate::thread::lending::Place;
use crate::thread::run_local;

/// Tells the run of doubtful statics when it is dropped, even by a panic of the test.
pub(super) struct Audit<'a> {
    control: Control,
    choices: &'a Choices,
}

struct Statics {
    mirror: Mirror,
    ledger: Ledger,
    /// By the hash of the node's name, and the number of the boot.
    incarnations: BTreeMap<(u64, u32), Owner>,
    running: Owner,
}

struct Ledger {
    variables: Vec<&'static Variable>,
    states: Vec<State>,
    /// The variables that have copies, by position.
    split: Vec<(usize, Copies)>,
    /// The start of the paths in the test's own code.
    test_code: String,
    /// The same for its whole crate, and for the package that it tests.
    own_crates: [String; 2],
    /// For each variable, whether a node has changed a copy of it.
    is_changed: Vec<bool>,
    /// Those that a node changed though they could not be copied.
    entangled: BTreeSet<&'static str>,
    /// The nodes that have exposed each address in a variable, with the variable's position.
    exposed: BTreeMap<(usize, usize), BTreeSet<u64>>,
}

#[derive(Clone, Copy)]
enum State {
    Alike,
    /// With its position in `split`.
    Split(usize),
}

/// The bytes of each [`Role::Fresh`] variable before `main`.
static LOADED: OnceLock<Vec<Box<[u8]>>> = OnceLock::new();

run_local! {
    static STATICS: Cell<Option<&'static RefCell<Statics>>> = Cell::new(None);
}

/// # Safety
/// The variables are this executable's, and `main` has not begun.
pub(super) unsafe fn note_as_loaded(variables: &[Variable]) {
    let fresh = variables.iter().filter(|it| it.role == Role::Fresh);
    // SAFETY: no other thread exists yet.
    LOADED.get_or_init(|| fresh.map(|it| unsafe { memory::read(it) }).collect());
}

/// Begins to keep statics apart. `test` is the type name of the test's function.
///
/// # Safety
/// The variables are this executable's, and no other thread of the process runs from now on.
pub(super) unsafe fn begin<'a>(
    all: &'static [Variable],
    choices: &'a Choices,
    test: &str,
    control: Control,
) -> Audit<'a> {
    let is_kept = |variable: &&Variable| match variable.role {
        Role::Own | Role::Library => !choices.shares(&variable.name),
        Role::Fresh => true,
        Role::Shared | Role::Cache | Role::Key => false,
    };
    let mut variables: Vec<_> = all.iter().filter(is_kept).collect();
    // SAFETY: promised by the caller.
    let mirror = unsafe {
        for position in of_allocator(Mirror::new(&variables)).into_iter().rev() {
            variables.remove(position);
        }
        Mirror::new(&variables)
    };
    let mut ledger = Ledger {
        is_changed: vec![false; variables.len()],
        states: vec![State::Alike; variables.len()],
        variables,
        split: Vec::new(),
        test_code: variables::test_code(test),
        own_crates: variables::own_crates(test),
        entangled: BTreeSet::new(),
        exposed: BTreeMap::new(),
    };
    let mut loaded = LOADED.get().expect("a helper notes them first").iter();
    for position in 0..ledger.variables.len() {
        if ledger.variables[position].role == Role::Fresh {
            let first = loaded.next().expect("each one was noted");
            ledger.split(position, first, Owner::TEST, mirror.bytes(position));
        }
    }
    STATICS.set(Some(Box::leak(Box::new(RefCell::new(Statics {
        mirror,
        ledger,
        incarnations: BTreeMap::new(),
        running: Owner::TEST,
    })))));
    driver::on_expose(&control, note_exposed);
    Audit { control, choices }
}

fn note_exposed(value: &dyn Any) {
    let statics = &mut *STATICS.get().expect("they have begun").borrow_mut();
    let mut incarnations = statics.incarnations.iter();
    if let Some(address) = memory::as_address(value)
        && let Some(position) = statics.mirror.position_of(address)
        && let Some((&(node, _), _)) = incarnations.find(|(_, owner)| **owner == statics.running)
    {
        let nodes = statics.ledger.exposed.entry((position, address));
        nodes.or_default().insert(node);
    }
}

/// The positions of the global allocator's variables. They can have any name, but allocating changes them.
fn of_allocator(mut mirror: Mirror) -> BTreeSet<usize> {
    let mut changed = BTreeSet::new();
    let blocks = black_box([16, 1 << 10, 1 << 16].map(Vec::<u8>::with_capacity));
    mirror.take_changes(|position, _, _| changed.extend([position]));
    drop(blocks);
    mirror.take_changes(|position, _, _| changed.extend([position]));
    changed
}

/// The thread-locals in which the test and its nodes may meet.
pub(super) fn to_lend(all: &[Variable]) -> Vec<Place> {
    let bases = variables::bases();
    let own = all
        .iter()
        .filter(|it| it.is_thread_local && it.role == Role::Own);
    own.map(|it| (it.locate(bases), it.size)).collect()
}

pub(super) fn switch(actor: Actor) {
    if let Some(statics) = STATICS.get() {
        statics.borrow_mut().switch(actor);
    }
}

impl Statics {
    fn switch(&mut self, actor: Actor) {
        let next = match actor {
            // These interrupt a node, and read values that may borrow from its statics.
            Actor::Log | Actor::Filter => return,
            Actor::Test => Owner::TEST,
            Actor::Check | Actor::Remains(_, 0) => Owner::CHECK,
            Actor::Node(name, boot) | Actor::Task(name, boot) | Actor::Remains(name, boot) => {
                self.incarnation(name, boot)
            }
        };
        let previous = std::mem::replace(&mut self.running, next);
        if previous == next {
            return;
        }
        let Self { mirror, ledger, .. } = self;
        mirror.take_changes(|position, old, new| ledger.note_change(position, previous, old, new));
        for (position, copies) in &mut ledger.split {
            if let Some(bytes) = copies.show_to(next) {
                // SAFETY: the variable gets bytes that it has held, and that no other copy shares
                // if they own memory. Whoever borrows from it now does not run until they are back.
                unsafe { mirror.write(*position, bytes) };
            }
        }
    }

    fn incarnation(&mut self, name: u64, boot: u32) -> Owner {
        let new = Owner::incarnation(self.incarnations.len());
        *self.incarnations.entry((name, boot)).or_insert(new)
    }
}

impl Ledger {
    fn note_change(&mut self, position: usize, author: Owner, old: &[u8], new: &[u8]) {
        let variable = self.variables[position];
        let is_by_node = author.is_incarnation();
        match self.states[position] {
            State::Split(index) => self.split[index].1.change(author, new),
            State::Alike if points_into_heap(old) => {
                self.entangled.extend(is_by_node.then_some(&*variable.name));
                return;
            }
            State::Alike => {
                // What the test sets is each incarnation's first value, but for a library's scratch space.
                let is_scratch =
                    || variable.is_thread_local && !self.is_own(variable) && points_into_heap(new);
                if author != Owner::TEST || is_scratch() {
                    self.split(position, old, author, new);
                }
            }
        }
        self.is_changed[position] |= is_by_node;
    }

    /// Those of the test's own code that a node changed. The test may mean to count in them.
    fn counted(&self) -> impl Iterator<Item = &'static str> {
        let all = self.variables.iter().zip(&self.is_changed);
        all.filter(|&(variable, &is_changed)| is_changed && variable.is_under(&self.test_code))
            .map(|(variable, _)| &*variable.name)
    }

    /// A variable of which an invariant gets one copy under the names of several nodes.
    fn conflated(&self) -> Option<&'static str> {
        let mut exposed = self.exposed.iter();
        let (&(position, _), _) = exposed.find(|&(&(position, _), nodes)| {
            nodes.len() > 1 && matches!(self.states[position], State::Split(_))
        })?;
        Some(&self.variables[position].name)
    }

    fn is_own(&self, variable: &Variable) -> bool {
        self.own_crates.iter().any(|start| variable.is_under(start))
    }

    fn split(&mut self, position: usize, first: &[u8], author: Owner, bytes: &[u8]) {
        self.states[position] = State::Split(self.split.len());
        (self.split).push((position, Copies::new(first, author, bytes)));
    }
}

impl Statics {
    /// The package's statics that the test has filled. A change behind their pointers goes unseen.
    fn filled(&self) -> impl Iterator<Item = &'static str> {
        let ledger = &self.ledger;
        let all = ledger.variables.iter().enumerate();
        let filled = all.filter(|&(position, variable)| {
            matches!(ledger.states[position], State::Alike)
                && ledger.is_own(variable)
                && points_into_heap(self.mirror.bytes(position))
        });
        filled.map(|(_, variable)| &*variable.name)
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let statics = STATICS.get().expect("they have begun").borrow();
        let step = |method, path| format!("`Seal::{method}(\"{}\")`", variables::short_name(path));
        for path in statics.ledger.counted() {
            if !self.choices.separates(path) {
                let (share, separate) = (step("shared_static", path), step("node_static", path));
                let text = format!(
                    "each node has its own `{path}`, which a crash resets; if the test counts in it, \
                     add {share}, and otherwise {separate}"
                );
                driver::warn_of_run(&self.control, text);
            }
        }
        if let Some(path) = statics.ledger.conflated() {
            let message = format!(
                "several nodes exposed a reference into `{path}`, so invariants would see one node's \
                 copy for all; expose its value or an `Arc` that it holds, or add {}",
                step("shared_static", path)
            );
            driver::fail(&self.control, FailureKind::Misuse, path, message);
        }
        let unresettable = |path| {
            format!(
                "a crash cannot reset `{path}`, because the test has put heap memory in it; let the \
                 node fill it, or add {}",
                step("shared_static", path)
            )
        };
        match statics.ledger.entangled.first() {
            Some(path) => {
                let message = format!("a node changed a static, but {}", unresettable(path));
                driver::fail(&self.control, FailureKind::Misuse, path, message);
            }
            None => (statics.filled())
                .for_each(|path| driver::warn_of_run(&self.control, unresettable(path))),
        }
    }
}
