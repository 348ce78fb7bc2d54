//! The register through which a thread finds its thread-local storage.

use std::arch::asm;

/// Whether Linux lets x86-64 set it without a system call, as it does since 5.9.
pub(super) fn is_direct() -> bool {
    const HWCAP2_FSGSBASE: u64 = 2;
    // SAFETY: it only reads what the kernel told the process.
    unsafe { libc::getauxval(libc::AT_HWCAP2) & HWCAP2_FSGSBASE != 0 }
}

#[inline(always)]
pub(super) fn get() -> usize {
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
pub(super) unsafe fn set(pointer: usize, is_direct: bool) {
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
