//! Variables of which a run has one copy, whichever of its nodes' threads asks.
//!
//! The copy is in the thread-local storage of the simulation's thread. Every thread's storage has
//! the same layout, so a node's thread reaches it at a fixed distance from its own.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ptr;
use std::thread::LocalKey;

/// Like `thread_local!`, for [`RunLocal`]s. Their values are never dropped, because the C library is
/// also called while a thread ends.
macro_rules! run_local {
    ($($(#[$about:meta])* static $name:ident: $type:ty = $initial:expr;)*) => {$(
        $(#[$about])*
        const $name: $crate::thread::local::RunLocal<$type> = {
            use std::mem::ManuallyDrop;
            thread_local!(static OWN: ManuallyDrop<$type> = const { ManuallyDrop::new($initial) });
            $crate::thread::local::RunLocal::declared(#[inline(always)] || {
                $crate::thread::local::address_of(&OWN).cast()
            })
        };
    )*};
}
pub(crate) use run_local;

pub(crate) struct RunLocal<T> {
    own: fn() -> *const T,
    value: PhantomData<T>,
}

/// Where the simulation's thread keeps its variables.
#[derive(Clone, Copy)]
pub(crate) struct Home(usize);

thread_local! {
    /// From this thread's storage to the simulation's.
    static DISTANCE: Cell<usize> = const { Cell::new(0) };
}

/// Only for the macro. Unlike `with`, `try_with` is inlined, which leaves one instruction of this.
#[inline(always)]
pub(crate) fn address_of<T>(key: &'static LocalKey<T>) -> *const T {
    match key.try_with(ptr::from_ref) {
        Ok(address) => address,
        Err(_) => unreachable!("it has no destructor"),
    }
}

#[inline(always)]
fn distance() -> usize {
    // SAFETY: it is this thread's variable, which is never dropped.
    unsafe { *address_of(&DISTANCE).cast() }
}

pub(crate) fn home() -> Home {
    Home(DISTANCE.with(|own| ptr::from_ref(own).addr().wrapping_add(own.get())))
}

/// # Safety
/// The home's thread outlives this one, and never runs at the same time.
pub(crate) unsafe fn adopt(home: Home) {
    DISTANCE.with(|own| own.set(home.0.wrapping_sub(ptr::from_ref(own).addr())));
}

/// The calling thread's own copy of a thread-local variable of the simulation's thread.
pub(crate) fn here<T>(variable: *mut T) -> *mut T {
    ptr::with_exposed_provenance_mut(variable.addr().wrapping_sub(distance()))
}

impl<T> RunLocal<T> {
    /// Only for the macro.
    pub(crate) const fn declared(own: fn() -> *const T) -> Self {
        let value = PhantomData;
        Self { own, value }
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, body: impl FnOnce(&T) -> R) -> R {
        let address = (self.own)().expose_provenance();
        // SAFETY: it is this thread's variable, or its twin on a thread that `adopt` vouches for.
        body(unsafe { &*ptr::with_exposed_provenance(address.wrapping_add(distance())) })
    }
}

impl<T> RunLocal<Cell<T>> {
    #[inline(always)]
    pub(crate) fn get(&self) -> T
    where
        T: Copy,
    {
        self.with(Cell::get)
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: T) {
        self.replace(value);
    }

    #[inline(always)]
    pub(crate) fn replace(&self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}

impl<T> RunLocal<RefCell<T>> {
    #[inline(always)]
    pub(crate) fn with_borrow<R>(&self, body: impl FnOnce(&T) -> R) -> R {
        self.with(|cell| body(&cell.borrow()))
    }

    #[inline(always)]
    pub(crate) fn with_borrow_mut<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        self.with(|cell| body(&mut cell.borrow_mut()))
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: T) {
        self.replace(value);
    }

    #[inline(always)]
    pub(crate) fn replace(&self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }

    #[inline(always)]
    pub(crate) fn take(&self) -> T
    where
        T: Default,
    {
        self.with(RefCell::take)
    }
}
