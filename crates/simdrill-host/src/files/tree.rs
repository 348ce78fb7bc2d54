//! The tree as a whole: finding and listing names, and making inodes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use nix::errno::Errno;

use super::inode::{Directory, Inode, Kind, Name, Source, Volume};
use super::journal::Journal;

/// Where a process finds its disk, and starts.
pub(super) const DISK: &str = "/node";
/// The fields of a `struct linux_dirent64` before its name.
const ENTRY_HEAD_BYTES: usize = 19;

/// Gives the entry of a name in a directory, which stands for this real one of the machine's.
pub(super) type LookUp = fn(&Rc<Inode>, &Path, &[u8]) -> Option<Rc<Inode>>;

pub struct Tree {
    pub root: Rc<Inode>,
    /// The directories at which the disk appears. The first is where a process starts.
    pub disks: Vec<Rc<Inode>>,
    pub(super) memories: Vec<Rc<Inode>>,
    pub(super) journal: RefCell<Journal>,
    /// The machine's paths that the node has tried to change.
    pub(super) refused: RefCell<BTreeSet<Vec<u8>>>,
    last_number: Cell<u64>,
    machine: LookUp,
}

/// One line of a directory's listing.
pub struct Listed {
    pub name: Name,
    pub number: u64,
    pub format: u32,
}

impl Tree {
    pub(super) fn over(root: Rc<Inode>, machine: LookUp) -> Self {
        Self {
            root,
            disks: Vec::new(),
            memories: Vec::new(),
            journal: RefCell::default(),
            refused: RefCell::default(),
            last_number: Cell::new(1),
            machine,
        }
    }

    /// A number that nothing else on this node has had.
    pub fn next_number(&self) -> u64 {
        self.last_number.update(|last| last + 1);
        self.last_number.get()
    }

    /// An inode with no name yet.
    pub fn create(&self, volume: Volume, kind: Kind, permissions: u32, now: u64) -> Rc<Inode> {
        let inode = Inode::new(self.next_number(), volume, kind, permissions, now);
        inode.links.set(0);
        inode
    }

    pub fn child(&self, parent: &Rc<Inode>, name: &[u8]) -> Result<Rc<Inode>, Errno> {
        let directory = parent.directory()?;
        let known = directory.entries.borrow().get(name).cloned();
        let found = known.or_else(|| match &directory.source {
            Source::Machine(real) => (self.machine)(parent, real, name),
            _ => None,
        });
        found.ok_or(Errno::ENOENT)
    }
}

impl Directory {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            ..Self::default()
        }
    }

    /// Its own entries, in order of name.
    pub fn list(&self) -> Vec<Listed> {
        let listed = |(name, inode): (&Name, &Rc<Inode>)| Listed {
            name: name.clone(),
            number: inode.number,
            format: inode.format(),
        };
        self.entries.borrow().iter().map(listed).collect()
    }
}

impl Listed {
    /// Puts `.` and `..` before the entries of a directory.
    pub fn with_dots(directory: &Inode, entries: Vec<Listed>) -> Vec<Listed> {
        let (own, parent) = (directory.number, directory.parent());
        let dots = [(".", own), ("..", parent.map_or(own, |above| above.number))];
        let dots = dots.map(|(name, number)| Listed {
            name: name.into(),
            number,
            format: libc::S_IFDIR,
        });
        dots.into_iter().chain(entries).collect()
    }

    /// What `getdents64` gives in `size` bytes from `position` on, which then moves.
    pub fn pack(all: &[Listed], position: &Cell<u64>, size: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = Vec::new();
        for entry in all.iter().skip(position.get() as usize) {
            let length = (ENTRY_HEAD_BYTES + entry.name.len() + 1).next_multiple_of(8);
            let end = bytes.len() + length;
            if end > size {
                if bytes.is_empty() {
                    return Err(Errno::EINVAL);
                }
                break;
            }
            position.update(|position| position + 1);
            bytes.extend(
                [entry.number, position.get()]
                    .map(u64::to_ne_bytes)
                    .concat(),
            );
            bytes.extend((length as u16).to_ne_bytes());
            bytes.push((entry.format >> 12) as u8);
            bytes.extend(&entry.name);
            bytes.resize(end, 0);
        }
        Ok(bytes)
    }
}

/// A path as the timeline shows it: relative, if it is in the directory where a process starts.
pub fn shown(path: &[u8]) -> String {
    let path = String::from_utf8_lossy(path);
    let relative = path
        .strip_prefix(DISK)
        .and_then(|rest| rest.strip_prefix('/'));
    relative.unwrap_or(&path).to_owned()
}
