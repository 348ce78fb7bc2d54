//! Files, names, mappings and locks.

use std::fs::{self, File, OpenOptions};
use std::io::{IoSlice, IoSliceMut, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use libc::*;

use crate::fixture::{fork, on_all_three, on_both_kernels, wait_for};

fn error<T>(result: std::io::Result<T>) -> i32 {
    result
        .err()
        .and_then(|error| error.raw_os_error())
        .unwrap_or(0)
}

fn open(name: &str) -> File {
    OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(name)
        .unwrap()
}

#[test]
fn a_file_keeps_what_is_written_with_zeros_in_its_holes() {
    on_all_three(|| {
        let mut file = open("a");
        assert_eq!(
            file.write_vectored(&[IoSlice::new(b"ab"), IoSlice::new(b""), IoSlice::new(b"cde")])
                .unwrap(),
            5
        );
        file.write_all_at(b"z", 9_000).unwrap();
        assert_eq!(file.stream_position().unwrap(), 5);
        file.seek(SeekFrom::Start(1)).unwrap();
        let (mut first, mut second) = ([9; 3], [9; 3]);
        assert_eq!(
            file.read_vectored(&mut [IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)])
                .unwrap(),
            6
        );
        assert_eq!((&first, &second), (b"bcd", b"e\0\0"));
        file.set_len(2).unwrap();
        file.set_len(4).unwrap();
        OpenOptions::new()
            .append(true)
            .open("a")
            .unwrap()
            .write_all(b"!")
            .unwrap();
        assert_eq!(fs::read("a").unwrap(), b"ab\0\0!");
        call!(SYS_fallocate, file.as_raw_fd(), 0, 0, 64 << 20).unwrap();
        assert_eq!(file.metadata().unwrap().len(), 64 << 20);
        assert_eq!(file.read_at(&mut first, 64 << 20).unwrap(), 0);
        assert_eq!(error(File::open("a").unwrap().write(b"x")), EBADF);
        assert_eq!(
            call!(SYS_fsync, call!(SYS_open, c".", O_PATH).unwrap()),
            Err(EBADF)
        );
        File::create("a").unwrap();
        assert_eq!(file.metadata().unwrap().len(), 0);
    });
}

#[test]
fn names_fail_with_the_errors_of_linux() {
    on_all_three(|| {
        fs::create_dir_all("d/e").unwrap();
        fs::create_dir("empty").unwrap();
        fs::write("f", "f").unwrap();
        symlink("loop", "loop").unwrap();
        let errors = [
            (error(fs::create_dir("d")), EEXIST),
            (error(fs::create_dir("none/d")), ENOENT),
            (error(File::create_new("f")), EEXIST),
            (error(File::open("f/x")), ENOTDIR),
            (error(File::open("f/")), ENOTDIR),
            (error(File::open("")), ENOENT),
            (error(File::open("loop")), ELOOP),
            (error(File::open("n".repeat(256))), ENAMETOOLONG),
            (error(File::create("d")), EISDIR),
            (error(fs::read("d")), EISDIR),
            (error(fs::remove_dir("d")), ENOTEMPTY),
            (error(fs::remove_dir("f")), ENOTDIR),
            (error(fs::remove_file("d")), EISDIR),
            (error(fs::rename("d", "d/e/x")), EINVAL),
            (error(fs::rename("f", "empty")), EISDIR),
            (error(fs::rename("empty", "f")), ENOTDIR),
            (error(fs::rename("empty", "d")), ENOTEMPTY),
            (error(fs::hard_link("d", "x")), EPERM),
            (error(fs::read_link("f")), EINVAL),
        ];
        for (position, (found, expected)) in errors.into_iter().enumerate() {
            assert_eq!(found, expected, "case {position}");
        }
    });
}

#[test]
fn links_and_renames_move_names_and_leave_open_files_alone() {
    on_all_three(|| {
        let start = std::env::current_dir().unwrap();
        fs::create_dir_all("a/b").unwrap();
        fs::write("a/b/old", "old").unwrap();
        fs::write("new", "new").unwrap();
        let mut old = File::open("a/b/old").unwrap();
        fs::hard_link("new", "twin").unwrap();
        fs::rename("new", "a/b/old").unwrap();
        assert_eq!(
            (
                std::io::read_to_string(&mut old).unwrap(),
                old.metadata().unwrap().nlink()
            ),
            ("old".into(), 0)
        );
        assert_eq!(fs::metadata("twin").unwrap().nlink(), 2);

        symlink("a/b", "short").unwrap();
        assert_eq!(
            fs::canonicalize("short/../b/old").unwrap(),
            start.join("a/b/old")
        );
        assert_eq!(
            fs::metadata("short/old").unwrap().ino(),
            fs::metadata("twin").unwrap().ino()
        );
        std::env::set_current_dir("short").unwrap();
        fs::rename(start.join("a"), start.join("moved")).unwrap();
        assert_eq!(std::env::current_dir().unwrap(), start.join("moved/b"));
    });
}

#[test]
fn a_process_has_a_umask_and_links_to_its_descriptors_and_hears_of_a_bad_address() {
    on_both_kernels(|| {
        call!(SYS_umask, 0o027).unwrap();
        let mut file = open("a");
        assert_eq!(file.metadata().unwrap().mode(), S_IFREG | 0o640);
        file.write_all(b"old").unwrap();
        fs::remove_file("a").unwrap();
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        assert_eq!(fs::read_to_string(path).unwrap(), "old");
        assert_eq!(call!(SYS_pread64, file.as_raw_fd(), 1, 1, 0), Err(EFAULT));
    });
}

#[test]
fn a_tree_is_copied_synced_listed_and_removed() {
    on_all_three(|| {
        fs::create_dir_all("a/b/c").unwrap();
        fs::write("a/b/c/f", [7; 20_000]).unwrap();
        assert_eq!(fs::copy("a/b/c/f", "a/g").unwrap(), 20_000);
        let mut log = OpenOptions::new().append(true).open("a/g").unwrap();
        std::io::copy(&mut File::open("a/b/c/f").unwrap(), &mut log).unwrap();
        log.sync_data().unwrap();
        File::open("a").unwrap().sync_all().unwrap();
        let listed = fs::read_dir("a")
            .unwrap()
            .map(|entry| entry.unwrap().metadata().unwrap());
        let sizes: Vec<_> = listed
            .filter(fs::Metadata::is_file)
            .map(|facts| facts.len())
            .collect();
        assert_eq!(sizes, [40_000]);
        assert_eq!(error(File::open("a/g").unwrap().set_len(0)), EINVAL);
        assert_eq!(error(log.seek(SeekFrom::Current(-50_000))), EINVAL);
        assert_eq!(error(log.read(&mut [0])), EBADF);
        fs::remove_dir_all("a").unwrap();
        assert!(!fs::exists("a").unwrap());
    });
}

#[test]
fn a_directory_lists_each_name_once_while_they_are_removed() {
    on_all_three(|| {
        let mut names: Vec<String> = (0..1_200)
            .map(|number| format!("a-rather-long-name-{number}"))
            .collect();
        names
            .iter()
            .for_each(|name| drop(File::create(name).unwrap()));
        let remove = |entry: std::io::Result<fs::DirEntry>| {
            let entry = entry.unwrap();
            assert!(entry.file_type().unwrap().is_file());
            fs::remove_file(entry.path()).unwrap();
            entry.file_name().into_string().unwrap()
        };
        let mut listed: Vec<String> = fs::read_dir(".").unwrap().map(remove).collect();
        names.sort();
        listed.sort();
        assert_eq!(listed, names);
    });
}

#[test]
fn modes_and_times_are_kept() {
    on_all_three(|| {
        let file = open("a");
        assert_eq!(call!(SYS_access, c"a", X_OK), Err(EACCES));
        file.set_permissions(fs::Permissions::from_mode(0o700))
            .unwrap();
        assert_eq!(call!(SYS_access, c"a", R_OK | W_OK | X_OK), Ok(0));
        let time = SystemTime::UNIX_EPOCH + Duration::new(1_000, 5);
        file.set_modified(time).unwrap();
        let mut status: stat = unsafe { std::mem::zeroed() };
        call!(SYS_stat, c"a", &mut status).unwrap();
        assert_eq!(
            (status.st_mtime, status.st_mtime_nsec, status.st_mode),
            (1_000, 5, S_IFREG | 0o700)
        );
        assert_eq!(
            (status.st_dev, status.st_uid),
            (file.metadata().unwrap().dev(), unsafe { getuid() })
        );
        (&file).write_all(b"x").unwrap();
        assert!(file.metadata().unwrap().modified().unwrap() > time);
    });
}

#[test]
fn a_shared_mapping_and_the_file_see_each_others_writes() {
    on_both_kernels(|| {
        let file = open("a");
        file.set_len(8_192).unwrap();
        let map = |flags| unsafe {
            &*(call!(
                SYS_mmap,
                0,
                8_192,
                PROT_READ | PROT_WRITE,
                flags,
                file.as_raw_fd(),
                0
            )
            .unwrap() as *const [std::cell::Cell<u8>; 8_192])
        };
        let (shared, private) = (map(MAP_SHARED), map(MAP_PRIVATE));
        file.write_all_at(b"w", 5_000).unwrap();
        shared[1].set(b's');
        private[2].set(b'p');
        assert_eq!(wait_for(fork(|| shared[3].replace(b'c').into())), 0);
        assert_eq!(call!(SYS_msync, shared, 8_192, MS_SYNC), Ok(0));
        assert_eq!(
            (shared[5_000].get(), &fs::read("a").unwrap()[..4]),
            (b'w', &b"\0s\0c"[..])
        );
        let reader = File::open("a").unwrap();
        assert_eq!(
            call!(
                SYS_mmap,
                0,
                1,
                PROT_WRITE,
                MAP_SHARED,
                reader.as_raw_fd(),
                0
            ),
            Err(EACCES)
        );
    });
}

#[test]
fn system_v_memory_is_shared_with_a_child() {
    on_both_kernels(|| {
        let id = call!(SYS_shmget, IPC_PRIVATE, 100, IPC_CREAT | 0o600).unwrap();
        let address = call!(SYS_shmat, id, 0, 0).unwrap();
        let mut status: shmid_ds = unsafe { std::mem::zeroed() };
        call!(SYS_shmctl, id, IPC_STAT, &mut status).unwrap();
        call!(SYS_shmctl, id, IPC_RMID).unwrap();
        assert_eq!((status.shm_segsz, status.shm_nattch), (100, 1));
        assert_eq!(
            wait_for(fork(|| unsafe { (address as *mut i32).replace(7) })),
            0
        );
        assert_eq!(unsafe { (address as *const i32).read_volatile() }, 7);
        assert_eq!(call!(SYS_shmdt, address), Ok(0));
    });
}

#[test]
fn a_whole_file_lock_lasts_until_its_last_descriptor_closes() {
    on_all_three(|| {
        let (first, second) = (open("a"), open("a"));
        first.lock().unwrap();
        let copy = first.try_clone().unwrap();
        drop(first);
        assert!(second.try_lock_shared().is_err());
        let waiter = std::thread::spawn(move || second.lock().unwrap());
        std::thread::sleep(Duration::from_millis(5));
        assert!(!waiter.is_finished());
        drop(copy);
        waiter.join().unwrap();
    });
}

#[test]
fn a_range_lock_holds_against_other_processes_until_any_descriptor_closes() {
    on_both_kernels(|| {
        let file = open("a");
        let lock = |command, kind: i32, l_start, l_len| {
            let mut request = flock {
                l_type: kind as i16,
                l_whence: 0,
                l_start,
                l_len,
                l_pid: 0,
            };
            call!(SYS_fcntl, file.as_raw_fd(), command, &mut request)
                .map(|_| (request.l_start, request.l_len, request.l_pid))
        };
        lock(F_SETLK, F_WRLCK, 0, 30).unwrap();
        lock(F_SETLK, F_UNLCK, 10, 10).unwrap();
        let parent = std::process::id() as i32;
        let child = fork(|| {
            assert!(lock(F_SETLK, F_WRLCK, 10, 10).is_ok());
            assert_eq!(lock(F_SETLK, F_RDLCK, 9, 1), Err(EAGAIN));
            assert_eq!(lock(F_GETLK, F_RDLCK, 15, 0), Ok((20, 10, parent)));
            0
        });
        assert_eq!(wait_for(child), 0);
        drop(open("a"));
        assert_eq!(
            wait_for(fork(|| lock(F_SETLK, F_WRLCK, 0, 0).is_err().into())),
            0
        );
    });
}
