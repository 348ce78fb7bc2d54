//! tokio catches a task's panic and carries on, which would let a broken run pass. So panics are
//! noticed where they start: in the panic hook and, when sealed, in the unwinder too.

use std::cell::{Cell, RefCell};
use std::panic;
use std::sync::Once;

use simdrill::Control;

use crate::thread::run_local;

const UNKNOWN_PLACE: &str = "an unknown place";

run_local! {
    static IS_WATCHING: Cell<bool> = Cell::new(false);
    /// The place and message of the first panic.
    static FIRST: RefCell<Option<(String, String)>> = RefCell::new(None);
}

/// Runs `body`. If anything in it panicked, it fails the run and gives no result.
pub(super) fn watch<T>(control: &Control, body: impl FnOnce() -> T) -> Option<T> {
    install_hook();
    let _watch = Watch {
        control,
        was_watching: IS_WATCHING.replace(true),
    };
    Some(body()).filter(|_| FIRST.with_borrow(Option::is_none))
}

/// Counts a panic that went past the hook.
#[cfg(sealed)]
pub(crate) fn note_unwinding() {
    if IS_WATCHING.get() {
        let why = "the message went to the code's own panic hook, or it called `resume_unwind`";
        note(UNKNOWN_PLACE.to_owned(), why);
    }
}

struct Watch<'a> {
    control: &'a Control,
    was_watching: bool,
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        IS_WATCHING.set(self.was_watching);
        if let Some((site, message)) = FIRST.take() {
            simdrill::driver::fail_by_panic(self.control, site, message);
        }
    }
}

/// A node runs only after simdrill has installed its own hook, so this one is asked first.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // The standard library refuses to change the hook during a panic.
    if INSTALLED.is_completed() || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_WATCHING.get() {
                return previous(info);
            }
            let site = info.location().map_or_else(
                || UNKNOWN_PLACE.to_owned(),
                |place| format!("{}:{}", place.file(), place.line()),
            );
            let message = info.payload_as_str().unwrap_or("a value that is not text");
            note(site, message);
        }));
    });
}

fn note(site: String, message: &str) {
    FIRST.with_borrow_mut(|first| {
        first.get_or_insert((site, message.to_owned()));
    });
}
