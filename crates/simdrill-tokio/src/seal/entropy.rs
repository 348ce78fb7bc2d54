//! The entropy of a sealed thread. Each actor has its own stream and its own caches of it, so what
//! one draws never shifts what another does.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr;

use simdrill::Rng;
use simdrill::driver::Actor;

use super::caches::{Caches, Contents};
use crate::thread::run_local;

const RECENT: usize = 64;

struct Accounts {
    root: Rng,
    caches: Caches,
    by_key: RefCell<BTreeMap<u64, &'static Account>>,
    /// Some of them, by the low bits of their keys, since every turn looks one up.
    recent: [Cell<Option<&'static Account>>; RECENT],
}

struct Account {
    key: u64,
    stream: Rng,
    /// For the generators that ask the system for nothing.
    keys: Rng,
    is_new: Cell<bool>,
    /// Stale while the actor runs.
    cached: RefCell<Contents>,
}

run_local! {
    static ACCOUNTS: Cell<Option<&'static Accounts>> = Cell::new(None);
    static CURRENT: Cell<Option<&'static Account>> = Cell::new(None);
}

pub(super) fn begin(root: Rng, caches: Caches) {
    let accounts = Box::leak(Box::new(Accounts {
        root,
        caches,
        by_key: RefCell::default(),
        recent: [const { Cell::new(None) }; RECENT],
    }));
    CURRENT.set(Some(accounts.of(Actor::Test)));
    ACCOUNTS.set(Some(accounts));
    seed_generators();
}

pub(super) fn switch(actor: Actor) {
    if let Some(accounts) = ACCOUNTS.get() {
        let next = accounts.of(actor);
        if let Some(previous) = CURRENT
            .replace(Some(next))
            .filter(|&previous| !ptr::eq(previous, next))
        {
            (accounts.caches).exchange(&mut previous.cached.borrow_mut(), &next.cached.borrow());
            if next.is_new.get() {
                seed_generators();
            }
        }
    }
}

/// For a new actor, or a new thread of one.
pub(super) fn seed_generators() {
    if let (Some(accounts), Some(account)) = (ACCOUNTS.get(), CURRENT.get()) {
        account.is_new.set(false);
        accounts.caches.seed(&account.keys);
    }
}

/// The running actor's next bytes. It allocates nothing, since an allocator may be asking.
pub(super) fn bytes() -> Option<impl Iterator<Item = u8>> {
    let stream = &CURRENT.get()?.stream;
    Some(std::iter::repeat_with(|| stream.next_u64().to_le_bytes()).flatten())
}

impl Accounts {
    fn of(&self, actor: Actor) -> &'static Account {
        let key = match actor {
            Actor::Test => 0,
            Actor::Remains(..) => 1,
            Actor::Check => 2,
            Actor::Filter => 3,
            Actor::Log => 4,
            // The name is a hash, so the sum is as unlikely to collide as it is.
            Actor::Node(name, boot) | Actor::Task(name, boot) => name.wrapping_add(boot.into()),
        };
        let recent = &self.recent[key as usize % RECENT];
        if let Some(account) = recent.get().filter(|account| account.key == key) {
            return account;
        }
        let open = || {
            let stream = self.root.fork(&key.to_string());
            let cached = RefCell::new(self.caches.unused());
            &*Box::leak(Box::new(Account {
                key,
                keys: stream.fork("keys"),
                is_new: Cell::new(true),
                stream,
                cached,
            }))
        };
        let account = *self.by_key.borrow_mut().entry(key).or_insert_with(open);
        recent.set(Some(account));
        account
    }
}
