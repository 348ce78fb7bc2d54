//! Reads and writes the executable's variables, and finds which have changed.

use std::alloc::Layout;
use std::any::Any;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};

use crate::os::memory::FIXED;
use crate::seal::variables::{Variable, bases};

/// Variables that are closer than this are compared in one go. What lies between is mostly padding.
const GAP_MAX: usize = 15;

/// The variables' bytes as they were last seen.
pub(super) struct Mirror {
    stretches: Vec<Stretch>,
    /// For each variable, its stretch and its bytes in that.
    places: Vec<(usize, Range<usize>)>,
    /// Room for the longest stretch.
    spare: Vec<u8>,
}

struct Stretch {
    start: *mut u8,
    seen: Vec<u8>,
    variables: Range<usize>,
}

impl Mirror {
    /// # Safety
    /// The variables are this executable's, and no other thread runs while the mirror lives.
    pub(super) unsafe fn new(variables: &[&Variable]) -> Self {
        let bases = bases();
        let (mut stretches, mut places) = (Vec::<Stretch>::new(), Vec::new());
        for (position, variable) in variables.iter().enumerate() {
            let start = variable.locate(bases);
            let is_near = |last: &Stretch| {
                let gap = start
                    .addr()
                    .checked_sub(last.start.addr() + last.seen.len());
                gap.is_some_and(|gap| gap <= GAP_MAX)
            };
            if !stretches.last().is_some_and(is_near) {
                stretches.push(Stretch {
                    start,
                    seen: Vec::new(),
                    variables: position..position,
                });
            }
            let index = stretches.len() - 1;
            let stretch = &mut stretches[index];
            let offset = start.addr() - stretch.start.addr();
            stretch.seen.resize(offset + variable.size, 0);
            stretch.variables.end += 1;
            places.push((index, offset..offset + variable.size));
        }
        let longest = stretches.iter().map(|stretch| stretch.seen.len()).max();
        let spare = Vec::with_capacity(longest.unwrap_or(0));
        let mut mirror = Self {
            stretches,
            places,
            spare,
        };
        mirror.take_changes(|_, _, _| {});
        mirror
    }

    pub(super) fn bytes(&self, position: usize) -> &[u8] {
        let (stretch, range) = self.places[position].clone();
        &self.stretches[stretch].seen[range]
    }

    /// The position of the variable that has this address.
    pub(super) fn position_of(&self, address: usize) -> Option<usize> {
        self.places.iter().position(|(stretch, range)| {
            range.contains(&address.wrapping_sub(self.stretches[*stretch].start.addr()))
        })
    }

    /// Calls `changed` with the position, old bytes and new bytes of each that differs.
    #[inline]
    pub(super) fn take_changes(&mut self, mut changed: impl FnMut(usize, &[u8], &[u8])) {
        for stretch in &mut self.stretches {
            // SAFETY: the stretch is mapped, and the one thread that could write it is here.
            let live = unsafe { slice::from_raw_parts(stretch.start, stretch.seen.len()) };
            if *live == *stretch.seen {
                continue;
            }
            // An allocator's variables may be among them, so `changed` must not see them move.
            let now = &mut self.spare;
            live.clone_into(now);
            for position in stretch.variables.clone() {
                let range = self.places[position].1.clone();
                let (old, new) = (&stretch.seen[range.clone()], &now[range]);
                if old != new {
                    changed(position, old, new);
                }
            }
            stretch.seen.copy_from_slice(now);
        }
    }

    /// # Safety
    /// The bytes are a value that the variable may take.
    #[inline]
    pub(super) unsafe fn write(&mut self, position: usize, bytes: &[u8]) {
        let (stretch, range) = self.places[position].clone();
        let stretch = &mut self.stretches[stretch];
        stretch.seen[range.clone()].copy_from_slice(bytes);
        // SAFETY: the range is the variable's, and as long as the bytes.
        unsafe { ptr::copy(bytes.as_ptr(), stretch.start.add(range.start), range.len()) };
    }
}

/// # Safety
/// The variable is this executable's, and no other thread runs.
pub(super) unsafe fn read(variable: &Variable) -> Box<[u8]> {
    let start = variable.locate(bases());
    // SAFETY: promised by the caller.
    unsafe { slice::from_raw_parts(start, variable.size) }.into()
}

/// The address that `value` would be as a reference. A larger value may have padding, in which a
/// stale address could lie.
pub(super) fn as_address(value: &dyn Any) -> Option<usize> {
    let is_word = Layout::for_value(value) == Layout::new::<usize>();
    // SAFETY: the value is one aligned word, which is only compared.
    is_word.then(|| unsafe { ptr::from_ref(value).cast::<usize>().read_volatile() })
}

/// Whether some word is the address of memory that belongs to no executable or library.
pub(super) fn points_into_heap(bytes: &[u8]) -> bool {
    // SAFETY: it only reads a constant.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let is_heap = |address: usize| {
        let start = ptr::without_provenance_mut(address - address % page);
        let mut object = MaybeUninit::uninit();
        // SAFETY: both calls only look the address up, and write to the places that they are given.
        unsafe {
            libc::mincore(start, 1, &mut 0) == 0 && libc::dladdr(start, object.as_mut_ptr()) == 0
        }
    };
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(usize::from_ne_bytes);
    // The fixed addresses hold no heap, and are round numbers that a limit may well be.
    (words.filter(|word| *word >= page && !FIXED.contains(word))).any(is_heap)
}
