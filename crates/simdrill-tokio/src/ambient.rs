//! The run on this thread, for code that can hold no `Control` because it must be `Send`.

use std::cell::RefCell;

use simdrill::{Control, FailureKind, Sim, driver};

use crate::thread::run_local;

/// Keeps a run current until it is dropped.
pub(crate) struct Scope(Option<Control>);

run_local! {
    static CURRENT: RefCell<Option<Control>> = RefCell::new(None);
}

pub(crate) fn enter(sim: &Sim) -> Scope {
    Scope(CURRENT.replace(Some(sim.control())))
}

#[track_caller]
pub(crate) fn control() -> Control {
    CURRENT.with_borrow(Clone::clone).expect(
        "tokio nodes and their sockets need `simdrill_tokio::sweep` or a `Seal` around the simulation",
    )
}

pub(crate) fn fail_as_misuse(site: &str, message: &str) {
    driver::fail(&control(), FailureKind::Misuse, site, message.to_owned());
}

impl Drop for Scope {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}
