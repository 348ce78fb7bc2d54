//! How each system call of x86-64 Linux is met.

use libc::{
    AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW, O_CREAT, O_TRUNC, O_WRONLY,
};
use nix::errno::Errno::{self, ENOSYS, EOPNOTSUPP, EPERM};
use syscalls::Sysno::{self, *};

use super::metadata::Target::{At, Descriptor};
use super::poll::Timeout::{Micros, Millis, Nanos};
use super::transfer::Buffers::{Many, One};
use crate::linux::facts::USER_ID;
use crate::linux::kernel::{Answer, Kernel};

pub(super) enum Support {
    Emulated(fn(&mut Kernel, [u64; 6]) -> Answer),
    /// The real kernel makes it, since it touches only the caller's own memory.
    Passed,
    /// It succeeds, and nothing in a simulation depends on it.
    Accepted,
    /// It fails as it does on many real machines, and programs know how to do without.
    Absent(Errno),
    /// It fails, and the report names it.
    Refused(Errno),
    /// It is newer than this table. It fails with `ENOSYS`, and the report names it.
    Unknown,
}

#[rustfmt::skip]
pub(super) fn support(call: Sysno) -> Support {
    use Support::{Absent, Accepted, Emulated as By, Refused};
    match call {
        // Memory
        brk | mprotect | munmap | mremap => Support::Passed,
        madvise => By(|k, [address, length, advice, ..]| k.advise(address, length, advice as _)),
        mmap => By(|k, a| k.map_file(a)),
        msync => By(|k, [address, length, flags, ..]| k.sync_mapping(address, length, flags as _)),
        mincore => By(|k, [address, length, place, ..]| k.resident_pages(address, length, place)),
        memfd_create => By(|k, [name, flags, ..]| k.create_memory_file(name, flags as _)),
        shmget => By(|k, [key, size, flags, ..]| k.get_segment(key as _, size, flags as _)),
        shmat => By(|k, [id, address, flags, ..]| k.attach_segment(id as _, address, flags as _)),
        shmdt => By(|k, [address, ..]| k.detach_segment(address)),
        shmctl => By(|k, [id, command, place, ..]| k.control_segment(id as _, command as _, place)),
        mlock | mlock2 | munlock | mlockall | munlockall => Accepted,
        // One thread runs at a time, so every barrier holds already.
        membarrier => By(|_, [command, ..]| Ok(if command as i32 == 0 { 0x7f } else { 0 })),
        mbind | set_mempolicy | get_mempolicy | migrate_pages | move_pages | set_mempolicy_home_node
        | pkey_alloc | pkey_free | pkey_mprotect | map_shadow_stack | mseal | memfd_secret | userfaultfd => Absent(ENOSYS),

        // Time
        clock_gettime => By(|k, [clock, place, ..]| k.read_clock(clock as _, place)),
        clock_getres => By(|k, [clock, place, ..]| k.clock_resolution(clock as _, place)),
        gettimeofday => By(|k, [place, zone, ..]| k.time_of_day(place, zone)),
        time => By(|k, [place, ..]| k.wall_seconds(place)),
        nanosleep => By(|k, [length, left, ..]| k.sleep(libc::CLOCK_MONOTONIC, 0, length, left)),
        clock_nanosleep => By(|k, [clock, flags, length, left, ..]| k.sleep(clock as _, flags as _, length, left)),
        alarm => By(|k, [seconds, ..]| k.set_alarm(seconds as _)),
        setitimer => By(|k, [which, new, old, ..]| k.interval_timer(which as _, new, old)),
        getitimer => By(|k, [which, old, ..]| k.interval_timer(which as _, 0, old)),
        timer_create => By(|k, [clock, event, place, ..]| k.create_timer(clock as _, event, place)),
        timer_settime => By(|k, [id, flags, new, old, ..]| k.signal_timer(id as _, flags as _, new, old)),
        timer_gettime => By(|k, [id, old, ..]| k.signal_timer(id as _, 0, 0, old)),
        timer_getoverrun => By(|k, [id, ..]| k.signal_timer(id as _, 0, 0, 0)),
        timer_delete => By(|k, [id, ..]| k.delete_timer(id as _)),
        timerfd_create => By(|k, [clock, flags, ..]| k.create_timer_file(clock as _, flags as _)),
        timerfd_settime => By(|k, [fd, flags, new, old, ..]| k.file_timer(fd as _, flags as _, new, old)),
        timerfd_gettime => By(|k, [fd, old, ..]| k.file_timer(fd as _, 0, 0, old)),
        times => By(|k, [place, ..]| k.process_times(place)),
        getrusage => By(|k, [_, place, ..]| k.reply(place, &k.usage())),

        // Threads and processes
        futex => By(|k, a| k.futex(a)),
        sched_yield => Accepted,
        clone => By(|k, [flags, stack, parent, child, tls, _]| k.clone_task(flags, stack, parent, child, tls)),
        fork => By(|k, _| k.clone_task(0, 0, 0, 0, 0)),
        vfork => By(|k, _| k.clone_task((libc::CLONE_VM | libc::CLONE_VFORK) as _, 0, 0, 0, 0)),
        execve => By(|k, [path, list, environment, ..]| k.execute(AT_FDCWD, path, list, environment, 0)),
        execveat => By(|k, [at, path, list, environment, flags, _]| k.execute(at as _, path, list, environment, flags as _)),
        exit => By(|k, [code, ..]| k.exit_thread(code as _)),
        exit_group => By(|k, [code, ..]| k.exit_process(code as _)),
        wait4 => By(|k, [who, status, options, usage, ..]| k.wait_for_status(who as _, status, options as _, usage)),
        waitid => By(|k, [kind, id, info, options, usage, _]| k.wait_for_info(kind as _, id as _, info, options as _, usage)),
        set_tid_address => By(|k, [address, ..]| k.set_exit_futex(address)),
        // A mutex whose owner dies stays locked.
        set_robust_list => Accepted,
        arch_prctl => By(|k, [code, value, ..]| k.control_processor(code as _, value)),
        prctl => By(|k, [option, value, ..]| k.control_process(option as _, value)),
        getpid => By(|k, _| Ok(k.pid() as _)),
        gettid => By(|k, _| Ok(k.current as _)),
        getppid => By(|k, _| Ok(k.process().parent as _)),
        getpgrp => By(|k, _| Ok(k.process().group as _)),
        getpgid => By(|k, [pid, ..]| Ok(k.named_process(pid as _)?.group as _)),
        getsid => By(|k, [pid, ..]| Ok(k.named_process(pid as _)?.session as _)),
        setpgid => By(|k, [pid, group, ..]| k.set_group(pid as _, group as _)),
        setsid => By(|k, _| k.start_session()),
        clone3 | rseq | pidfd_open | pidfd_send_signal | pidfd_getfd | get_robust_list
        | futex_waitv | futex_wake | futex_wait | futex_requeue => Absent(ENOSYS),

        // Signals
        rt_sigaction => By(|k, [signal, new, old, ..]| k.set_action(signal as _, new, old)),
        rt_sigprocmask => By(|k, [how, new, old, ..]| k.set_mask(how as _, new, old)),
        rt_sigreturn => By(|k, _| k.return_from_handler()),
        rt_sigpending => By(|k, [place, ..]| k.reply(place, &k.pending_signals())),
        rt_sigsuspend => By(|k, [mask, ..]| k.suspend(mask)),
        pause => By(|k, _| k.suspend(0)),
        rt_sigtimedwait => By(|k, [mask, info, timeout, ..]| k.wait_for_signal(mask, info, timeout)),
        sigaltstack => By(|k, [new, old, ..]| k.set_signal_stack(new, old)),
        kill => By(|k, [who, signal, ..]| k.signal_processes(who as _, signal as _, 0)),
        rt_sigqueueinfo => By(|k, [who, signal, info, ..]| k.signal_processes(who as _, signal as _, info)),
        tkill => By(|k, [tid, signal, ..]| k.signal_thread(None, tid as _, signal as _, 0)),
        tgkill => By(|k, [pid, tid, signal, ..]| k.signal_thread(Some(pid as _), tid as _, signal as _, 0)),
        rt_tgsigqueueinfo => By(|k, [pid, tid, signal, info, ..]| k.signal_thread(Some(pid as _), tid as _, signal as _, info)),
        signalfd => By(|k, [fd, mask, ..]| k.create_signal_file(fd as _, mask, 0)),
        signalfd4 => By(|k, [fd, mask, _, flags, ..]| k.create_signal_file(fd as _, mask, flags as _)),

        // The user and the host
        getuid | geteuid | getgid | getegid | setfsuid | setfsgid => By(|_, _| Ok(USER_ID.into())),
        getresuid | getresgid => By(|k, a| a[..3].iter().try_fold(0, |_, &place| k.reply(place, &USER_ID))),
        setuid | setgid => By(|_, a| super::identity::keep_user(&a[..1])),
        setreuid | setregid => By(|_, a| super::identity::keep_user(&a[..2])),
        setresuid | setresgid => By(|_, a| super::identity::keep_user(&a[..3])),
        getgroups => Accepted,
        capget => By(|k, [_, place, ..]| k.capabilities(place)),
        setgroups | capset => Absent(EPERM),
        uname => By(|k, [place, ..]| k.name_host(place)),
        sysinfo => By(|k, [place, ..]| k.describe_host(place)),
        getrandom => By(|k, [place, count, ..]| k.fill_randomly(place, count)),
        getrlimit => By(|k, [resource, old, ..]| k.limit(0, resource as _, 0, old)),
        setrlimit => By(|k, [resource, new, ..]| k.limit(0, resource as _, new, 0)),
        prlimit64 => By(|k, [pid, resource, new, old, ..]| k.limit(pid as _, resource as _, new, old)),
        sched_getaffinity => By(|k, [_, size, place, ..]| k.affinity(size, place)),
        getcpu => By(|k, [cpu, node, ..]| k.current_cpu(cpu, node)),
        // The raw call gives 20 less the niceness.
        getpriority => By(|_, _| Ok(20)),
        sched_getparam => By(|k, [_, place, ..]| k.reply(place, &0_u32)),
        sched_rr_get_interval => By(|k, [_, place, ..]| k.reply(place, &[0_u64; 2])),
        setpriority | sched_setaffinity | sched_setparam | sched_setscheduler | sched_getscheduler
        | sched_get_priority_max | sched_get_priority_min | ioprio_set | ioprio_get | personality => Accepted,
        sched_setattr | sched_getattr => Absent(ENOSYS),

        // Reading and writing
        read => By(|k, [fd, place, count, ..]| k.read(fd as _, One(place, count), None)),
        readv => By(|k, [fd, list, count, ..]| k.read(fd as _, Many(list, count), None)),
        pread64 => By(|k, [fd, place, count, at, ..]| k.read(fd as _, One(place, count), Some(at))),
        preadv => By(|k, [fd, list, count, at, ..]| k.read(fd as _, Many(list, count), Some(at))),
        write => By(|k, [fd, place, count, ..]| k.write(fd as _, One(place, count), None)),
        writev => By(|k, [fd, list, count, ..]| k.write(fd as _, Many(list, count), None)),
        pwrite64 => By(|k, [fd, place, count, at, ..]| k.write(fd as _, One(place, count), Some(at))),
        pwritev => By(|k, [fd, list, count, at, ..]| k.write(fd as _, Many(list, count), Some(at))),
        sendfile => By(|k, [to, from, offset, count, ..]| k.send_file(to as _, from as _, offset, count)),
        lseek => By(|k, [fd, offset, whence, ..]| k.seek(fd as _, offset as _, whence as _)),
        fadvise64 | readahead => Accepted,
        preadv2 | pwritev2 | copy_file_range | splice | tee | vmsplice | cachestat
        | io_uring_setup | io_uring_enter | io_uring_register => Absent(ENOSYS),

        // Descriptors
        close => By(|k, [fd, ..]| Ok(k.process_mut().descriptors.close(fd as _).map(|()| 0)?)),
        close_range => By(|k, [first, last, flags, ..]| k.close_range(first as _, last as _, flags as _)),
        dup => By(|k, [fd, ..]| k.control_descriptor(fd as _, libc::F_DUPFD, 0)),
        dup2 => By(|k, [fd, new, ..]| k.duplicate(fd as _, new as _, None)),
        dup3 => By(|k, [fd, new, flags, ..]| k.duplicate(fd as _, new as _, Some(flags as _))),
        fcntl => By(|k, [fd, command, value, ..]| k.control_descriptor(fd as _, command as _, value)),
        ioctl => By(|k, [fd, request, place, ..]| k.control_device(fd as _, request as _, place)),
        flock => By(|k, [fd, operation, ..]| k.lock_file(fd as _, operation as _)),
        pipe => By(|k, [place, ..]| k.create_pipe(place, 0)),
        pipe2 => By(|k, [place, flags, ..]| k.create_pipe(place, flags as _)),
        eventfd => By(|k, [count, ..]| k.create_counter(count as _, 0)),
        eventfd2 => By(|k, [count, flags, ..]| k.create_counter(count as _, flags as _)),

        // Waiting on descriptors
        poll => By(|k, [list, count, timeout, ..]| k.poll(list, count, Millis(timeout as _), 0)),
        ppoll => By(|k, [list, count, timeout, mask, ..]| k.poll(list, count, Nanos(timeout), mask)),
        select => By(|k, [count, r, w, e, timeout, _]| k.select(count as _, [r, w, e], Micros(timeout), 0)),
        pselect6 => By(|k, [count, r, w, e, timeout, mask]| k.select(count as _, [r, w, e], Nanos(timeout), mask)),
        epoll_create => By(|k, _| k.create_epoll(0)),
        epoll_create1 => By(|k, [flags, ..]| k.create_epoll(flags as _)),
        epoll_ctl => By(|k, [set, operation, fd, event, ..]| k.control_epoll(set as _, operation as _, fd as _, event)),
        epoll_wait => By(|k, [set, list, count, timeout, ..]| k.wait_epoll(set as _, list, count as _, Millis(timeout as _), 0)),
        epoll_pwait => By(|k, [set, list, count, timeout, mask, _]| k.wait_epoll(set as _, list, count as _, Millis(timeout as _), mask)),
        epoll_pwait2 => By(|k, [set, list, count, timeout, mask, _]| k.wait_epoll(set as _, list, count as _, Nanos(timeout), mask)),

        // Names of files
        open => By(|k, [path, flags, mode, ..]| k.open(AT_FDCWD, path, flags as _, mode as _)),
        openat => By(|k, [at, path, flags, mode, ..]| k.open(at as _, path, flags as _, mode as _)),
        creat => By(|k, [path, mode, ..]| k.open(AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode as _)),
        mkdir => By(|k, [path, mode, ..]| k.make_directory(AT_FDCWD, path, mode as _)),
        mkdirat => By(|k, [at, path, mode, ..]| k.make_directory(at as _, path, mode as _)),
        mknod => By(|k, [path, mode, ..]| k.make_node(AT_FDCWD, path, mode as _)),
        mknodat => By(|k, [at, path, mode, ..]| k.make_node(at as _, path, mode as _)),
        symlink => By(|k, [text, path, ..]| k.make_symlink(text, AT_FDCWD, path)),
        symlinkat => By(|k, [text, at, path, ..]| k.make_symlink(text, at as _, path)),
        link => By(|k, [old, new, ..]| k.make_link(AT_FDCWD, old, AT_FDCWD, new, 0)),
        linkat => By(|k, [old_at, old, at, new, flags, _]| k.make_link(old_at as _, old, at as _, new, flags as _)),
        unlink => By(|k, [path, ..]| k.remove(AT_FDCWD, path, 0)),
        rmdir => By(|k, [path, ..]| k.remove(AT_FDCWD, path, AT_REMOVEDIR)),
        unlinkat => By(|k, [at, path, flags, ..]| k.remove(at as _, path, flags as _)),
        rename => By(|k, [old, new, ..]| k.rename(AT_FDCWD, old, AT_FDCWD, new, 0)),
        renameat => By(|k, [old_at, old, at, new, ..]| k.rename(old_at as _, old, at as _, new, 0)),
        renameat2 => By(|k, [old_at, old, at, new, flags, _]| k.rename(old_at as _, old, at as _, new, flags as _)),
        readlink => By(|k, [path, place, size, ..]| k.read_link(AT_FDCWD, path, place, size)),
        readlinkat => By(|k, [at, path, place, size, ..]| k.read_link(at as _, path, place, size)),
        getdents64 => By(|k, [fd, place, size, ..]| k.read_directory(fd as _, place, size as _)),
        getcwd => By(|k, [place, size, ..]| k.working_directory(place, size)),
        chdir => By(|k, [path, ..]| k.change_directory(At(AT_FDCWD, path, 0))),
        fchdir => By(|k, [fd, ..]| k.change_directory(Descriptor(fd as _))),
        umask => By(|k, [mask, ..]| Ok(std::mem::replace(&mut k.process_mut().heritage.umask, mask as u32 & 0o777).into())),
        openat2 => Absent(ENOSYS),
        name_to_handle_at => Absent(EOPNOTSUPP),

        // Facts about files
        stat => By(|k, [path, place, ..]| k.stat(At(AT_FDCWD, path, 0), place)),
        lstat => By(|k, [path, place, ..]| k.stat(At(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW), place)),
        fstat => By(|k, [fd, place, ..]| k.stat(Descriptor(fd as _), place)),
        newfstatat => By(|k, [at, path, place, flags, ..]| k.stat(At(at as _, path, flags as _), place)),
        statx => By(|k, [at, path, flags, _, place, _]| k.stat_extended(At(at as _, path, flags as _), place)),
        statfs => By(|k, [path, place, ..]| k.stat_volume(At(AT_FDCWD, path, 0), place)),
        fstatfs => By(|k, [fd, place, ..]| k.stat_volume(Descriptor(fd as _), place)),
        access => By(|k, [path, mode, ..]| k.check_access(At(AT_FDCWD, path, 0), mode as _)),
        faccessat => By(|k, [at, path, mode, ..]| k.check_access(At(at as _, path, 0), mode as _)),
        faccessat2 => By(|k, [at, path, mode, flags, ..]| k.check_access(At(at as _, path, flags as _), mode as _)),
        chmod => By(|k, [path, mode, ..]| k.set_permissions(At(AT_FDCWD, path, 0), mode as _)),
        fchmod => By(|k, [fd, mode, ..]| k.set_permissions(Descriptor(fd as _), mode as _)),
        fchmodat => By(|k, [at, path, mode, ..]| k.set_permissions(At(at as _, path, 0), mode as _)),
        fchmodat2 => By(|k, [at, path, mode, flags, ..]| k.set_permissions(At(at as _, path, flags as _), mode as _)),
        chown => By(|k, [path, user, group, ..]| k.set_owner(At(AT_FDCWD, path, 0), [user, group])),
        lchown => By(|k, [path, user, group, ..]| k.set_owner(At(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW), [user, group])),
        fchown => By(|k, [fd, user, group, ..]| k.set_owner(Descriptor(fd as _), [user, group])),
        fchownat => By(|k, [at, path, user, group, flags, _]| k.set_owner(At(at as _, path, flags as _), [user, group])),
        utime => By(|k, [path, place, ..]| k.set_times(At(AT_FDCWD, path, 0), place, None)),
        utimes => By(|k, [path, place, ..]| k.set_times(At(AT_FDCWD, path, 0), place, Some(1_000))),
        futimesat => By(|k, [at, path, place, ..]| k.set_times(At(at as _, path, AT_EMPTY_PATH), place, Some(1_000))),
        utimensat => By(|k, [at, path, place, flags, ..]| k.set_times(At(at as _, path, flags as i32 | AT_EMPTY_PATH), place, Some(1))),
        setxattr | lsetxattr | fsetxattr | setxattrat | getxattr | lgetxattr | fgetxattr | getxattrat
        | listxattr | llistxattr | flistxattr | listxattrat | removexattr | lremovexattr | fremovexattr | removexattrat
        | file_getattr | file_setattr => Absent(EOPNOTSUPP),

        // The disk
        truncate => By(|k, [path, length, ..]| k.truncate(At(AT_FDCWD, path, 0), length)),
        ftruncate => By(|k, [fd, length, ..]| k.truncate(Descriptor(fd as _), length)),
        fallocate => By(|k, [fd, mode, offset, length, ..]| k.allocate(fd as _, mode as _, offset, length)),
        fsync | fdatasync => By(|k, [fd, ..]| k.sync_file(fd as _)),
        sync | syncfs => By(|k, _| k.sync_all()),
        // It promises nothing about a crash, on Linux either.
        sync_file_range => Accepted,

        // Sockets
        socket => By(|k, [family, kind, protocol, ..]| k.create_socket(family as _, kind as _, protocol as _)),
        socketpair => By(|k, [family, kind, _, place, ..]| k.create_socket_pair(family as _, kind as _, place)),
        bind => By(|k, [fd, address, length, ..]| k.bind(fd as _, address, length as _)),
        listen => By(|k, [fd, backlog, ..]| k.listen(fd as _, backlog as _)),
        accept => By(|k, [fd, address, length, ..]| k.accept(fd as _, address, length, 0)),
        accept4 => By(|k, [fd, address, length, flags, ..]| k.accept(fd as _, address, length, flags as _)),
        connect => By(|k, [fd, address, length, ..]| k.connect(fd as _, address, length as _)),
        shutdown => By(|k, [fd, how, ..]| k.shut_down(fd as _, how as _)),
        getsockname => By(|k, [fd, address, length, ..]| k.own_address(fd as _, address, length)),
        getpeername => By(|k, [fd, address, length, ..]| k.peer_address(fd as _, address, length)),
        setsockopt => By(|k, [fd, level, name, value, length, _]| k.set_option(fd as _, (level as _, name as _), value, length as _)),
        getsockopt => By(|k, [fd, level, name, value, length, _]| k.get_option(fd as _, (level as _, name as _), value, length)),
        sendto => By(|k, [fd, place, count, flags, to, length]| k.send_to(fd as _, One(place, count), flags as _, to, length as _)),
        recvfrom => By(|k, [fd, place, count, flags, from, length]| k.receive_from(fd as _, One(place, count), flags as _, from, length)),
        sendmsg => By(|k, [fd, header, flags, ..]| k.send_message(fd as _, header, flags as _)),
        recvmsg => By(|k, [fd, header, flags, ..]| k.receive_message(fd as _, header, flags as _)),
        sendmmsg => By(|k, [fd, list, count, flags, ..]| k.each_message(fd as _, list, count as _, flags as _, Kernel::send_message)),
        recvmmsg => By(|k, [fd, list, count, flags, ..]| k.each_message(fd as _, list, count as _, flags as _, Kernel::receive_message)),

        // Not simulated
        inotify_init | inotify_init1 | inotify_add_watch | inotify_rm_watch | fanotify_init | fanotify_mark
        | io_setup | io_destroy | io_submit | io_cancel | io_getevents | io_pgetevents
        | semget | semop | semtimedop | semctl | msgget | msgsnd | msgrcv | msgctl
        | mq_open | mq_unlink | mq_timedsend | mq_timedreceive | mq_notify | mq_getsetattr
        | add_key | request_key | keyctl | seccomp | landlock_create_ruleset | landlock_add_rule | landlock_restrict_self
        | lsm_get_self_attr | lsm_set_self_attr | lsm_list_modules | statmount | listmount
        | modify_ldt | set_thread_area | get_thread_area | remap_file_pages | getdents | restart_syscall => Refused(ENOSYS),

        // They would reach another process or change the machine.
        ptrace | process_vm_readv | process_vm_writev | process_madvise | process_mrelease | kcmp | perf_event_open | bpf
        | unshare | setns | chroot | pivot_root | mount | umount2 | mount_setattr | open_tree | open_tree_attr | move_mount
        | fsopen | fsconfig | fsmount | fspick | open_by_handle_at | quotactl | quotactl_fd | swapon | swapoff | acct
        | settimeofday | clock_settime | adjtimex | clock_adjtime | sethostname | setdomainname | syslog | vhangup
        | reboot | kexec_load | kexec_file_load | init_module | finit_module | delete_module | iopl | ioperm => Refused(EPERM),

        // Linux no longer has these, or keeps them for itself.
        uselib | ustat | sysfs | _sysctl | create_module | get_kernel_syms | query_module | nfsservctl | getpmsg | putpmsg
        | afs_syscall | tuxcall | security | lookup_dcookie | epoll_ctl_old | epoll_wait_old | vserver | uretprobe | uprobe => Absent(ENOSYS),

        _ => Support::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_that_has_a_name_is_in_the_table() {
        let missing: Vec<_> = Sysno::iter()
            .filter(|&call| matches!(support(call), Support::Unknown))
            .collect();
        assert_eq!(missing, []);
    }

    #[test]
    fn the_filter_passes_just_what_the_table_says() {
        let passed = Sysno::iter().filter(|&call| matches!(support(call), Support::Passed));
        assert_eq!(
            passed.map(|call| call.id().into()).collect::<Vec<i64>>(),
            crate::linux::trace::PASSED
        );
    }
}
