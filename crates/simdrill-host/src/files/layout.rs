//! What every node's tree holds before its first boot.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use xxhash_rust::xxh3::xxh3_64;

use super::content::Content;
use super::inode::{Device, Directory, Inode, Kind, Source, Volume};
use super::tree::{DISK, LookUp, Tree};

const DEVICES: [(&str, Device); 4] = [
    ("/dev/null", Device::Null),
    ("/dev/zero", Device::Zero),
    ("/dev/random", Device::Random),
    ("/dev/urandom", Device::Random),
];

impl Tree {
    pub fn new(machine: LookUp) -> Self {
        let mut tree = Self::over(
            directory(b"/", Volume::System, Source::Machine("/".into())),
            machine,
        );
        let mount = |path: &str, volume, source| {
            let top = directory(path.as_bytes(), volume, source);
            tree.put_fixed(path, &top);
            top
        };
        mount("/dev", Volume::System, Source::Nowhere);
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
        tree
    }

    /// Adds a durable file. It is read-only unless its directory is on the disk.
    pub fn put_file(&self, path: &[u8], bytes: &[u8]) -> Result<(), Errno> {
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

    pub fn put_fixed(&self, path: &str, inode: &Rc<Inode>) {
        // Only a machine with no such directory as /var fails this, and it has nothing to hide there.
        let _ = self.put(path.as_bytes(), |_| inode.clone());
    }

    /// Makes the directories on the way. A relative path starts on the disk.
    pub fn put(&self, path: &[u8], make: impl FnOnce(Volume) -> Rc<Inode>) -> Result<(), Errno> {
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

/// The part of the machine's files that holds `path`, if the node's own /tmp or the like would hide it.
pub fn hidden_part(path: &Path) -> Option<PathBuf> {
    let mut tops = ["/tmp", "/var/tmp", "/run", "/dev/shm"].into_iter();
    tops.find_map(|top| Some(Path::new(top).join(path.strip_prefix(top).ok()?.iter().next()?)))
}

/// The number of an inode that the node did not make. It is the same on every machine, clear of the
/// node's own numbers, and exact in JavaScript.
pub fn number(seen_at: &[u8]) -> u64 {
    xxh3_64(seen_at) >> 12 | 1 << 52
}

pub fn directory(path: &[u8], volume: Volume, source: Source) -> Rc<Inode> {
    let kind = Kind::Directory(Directory::new(source));
    Inode::new(number(path), volume, kind, 0o755, 0)
}

pub fn text_file(path: &[u8], text: &[u8]) -> Rc<Inode> {
    fixed(path, Kind::File(Content::new(false, text).into()), 0o444)
}

pub fn link(path: &[u8], text: Vec<u8>, target: Option<Rc<Inode>>) -> Rc<Inode> {
    fixed(path, Kind::Link { text, target }, 0o777)
}

pub fn fixed(path: &[u8], kind: Kind, permissions: u32) -> Rc<Inode> {
    Inode::new(number(path), Volume::System, kind, permissions, 0)
}
