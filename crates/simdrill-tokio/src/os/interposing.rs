//! Defines C functions in place of the C library's.
//!
//! A function defined in the executable takes the place of the C library's for the whole process.
//! Each one has the signature and contract of its namesake, which is what makes `no_mangle` sound,
//! and passes the call on untouched unless the calling thread is sealed. A variadic one is declared
//! with fixed arguments, which Linux passes in the same registers on both architectures.

use std::cell::Cell;
use std::ffi::c_void;

/// The C library's own function of this name.
macro_rules! next {
    (extern $abi:tt fn $name:ident($($type:ty),*) -> $result:ty) => {{
        use std::ffi::c_void;
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        // No lock, since locks are built on `syscall`. Threads that race store the same value.
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        if NEXT.load(Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0");
            NEXT.store($crate::os::interposing::find_next(name), Relaxed);
        }
        type Next = Option<unsafe extern $abi fn($($type),*) -> $result>;
        // SAFETY: the address is null or that of the C library's function of this signature.
        let next = unsafe { std::mem::transmute::<*mut c_void, Next>(NEXT.load(Relaxed)) };
        next.expect("the C library defines every interposed function")
    }};
}
pub(crate) use next;

/// Each function gives the value of its block, or calls the C library if that is `None`.
macro_rules! interpose {
    (extern $abi:tt; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern $abi fn $name($($argument: $type),*) -> $result {
            if $crate::thread::guard::is_sealed() && let Some(result) = $body {
                return result;
            }
            let next = $crate::os::interposing::next!(extern $abi fn $name($($type),*) -> $result);
            // SAFETY: the caller's arguments, which meet the same contract, go on unchanged.
            unsafe { next($($argument),*) }
        }
    )*};
}
pub(crate) use interpose;

thread_local! {
    /// Each of a node's threads has its own, since one may wait inside a call.
    static IS_SIMULATOR: Cell<bool> = const { Cell::new(false) };
}

/// `name` ends in a zero byte.
pub(crate) fn find_next(name: &str) -> *mut c_void {
    assert!(name.ends_with('\0'));
    // These have an obsolete version too, which is the one that glibc before 2.36 would find.
    let version = match name {
        _ if cfg!(not(target_arch = "x86_64")) || name == "pthread_cond_clockwait\0" => None,
        _ if name.starts_with("pthread_cond_") => Some(c"GLIBC_2.3.2"),
        "realpath\0" => Some(c"GLIBC_2.3"),
        _ => None,
    };
    let (next, name) = (libc::RTLD_NEXT, name.as_ptr().cast());
    // SAFETY: both strings end in a zero byte.
    unsafe {
        match version {
            Some(version) => libc::dlvsym(next, name, version.as_ptr()),
            None => libc::dlsym(next, name),
        }
    }
}

/// Runs `body` with the real system, and without pre-emption.
#[inline]
pub(crate) fn as_simulator<T>(body: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SIMULATOR.with(|it| it.set(self.0));
        }
    }
    let _restore = Restore(IS_SIMULATOR.with(|it| it.replace(true)));
    body()
}

#[inline]
pub(crate) fn is_simulator() -> bool {
    IS_SIMULATOR.with(Cell::get)
}

#[inline]
pub(crate) fn unless_simulator<T>(body: impl FnOnce() -> Option<T>) -> Option<T> {
    if is_simulator() {
        return None;
    }
    as_simulator(body)
}
