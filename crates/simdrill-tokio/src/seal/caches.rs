//! The places in which libraries keep entropy that they have drawn, or count their draws.
//!
//! Nothing is called when they are read, and they have no public names. So they are found in the
//! executable's symbol table, and their bytes are exchanged whenever another actor takes over.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::LazyLock;

use elf::abi::{STT_OBJECT, STT_TLS};
use elf::endian::NativeEndian;
use elf::symbol::Symbol;
use serde::{Deserialize, Serialize};

use crate::thread::local::here;

/// Parts of names, as both of Rust's manglings spell them.
const HASH_KEYS: &str = "11RandomState3new4KEYS";
const RAND_GENERATOR: &str = "4rand4rngs6thread14THREAD_RNG_KEY";
/// Counts runtimes, and is hashed into the seed of each one's `select!`.
const TOKIO_COUNTER: &str = "5tokio4loom3std4rand7COUNTER";

/// Read once in the test's process, which tells its servers.
pub(super) static PLACES: LazyLock<Vec<Place>> = LazyLock::new(|| {
    read_places().unwrap_or_else(|error| {
        panic!(
            "a sealed test needs its own symbols, but {error}; in its profile, set `strip` to \
             \"debuginfo\" or \"none\", and link std statically"
        )
    })
});

/// A variable of this executable.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    is_thread_local: bool,
    offset: usize,
    size: usize,
}

/// The caches of the thread that made it.
pub(super) struct Caches {
    /// With the size of each, and whether each thread has its own.
    places: Vec<(*mut MaybeUninit<u8>, usize, bool)>,
    /// As they are before anything has been drawn.
    unused: Contents,
}

/// What the caches held for one actor. It is put back at most once, so nothing in it is duplicated.
pub(super) struct Contents(Box<[MaybeUninit<u8>]>);

impl Caches {
    /// # Safety
    /// The thread is the only one that runs in its process, and has not used its caches yet. The
    /// places are this executable's.
    pub(super) unsafe fn of_this_thread(places: &[Place]) -> Self {
        let bases = bases();
        let locate = |place: &Place| {
            let address = bases[usize::from(place.is_thread_local)] + place.offset;
            (
                ptr::with_exposed_provenance_mut(address),
                place.size,
                place.is_thread_local,
            )
        };
        let places: Vec<(*mut MaybeUninit<u8>, usize, bool)> = places.iter().map(locate).collect();
        // SAFETY: each place is a variable of that size, which nothing else is using.
        let bytes = (places.iter())
            .map(|&(start, size, _)| unsafe { std::slice::from_raw_parts(start, size) });
        let unused = Contents(bytes.flatten().copied().collect());
        Self { places, unused }
    }

    /// An unused cache owns nothing, so it may be copied.
    pub(super) fn unused(&self) -> Contents {
        Contents(self.unused.0.clone())
    }

    pub(super) fn exchange(&self, contents: &mut Contents) {
        let mut rest = &mut contents.0[..];
        for &(start, size, is_thread_local) in &self.places {
            let start = if is_thread_local { here(start) } else { start };
            let own = rest.split_off_mut(..size).expect("contents fit the caches");
            // SAFETY: the place is a variable of this thread, and gets a value that it held before.
            // Its library borrows it only within calls that never reach the simulator. Its
            // destructor is registered once for each actor, and acts only the first time.
            unsafe { ptr::swap_nonoverlapping(start, own.as_mut_ptr(), size) };
        }
    }
}

/// Where the executable is loaded, and where this thread has its thread-locals.
pub(super) fn bases() -> [usize; 2] {
    unsafe extern "C" fn first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        bases: *mut c_void,
    ) -> c_int {
        // SAFETY: the C library describes the executable first, and `bases` is the array below.
        unsafe {
            let found = [
                (*info).dlpi_addr as usize,
                (*info).dlpi_tls_data.expose_provenance(),
            ];
            bases.cast::<[usize; 2]>().write(found);
        }
        1
    }
    let mut bases = [0_usize; 2];
    // SAFETY: the callback has the signature that it expects, and stops at once.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut bases).cast()) };
    bases
}

fn read_places() -> Result<Vec<Place>, Box<dyn Error>> {
    let mut file = elf::ElfStream::<NativeEndian, _>::open_stream(File::open("/proc/self/exe")?)?;
    let (symbols, names) = file.symbol_table()?.ok_or("it was stripped")?;
    let is_named = |symbol: &Symbol, part| {
        let name = names.get(symbol.st_name as usize);
        name.is_ok_and(|name| name.contains(part))
    };
    let is_cache = |symbol: &Symbol| match symbol.st_symtype() {
        STT_TLS => is_named(symbol, HASH_KEYS) || is_named(symbol, RAND_GENERATOR),
        STT_OBJECT => symbol.st_size == 4 && is_named(symbol, TOKIO_COUNTER),
        _ => false,
    };
    let caches: Vec<_> = symbols.iter().filter(is_cache).collect();
    if !(caches.iter()).any(|symbol| is_named(symbol, HASH_KEYS) && symbol.st_size > 0) {
        return Err("the keys of std's `HashMap` are not among them".into());
    }
    let place = |symbol: Symbol| Place {
        is_thread_local: symbol.st_symtype() == STT_TLS,
        offset: symbol.st_value as usize,
        size: symbol.st_size as usize,
    };
    Ok(caches.into_iter().map(place).collect())
}
