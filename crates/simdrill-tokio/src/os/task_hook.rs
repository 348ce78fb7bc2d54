//! Steps in before tokio polls a task, on any runtime of a node.
//!
//! tokio has no stable hook there, but it polls through a table of functions for each type of task.
//! The entry in each table is replaced. The hook then does only what tokio may do by itself: it
//! queues the task again, or lets it start with less of its budget of operations.

use std::cell::Cell;
use std::mem::{transmute, transmute_copy};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::thread;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::task::coop::{self, RestoreOnPending};

use super::task_order::Fate;
use super::waiting;

/// How many operations tokio allows a task before it must yield.
const BUDGET: u8 = 128;

type Entry = unsafe fn(NonNull<Header>);

/// How a task begins.
#[repr(C)]
struct Header {
    state: AtomicUsize,
    next: AtomicUsize,
    table: *const Table,
    /// Zero for the closure of `spawn_blocking`, which has no queue to go back to.
    owner: u64,
}

/// How a table begins. Each function takes over the queue's reference to the task.
#[repr(C)]
struct Table {
    poll: Entry,
    schedule: Entry,
}

/// The address of each table, in order, and the function that it had.
static POLLS: OnceLock<Vec<(usize, Entry)>> = OnceLock::new();

/// Whether this version of tokio lays out a task as the hook expects. `tables` are the addresses at
/// which a function that polls is followed by one that schedules.
pub(crate) fn fits(tables: &[usize]) -> bool {
    let runtime = new_runtime();
    let task = runtime.spawn(async {});
    let fits = size_of::<JoinHandle<()>>() == size_of::<&Header>() && {
        // SAFETY: a handle of one word is the address of its task, which is larger than a header.
        let header: &Header = unsafe { transmute_copy(&task) };
        tables.contains(&header.table.addr()) && (1..1 << 32).contains(&header.owner)
    };
    runtime.shutdown_background();
    fits && receipts_fit()
}

/// # Safety
/// The tables are sorted and writable, and [`fits`] holds for them.
pub(crate) unsafe fn install(tables: &[usize]) {
    let entry = ptr::with_exposed_provenance_mut::<Entry>;
    // SAFETY: each table begins with such a function.
    POLLS.get_or_init(|| unsafe { tables.iter().map(|&at| (at, entry(at).read())).collect() });
    for &table in tables {
        // SAFETY: promised by the caller. A thread that reads it meanwhile may call either function.
        unsafe { AtomicUsize::from_ptr(entry(table).cast()) }.store(poll as Entry as usize, SeqCst);
    }
}

pub(crate) fn is_installed() -> bool {
    POLLS.get().is_some()
}

/// # Safety
/// As for the function whose place it has.
unsafe fn poll(task: NonNull<Header>) {
    // SAFETY: the caller holds a reference to the task, and these fields no longer change.
    let (table, queue) = unsafe { ((*task.as_ptr()).table, (*task.as_ptr()).owner) };
    if queue != 0
        && let Some(thread) = waiting::waiter()
    {
        let owner = &thread.owner;
        if !owner.is_alive() {
            waiting::wait_for_end(&thread);
            // SAFETY: as for a task that is postponed.
            return unsafe { ((*table).schedule)(task) };
        }
        if !thread.is_first() {
            owner.count_step();
        }
        let identity = (queue, task.addr().get());
        match owner.task_order.fate(identity, owner.now.get()) {
            Fate::Runs => {}
            // SAFETY: the task is still marked as woken, just as when it was first queued.
            Fate::Postponed => return unsafe { ((*table).schedule)(task) },
            Fate::Cut(operations) => spend(BUDGET - operations as u8),
        }
    }
    waiting::preempt();
    let polls = POLLS.get().expect("it is set before any table is changed");
    let found = polls.binary_search_by_key(&table.addr(), |&(at, _)| at);
    // SAFETY: it is the function that tokio meant to call.
    unsafe { polls[found.expect("only a known table leads here")].1(task) }
}

/// Takes them from the task's budget, all at once.
fn spend(operations: u8) {
    if let Some(receipt) = receipt() {
        // SAFETY: `receipts_fit` has seen its layout.
        let saved = unsafe { saved_budget(&receipt) };
        saved.set(saved.get().map(|left| left.saturating_sub(operations)));
    }
}

/// Spends one operation. Dropping the receipt puts back the budget that it has saved.
fn receipt() -> Option<RestoreOnPending> {
    let mut context = Context::from_waker(Waker::noop());
    match coop::has_budget_remaining().then(|| coop::poll_proceed(&mut context))? {
        Poll::Ready(receipt) => Some(receipt),
        Poll::Pending => None,
    }
}

/// It is None where there is no limit.
///
/// # Safety
/// A receipt is such a cell and nothing else.
unsafe fn saved_budget(receipt: &RestoreOnPending) -> &Cell<Option<u8>> {
    // SAFETY: promised by the caller.
    unsafe { &*ptr::from_ref(receipt).cast() }
}

/// Whether a receipt holds the budget as [`spend`] expects, and a task is then left with the rest.
fn receipts_fit() -> bool {
    const LEFT: u8 = 3;
    // Compared as bytes, since those of another layout may be no `Option` at all.
    // SAFETY: both values have the size of two bytes, and a budget with a limit fills them.
    let is_full = |receipt: RestoreOnPending| unsafe {
        transmute_copy::<_, [u8; 2]>(&receipt) == transmute::<Option<u8>, [u8; 2]>(Some(BUDGET))
    };
    let count_down = async {
        receipt().is_some_and(is_full) && {
            spend(BUDGET - LEFT);
            let receipts = std::iter::from_fn(receipt).take(BUDGET.into());
            receipts.inspect(RestoreOnPending::made_progress).count() == usize::from(LEFT)
        }
    };
    // The test may be inside a runtime of its own, where no other can be entered.
    let on_own_thread = || new_runtime().block_on(count_down);
    size_of::<RestoreOnPending>() == size_of::<Option<u8>>()
        && thread::scope(|scope| scope.spawn(on_own_thread).join().unwrap_or(false))
}

fn new_runtime() -> Runtime {
    let runtime = Builder::new_current_thread().build();
    runtime.expect("a runtime without I/O asks nothing of the system")
}
