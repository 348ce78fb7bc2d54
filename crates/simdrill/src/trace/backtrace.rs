//! A panic's backtrace, as text.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::env;

/// The last frame that belongs to the panic's machinery is one of these.
const PANICKING: [&str; 3] = [
    "core::panicking::",
    "std::panicking::begin_panic",
    "std::panic::",
];
/// The frames that poll a task or call the test.
const CALLERS: [&str; 4] = [
    "tokio::runtime::task::core::",
    "simdrill::world::",
    "simdrill_tokio::seal::",
    "__rust_begin_short_backtrace",
];

/// The frames of the code that panicked, or all of them if `RUST_BACKTRACE` is `full`.
pub(crate) fn describe_backtrace(backtrace: &Backtrace) -> Option<String> {
    let text = (backtrace.status() == BacktraceStatus::Captured).then(|| backtrace.to_string())?;
    let is_full = env::var_os("RUST_BACKTRACE").is_some_and(|level| level == "full");
    Some(if is_full { text } else { own_frames(&text) })
}

fn own_frames(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let is_place = |line: &&str| line.trim_start().starts_with("at ");
    let names = |parts: &[&str], line: &str| parts.iter().any(|part| line.contains(part));
    let hook_end = lines
        .iter()
        .position(|line| line.contains("__rust_end_short_backtrace"));
    let is_machinery = |line: &&&str| {
        is_place(line) || line.contains("rust_begin_unwind") || names(&PANICKING, line)
    };
    let rest = lines[hook_end.map_or(0, |end| end + 1)..]
        .iter()
        .skip_while(is_machinery);
    let own = rest
        .enumerate()
        .take_while(|&(position, line)| position == 0 || !names(&CALLERS, line));
    own.map(|(_, line)| format!("{line}\n")).collect()
}
