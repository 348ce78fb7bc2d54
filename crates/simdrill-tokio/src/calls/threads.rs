//! Starting, joining and ending a node's threads.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr;
use std::rc::Rc;

use libc::{pthread_attr_t, pthread_t};

use crate::os::process::STACK_BYTES;
use crate::os::threads::{self, Thread};
use crate::os::{self, Errno, waiting};
use crate::thread::guard::{Escape, refuses};
use crate::thread::run_local;

/// How many processors a node seems to have, so that pools have one size on every machine.
const PROCESSORS: usize = 2;

type Start = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
type Destructor = unsafe extern "C" fn(*mut c_void);
/// A thread, and what its function returned.
type Joinable = (Rc<Thread>, Rc<Cell<*mut c_void>>);

run_local! {
    static JOINABLE: RefCell<BTreeMap<pthread_t, Joinable>> = RefCell::new(BTreeMap::new());
}

thread_local! {
    /// Of this thread's thread-locals. The C library would run them only as a real thread ends.
    static DESTRUCTORS: ManuallyDrop<RefCell<Vec<(Destructor, *mut c_void)>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

// The functions of pthreads return their error.
os::system_calls! {
    fn pthread_create(handle: *mut pthread_t, options: *const pthread_attr_t, start: Start, argument: *mut c_void) -> c_int {
        let Some(process) = os::caller() else {
            return refuses(Escape::Thread).then_some(Ok(libc::EPERM));
        };
        let mut stack_bytes = STACK_BYTES;
        if !options.is_null() {
            // SAFETY: the caller passes options that are set up.
            unsafe { libc::pthread_attr_getstacksize(options, &mut stack_bytes) };
        }
        let returned = Rc::new(Cell::new(ptr::null_mut()));
        let result = returned.clone();
        // SAFETY: the caller passes a function that takes this argument.
        let body = move || unsafe { result.set(run(start, argument)) };
        let started = process.and_then(|process| process.threads.spawn(stack_bytes, body)).map(|thread| {
            // SAFETY: the caller passes a place for the handle.
            unsafe { handle.write(thread.handle()) };
            JOINABLE.with_borrow_mut(|all| all.insert(thread.handle(), (thread, returned)));
        });
        Some(Ok(code(started)))
    }
    fn pthread_join(handle: pthread_t, result: *mut *mut c_void) -> c_int {
        let (thread, returned) = JOINABLE.with_borrow_mut(|all| all.remove(&handle))?;
        if threads::running().is_some_and(|own| Rc::ptr_eq(&own, &thread)) {
            return Some(Ok(libc::EDEADLK));
        }
        let joined = waiting::wait_for(None, |waker| {
            thread.joiners.add(waker);
            thread.has_ended.get().then_some(())
        });
        if !result.is_null() {
            // SAFETY: the caller passes a place for the result.
            unsafe { result.write(returned.get()) };
        }
        Some(Ok(code(joined)))
    }
    fn pthread_detach(handle: pthread_t) -> c_int {
        JOINABLE.with_borrow_mut(|all| all.remove(&handle)).map(|_| Ok(0))
    }
    // The C library would ask the kernel, which does not know the thread.
    fn pthread_getattr_np(handle: pthread_t, options: *mut pthread_attr_t) -> c_int {
        let stack = threads::running().filter(|own| own.handle() == handle)?.stack();
        // SAFETY: the caller passes a place for the options.
        Some(Ok(unsafe {
            libc::pthread_attr_init(options);
            libc::pthread_attr_setstack(options, stack.start as *mut c_void, stack.len())
        }))
    }
    fn sched_getaffinity(id: libc::pid_t, length: usize, set: *mut u8) -> c_int {
        (length > 0).then(|| {
            // SAFETY: the caller passes a set of that length.
            unsafe {
                set.write_bytes(0, length);
                set.write((1 << PROCESSORS) - 1);
            }
            Ok(0)
        })
    }
}

os::interpose! {
    extern "C";

    fn __cxa_thread_atexit_impl(destructor: Destructor, value: *mut c_void, library: *mut c_void) -> c_int {
        threads::running().map(|_| {
            DESTRUCTORS.with(|all| all.borrow_mut().push((destructor, value)));
            0
        })
    }
}

/// # Safety
/// `start` may be called with `argument`.
unsafe fn run(start: Start, argument: *mut c_void) -> *mut c_void {
    // SAFETY: promised by the caller.
    let result = unsafe { start(argument) };
    while let Some((destructor, value)) = DESTRUCTORS.with(|all| all.borrow_mut().pop()) {
        // SAFETY: it was registered to be called with this value as the thread ends.
        unsafe { destructor(value) };
    }
    result
}

pub(super) fn code<T>(result: Result<T, Errno>) -> c_int {
    result.err().map_or(0, |Errno(code)| code)
}
