//! Handlers, masks, interrupted calls and faults.

use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use libc::*;

use crate::fixture::{fork, on_both_kernels, pipe, wait_for};

static HANDLED: AtomicUsize = AtomicUsize::new(0);
static SENDER: AtomicI32 = AtomicI32::new(0);
static STACK: AtomicUsize = AtomicUsize::new(0);

type Handler = extern "C" fn(i32, *mut siginfo_t, *mut ucontext_t);

extern "C" fn count(_: i32, info: *mut siginfo_t, _: *mut ucontext_t) {
    HANDLED.fetch_add(1, SeqCst);
    SENDER.store(unsafe { (*info).si_pid() }, SeqCst);
    STACK.store((&raw const info).addr(), SeqCst);
    unsafe { std::arch::asm!("xorps xmm7, xmm7", out("xmm7") _) };
}

fn handle(signal: i32, handler: Handler, flags: i32) {
    let action = sigaction {
        sa_sigaction: handler as usize,
        sa_flags: flags | SA_SIGINFO,
        ..unsafe { std::mem::zeroed() }
    };
    assert_eq!(
        unsafe { sigaction(signal, &action, std::ptr::null_mut()) },
        0
    );
}

fn mask(how: i32, signals: u64) -> u64 {
    let mut old = 0_u64;
    call!(SYS_rt_sigprocmask, how, &signals, &mut old, 8).unwrap();
    old
}

fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

fn alarm_every(micros: i64) {
    call!(SYS_setitimer, ITIMER_REAL, &[0, micros, 0, micros], 0).unwrap();
}

#[test]
fn a_handler_runs_on_its_own_stack_and_leaves_the_registers_alone() {
    on_both_kernels(|| {
        let stack = vec![0_u8; 64 << 10].leak();
        let base = stack.as_ptr().addr();
        call!(SYS_sigaltstack, &[base, 0, stack.len()], 0).unwrap();
        handle(SIGUSR1, count, SA_ONSTACK);
        let mut vector = 1.5_f64;
        unsafe {
            std::arch::asm!("syscall", inout("rax") SYS_kill => _, in("rdi") getpid(), in("rsi") SIGUSR1, inout("xmm7") vector, out("rcx") _, out("r11") _);
        }
        assert_eq!(
            (vector, HANDLED.load(SeqCst), SENDER.load(SeqCst)),
            (1.5, 1, std::process::id() as i32)
        );
        assert!((base..base + stack.len()).contains(&STACK.load(SeqCst)));
        assert_eq!(mask(SIG_BLOCK, 0), 0);
    });
}

#[test]
fn blocked_signals_wait_and_merge_unless_they_are_real_time() {
    on_both_kernels(|| {
        for (signal, deliveries) in [(SIGUSR1, 1), (SIGRTMIN(), 3)] {
            handle(signal, count, 0);
            mask(SIG_BLOCK, bit(signal));
            (0..3).for_each(|_| assert_eq!(unsafe { raise(signal) }, 0));
            let mut pending = 0_u64;
            call!(SYS_rt_sigpending, &mut pending, 8).unwrap();
            assert_eq!((pending, HANDLED.load(SeqCst)), (bit(signal), 0));
            mask(SIG_UNBLOCK, bit(signal));
            assert_eq!(HANDLED.swap(0, SeqCst), deliveries);
        }
    });
}

#[test]
fn a_signal_interrupts_a_read_unless_its_handler_restarts_it() {
    on_both_kernels(|| {
        let [reader, writer] = pipe();
        handle(SIGALRM, count, 0);
        alarm_every(1_000);
        assert_eq!(call!(SYS_read, reader, &mut 0_u8, 1), Err(EINTR));
        call!(SYS_mknod, c"fifo", S_IFIFO | 0o600, 0).unwrap();
        assert_eq!(call!(SYS_open, c"fifo", O_RDONLY), Err(EINTR));

        handle(SIGALRM, count, SA_RESTART);
        let mut left = [0_i64; 2];
        assert_eq!(call!(SYS_nanosleep, &[100_i64, 0], &mut left), Err(EINTR));
        assert!((90..=100).contains(&left[0]));
        HANDLED.store(0, SeqCst);
        thread::spawn(move || {
            while HANDLED.load(SeqCst) < 3 {
                thread::sleep(Duration::from_millis(1));
            }
            call!(SYS_write, writer, b"x", 1)
        });
        assert_eq!(call!(SYS_read, reader, &mut 0_u8, 1), Ok(1));
    });
}

#[test]
fn a_call_with_a_mask_of_its_own_takes_the_signal_and_puts_the_old_mask_back() {
    on_both_kernels(|| {
        handle(SIGUSR1, count, 0);
        mask(SIG_BLOCK, bit(SIGUSR1));
        let set = call!(SYS_epoll_create1, 0).unwrap();
        let calls: [&dyn Fn() -> Result<i64, i32>; 4] = [
            &|| call!(SYS_rt_sigsuspend, &0_u64, 8),
            &|| call!(SYS_ppoll, 0, 0, 0, &0_u64, 8),
            &|| {
                call!(
                    SYS_pselect6,
                    0,
                    0,
                    0,
                    0,
                    0,
                    &[std::ptr::from_ref(&0_u64).addr(), 8]
                )
            },
            &|| call!(SYS_epoll_pwait, set, &mut [0_u8; 12], 1, -1, &0_u64, 8),
        ];
        for wait in calls {
            unsafe { raise(SIGUSR1) };
            assert_eq!(
                (wait(), HANDLED.swap(0, SeqCst), mask(SIG_BLOCK, 0)),
                (Err(EINTR), 1, bit(SIGUSR1))
            );
        }
    });
}

#[test]
fn a_blocked_signal_can_be_awaited_or_read() {
    on_both_kernels(|| {
        let signals = bit(SIGCHLD);
        mask(SIG_BLOCK, signals);
        assert_eq!(
            call!(SYS_rt_sigtimedwait, &signals, 0, &[0_i64, 1_000], 8),
            Err(EAGAIN)
        );
        fork(|| 0);
        assert_eq!(
            call!(SYS_rt_sigtimedwait, &signals, 0, 0, 8),
            Ok(SIGCHLD.into())
        );
        let file = call!(SYS_signalfd4, -1, &signals, 8, 0).unwrap();
        let child = fork(|| 4);
        let mut record: signalfd_siginfo = unsafe { std::mem::zeroed() };
        assert_eq!(call!(SYS_read, file, &mut record, 128), Ok(128));
        assert_eq!(
            (
                record.ssi_signo as i32,
                record.ssi_pid as i32,
                record.ssi_status
            ),
            (SIGCHLD, child, 4)
        );
    });
}

#[test]
fn a_signal_for_the_process_goes_to_the_thread_that_does_not_block_it() {
    on_both_kernels(|| {
        handle(SIGUSR1, count, 0);
        mask(SIG_BLOCK, bit(SIGUSR1));
        let listener = thread::spawn(|| call!(SYS_rt_sigsuspend, &0_u64, 8));
        call!(SYS_kill, std::process::id(), SIGUSR1).unwrap();
        assert_eq!(
            (listener.join().unwrap(), HANDLED.load(SeqCst)),
            (Err(EINTR), 1)
        );
    });
}

#[test]
fn a_handler_can_mend_a_fault_and_an_unhandled_one_kills() {
    on_both_kernels(|| {
        extern "C" fn skip_load(_: i32, info: *mut siginfo_t, context: *mut ucontext_t) {
            let registers = unsafe { &mut (*context).uc_mcontext.gregs };
            registers[REG_RAX as usize] = unsafe { (*info).si_addr() } as i64 + 1;
            registers[REG_RIP as usize] += 3;
        }
        let load = || {
            let mut value = 16;
            unsafe { std::arch::asm!("mov rax, [rax]", inout("rax") value) };
            value as i64 as i32
        };
        call!(SYS_setrlimit, RLIMIT_CORE, &[0_u64; 2]).unwrap();
        handle(SIGSEGV, skip_load, SA_RESETHAND);
        assert_eq!(load(), 17);
        assert_eq!(wait_for(fork(load)) & 0x7f, SIGSEGV);
        assert_eq!(wait_for(fork(|| std::process::abort())) & 0x7f, SIGABRT);
    });
}

#[test]
fn writing_to_a_pipe_with_no_reader_raises_sigpipe() {
    on_both_kernels(|| {
        let [reader, writer] = pipe();
        call!(SYS_close, reader).unwrap();
        handle(SIGPIPE, count, 0);
        assert_eq!(
            (call!(SYS_write, writer, b"x", 1), HANDLED.load(SeqCst)),
            (Err(EPIPE), 1)
        );
    });
}

#[test]
fn a_stopped_process_does_nothing_until_it_is_continued() {
    on_both_kernels(|| {
        let [reader, writer] = pipe();
        let child = fork(|| {
            call!(SYS_write, writer, b"1", 1).unwrap();
            unsafe { raise(SIGSTOP) };
            6
        });
        call!(SYS_read, reader, &mut 0_u8, 1).unwrap();
        thread::sleep(Duration::from_millis(5));
        let mut status = 0;
        assert_eq!(call!(SYS_wait4, child, &mut status, WNOHANG), Ok(0));
        while call!(SYS_kill, child, SIGCONT).and(call!(SYS_wait4, child, &mut status, WNOHANG))
            == Ok(0)
        {
            thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(status, 6 << 8);
    });
}

#[test]
fn a_posix_timer_sends_its_signal_with_its_value() {
    on_both_kernels(|| {
        mask(SIG_BLOCK, bit(SIGUSR2));
        let (mut id, event) = (
            0_i32,
            [
                42,
                0,
                SIGUSR2,
                SIGEV_SIGNAL,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
            ],
        );
        call!(SYS_timer_create, CLOCK_MONOTONIC, &event, &mut id).unwrap();
        call!(SYS_timer_settime, id, 0, &[0_i64, 0, 0, 1_000_000], 0).unwrap();
        let mut info: siginfo_t = unsafe { std::mem::zeroed() };
        assert_eq!(
            call!(SYS_rt_sigtimedwait, &bit(SIGUSR2), &mut info, 0, 8),
            Ok(SIGUSR2.into())
        );
        assert_eq!(
            (info.si_code, unsafe { info.si_value() }.sival_ptr.addr()),
            (SI_TIMER, 42)
        );
    });
}
