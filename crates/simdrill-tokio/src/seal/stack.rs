//! The simulation's stack. It has the same address in every process, as hashers are keyed by that.

use std::mem::MaybeUninit;
use std::{io, ptr};

/// Far from where Linux puts anything, and within the smallest address space of AArch64.
const ADDRESS: usize = 0x20_0000_0000;
const BYTES: usize = 8 << 20;
/// Never accessible, so that an overflow faults.
const GUARD_BYTES: usize = 1 << 16;

thread_local! {
    static BODY: std::cell::Cell<*mut &'static mut dyn FnMut()> = const { std::cell::Cell::new(ptr::null_mut()) };
}

/// Runs `body` on that stack, and ends the process. It returns only if there is no memory for it.
///
/// The thread's destructors never run, since each incarnation has registered one for the same place.
pub(super) fn run_and_exit(mut body: &mut dyn FnMut()) -> io::Error {
    extern "C" fn start() {
        // SAFETY: the frame that holds the body is never left. The process exists only for this run.
        unsafe {
            (*BODY.get())();
            libc::_exit(0)
        }
    }
    BODY.set((&raw mut body).cast());
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK,
    );
    let mut context = MaybeUninit::<libc::ucontext_t>::zeroed();
    let context = context.as_mut_ptr();
    // SAFETY: the address is only a hint, so the mapping is new. The context is filled before use.
    unsafe {
        let hint = ptr::without_provenance_mut(ADDRESS);
        let stack = libc::mmap(hint, BYTES, access, flags, -1, 0);
        if stack != libc::MAP_FAILED && libc::getcontext(context) == 0 {
            libc::mprotect(stack, GUARD_BYTES, libc::PROT_NONE);
            (*context).uc_stack.ss_sp = stack;
            (*context).uc_stack.ss_size = BYTES;
            libc::makecontext(context, start, 0);
            libc::setcontext(context);
        }
    }
    io::Error::last_os_error()
}
