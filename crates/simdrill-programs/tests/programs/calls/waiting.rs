//! Pipes, counters, timers, and the calls that wait on several of them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use libc::*;

use crate::fixture::{on_both_kernels, pipe};

fn watch(set: i64, operation: i32, descriptor: i32, events: i32) -> Result<i64, i32> {
    call!(
        SYS_epoll_ctl,
        set,
        operation,
        descriptor,
        &epoll_event {
            events: events as u32,
            u64: descriptor as u64
        }
    )
}

/// Each descriptor that is ready, with its events.
fn ready(set: i64, timeout_ms: i32) -> Vec<(i32, i32)> {
    let mut events = [epoll_event { events: 0, u64: 0 }; 8];
    let count = call!(SYS_epoll_wait, set, &mut events, 8, timeout_ms).unwrap();
    events[..count as usize]
        .iter()
        .map(|event| (event.u64 as i32, event.events as i32))
        .collect()
}

#[test]
fn a_full_pipe_holds_its_writer_until_all_is_read() {
    on_both_kernels(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let sent: Vec<u8> = (0..300_000_u32)
            .map(|number| (number % 251) as u8)
            .collect();
        let mut received = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!({ writer }.write(&sent).unwrap(), sent.len()));
            reader.read_to_end(&mut received).unwrap();
        });
        assert!(received == sent);
    });
}

#[test]
fn a_pipe_that_must_not_block_says_so() {
    on_both_kernels(|| {
        let mut ends = [0; 2];
        call!(SYS_pipe2, &mut ends, O_NONBLOCK).unwrap();
        let [reader, writer] = ends;
        assert_eq!(call!(SYS_read, reader, &mut 0_u8, 1), Err(EAGAIN));
        assert_eq!(
            call!(SYS_write, writer, &vec![0_u8; 100_000][..], 100_000),
            Ok(65_536)
        );
        assert_eq!(call!(SYS_write, writer, b"x", 1), Err(EAGAIN));
        let mut unread = 0_i32;
        call!(SYS_ioctl, reader, FIONREAD, &mut unread).unwrap();
        assert_eq!(
            (unread, call!(SYS_lseek, reader, 0, SEEK_SET)),
            (65_536, Err(ESPIPE))
        );
    });
}

#[test]
fn opening_a_named_pipe_waits_for_its_other_end() {
    on_both_kernels(|| {
        call!(SYS_mknod, c"fifo", S_IFIFO | 0o600, 0).unwrap();
        assert_eq!(call!(SYS_open, c"fifo", O_WRONLY | O_NONBLOCK), Err(ENXIO));
        let writer = thread::spawn(|| fs::write("fifo", "hello").unwrap());
        assert_eq!(fs::read_to_string("fifo").unwrap(), "hello");
        writer.join().unwrap();
    });
}

#[test]
fn poll_and_select_report_data_hang_ups_and_timeouts() {
    on_both_kernels(|| {
        let [reader, writer] = pipe();
        let poll = |timeout_ms: i32| {
            let mut list = [reader, -1, 900].map(|fd| pollfd {
                fd,
                events: POLLIN,
                revents: 0,
            });
            let count = if timeout_ms == 0 { 3 } else { 2 };
            (
                call!(SYS_poll, &mut list, count, timeout_ms).unwrap(),
                list.map(|polled| polled.revents),
            )
        };
        let start = Instant::now();
        assert_eq!(poll(5), (0, [0; 3]));
        assert!(start.elapsed() >= Duration::from_millis(5));
        assert_eq!(poll(0), (1, [0, 0, POLLNVAL]));

        let (mut reads, mut writes, mut timeout) =
            (1_u64 << reader, 1_u64 << writer, [0_i64, 1_000]);
        assert_eq!(call!(SYS_select, 64, &mut reads, &mut writes, 0, 0), Ok(1));
        assert_eq!((reads, writes), (0, 1 << writer));
        assert_eq!(
            call!(SYS_select, 64, &mut (1_u64 << reader), 0, 0, &mut timeout),
            Ok(0)
        );
        assert_eq!(timeout, [0, 0]);

        thread::spawn(move || call!(SYS_write, writer, b"x", 1).and(call!(SYS_close, writer)))
            .join()
            .unwrap()
            .unwrap();
        assert_eq!(poll(-1), (1, [POLLIN | POLLHUP, 0, 0]));
    });
}

#[test]
fn epoll_repeats_a_level_but_not_an_edge_or_a_single_shot() {
    on_both_kernels(|| {
        for (mode, again, after_more) in [(0, 1, 1), (EPOLLET, 0, 1), (EPOLLONESHOT, 0, 0)] {
            let (set, [reader, writer]) = (call!(SYS_epoll_create1, 0).unwrap(), pipe());
            watch(set, EPOLL_CTL_ADD, reader, EPOLLIN | mode).unwrap();
            assert_eq!(ready(set, 1), []);
            let write = move || call!(SYS_write, writer, b"x", 1).unwrap();
            let first = thread::spawn(write);
            assert_eq!(ready(set, -1), [(reader, EPOLLIN)]);
            first.join().unwrap();
            assert_eq!(ready(set, 0).len(), again);
            write();
            assert_eq!(ready(set, 0).len(), after_more);
            watch(set, EPOLL_CTL_MOD, reader, EPOLLIN | mode).unwrap();
            assert_eq!(ready(set, 0).len(), 1);
        }
    });
}

#[test]
fn epoll_watches_other_sets_and_forgets_closed_files() {
    on_both_kernels(|| {
        let [outer, inner] = [(); 2].map(|()| call!(SYS_epoll_create1, 0).unwrap());
        let counter = call!(SYS_eventfd2, 1, 0).unwrap() as i32;
        watch(inner, EPOLL_CTL_ADD, counter, EPOLLIN).unwrap();
        watch(outer, EPOLL_CTL_ADD, inner as i32, EPOLLIN).unwrap();
        assert_eq!(watch(inner, EPOLL_CTL_ADD, counter, EPOLLIN), Err(EEXIST));
        assert_eq!(
            watch(inner, EPOLL_CTL_ADD, outer as i32, EPOLLIN),
            Err(ELOOP)
        );
        assert_eq!(watch(outer, EPOLL_CTL_DEL, counter, 0), Err(ENOENT));
        let file = File::create("a").unwrap();
        assert_eq!(
            watch(
                outer,
                EPOLL_CTL_ADD,
                std::os::fd::AsRawFd::as_raw_fd(&file),
                EPOLLIN
            ),
            Err(EPERM)
        );
        assert_eq!(ready(outer, 0), [(inner as i32, EPOLLIN)]);
        call!(SYS_close, counter).unwrap();
        assert_eq!(ready(outer, 0), []);
    });
}

#[test]
fn a_counter_adds_up_and_a_timer_counts_its_expiries() {
    on_both_kernels(|| {
        let read = |descriptor: i64| {
            let mut value = 0_u64;
            call!(SYS_read, descriptor, &mut value, 8).map(|_| value)
        };
        for (mode, first, second) in [(0, 5, Err(EAGAIN)), (EFD_SEMAPHORE, 1, Ok(1))] {
            let counter = call!(SYS_eventfd2, 2, EFD_NONBLOCK | mode).unwrap();
            call!(SYS_write, counter, &3_u64, 8).unwrap();
            assert_eq!([read(counter), read(counter)], [Ok(first), second]);
        }
        let timer = call!(SYS_timerfd_create, CLOCK_MONOTONIC, 0).unwrap();
        let start = Instant::now();
        call!(
            SYS_timerfd_settime,
            timer,
            0,
            &[0_i64, 1_000_000, 0, 3_000_000],
            0
        )
        .unwrap();
        assert!(read(timer).unwrap() >= 1 && start.elapsed() >= Duration::from_millis(3));
        thread::sleep(Duration::from_millis(5));
        assert!(read(timer).unwrap() >= 5);
    });
}
