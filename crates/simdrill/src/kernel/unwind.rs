//! Catches a panic with its place, and keeps it off standard error.
//!
//! A sweep may panic thousands of times, and only the report should be seen. Panics outside
//! `catch`, and on other threads, still reach the hook that was there before.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Once;

pub(crate) struct Panic {
    pub(crate) message: String,
    /// `file:line`.
    pub(crate) site: String,
    /// Its names are looked up only if it is shown.
    pub(crate) backtrace: Option<Rc<Backtrace>>,
}

impl Panic {
    /// Puts a short `assert_eq!` message on one line.
    pub(crate) fn compact_message(&self) -> String {
        let message = &self.message;
        let lines: Vec<&str> = message.lines().map(str::trim).collect();
        match lines[..] {
            [first, left, right] if message.len() < 200 => {
                match first.strip_prefix("assertion `left == right` failed") {
                    Some("") => format!("{left}, {right}"),
                    Some(own) => format!("{} ({left}, {right})", own.trim_start_matches(": ")),
                    None => message.to_owned(),
                }
            }
            _ => message.to_owned(),
        }
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static SITE: RefCell<Option<(String, Rc<Backtrace>)>> = const { RefCell::new(None) };
}

pub(crate) fn catch<T>(body: impl FnOnce() -> T) -> Result<T, Panic> {
    install_hook();
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(outer);
    let (site, backtrace) = SITE.take().unzip();
    result.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Panic {
            message: text.unwrap_or("a value that is not text").to_owned(),
            site: site.unwrap_or_else(|| "an unknown place".to_owned()),
            backtrace,
        }
    })
}

fn install_hook() {
    static INSTALLED: Once = Once::new();
    // The standard library refuses to change the hook during a panic.
    if INSTALLED.is_completed() || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if CATCHING.get() {
                let site =
                    (info.location()).map(|place| format!("{}:{}", place.file(), place.line()));
                SITE.set(site.map(|site| (site, Rc::new(Backtrace::capture()))));
            } else {
                previous(info);
            }
        }));
    });
}
