//! The thread-local storage of fibers.
//!
//! Only the C library can lay it out. So it starts a real thread, which leaves at once without
//! tidying up. That is slow, so a server makes spares, of which each fork gets unused copies.
//!
//! Invariant: a run's nth storage has the same address and contents, whether it was a spare or not.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{CStr, c_int, c_long, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::{ptr, slice};

use super::errno::Errno;
use super::interposing::next;
use super::memory::{PAGE_BYTES_MAX, STORAGE_ADDRESS, map};
use super::thread_pointer;
use crate::thread::run_local;

/// For the real thread's frames. The C library of AArch64 accepts no smaller stack.
const FRAME_BYTES: usize = 128 << 10;
/// Each one makes every fork a little slower.
const SPARES_MAX: usize = 64;
/// Above the id of any real thread.
const FIRST_SPARE_ID: usize = 1 << 23;

pub(super) struct Storage {
    /// What `pthread_self` gives with it.
    pub(super) handle: libc::pthread_t,
    /// The thread pointer that selects it.
    pub(super) pointer: usize,
    pub(super) memory: Range<usize>,
}

#[derive(Default)]
struct Stock {
    bytes_each: usize,
    made: usize,
    /// Each with the number of libraries that had been loaded, whose variables it has.
    spares: VecDeque<(Storage, u64)>,
    /// Without them, there are no spares.
    fields: Option<Fields>,
}

/// The offsets of two fields behind a thread's handle.
#[derive(Clone, Copy)]
struct Fields {
    id: usize,
    link: usize,
}

/// A thread's place in the C library's ring of threads.
#[repr(C)]
struct Link {
    next: *mut Link,
    previous: *mut Link,
}

/// What the real thread reports before it leaves.
#[derive(Default)]
struct Legacy {
    pointer: AtomicUsize,
    /// The kernel clears it once the thread has gone.
    is_running: AtomicU32,
}

#[derive(Default)]
struct Loaded {
    /// How many objects the process has ever loaded.
    count: u64,
    thread_local_bytes: usize,
}

run_local! {
    static STOCK: RefCell<Option<Stock>> = RefCell::new(None);
}

/// For the thread that will be the simulation's, before its first fork.
pub(crate) fn begin() {
    STOCK.set(Some(Stock {
        bytes_each: (loaded().thread_local_bytes + FRAME_BYTES).next_multiple_of(PAGE_BYTES_MAX),
        fields: Fields::find(),
        ..Stock::default()
    }));
}

/// Has about `count` spares ready.
///
/// # Safety
/// From now on, only forks of this process take any.
pub(crate) unsafe fn stock_up(count: usize) {
    with_stock(|stock| {
        while stock.fields.is_some()
            && stock.made < count.min(SPARES_MAX)
            && let Ok(spare) = stock.make()
        {
            stock.spares.push_back((spare, loaded().count));
        }
    });
}

/// How many this run has taken.
pub(crate) fn taken() -> usize {
    with_stock(|stock| stock.made - stock.spares.len())
}

/// The simulator must be calling.
pub(super) fn take() -> Result<Storage, Errno> {
    with_stock(|stock| match stock.spares.pop_front().zip(stock.fields) {
        None => stock.make(),
        // It lacks the variables of a library that the run has loaded.
        Some(((spare, count), _)) if count != loaded().count => inherit(spare.memory),
        Some(((spare, _), fields)) => {
            let id = FIRST_SPARE_ID + stock.spares.len();
            // SAFETY: this is a fork, as promised to `stock_up`, and the spare has not been used.
            unsafe { fields.enrol(spare.handle, id as libc::pid_t) };
            Ok(spare)
        }
    })
}

fn with_stock<T>(body: impl FnOnce(&mut Stock) -> T) -> T {
    STOCK.with_borrow_mut(|stock| body(stock.as_mut().expect("a helper has begun it")))
}

impl Stock {
    fn make(&mut self) -> Result<Storage, Errno> {
        let address = STORAGE_ADDRESS + self.made * self.bytes_each;
        let storage = inherit(map(address, self.bytes_each)?)?;
        self.made += 1;
        Ok(storage)
    }
}

impl Fields {
    /// From the descriptions that the C library has for debuggers, since version 2.34.
    fn find() -> Option<Self> {
        let offset = |name: &CStr, bytes: usize| {
            // SAFETY: the name ends in a zero byte, and is that of a constant of three numbers.
            let [bits, _, offset] = unsafe {
                *libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())
                    .cast::<[u32; 3]>()
                    .as_ref()?
            };
            (bits as usize == 8 * bytes).then_some(offset as usize)
        };
        let is_link_known = offset(c"_thread_db_list_t_next", size_of::<usize>())? == 0;
        is_link_known.then_some(Self {
            id: offset(c"_thread_db_pthread_tid", size_of::<libc::pid_t>())?,
            link: offset(c"_thread_db_pthread_list", size_of::<Link>())?,
        })
    }

    /// Puts a thread back in the ring, so that a library that is loaded later sets up its variables
    /// there too. Locks know their owners by id, and Linux may have reused the one that it had.
    ///
    /// # Safety
    /// The thread was started before the fork, which took it out of the ring. No other thread runs.
    unsafe fn enrol(self, handle: libc::pthread_t, id: libc::pid_t) {
        let link = |handle| ptr::with_exposed_provenance_mut::<Link>(handle as usize + self.link);
        // SAFETY: the fields are where the C library says, and the calling thread is in the ring.
        unsafe {
            ptr::with_exposed_provenance_mut::<libc::pid_t>(handle as usize + self.id).write(id);
            let (new, previous) = (link(handle), link(libc::pthread_self()));
            let next = std::mem::replace(&mut (*previous).next, new);
            (*next).previous = new;
            new.write(Link { next, previous });
        }
    }
}

fn loaded() -> Loaded {
    unsafe extern "C" fn add(object: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> c_int {
        // SAFETY: the loader passes an object with that many headers, and `sum` is the value below.
        let (object, headers, sum) = unsafe {
            let headers = slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            (&*object, headers, &mut *sum.cast::<Loaded>())
        };
        sum.count = object.dlpi_adds;
        if let Some(locals) = headers.iter().find(|it| it.p_type == libc::PT_TLS) {
            sum.thread_local_bytes += (locals.p_memsz + 2 * locals.p_align) as usize;
        }
        0
    }
    let mut sum = Loaded::default();
    // SAFETY: the callback uses the value only during the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut sum).cast()) };
    sum
}

/// Starts a real thread in `memory`, and waits until it has gone.
fn inherit(memory: Range<usize>) -> Result<Storage, Errno> {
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
    Ok(Storage {
        handle,
        pointer: legacy.pointer.into_inner(),
        memory,
    })
}

extern "C" fn bequeath(legacy: *mut c_void) -> *mut c_void {
    // SAFETY: the argument is a `Legacy` that outlives the thread. The thread owns nothing, so it
    // may leave behind the C library's back. The kernel then clears our word and not the thread's
    // id, by which locks know their owners.
    unsafe {
        let legacy = &*legacy.cast::<Legacy>();
        legacy.pointer.store(thread_pointer::get(), SeqCst);
        libc::syscall(libc::SYS_set_tid_address, legacy.is_running.as_ptr());
        libc::syscall(libc::SYS_exit, 0);
    }
    unreachable!("the thread has left")
}
