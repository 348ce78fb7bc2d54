//! The entropy of a sealed thread. Each actor has its own stream and its own caches of it, so what
//! one draws never shifts what another does.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr;

use simdrill::Rng;
use simdrill::driver::Actor;

use super::caches::{Caches, Contents};

struct Accounts {
    root: Rng,
    caches: Caches,
    by_actor: RefCell<BTreeMap<Actor, &'static Account>>,
}

struct Account {
    stream: Rng,
    /// Spare while the actor runs.
    cached: RefCell<Contents>,
}

thread_local! {
    // Without destructors, because the C library is also called while a thread ends.
    static ACCOUNTS: Cell<Option<&'static Accounts>> = const { Cell::new(None) };
    static CURRENT: Cell<Option<&'static Account>> = const { Cell::new(None) };
}

pub(super) fn begin(root: Rng, caches: Caches) {
    let accounts = Box::leak(Box::new(Accounts {
        root,
        caches,
        by_actor: RefCell::default(),
    }));
    CURRENT.set(Some(accounts.of(Actor::Test)));
    ACCOUNTS.set(Some(accounts));
}

pub(super) fn switch(actor: Actor) {
    if let Some(accounts) = ACCOUNTS.get() {
        let next = accounts.of(actor);
        if let Some(previous) = CURRENT
            .replace(Some(next))
            .filter(|&previous| !ptr::eq(previous, next))
        {
            accounts.caches.exchange(&mut next.cached.borrow_mut());
            next.cached.swap(&previous.cached);
        }
    }
}

/// The running actor's next bytes. It allocates nothing, since an allocator may be asking.
pub(super) fn bytes() -> Option<impl Iterator<Item = u8>> {
    let stream = &CURRENT.get()?.stream;
    Some(std::iter::repeat_with(|| stream.next_u64().to_le_bytes()).flatten())
}

impl Accounts {
    fn of(&self, actor: Actor) -> &'static Account {
        let actor = match actor {
            Actor::Task(name, boot) => Actor::Node(name, boot),
            other => other,
        };
        let open = || {
            let stream = match actor {
                Actor::Test => self.root.clone(),
                Actor::Node(name, boot) | Actor::Task(name, boot) => {
                    self.root.fork(&format!("{name} {boot}"))
                }
                Actor::Remains => self.root.fork("remains"),
                Actor::Check => self.root.fork("check"),
                Actor::Filter => self.root.fork("filter"),
                Actor::Log => self.root.fork("log"),
            };
            let cached = RefCell::new(self.caches.unused());
            &*Box::leak(Box::new(Account { stream, cached }))
        };
        self.by_actor.borrow_mut().entry(actor).or_insert_with(open)
    }
}
