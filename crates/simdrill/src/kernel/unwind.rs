//! Catches a panic with its place, and keeps it off standard error.
//!
//! A sweep may panic thousands of times, and only the report should be seen. Panics outside
//! `catch`, and on other threads, still reach the hook that was there before.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

pub(crate) struct Panic {
    pub(crate) message: String,
    /// `file:line`.
    pub(crate) site: String,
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
    static SITE: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(crate) fn catch<T>(body: impl FnOnce() -> T) -> Result<T, Panic> {
    install_hook();
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(outer);
    let site = SITE.take();
    result.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Panic {
            message: text.unwrap_or("a value that is not text").to_owned(),
            site: site.unwrap_or_else(|| "an unknown place".to_owned()),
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
                SITE.set(
                    info.location()
                        .map(|place| format!("{}:{}", place.file(), place.line())),
                );
            } else {
                previous(info);
            }
        }));
    });
}
