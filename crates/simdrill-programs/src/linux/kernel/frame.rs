//! The frame that Linux puts on a thread's stack for a signal handler, and the way back from it.

use bytemuck::{Pod, Zeroable};

use super::signal::{Action, Signal, SignalStack, UNBLOCKABLE, bit};
use super::state::{Answer, Halt, Kernel};
use crate::linux::trace::{Lost, Registers, VECTOR_STATE_BYTES};

/// Code may use this much below the stack pointer without moving it.
const RED_ZONE_BYTES: u64 = 128;
const DIRECTION_FLAG: u64 = 1 << 10;

/// `struct rt_sigframe`: a return address, a `ucontext_t` and a `siginfo_t`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    restorer: u64,
    flags_and_link: [u64; 2],
    stack: [u64; 3],
    registers: [u64; 18],
    segments_and_trap: [u64; 4],
    fault_address: u64,
    vector_state: u64,
    reserved: [u64; 8],
    mask: u64,
    info: [u64; 16],
}

impl SignalStack {
    pub(crate) fn holds(&self, address: u64) -> bool {
        address > self.base && address - self.base <= self.size
    }

    /// As a `stack_t`, for a thread with that stack pointer.
    pub(crate) fn describe(&self, pointer: u64) -> [u64; 3] {
        let flags = match self.size {
            0 => libc::SS_DISABLE,
            _ if self.holds(pointer) => libc::SS_ONSTACK,
            _ => 0,
        };
        [self.base, flags as u64, self.size]
    }
}

impl Kernel {
    pub(super) fn enter_handler(&mut self, signal: Signal, action: Action) -> Result<(), Lost> {
        if action.has_flag(libc::SA_RESETHAND) {
            self.process_mut().heritage.actions.remove(&signal.number);
        }
        let (memory, pid) = (self.memory(), self.pid());
        let thread = self.thread_mut();
        let (stack, pointer) = (thread.signal_stack, thread.registers.rsp);
        let switches = action.has_flag(libc::SA_ONSTACK) && stack.size > 0 && !stack.holds(pointer);
        let top = if switches {
            stack.base.wrapping_add(stack.size)
        } else {
            pointer.wrapping_sub(RED_ZONE_BYTES)
        };
        let vector_state = top.wrapping_sub(VECTOR_STATE_BYTES as u64) & !63;
        // A function expects the stack to be aligned once its return address is taken off.
        let address = (vector_state.wrapping_sub(size_of::<Frame>() as u64) & !15).wrapping_sub(8);
        let frame = Frame {
            restorer: action.restorer,
            stack: stack.describe(pointer),
            registers: in_frame_order(&mut thread.registers).map(|register| *register),
            segments_and_trap: [thread.registers.cs | thread.registers.ss << 48, 0, 0, 0],
            fault_address: if signal.number == libc::SIGSEGV {
                signal.details[0]
            } else {
                0
            },
            vector_state,
            mask: thread.saved_mask.take().unwrap_or(thread.mask),
            info: signal.info(),
            ..Frame::zeroed()
        };
        let overflows = (switches || stack.holds(pointer)) && !stack.holds(address);
        let state = thread.tracee.vector_state()?;
        if overflows
            || memory
                .write_many(vector_state, &state)
                .and_then(|()| memory.write(address, &frame))
                .is_err()
        {
            self.doomed.push((pid, libc::SIGSEGV));
            return Ok(());
        }
        let own = if action.has_flag(libc::SA_NODEFER) {
            0
        } else {
            bit(signal.number)
        };
        thread.mask |= (action.mask | own) & !UNBLOCKABLE;
        thread.registers = Registers {
            rip: action.handler,
            rsp: address,
            rdi: signal.number as u64,
            rsi: address + std::mem::offset_of!(Frame, info) as u64,
            rdx: address + std::mem::offset_of!(Frame, flags_and_link) as u64,
            rax: 0,
            eflags: thread.registers.eflags & !DIRECTION_FLAG,
            ..thread.registers
        };
        Ok(())
    }

    pub(crate) fn return_from_handler(&mut self) -> Answer {
        let (memory, pid) = (self.memory(), self.pid());
        let thread = self.thread_mut();
        let restored = memory
            .read::<Frame>(thread.registers.rsp.wrapping_sub(8))
            .and_then(|frame| {
                for (register, saved) in in_frame_order(&mut thread.registers)
                    .into_iter()
                    .zip(frame.registers)
                {
                    *register = saved;
                }
                thread.mask = frame.mask & !UNBLOCKABLE;
                thread
                    .tracee
                    .set_vector_state(&memory.read_many(frame.vector_state, VECTOR_STATE_BYTES)?)
            });
        if restored.is_err() {
            self.doomed.push((pid, libc::SIGSEGV));
        }
        Err(Halt::NoReturn)
    }
}

fn in_frame_order(registers: &mut Registers) -> [&mut u64; 18] {
    let Registers {
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rdi,
        rsi,
        rbp,
        rbx,
        rdx,
        rax,
        rcx,
        rsp,
        rip,
        eflags,
        ..
    } = registers;
    [
        r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, eflags,
    ]
}
