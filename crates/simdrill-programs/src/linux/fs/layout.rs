//! What a program's tree holds before its first boot.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use simdrill_host::files::layout::{directory, fixed, hidden_part, link, number, text_file};
use simdrill_host::files::{Device, Kind, Source, Volume};

use super::machine;
use super::system::FileSystem;
use crate::linux::facts::{CPU_COUNT, USER_ID};
use crate::paths::{DISK, HISTORY};

const LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/etc/localtime", "/usr/share/zoneinfo/Etc/UTC"),
];

impl FileSystem {
    pub(crate) fn new(host_name: &str) -> Self {
        let tree = Self::bare();
        let processes = Source::Processes("/proc".to_owned());
        for (path, source) in [("/sys", Source::Nowhere), ("/proc", processes)] {
            tree.put_fixed(path, &directory(path.as_bytes(), Volume::System, source));
        }
        let history = Kind::Device(Device::History);
        tree.put_fixed(HISTORY, &fixed(HISTORY.as_bytes(), history, 0o666));
        for (path, text) in LINKS {
            tree.put_fixed(path, &link(path.as_bytes(), text.into(), None));
        }
        let cpus = format!("0-{}\n", CPU_COUNT - 1);
        for name in ["online", "possible", "present"] {
            tree.put_text(&format!("/sys/devices/system/cpu/{name}"), &cpus);
        }
        tree.put_text(
            "/sys/kernel/mm/transparent_hugepage/enabled",
            "always madvise [never]\n",
        );
        tree.put_text("/etc/hostname", &format!("{host_name}\n"));
        tree.put_text("/etc/timezone", "Etc/UTC\n");
        tree.put_text(
            "/etc/machine-id",
            &format!("{:032x}\n", number(host_name.as_bytes())),
        );
        tree.put_text(
            "/etc/nsswitch.conf",
            "passwd: files\ngroup: files\nhosts: files\nservices: files\nprotocols: files\n",
        );
        tree.put_text("/etc/host.conf", "multi on\n");
        tree.put_text(
            "/etc/resolv.conf",
            "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n",
        );
        tree.put_text(
            "/etc/passwd",
            &format!("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\nsimdrill:x:{USER_ID}:{USER_ID}::{DISK}:/bin/sh\n"),
        );
        tree.put_text(
            "/etc/group",
            &format!("root:x:0:\nnogroup:x:65534:\nsimdrill:x:{USER_ID}:\n"),
        );
        tree
    }

    /// Nodes may be added after this one, so their names come in at each start.
    pub(crate) fn put_hosts(&self, text: &str) {
        self.put_text("/etc/hosts", text);
    }

    fn put_text(&self, path: &str, text: &str) {
        self.put_fixed(path, &text_file(path.as_bytes(), text.as_bytes()));
    }

    /// Shows the machine's file or directory `real`, read-only, at `path`.
    pub(crate) fn share(&self, real: &Path, path: &[u8]) -> std::io::Result<()> {
        let real = real.canonicalize()?;
        let metadata = real.metadata()?;
        self.shares
            .borrow_mut()
            .push((real.clone(), Path::new(DISK).join(OsStr::from_bytes(path))));
        let inode = machine::inode(path, real, &metadata).ok_or(Errno::ENODEV)?;
        Ok(self.put(path, |_| inode)?)
    }

    /// Shows the part of the machine's /tmp that holds `path`, which the node's own /tmp would hide.
    pub(crate) fn reveal(&self, path: &Path) -> std::io::Result<()> {
        hidden_part(path).map_or(Ok(()), |part| {
            self.share(&part, part.as_os_str().as_bytes())
        })
    }
}
