//! What a node's tree holds before its first boot.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use nix::errno::Errno;

use super::content::Content;
use super::inode::{Device, Directory, Inode, Kind, Source, Volume};
use super::machine;
use super::tree::FileSystem;
use crate::linux::facts::{CPU_COUNT, USER_ID};
use crate::paths::{DISK, HISTORY};

const DEVICES: [(&str, Device); 5] = [
    ("/dev/null", Device::Null),
    ("/dev/zero", Device::Zero),
    ("/dev/random", Device::Random),
    ("/dev/urandom", Device::Random),
    (HISTORY, Device::History),
];
const LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/etc/localtime", "/usr/share/zoneinfo/Etc/UTC"),
];

impl FileSystem {
    pub(crate) fn new(host_name: &str) -> Self {
        let mut tree = Self::over(directory(b"/", Volume::System, Source::Machine("/".into())));
        let mount = |path: &str, volume, source| {
            let top = directory(path.as_bytes(), volume, source);
            tree.put_fixed(path, &top);
            top
        };
        for path in ["/dev", "/sys"] {
            mount(path, Volume::System, Source::Nowhere);
        }
        mount(
            "/proc",
            Volume::System,
            Source::Processes("/proc".to_owned()),
        );
        let disks =
            [DISK, "/tmp", "/var/tmp"].map(|path| mount(path, Volume::Disk, Source::Nowhere));
        let memories =
            ["/dev/shm", "/run"].map(|path| mount(path, Volume::Memory, Source::Nowhere));
        disks[0].permissions.set(0o700);
        for public in [&disks[1], &disks[2], &memories[0]] {
            public.permissions.set(0o1777);
        }
        (tree.disks, tree.memories) = (disks.into(), memories.into());

        for (path, device) in DEVICES {
            tree.put_fixed(path, &fixed(path.as_bytes(), Kind::Device(device), 0o666));
        }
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
            &format!("{:032x}\n", machine::number(host_name.as_bytes())),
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

    /// Adds a durable file. It is read-only unless its directory is on the disk.
    pub(crate) fn put_file(&self, path: &[u8], bytes: &[u8]) -> Result<(), Errno> {
        // A script that is given as text must be able to run.
        let permissions = if bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF") {
            0o755
        } else {
            0o644
        };
        self.put(path, |volume| {
            let content = Content::new(volume == Volume::Disk, bytes);
            let inode = self.create(volume, Kind::File(content.into()), permissions, 0);
            inode.links.set(1);
            inode
        })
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
        for top in ["/tmp", "/var/tmp", "/run", "/dev/shm"].map(Path::new) {
            if let Some(first) = path
                .strip_prefix(top)
                .ok()
                .and_then(|rest| rest.iter().next())
            {
                let part = top.join(first);
                self.share(&part, part.as_os_str().as_bytes())?;
            }
        }
        Ok(())
    }

    fn put_fixed(&self, path: &str, inode: &Rc<Inode>) {
        // Only a machine with no such directory as /var fails this, and it has nothing to hide there.
        let _ = self.put(path.as_bytes(), |_| inode.clone());
    }

    /// Makes the directories on the way. A relative path starts on the disk.
    fn put(&self, path: &[u8], make: impl FnOnce(Volume) -> Rc<Inode>) -> Result<(), Errno> {
        let path = Path::new(DISK).join(OsStr::from_bytes(path));
        let mut names: Vec<&[u8]> = path.iter().skip(1).map(OsStr::as_bytes).collect();
        if names.contains(&&b".."[..]) {
            return Err(Errno::EINVAL);
        }
        let last = names.pop().ok_or(Errno::EISDIR)?;
        let add = |parent: &Rc<Inode>, name: &[u8], child: Rc<Inode>| {
            parent
                .directory()?
                .durable
                .borrow_mut()
                .insert(name.to_vec(), child.clone());
            parent.attach(name, &child);
            Ok(child)
        };
        let mut parent = self.root.clone();
        for name in names {
            parent = match self.child(&parent, name) {
                Err(Errno::ENOENT) => add(
                    &parent,
                    name,
                    directory(&parent.path_of(name), parent.volume, Source::Nowhere),
                ),
                found => found,
            }?;
        }
        add(&parent, last, make(parent.volume)).map(drop)
    }
}

pub(crate) fn directory(path: &[u8], volume: Volume, source: Source) -> Rc<Inode> {
    let kind = Kind::Directory(Directory {
        source,
        ..Directory::default()
    });
    Inode::new(machine::number(path), volume, kind, 0o755, 0)
}

pub(crate) fn text_file(path: &[u8], text: &[u8]) -> Rc<Inode> {
    fixed(path, Kind::File(Content::new(false, text).into()), 0o444)
}

pub(crate) fn link(path: &[u8], text: Vec<u8>, target: Option<Rc<Inode>>) -> Rc<Inode> {
    fixed(path, Kind::Link { text, target }, 0o777)
}

fn fixed(path: &[u8], kind: Kind, permissions: u32) -> Rc<Inode> {
    Inode::new(machine::number(path), Volume::System, kind, permissions, 0)
}
