//! The seccomp filter, which stops a program at every call that could reach beyond its own memory.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W};

use super::layout::GATE_ADDRESS;

/// These touch only the caller's own memory.
pub(crate) const PASSED: [i64; 4] = [
    libc::SYS_mprotect,
    libc::SYS_munmap,
    libc::SYS_brk,
    libc::SYS_mremap,
];
const ARCHITECTURE_X86_64: u32 = 0xc000_003e;
// Offsets into `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ADDRESS: u32 = 8;
const THIRD_ARGUMENT: u32 = 32;
const FOURTH_ARGUMENT: u32 = 40;

/// The instructions of a filter that allows `PASSED`, `MADV_DONTNEED`, anonymous `mmap` and calls
/// through the gate.
pub(super) fn instructions() -> Vec<u64> {
    let instruction = |code: u32, if_true: u64, if_false: u64, value: u32| {
        u64::from(code) | if_true << 16 | if_false << 24 | u64::from(value) << 32
    };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0, offset);
    let skip_unless = |value, count| instruction(BPF_JMP | BPF_JEQ | BPF_K, 0, count, value);
    let give = |action| instruction(BPF_RET | BPF_K, 0, 0, action);
    let allow = give(libc::SECCOMP_RET_ALLOW);
    let after_gate = GATE_ADDRESS + 2;

    let mut filter = vec![
        load(ARCHITECTURE),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, 1, 0, ARCHITECTURE_X86_64),
        // The 32-bit calls have other numbers. This sends SIGSYS.
        give(libc::SECCOMP_RET_TRAP),
        load(ADDRESS),
        skip_unless(after_gate as u32, 3),
        load(ADDRESS + 4),
        skip_unless((after_gate >> 32) as u32, 1),
        allow,
        load(NUMBER),
    ];
    filter.extend(
        PASSED
            .iter()
            .flat_map(|&number| [skip_unless(number as u32, 1), allow]),
    );
    filter.extend([
        skip_unless(libc::SYS_madvise as u32, 2),
        load(THIRD_ARGUMENT),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, 3, 4, libc::MADV_DONTNEED as u32),
        skip_unless(libc::SYS_mmap as u32, 3),
        load(FOURTH_ARGUMENT),
        instruction(BPF_JMP | BPF_JSET | BPF_K, 0, 1, libc::MAP_ANONYMOUS as u32),
        allow,
        give(libc::SECCOMP_RET_TRACE),
    ]);
    filter
}
