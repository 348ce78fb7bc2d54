//! A thread that the kernel does not schedule: a stack, and thread-local storage of its own.
//!
//! To run a fiber is to switch the stack and the thread pointer, which takes nanoseconds where waking
//! a real thread takes microseconds.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, Yielder};

use super::errno::Errno;
use super::interposing::as_simulator;
use super::memory::{FIBER_STACKS_ADDRESS, GUARD_BYTES, PAGE_BYTES_MAX, map_stack};
use super::storage::{self, Storage};
use super::thread_pointer;
use crate::thread::lending::{self, Lent};
use crate::thread::local::{self, run_local};

/// So many stacks are kept for later threads, since mapping one and faulting it in is slow.
const FREE_STACKS_MAX: usize = 8;

pub(super) struct Fiber {
    /// One that is dropped half way is abandoned, as by a crash: nothing on its stack is dropped.
    coroutine: RefCell<ManuallyDrop<Coroutine<(), (), (), Frames>>>,
    storage: Storage,
    stack: Range<usize>,
    is_direct: bool,
}

struct Frames {
    base: StackPointer,
    limit: StackPointer,
}

// SAFETY: it is a mapping that nothing else uses, with a guard.
unsafe impl Stack for Frames {
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.limit
    }
}

run_local! {
    static NEXT_ADDRESS: Cell<usize> = Cell::new(FIBER_STACKS_ADDRESS);
    /// Those of threads that have ended.
    static FREE_STACKS: RefCell<Vec<Range<usize>>> = RefCell::new(Vec::new());
}

thread_local! {
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(ptr::null()) };
}

/// Goes back to the caller of [`Fiber::resume`].
pub(super) fn suspend() {
    // SAFETY: it is null, or set by this fiber's outermost frame, which is still there.
    let yielder = unsafe { YIELDER.get().as_ref() };
    yielder.expect("only a fiber suspends").suspend(());
}

impl Fiber {
    /// A panic ends `body` and goes no further.
    pub(super) fn new(stack_bytes: usize, body: impl FnOnce() + 'static) -> Result<Self, Errno> {
        let stack = as_simulator(|| new_stack(stack_bytes))?;
        let storage = as_simulator(storage::take)?;
        let [base, limit] = [stack.end, stack.start - GUARD_BYTES]
            .map(|end| end.try_into().expect("a stack is not at zero"));
        let frames = Frames { base, limit };
        let home = local::home();
        let coroutine = Coroutine::with_stack(frames, move |yielder: &Yielder<(), ()>, ()| {
            // SAFETY: a fiber runs only inside a call that the simulation's thread makes.
            unsafe { local::adopt(home) };
            YIELDER.set(yielder);
            lending::greet();
            drop(panic::catch_unwind(AssertUnwindSafe(body)));
        });
        Ok(Self {
            coroutine: RefCell::new(ManuallyDrop::new(coroutine)),
            storage,
            stack,
            is_direct: thread_pointer::is_direct(),
        })
    }

    /// Runs it until it suspends or ends, and says whether it has ended.
    ///
    /// The compiler takes the address of a thread-local to be fixed within a function. So this one
    /// uses none, and is not inlined into one that does.
    #[inline(never)]
    pub(super) fn resume(&self) -> bool {
        let (mut coroutine, outer) = (self.coroutine.borrow_mut(), thread_pointer::get());
        // SAFETY: the storage is this fiber's alone, and only its code runs until it is put back.
        unsafe { thread_pointer::set(self.storage.pointer, self.is_direct) };
        let has_ended = coroutine.resume(()).as_return().is_some();
        // SAFETY: it is the pointer that this thread had.
        unsafe { thread_pointer::set(outer, self.is_direct) };
        has_ended
    }

    /// For a node's main thread, which has the simulation's thread-locals while the result lives.
    pub(super) fn borrow_locals(&self) -> Lent {
        // SAFETY: only the simulation's thread runs a turn, and that is how far their storage is.
        unsafe { Lent::to(self.storage.pointer.wrapping_sub(thread_pointer::get())) }
    }

    /// What `pthread_self` gives inside it.
    pub(super) fn handle(&self) -> libc::pthread_t {
        self.storage.handle
    }

    pub(super) fn stack(&self) -> Range<usize> {
        self.stack.clone()
    }

    pub(super) fn has_in_storage(&self, address: usize) -> bool {
        self.storage.memory.contains(&address)
    }

    /// Gives back the stack of one that has ended. The C library still lists the storage.
    pub(super) fn release(&self) {
        assert!(self.coroutine.borrow().done());
        FREE_STACKS.with_borrow_mut(|free| {
            if free.len() == FREE_STACKS_MAX {
                let oldest = free.remove(0);
                // SAFETY: it holds only frames that have returned.
                unsafe { libc::munmap(oldest.start as *mut c_void, oldest.len()) };
            }
            free.push(self.stack());
        });
    }
}

fn new_stack(usable_bytes: usize) -> Result<Range<usize>, Errno> {
    let bytes = usable_bytes.next_multiple_of(PAGE_BYTES_MAX) + GUARD_BYTES;
    let freed = FREE_STACKS.with_borrow_mut(|free| {
        let position = free.iter().rposition(|stack| stack.len() == bytes)?;
        Some(free.remove(position))
    });
    let address = || NEXT_ADDRESS.replace(NEXT_ADDRESS.get() + bytes + GUARD_BYTES);
    freed.map_or_else(|| map_stack(address(), bytes), Ok)
}
