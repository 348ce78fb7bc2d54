//! A thread that the kernel does not schedule: a stack, and thread-local storage of its own.
//!
//! Only the C library can lay out that storage. So it starts a real thread, which leaves at once
//! without tidying up, and the fiber moves into its memory. To run a fiber is to switch the stack
//! and the thread pointer, which takes nanoseconds where waking a real thread takes microseconds.

use std::arch::asm;
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_long, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, Yielder};

use super::errno::Errno;
use super::interposing::{as_simulator, next};
use crate::thread::lending::{self, Lent};
use crate::thread::local::{self, run_local};

/// The largest page.
const GUARD_BYTES: usize = 64 << 10;
/// For the storage, which the C library takes out of the stack.
const STORAGE_BYTES: usize = 64 << 10;
const HWCAP2_FSGSBASE: u64 = 2;

pub(super) struct Fiber {
    /// One that is dropped half way is abandoned, as by a crash: nothing on its stack is dropped.
    coroutine: RefCell<ManuallyDrop<Coroutine<(), (), (), Frames>>>,
    handle: libc::pthread_t,
    pointer: usize,
    /// Whether Linux lets x86-64 set the pointer without a system call, as it does since 5.9.
    is_direct: bool,
    /// The stack, and above it the storage.
    memory: Range<usize>,
    frames: Frames,
}

#[derive(Clone, Copy)]
struct Frames {
    base: StackPointer,
    limit: StackPointer,
}

// SAFETY: it is a part of a thread's stack that nothing else uses, with a guard page.
unsafe impl Stack for Frames {
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.limit
    }
}

/// What the real thread reports before it leaves.
#[derive(Default)]
struct Legacy {
    pointer: AtomicUsize,
    frame: AtomicUsize,
    /// The kernel clears it once the thread has gone.
    is_running: AtomicU32,
}

run_local! {
    static NEXT_ADDRESS: Cell<usize> = Cell::new(0x21_0000_0000);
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
        let memory = as_simulator(|| map(stack_bytes + STORAGE_BYTES))?;
        let (handle, legacy) = as_simulator(|| inherit(&memory))?;
        let base = (legacy.frame.into_inner() - 1024) & !15;
        let frames = Frames {
            base: base.try_into().expect("a stack is not at zero"),
            limit: (memory.start - GUARD_BYTES)
                .try_into()
                .expect("a stack is not at zero"),
        };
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
            handle,
            pointer: legacy.pointer.into_inner(),
            // SAFETY: it only reads what the kernel told the process.
            is_direct: unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE != 0,
            memory,
            frames,
        })
    }

    /// Runs it until it suspends or ends, and says whether it has ended.
    ///
    /// The compiler takes the address of a thread-local to be fixed within a function. So this one
    /// uses none, and is not inlined into one that does.
    #[inline(never)]
    pub(super) fn resume(&self) -> bool {
        let (mut coroutine, outer) = (self.coroutine.borrow_mut(), thread_pointer());
        // SAFETY: the storage is this fiber's alone, and only its code runs until it is put back.
        unsafe { set_thread_pointer(self.pointer, self.is_direct) };
        let has_ended = coroutine.resume(()).as_return().is_some();
        // SAFETY: it is the pointer that this thread had.
        unsafe { set_thread_pointer(outer, self.is_direct) };
        has_ended
    }

    /// For a node's main thread, which has the simulation's thread-locals while the result lives.
    pub(super) fn borrow_locals(&self) -> Lent {
        // SAFETY: only the simulation's thread runs a turn, and that is how far their storage is.
        unsafe { Lent::to(self.pointer.wrapping_sub(thread_pointer())) }
    }

    /// What `pthread_self` gives inside it.
    pub(super) fn handle(&self) -> libc::pthread_t {
        self.handle
    }

    pub(super) fn memory(&self) -> Range<usize> {
        self.memory.clone()
    }

    pub(super) fn has_in_storage(&self, address: usize) -> bool {
        (self.frames.base.get()..self.memory.end).contains(&address)
    }

    /// Gives back the stack of one that has ended. The C library still lists the storage.
    pub(super) fn release(&self) {
        assert!(self.coroutine.borrow().done());
        let (guard, end) = (self.frames.limit.get(), self.frames.base.get());
        // SAFETY: these pages hold only frames that have returned. Without its guard, the mapping
        // merges with its neighbours, and so does not count towards the kernel's limit.
        unsafe {
            let length = end - guard - end % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(guard as *mut c_void, length, libc::MADV_DONTNEED);
            libc::mprotect(
                guard as *mut c_void,
                GUARD_BYTES,
                libc::PROT_READ | libc::PROT_WRITE,
            );
        }
    }
}

/// Memory with a guard below it. Hashers draw keys from stack addresses, so those must not vary.
fn map(bytes: usize) -> Result<Range<usize>, Errno> {
    let length = bytes.next_multiple_of(GUARD_BYTES) + GUARD_BYTES;
    let hint = NEXT_ADDRESS.replace(NEXT_ADDRESS.get() + length) as *mut c_void;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, and replaces none.
    unsafe {
        let start = libc::mmap(
            hint,
            length,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        );
        if start == libc::MAP_FAILED || libc::mprotect(start, GUARD_BYTES, libc::PROT_NONE) != 0 {
            return Err(Errno(libc::EAGAIN));
        }
        Ok(start.expose_provenance() + GUARD_BYTES..start.addr() + length)
    }
}

/// Starts a real thread in `memory`, and waits until it has gone.
fn inherit(memory: &Range<usize>) -> Result<(libc::pthread_t, Legacy), Errno> {
    let legacy = Legacy::default();
    legacy.is_running.store(1, SeqCst);
    let (mut options, mut handle) = (MaybeUninit::uninit(), 0);
    // SAFETY: the options are set up before their use, and `legacy` outlives the thread.
    let error = unsafe {
        libc::pthread_attr_init(options.as_mut_ptr());
        libc::pthread_attr_setstack(
            options.as_mut_ptr(),
            memory.start as *mut c_void,
            memory.len(),
        );
        let argument = ptr::from_ref(&legacy).cast_mut().cast();
        let error = libc::pthread_create(&mut handle, options.as_ptr(), bequeath, argument);
        libc::pthread_attr_destroy(options.as_mut_ptr());
        error
    };
    if error != 0 {
        return Err(Errno(error));
    }
    let syscall = next!(extern "C" fn syscall(c_long, *mut u32, c_int, u32, usize) -> c_long);
    let word = legacy.is_running.as_ptr();
    while legacy.is_running.load(SeqCst) != 0 {
        // SAFETY: the word is valid, and the wait has no time limit.
        unsafe { syscall(libc::SYS_futex, word, libc::FUTEX_WAIT, 1, 0) };
    }
    Ok((handle, legacy))
}

extern "C" fn bequeath(legacy: *mut c_void) -> *mut c_void {
    let frame = 0_u8;
    // SAFETY: the argument is a `Legacy` that outlives the thread. The thread owns nothing, so it
    // may leave behind the C library's back. The kernel then clears our word and not the thread's
    // id, by which locks know their owners.
    unsafe {
        let legacy = &*legacy.cast::<Legacy>();
        legacy.frame.store((&raw const frame).addr(), SeqCst);
        legacy.pointer.store(thread_pointer(), SeqCst);
        libc::syscall(libc::SYS_set_tid_address, legacy.is_running.as_ptr());
        libc::syscall(libc::SYS_exit, 0);
    }
    unreachable!("the thread has left")
}

#[inline(always)]
fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the first word of a thread's control block is its own address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!("mov {}, fs:0", out(reg) pointer, options(nostack, preserves_flags));
    }
    // SAFETY: it only reads the register.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, preserves_flags));
    }
    pointer
}

/// # Safety
/// It is the pointer of a thread that is not running, and the caller uses no thread-local.
#[inline(always)]
#[cfg_attr(target_arch = "aarch64", expect(unused_variables))]
unsafe fn set_thread_pointer(pointer: usize, is_direct: bool) {
    // SAFETY: promised by the caller.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        const ARCH_SET_FS: usize = 0x1002;
        if is_direct {
            asm!("wrfsbase {}", in(reg) pointer, options(nostack, preserves_flags));
        } else {
            asm!(
                "syscall", inout("rax") libc::SYS_arch_prctl => _, in("rdi") ARCH_SET_FS,
                in("rsi") pointer, out("rcx") _, out("r11") _, options(nostack),
            );
        }
    }
    // SAFETY: promised by the caller.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!("msr tpidr_el0, {}", in(reg) pointer, options(nostack, preserves_flags));
    }
}
