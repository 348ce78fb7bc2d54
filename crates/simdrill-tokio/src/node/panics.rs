//! tokio catches a task's panic and carries on, which would let a broken run pass. So panics are
//! noticed where they start: in the panic hook and, when sealed, in the unwinder too.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::panic;
use std::sync::Once;

use simdrill::Control;

use crate::thread::run_local;

const UNKNOWN_PLACE: &str = "an unknown place";

run_local! {
    static IS_WATCHING: Cell<bool> = Cell::new(false);
    /// The place, message and backtrace of the first panic.
    static FIRST: RefCell<Option<(String, String, Backtrace)>> = RefCell::new(None);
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
    simdrill_failure();
    if IS_WATCHING.get() {
        let why = "the message went to the code's own panic hook, or it called `resume_unwind`";
        note(UNKNOWN_PLACE.to_owned(), why);
    }
}

/// A debugger stops here: where a panic begins to unwind, and where a run fails in another way.
#[cfg(sealed)]
#[allow(unsafe_code)]
#[inline(never)]
// SAFETY: no library has a function of this name.
#[unsafe(no_mangle)]
pub(crate) fn simdrill_failure() {
    std::hint::black_box(simdrill_failure as fn());
}

struct Watch<'a> {
    control: &'a Control,
    was_watching: bool,
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        IS_WATCHING.set(self.was_watching);
        if let Some((site, message, backtrace)) = FIRST.take() {
            simdrill::driver::fail_by_panic(self.control, site, message, backtrace);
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
        first.get_or_insert_with(|| (site, message.to_owned(), Backtrace::capture()));
    });
}
