//! What a sealed tokio node has in place of the kernel: threads, descriptors and waiting.
//!
//! One incarnation is one [`Process`]. Its threads are fibers, which run one at a time inside the
//! node's turn, so nothing here needs a lock.
//!
//! Invariant: no borrow and no lock of the simulator's is held while a thread waits.
//! Invariant: a thread of a dead incarnation never returns from a wait, or from a call that could
//! have an effect.

pub(crate) mod descriptors;
pub(crate) mod epoll;
pub(crate) mod errno;
mod fiber;
pub(crate) mod futex;
pub(crate) mod interposing;
pub(crate) mod memory;
pub(crate) mod pace;
pub(crate) mod pipes;
pub(crate) mod process;
pub(crate) mod storage;
mod system_call;
pub(crate) mod task_hook;
pub(crate) mod task_order;
mod thread_pointer;
pub(crate) mod threads;
mod unshared;
pub(crate) mod waiting;
pub(crate) mod watchers;

pub(crate) use descriptors::{Descriptor, OpenFile, file};
pub(crate) use errno::Errno;
pub(crate) use interposing::{as_simulator, interpose};
pub(crate) use process::{Process, caller};
pub(crate) use system_call::system_calls;
pub(crate) use waiting::{can_wait, now, sleep_until, wait, waker};
pub(crate) use watchers::Watchers;
