//! Tells the launcher of programs from users' code, which may start no process in a sealed run.

use std::cell::Cell;

thread_local! {
    static IS_LAUNCHING: Cell<bool> = const { Cell::new(false) };
}

/// Makes one system call that starts a program under the simulator's control. It must not unwind.
pub fn launching<T>(call: impl FnOnce() -> T) -> T {
    IS_LAUNCHING.set(true);
    let result = call();
    IS_LAUNCHING.set(false);
    result
}

/// Whether this thread is inside [`launching`].
pub fn is_launching() -> bool {
    IS_LAUNCHING.get()
}
