//! The simulation's stack. It has the same address in every process, as hashers are keyed by that.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::{io, ptr};

use crate::os::Errno;
use crate::os::memory::{SIMULATION_STACK_ADDRESS, map_stack};

const BYTES: usize = 8 << 20;

pub(super) struct Stack(Range<usize>);

thread_local! {
    static BODY: std::cell::Cell<*mut &'static mut dyn FnMut()> = const { std::cell::Cell::new(ptr::null_mut()) };
}

impl Stack {
    pub(super) fn map() -> io::Result<Self> {
        let stack = map_stack(SIMULATION_STACK_ADDRESS, BYTES).map(Self);
        stack.map_err(|Errno(code)| io::Error::from_raw_os_error(code))
    }

    /// Runs `body` on it, and ends the process.
    ///
    /// The thread's destructors never run, since each incarnation has registered one for the same place.
    pub(super) fn run_and_exit(&self, mut body: &mut dyn FnMut()) -> ! {
        extern "C" fn start() {
            // SAFETY: the frame that holds the body is never left. The process exists only for this run.
            unsafe {
                (*BODY.get())();
                libc::_exit(0)
            }
        }
        assert!(
            BODY.replace((&raw mut body).cast()).is_null(),
            "a process has one run"
        );
        let mut context = MaybeUninit::<libc::ucontext_t>::zeroed();
        let context = context.as_mut_ptr();
        // SAFETY: nothing else uses the stack, and the context is filled before use.
        unsafe {
            if libc::getcontext(context) == 0 {
                (*context).uc_stack.ss_sp = self.0.start as *mut c_void;
                (*context).uc_stack.ss_size = self.0.len();
                libc::makecontext(context, start, 0);
                libc::setcontext(context);
            }
            libc::abort()
        }
    }
}
