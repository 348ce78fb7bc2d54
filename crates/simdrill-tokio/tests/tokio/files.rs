//! Stock files in a sealed node. Those of `simdrill-programs` hold its calls to the real kernel's.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use simdrill::{FailureKind, Fault, Recording, Trigger, ms, secs};
use simdrill_tokio::{TokioNodes, sweep};
use tokio::io::AsyncWriteExt;

use crate::fixture::{OnDrop, alone, assert_fails};

const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

#[test]
fn each_node_has_a_disk_of_its_own_on_which_calls_take_time() {
    sweep(0..3, |sim| {
        for name in ["a", "b"] {
            sim.tokio_client(name, async move |node| {
                assert_eq!(std::env::current_dir().unwrap(), Path::new("/node"));
                tokio::fs::create_dir("data").await.unwrap();
                let mut file = tokio::fs::File::create_new("data/f").await.unwrap();
                file.write_all(name.as_bytes()).await.unwrap();
                file.sync_all().await.unwrap();
                assert!(node.now().as_micros() >= 500);
                assert_eq!(fs::read_to_string("/node/data/f").unwrap(), name);
            });
        }
        let report = sim.run();
        assert!(!Path::new("data").exists());
        report
    });
}

#[test]
fn the_machines_files_can_be_read_and_never_changed() {
    sweep(0..1, |sim| {
        sim.set_recording(Recording::Recent);
        let real = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (folder, old, new) = (
            real.path().to_owned(),
            real.path().join("old"),
            real.path().join("new"),
        );
        fs::write(&old, "old").unwrap();
        let before = format!("{:?}", old.metadata().unwrap().modified());
        let kept = old.clone();
        let report = alone(sim, async move |_| {
            assert_eq!(fs::read(&old).unwrap(), b"old");
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
            assert!(fs::read_to_string(MANIFEST).unwrap().contains("[package]"));
            fs::copy(&old, "copy").unwrap();
            symlink(&old, "link").unwrap();
            assert_eq!(
                fs::canonicalize("link").unwrap(),
                old.canonicalize().unwrap()
            );
            let (opened, mode) = (File::open(&old).unwrap(), fs::Permissions::from_mode(0o400));
            let attempts = [
                fs::write(&old, "new"),
                fs::write(&new, "new"),
                fs::write("link", "new"),
                fs::remove_file(&old),
                fs::remove_dir_all(&folder),
                fs::create_dir(&new),
                fs::rename("copy", &new),
                fs::rename(&old, &new),
                fs::hard_link(&old, &new),
                symlink("copy", &new),
                fs::set_permissions(&old, mode.clone()),
                opened.set_permissions(mode),
                opened.set_modified(std::time::UNIX_EPOCH),
                std::env::set_current_dir(&folder).and_then(|()| fs::write("new", "new")),
            ];
            for (position, attempt) in attempts.into_iter().enumerate() {
                let kind = attempt.unwrap_err().kind();
                assert_eq!(kind, ErrorKind::ReadOnlyFilesystem, "attempt {position}");
            }
        })?;
        assert!(
            report
                .timeline()
                .to_string()
                .contains("old: the machine's files are read-only")
        );
        assert_eq!(fs::read_dir(real.path()).unwrap().count(), 1);
        assert_eq!(format!("{:?}", kept.metadata().unwrap().modified()), before);
        Ok(report)
    });
}

/// tempfile renames through rustix, which makes its system calls itself.
#[cfg(target_arch = "x86_64")]
#[test]
fn a_direct_system_call_goes_to_the_nodes_disk_too() {
    sweep(0..2, |sim| {
        alone(sim, async |_| {
            let mut file = tempfile::NamedTempFile::new_in(".").unwrap();
            file.write_all(b"kept").unwrap();
            file.persist_noclobber("state").unwrap();
            assert_eq!(fs::read("state").unwrap(), b"kept");
            assert_eq!(fs::read_dir(".").unwrap().count(), 1);
            tempfile::tempfile_in("/tmp")
                .unwrap()
                .write_all(b"x")
                .unwrap();
        })
    });
}

#[test]
#[allow(unsafe_code)]
fn a_stream_of_the_c_library_that_would_write_fails_the_run() {
    assert_fails(FailureKind::Misuse, &["client", "fopen"], |sim| {
        let path = CString::new(concat!(env!("CARGO_TARGET_TMPDIR"), "/stream")).unwrap();
        alone(sim, async move |_| {
            // SAFETY: both are strings.
            assert!(unsafe { libc::fopen(path.as_ptr(), c"w".as_ptr()) }.is_null())
        })
    });
}

#[test]
#[allow(unsafe_code)]
fn a_node_has_no_io_uring() {
    sweep(0..1, |sim| {
        alone(sim, async |_| {
            // SAFETY: the call takes a count and the address of 120 bytes.
            let ring = unsafe { libc::syscall(libc::SYS_io_uring_setup, 4, &mut [0_u64; 15]) };
            let error = std::io::Error::last_os_error().raw_os_error();
            assert_eq!((ring, error), (-1, Some(libc::ENOSYS)));
        })
    });
}

#[test]
fn destructors_reach_the_machines_files_only_in_a_native_node() {
    sweep(0..1, |sim| {
        let real = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let folder = real.path().to_owned();
        let main = async move |node: simdrill::Node| {
            let path = folder.join(node.name());
            let _guard = OnDrop(move || drop(fs::write(&path, "")));
            std::future::pending().await
        };
        sim.node("native", main.clone());
        sim.tokio_node("tokio", main);
        sim.run_for(ms(1))?;
        sim.crash("native");
        sim.crash("tokio");
        sim.run_for(ms(1))?;
        let written = ["native", "tokio"].map(|name| real.path().join(name).exists());
        assert_eq!(written, [true, false]);
        sim.finish()
    });
}

#[test]
fn the_random_device_follows_the_seed() {
    sweep(0..2, |sim| {
        alone(sim, async |_| {
            let mut bytes = [0; 16];
            File::open("/dev/urandom")
                .unwrap()
                .read_exact(&mut bytes)
                .unwrap();
            assert_ne!(bytes, [0; 16]);
            // What is written enters the digest, which the sweep compares between two processes.
            fs::write("drawn", bytes).unwrap();
            fs::write("/dev/null", bytes).unwrap();
        })
    });
}

#[test]
fn a_kill_keeps_what_was_written_ends_locks_and_lets_no_destructor_tidy_up() {
    sweep(0..3, |sim| {
        sim.set_recording(Recording::Recent);
        sim.tokio_node("server", async |node| {
            let mut file = File::options()
                .append(true)
                .create(true)
                .open("log")
                .unwrap();
            file.try_lock().unwrap();
            let _tidy = OnDrop(|| drop(fs::remove_file("log")));
            assert_eq!(
                file.metadata().unwrap().len(),
                u64::from(node.incarnation())
            );
            file.write_all(b"x").unwrap();
            file.sync_all().unwrap();
            assert_eq!(node.incarnation(), 1, "the first is never told of its sync");
            std::future::pending().await
        });
        sim.inject(Fault::kill("server").after(Trigger::Sync).lasting(ms(1)));
        sim.run_for(secs(1))?;
        let report = sim.finish()?;
        assert_eq!(
            report
                .timeline()
                .to_string()
                .matches("disk: sync log")
                .count(),
            2
        );
        Ok(report)
    });
}

#[test]
fn reads_may_still_see_what_a_failed_sync_gave_up_until_a_crash() {
    let sweep = simdrill::Sweep::new(0..20)
        .expect("read back and then lost")
        .expect("gone at once");
    simdrill_tokio::Seal::new().assert(&sweep, |sim| {
        sim.tokio_node("server", async |node| {
            if node.incarnation() > 0 {
                if fs::exists("seen").unwrap() && fs::read("log").unwrap() == [0] {
                    node.sometimes("read back and then lost");
                }
                return;
            }
            fs::write("log", "x").unwrap();
            let file = File::open("log").unwrap();
            node.sleep_until(secs(1)).await;
            assert_eq!(file.sync_all().unwrap_err().raw_os_error(), Some(libc::EIO));
            node.sleep_until(secs(2)).await;
            file.sync_all().unwrap();
            match &fs::read("log").unwrap()[..] {
                b"x" => fs::write("seen", "").unwrap(),
                _ => node.sometimes("gone at once"),
            }
            File::open(".").unwrap().sync_all().unwrap();
        });
        sim.inject(Fault::disk_errors("server", 1.0).at(secs(1)).lasting(ms(9)));
        sim.inject(Fault::crash("server").at(secs(3)).lasting(ms(1)));
        sim.run_for(secs(4))?;
        sim.finish()
    });
}
