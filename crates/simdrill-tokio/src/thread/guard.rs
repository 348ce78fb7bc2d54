//! The state of a sealed thread: the run to fail when it reaches outside.
//!
//! A thread is sealed for good. It exists for one run, in a process that ends with it.

use std::cell::Cell;

use simdrill::{Control, FailureKind, driver};

/// Something that cannot be simulated.
#[derive(Clone, Copy)]
pub(crate) enum Escape {
    Thread,
    Process,
    Sleep,
    Socket,
    Lookup,
    Descriptor,
}

thread_local! {
    // Without a destructor, because the C library is also called while a thread ends.
    static SEALED: Cell<Option<&'static Control>> = const { Cell::new(None) };
    static ALLOWS_DESCRIPTORS: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn seal(control: Control) {
    SEALED.set(Some(Box::leak(Box::new(control))));
}

pub(crate) fn is_sealed() -> bool {
    SEALED.get().is_some()
}

pub(super) fn control() -> Option<&'static Control> {
    SEALED.get()
}

/// Lets a new runtime register its own descriptors, which never become ready.
pub(crate) fn allowing_descriptors<T>(body: impl FnOnce() -> T) -> T {
    ALLOWS_DESCRIPTORS.set(true);
    let result = body();
    ALLOWS_DESCRIPTORS.set(false);
    result
}

/// On a sealed thread, fails the run and returns true: the call must not go ahead.
pub(crate) fn refuses(escape: Escape) -> bool {
    let Some(control) = SEALED.get() else {
        return false;
    };
    let (did, instead) = match escape {
        Escape::Thread => ("started a real thread", "`tokio::spawn` or `Node::spawn`"),
        Escape::Process => ("started a real process", "a node in its place"),
        Escape::Sleep => (
            "put the real thread to sleep",
            "`tokio::time::sleep` or `Node::sleep`",
        ),
        Escape::Socket => (
            "opened a real socket",
            "`simdrill_tokio::net`, or its `Connector` for hyper and tonic",
        ),
        Escape::Lookup => (
            "asked the real name service",
            "`simdrill_tokio::net::lookup_host`",
        ),
        Escape::Descriptor if ALLOWS_DESCRIPTORS.get() => return false,
        Escape::Descriptor => (
            "waited on a real file descriptor",
            "`simdrill_tokio::net` or `tokio::io::duplex`, and the node's own runtime",
        ),
    };
    let message = format!("{} {did}, which cannot be simulated; use {instead}", who());
    driver::fail(control, FailureKind::Misuse, did, message);
    true
}

/// The last words of a run whose only thread is about to wait for another.
pub(crate) fn explain_blocking() {
    eprintln!(
        "{} blocked the only thread, on a lock held across an `await`, a blocking channel or \
         `block_on`; use `tokio::sync` and `await`",
        who()
    );
}

fn who() -> String {
    driver::current_node().map_or_else(|| "the test".to_owned(), |node| node.name().to_owned())
}
