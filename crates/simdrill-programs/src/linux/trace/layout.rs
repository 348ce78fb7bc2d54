//! Where the supervisor's pages lie in every program.

/// Where every program has the shared pages: between the libraries and the stack's lowest reach.
pub(crate) const VDSO_ADDRESS: u64 = 0x7fff_fa00_0000;
pub(crate) const PAGE_BYTES: u64 = 4_096;
pub(super) const CLOCK_ADDRESS: u64 = VDSO_ADDRESS + PAGE_BYTES;
/// Holds the arguments of the calls that the supervisor has a program make.
pub(crate) const SCRATCH_ADDRESS: u64 = VDSO_ADDRESS + 2 * PAGE_BYTES;
pub(super) const SHARED_BYTES: u64 = 4 * PAGE_BYTES;
/// A `syscall` instruction and a breakpoint, through which those calls are made.
pub(super) const GATE_ADDRESS: u64 = VDSO_ADDRESS + CODE_OFFSET as u64;
pub(crate) const STACK_BYTES: u64 = 8 << 20;
/// Where in the vDSO its code begins.
pub(super) const CODE_OFFSET: usize = 0x400;
