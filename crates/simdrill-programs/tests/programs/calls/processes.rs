//! Threads, children and exec.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Barrier, Mutex, mpsc};
use std::time::Duration;
use std::{fs, thread};

use libc::*;

use crate::fixture::{fork, on_both_kernels, pipe, wait_for};

#[test]
fn threads_share_locks_and_channels_and_can_be_joined() {
    on_both_kernels(|| {
        let (count, barrier, (sender, receiver)) =
            (Mutex::new(0), Barrier::new(4), mpsc::channel());
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    barrier.wait();
                    for _ in 0..20 {
                        let mut count = count.lock().unwrap();
                        thread::yield_now();
                        *count += 1;
                    }
                    sender.send(call!(SYS_gettid).unwrap()).unwrap();
                });
            }
        });
        let ids: std::collections::BTreeSet<i64> = receiver.try_iter().collect();
        assert_eq!((*count.lock().unwrap(), ids.len()), (80, 4));
        assert_eq!(
            receiver.recv_timeout(Duration::from_millis(2)),
            Err(mpsc::RecvTimeoutError::Timeout)
        );
    });
}

#[test]
fn a_thread_can_be_made_with_the_flags_that_musl_uses() {
    on_both_kernels(|| {
        extern "C" fn end(_: *mut c_void) -> i32 {
            0
        }
        let sharing =
            CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
        let flags = sharing | CLONE_DETACHED | CLONE_CHILD_CLEARTID;
        let (stack, is_alive) = (
            vec![0_u128; 4_096].leak().as_mut_ptr_range().end,
            AtomicU32::new(1),
        );
        assert!(
            unsafe {
                clone(
                    end,
                    stack.cast(),
                    flags,
                    std::ptr::null_mut(),
                    0_usize,
                    0_usize,
                    is_alive.as_ptr(),
                )
            } > 0
        );
        while is_alive.load(SeqCst) == 1 {
            let _ = call!(SYS_futex, &is_alive, FUTEX_WAIT, 1, 0);
        }
    });
}

#[test]
fn a_thread_that_spins_with_no_system_call_lets_another_release_it() {
    on_both_kernels(|| {
        static IS_FREE: AtomicBool = AtomicBool::new(false);
        let releaser = thread::spawn(|| {
            thread::sleep(Duration::from_millis(1));
            IS_FREE.store(true, SeqCst);
        });
        while !IS_FREE.load(SeqCst) {
            std::hint::spin_loop();
        }
        releaser.join().unwrap();
    });
}

#[test]
fn a_futex_in_shared_memory_wakes_another_process() {
    on_both_kernels(|| {
        let word = call!(
            SYS_mmap,
            0,
            4,
            PROT_READ | PROT_WRITE,
            MAP_SHARED | MAP_ANONYMOUS,
            -1,
            0
        )
        .unwrap();
        let word = unsafe { AtomicU32::from_ptr(word as *mut u32) };
        assert_eq!(call!(SYS_futex, word, FUTEX_WAIT, 1, 0), Err(EAGAIN));
        assert_eq!(
            call!(SYS_futex, word, FUTEX_WAIT, 0, &[0_i64, 1_000]),
            Err(ETIMEDOUT)
        );
        let child = fork(|| call!(SYS_futex, word, FUTEX_WAIT, 0, 0).unwrap() as i32);
        while call!(SYS_futex, word, FUTEX_WAKE, 1) == Ok(0) {
            thread::yield_now();
        }
        assert_eq!(wait_for(child), 0);
    });
}

#[test]
fn wait_tells_how_each_child_ended() {
    on_both_kernels(|| {
        let parent = std::process::id() as i64;
        assert_eq!(
            wait_for(fork(|| if call!(SYS_getppid) == Ok(parent) {
                7
            } else {
                0
            })),
            7 << 8
        );
        let sleeper = fork(|| call!(SYS_pause).unwrap() as i32);
        assert_eq!(call!(SYS_wait4, -1, 0, WNOHANG), Ok(0));
        call!(SYS_kill, sleeper, SIGTERM).unwrap();
        let mut info: siginfo_t = unsafe { std::mem::zeroed() };
        call!(SYS_waitid, P_PID, sleeper, &mut info, WEXITED | WNOWAIT).unwrap();
        assert_eq!(
            unsafe { (info.si_code, info.si_pid(), info.si_status()) },
            (CLD_KILLED, sleeper, SIGTERM)
        );
        assert_eq!(wait_for(sleeper), SIGTERM);
        assert_eq!(call!(SYS_wait4, -1), Err(ECHILD));
        assert_eq!(call!(SYS_kill, sleeper, 0), Err(ESRCH));
    });
}

#[test]
fn a_command_gets_its_input_and_environment_and_gives_its_output_and_status() {
    on_both_kernels(|| {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", "tr a-z A-Z | cat; echo $WORD >&2; exit 3"])
            .env("WORD", "word");
        let mut child = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(b"input").unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (&output.stdout[..], &output.stderr[..], output.status.code()),
            (&b"INPUT"[..], &b"word\n"[..], Some(3))
        );
        assert_eq!(
            Command::new("./none").status().unwrap_err().raw_os_error(),
            Some(ENOENT)
        );
        assert_eq!(
            Command::new("sh")
                .args(["-c", "kill -9 $$"])
                .status()
                .unwrap()
                .signal(),
            Some(SIGKILL)
        );
    });
}

#[test]
fn a_script_and_a_binary_run_from_the_working_directory() {
    on_both_kernels(|| {
        fs::copy("/bin/sh", "sh").unwrap();
        fs::write("script", "#! ./sh -e \necho $0 $1\nfalse\necho too far").unwrap();
        assert_eq!(
            Command::new("./script")
                .status()
                .unwrap_err()
                .raw_os_error(),
            Some(EACCES)
        );
        fs::set_permissions("script", fs::Permissions::from_mode(0o755)).unwrap();
        assert_eq!(
            Command::new("./script").arg("one").output().unwrap().stdout,
            b"./script one\n"
        );
    });
}

#[test]
fn exec_from_a_second_thread_keeps_the_process_and_closes_marked_descriptors() {
    on_both_kernels(|| {
        let [kept, _] = pipe();
        let closed = call!(SYS_fcntl, kept, F_DUPFD_CLOEXEC, 0).unwrap();
        let child = fork(|| {
            let script = format!(
                "[ $$ = {} -a -e /dev/fd/{kept} -a ! -e /dev/fd/{closed} ] && exit 5",
                std::process::id()
            );
            thread::spawn(move || Command::new("/bin/sh").args(["-c", &script]).exec())
                .join()
                .unwrap();
            1
        });
        assert_eq!(wait_for(child), 5 << 8);
    });
}

#[test]
fn a_process_lives_on_after_its_first_thread_has_exited() {
    on_both_kernels(|| {
        let child = fork(|| {
            thread::spawn(|| {
                thread::sleep(Duration::from_millis(2));
                call!(SYS_exit_group, 9)
            });
            call!(SYS_exit, 1).unwrap() as i32
        });
        assert_eq!(wait_for(child), 9 << 8);
    });
}

#[test]
fn a_signal_to_a_group_reaches_its_members_alone() {
    on_both_kernels(|| {
        let [first, second, outsider] = [(); 3].map(|()| fork(|| call!(SYS_pause).unwrap() as i32));
        call!(SYS_setpgid, first, first).unwrap();
        call!(SYS_setpgid, second, first).unwrap();
        call!(SYS_kill, -first, SIGUSR1).unwrap();
        assert_eq!([first, second].map(wait_for), [SIGUSR1; 2]);
        call!(SYS_kill, outsider, SIGKILL).unwrap();
        assert_eq!(wait_for(outsider), SIGKILL);
    });
}
