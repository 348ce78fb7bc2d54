//! A buggy program gets errors, and never brings the supervisor down. These calls run only in the simulator.

use std::ops::RangeInclusive;

use libc::*;

use crate::fixture::{fork, guest, output_of, system_call, wait_for};

/// The calls on descriptors, files, sockets and clocks. None needs a privilege or names a process.
const CALLS: [RangeInclusive<i64>; 12] = [
    SYS_read..=SYS_lseek,
    SYS_ioctl..=SYS_sched_yield,
    SYS_msync..=SYS_mincore,
    SYS_dup..=SYS_getitimer,
    SYS_sendfile..=SYS_getsockopt,
    SYS_fcntl..=SYS_times,
    SYS_futex..=SYS_futex,
    SYS_getdents64..=SYS_getdents64,
    SYS_clock_gettime..=SYS_clock_nanosleep,
    SYS_epoll_wait..=SYS_epoll_ctl,
    SYS_openat..=SYS_faccessat,
    SYS_timerfd_create..=SYS_pwritev,
];
const ROUNDS: u32 = 40;
const WORDS: usize = 512;

#[test]
fn calls_with_senseless_arguments_leave_the_supervisor_standing() {
    // In a fork, no other thread can take the alarm.
    let program = guest(|| {
        assert!(
            std::fs::exists(simdrill_programs::HISTORY).unwrap(),
            "this is no simulator"
        );
        let mut seed = 0;
        call!(SYS_getrandom, &mut seed, 8, 0).unwrap();
        assert_eq!(wait_for(fork(|| (misbehave(seed) < 10 * ROUNDS).into())), 0);
    });
    output_of(1, program);
}

/// Gives how many calls succeeded.
fn misbehave(seed: u64) -> u32 {
    extern "C" fn interrupt(_: i32) {}
    let action = sigaction {
        sa_sigaction: interrupt as *const () as usize,
        ..unsafe { std::mem::zeroed() }
    };
    unsafe { sigaction(SIGALRM, &action, std::ptr::null_mut()) };
    call!(SYS_setitimer, ITIMER_REAL, &[1_i64, 0, 1, 0], 0).unwrap();
    call!(
        SYS_rt_sigprocmask,
        SIG_SETMASK,
        &!(1_u64 << (SIGALRM - 1)),
        0,
        8
    )
    .unwrap();
    // The page after the buffer is not mapped, so nothing can be written past it.
    let buffer = call!(
        SYS_mmap,
        0,
        16 * WORDS,
        PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS,
        -1,
        0
    )
    .unwrap() as usize;
    call!(SYS_mprotect, buffer + 8 * WORDS, 8 * WORDS, PROT_NONE).unwrap();
    let [file, directory] = [c"file", c"directory"].map(|name| name.as_ptr().expose_provenance());
    let odd = [
        buffer,
        buffer,
        buffer,
        buffer + 8,
        file,
        directory,
        16,
        64,
        66,
        4_096,
        1 << 62,
        1 << 63,
        usize::MAX,
        usize::MAX - 7,
        AT_FDCWD as usize,
    ];
    let rng = simdrill::Sim::new(seed).rng("calls");
    let word = || {
        if rng.chance(0.5) {
            *rng.choose(&odd)
        } else {
            rng.below(12).saturating_sub(2) as usize
        }
    };

    let mut successes = 0;
    for _ in 0..ROUNDS {
        // Each round has one descriptor of each kind.
        call!(SYS_close_range, 3, u32::MAX, 0).unwrap();
        let _ = [
            call!(SYS_open, file, O_RDWR | O_CREAT, 0o600),
            call!(SYS_socket, AF_INET, SOCK_STREAM, 0),
            call!(SYS_socket, AF_INET, SOCK_DGRAM, 0),
            call!(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, buffer),
            call!(SYS_epoll_create1, 0),
            call!(SYS_timerfd_create, CLOCK_MONOTONIC, 0),
        ];
        for number in CALLS
            .into_iter()
            .flatten()
            .chain([SYS_utimensat, SYS_statx])
        {
            (0..8).for_each(|index| unsafe {
                (buffer as *mut usize).add(index).write_volatile(word())
            });
            let arguments = [(); 6].map(|()| word());
            let is_output = [SYS_close, SYS_dup2, SYS_dup3].contains(&number)
                && arguments[..2].iter().any(|&word| word < 3);
            successes += u32::from(!is_output && system_call(number, &arguments).is_ok());
        }
    }
    successes
}
