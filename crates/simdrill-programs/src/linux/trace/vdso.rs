//! The library that stands in for the kernel's vDSO, so that reading a clock rarely stops a program.
//!
//! Each read moves the shared clock on a little and spends one of a budget of reads. When that has
//! run out it makes the real call, so a loop that watches the clock lets other threads run.

#![allow(unsafe_code)]

use super::layout::{CLOCK_ADDRESS, CODE_OFFSET};

/// Each function starts at a multiple of this, after the gate.
const SLOT_BYTES: usize = 128;
const FUNCTIONS: [&str; 3] = ["__vdso_clock_gettime", "__vdso_gettimeofday", "__vdso_time"];
const CODE_BYTES: usize = SLOT_BYTES * (FUNCTIONS.len() + 1);
const READ_NANOS: u64 = 50;

const WALL_CLOCKS: u32 =
    1 << libc::CLOCK_REALTIME | 1 << libc::CLOCK_REALTIME_COARSE | 1 << libc::CLOCK_TAI;
const MONOTONIC_CLOCKS: u32 = 1 << libc::CLOCK_MONOTONIC
    | 1 << libc::CLOCK_MONOTONIC_RAW
    | 1 << libc::CLOCK_MONOTONIC_COARSE
    | 1 << libc::CLOCK_BOOTTIME;

// The three words at `clock` are those of `SharedPage`: monotonic time, wall offset, reads left.
// This is data to the supervisor, which only copies it.
std::arch::global_asm!(
    ".pushsection .rodata.simdrill_vdso, \"a\"",
    ".globl simdrill_vdso_code",
    ".hidden simdrill_vdso_code",
    ".macro simdrill_read_clock slow",
    "    movabs r8, {clock}",
    "    dec qword ptr [r8 + 16]",
    "    js \\slow",
    "    add qword ptr [r8], {read_nanos}",
    "    mov rax, [r8]",
    "    xor edx, edx",
    "    mov ecx, 1000000000",
    ".endm",
    "simdrill_vdso_code:",
    "    syscall",
    "    int3",
    // clock_gettime
    ".org simdrill_vdso_code + {slot}",
    "    cmp edi, 31",
    "    ja 3f",
    "    mov eax, {clocks}",
    "    bt eax, edi",
    "    jnc 3f",
    "    simdrill_read_clock 3f",
    "    mov r9d, {wall_clocks}",
    "    bt r9d, edi",
    "    jnc 2f",
    "    add rax, [r8 + 8]",
    "2:  div rcx",
    "    mov [rsi], rax",
    "    mov [rsi + 8], rdx",
    "    xor eax, eax",
    "    ret",
    "3:  mov eax, {clock_gettime}",
    "    syscall",
    "    ret",
    // gettimeofday
    ".org simdrill_vdso_code + 2 * {slot}",
    "    test rdi, rdi",
    "    jz 3f",
    "    simdrill_read_clock 3f",
    "    add rax, [r8 + 8]",
    "    div rcx",
    "    mov [rdi], rax",
    "    mov eax, edx",
    "    xor edx, edx",
    "    mov ecx, 1000",
    "    div ecx",
    "    mov [rdi + 8], rax",
    "    xor eax, eax",
    "    test rsi, rsi",
    "    jz 2f",
    "    mov [rsi], rax",
    "2:  ret",
    "3:  mov eax, {gettimeofday}",
    "    syscall",
    "    ret",
    // time
    ".org simdrill_vdso_code + 3 * {slot}",
    "    simdrill_read_clock 3f",
    "    add rax, [r8 + 8]",
    "    div rcx",
    "    test rdi, rdi",
    "    jz 2f",
    "    mov [rdi], rax",
    "2:  ret",
    "3:  mov eax, {time}",
    "    syscall",
    "    ret",
    ".org simdrill_vdso_code + {code_bytes}",
    ".purgem simdrill_read_clock",
    ".popsection",
    clock = const CLOCK_ADDRESS,
    read_nanos = const READ_NANOS,
    slot = const SLOT_BYTES,
    code_bytes = const CODE_BYTES,
    clocks = const WALL_CLOCKS | MONOTONIC_CLOCKS,
    wall_clocks = const WALL_CLOCKS,
    clock_gettime = const libc::SYS_clock_gettime,
    gettimeofday = const libc::SYS_gettimeofday,
    time = const libc::SYS_time,
);

// SAFETY: the assembly above defines this symbol as that many bytes that never change.
unsafe extern "C" {
    safe static simdrill_vdso_code: [u8; CODE_BYTES];
}

const DYNAMIC_OFFSET: u64 = 0x100;
const HASH_OFFSET: u64 = 0x1c0;
const SYMBOLS_OFFSET: u64 = 0x200;
const VERSION_OFFSET: u64 = 0x280;
const SYMBOL_VERSIONS_OFFSET: u64 = 0x2c0;
const NAMES_OFFSET: u64 = 0x300;
/// The ELF hash of "LINUX_2.6".
const VERSION_HASH: u32 = 0x3ae_75f6;

/// The smallest ELF file in which glibc, musl and Go find the functions.
pub(super) fn image() -> Vec<u8> {
    let mut image = vec![0; CODE_OFFSET];
    let mut put = |offset: u64, bytes: &[u8]| {
        image[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    };
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;

    // A 64-bit little-endian shared object for x86-64, with two program headers after this one.
    put(0, b"\x7fELF\x02\x01\x01");
    put(
        16,
        bytemuck::cast_slice(&[libc::ET_DYN, libc::EM_X86_64, 1]),
    );
    put(32, &64_u64.to_le_bytes());
    put(52, bytemuck::cast_slice(&[64_u16, 56, 2]));
    let segment = |kind, flags, offset, bytes, alignment| {
        [
            pair(kind, flags),
            offset,
            offset,
            offset,
            bytes,
            bytes,
            alignment,
        ]
    };
    let segments = [
        segment(libc::PT_LOAD, libc::PF_R | libc::PF_X, 0, 4_096, 4_096),
        segment(
            libc::PT_DYNAMIC,
            libc::PF_R,
            DYNAMIC_OFFSET,
            HASH_OFFSET - DYNAMIC_OFFSET,
            8,
        ),
    ];
    put(64, bytemuck::cast_slice(&segments));

    let mut names = b"\0linux-vdso.so.1\0".to_vec();
    for (index, name) in (1..).zip(FUNCTIONS) {
        // A global function, in some section that is not the undefined one.
        let kind = pair(names.len() as u32, 0x12 | 1 << 16);
        let address = CODE_OFFSET as u64 + index * SLOT_BYTES as u64;
        let symbol = [kind, address, SLOT_BYTES as u64];
        put(SYMBOLS_OFFSET + 24 * index, bytemuck::cast_slice(&symbol));
        names.extend(name.bytes().chain([0]));
    }
    // Every function has version number 2, the one definition, whose name follows it. Go insists on it.
    let version = [1, 2 | 1 << 16, VERSION_HASH, 20, 0, names.len() as u32, 0];
    put(VERSION_OFFSET, bytemuck::cast_slice(&version));
    put(
        SYMBOL_VERSIONS_OFFSET + 2,
        bytemuck::cast_slice(&FUNCTIONS.map(|_| 2_u16)),
    );
    names.extend(b"LINUX_2.6\0");
    put(NAMES_OFFSET, &names);

    // One bucket, whose chain runs from the last symbol to the first.
    let count = FUNCTIONS.len() as u32;
    let hash: Vec<u32> = [1, count + 1, count, 0]
        .into_iter()
        .chain(0..count)
        .collect();
    put(HASH_OFFSET, bytemuck::cast_slice(&hash));

    // DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME, DT_VERSYM, DT_VERDEF and DT_VERDEFNUM.
    let dynamic = [
        [4, HASH_OFFSET],
        [5, NAMES_OFFSET],
        [6, SYMBOLS_OFFSET],
        [10, names.len() as u64],
        [11, 24],
        [14, 1],
        [0x6fff_fff0, SYMBOL_VERSIONS_OFFSET],
        [0x6fff_fffc, VERSION_OFFSET],
        [0x6fff_fffd, 1],
    ];
    put(DYNAMIC_OFFSET, bytemuck::cast_slice(&dynamic));
    image.extend(simdrill_vdso_code);
    image
}
