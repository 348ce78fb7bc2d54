//! Keeps addresses out of the keys of ahash, and of foldhash, which hashbrown uses.
//!
//! Both mix addresses into a key that the whole process shares, and every map rests on it. So it is
//! fixed before `main`. The key of each map follows the seed: ahash asks the source below, and
//! foldhash mixes a counter among the [caches](super::caches) with the address of the
//! [stack](super::stack).

use ahash::random_state::{RandomSource, set_random_source};
use simdrill::Sim;

use super::variables::{Variable, bases};

/// The state of foldhash's storage once it has its words. It comes after them.
const FOLDHASH_READY: u64 = 2;
/// The bits that foldhash sets in each of its words.
const FOLDHASH_ONES: u64 = 1 << 63 | 1 << 31 | 1;

struct Entropy;

impl RandomSource for Entropy {
    fn gen_hasher_seed(&self) -> usize {
        let mut bytes = [0; size_of::<usize>()];
        // SAFETY: the buffer has that length.
        unsafe { libc::getentropy(bytes.as_mut_ptr().cast(), bytes.len()) };
        usize::from_ne_bytes(bytes)
    }
}

/// # Safety
/// The variables are this executable's, and `main` has not begun.
pub(super) unsafe fn fix_shared_keys(variables: &[Variable]) {
    // It fails only if another constructor has set a source, which is then that code's choice.
    let _ = set_random_source(Entropy);
    let (bases, stream) = (bases(), Sim::new(0).rng("hashers"));
    let word = || stream.next_u64() | FOLDHASH_ONES;
    for variable in variables {
        let is = |start, end| variable.name.starts_with(start) && variable.name.ends_with(end);
        let words: Vec<u64> = if is("foldhash::", "::GLOBAL_SEED_STORAGE") {
            let keys = (1..variable.size / size_of::<u64>()).map(|_| word());
            keys.chain([FOLDHASH_READY]).collect()
        } else if is("ahash::", "::get_fixed_seeds::SEEDS") && variable.size == size_of::<u64>() {
            // It is a box of eight words, or null.
            let keys = Box::into_raw(Box::new([(); 8].map(|()| word())));
            vec![keys.expose_provenance() as u64]
        } else {
            continue;
        };
        let start = variable.locate(bases).cast::<u64>();
        // SAFETY: the words fit the variable, which nothing has read yet.
        unsafe { start.copy_from(words.as_ptr(), words.len()) };
    }
}
