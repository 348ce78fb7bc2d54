//! Starting, joining and ending a node's threads.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::rc::Rc;

use libc::{pthread_attr_t, pthread_t};

use crate::os::process::STACK_BYTES;
use crate::os::{self, Errno, threads};
use crate::thread::guard::{Escape, refuses};
use crate::thread::run_local;

/// How many processors a node seems to have, so that pools have one size on every machine.
const PROCESSORS: usize = 2;

type Start = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
type Destructor = unsafe extern "C" fn(*mut c_void);
/// What a thread's function returned, once the thread has ended.
type Outcome = Rc<Cell<Option<*mut c_void>>>;

run_local! {
    static JOINABLE: RefCell<BTreeMap<pthread_t, Outcome>> = RefCell::new(BTreeMap::new());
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
        let returned = Outcome::default();
        let result = returned.clone();
        let body = move || {
            // SAFETY: the caller passes a function that takes this argument.
            result.set(Some(unsafe { run(start, argument) }));
            os::futex::wake(Rc::as_ptr(&result).addr(), 1);
        };
        let started = process.and_then(|process| process.threads.spawn(stack_bytes, body)).map(|thread| {
            // SAFETY: the caller passes a place for the handle.
            unsafe { handle.write(thread.handle()) };
            JOINABLE.with_borrow_mut(|all| all.insert(thread.handle(), returned));
        });
        Some(Ok(code(started)))
    }
    fn pthread_join(handle: pthread_t, result: *mut *mut c_void) -> c_int {
        if threads::running().is_some_and(|own| own.handle() == handle) {
            return Some(Ok(libc::EDEADLK));
        }
        let returned = JOINABLE.with_borrow_mut(|all| all.remove(&handle))?;
        while returned.get().is_none() {
            if let Err(Errno(code)) = os::futex::wait(Rc::as_ptr(&returned).addr(), None) {
                return Some(Ok(code));
            }
        }
        if !result.is_null() {
            // SAFETY: the caller passes a place for the result.
            unsafe { result.write(returned.get()?) };
        }
        Some(Ok(0))
    }
    fn pthread_detach(handle: pthread_t) -> c_int {
        JOINABLE.with_borrow_mut(|all| all.remove(&handle)).map(|_| Ok(0))
    }
    fn pthread_setname_np(handle: pthread_t, name: *const c_char) -> c_int {
        let thread = threads::running().filter(|own| own.handle() == handle)?;
        // SAFETY: the caller passes a string.
        thread.name.replace(Some(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()));
        Some(Ok(0))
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
