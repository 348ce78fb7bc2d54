//! The tree as a whole: finding and listing names, and making inodes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use nix::errno::Errno;

use super::inode::{Inode, Kind, Name, Source, Volume};
use super::journal::Journal;
use super::{content, machine};

pub(crate) struct FileSystem {
    pub(crate) root: Rc<Inode>,
    /// The directories at which the disk appears. The first is where a program starts.
    pub(crate) disks: Vec<Rc<Inode>>,
    pub(super) memories: Vec<Rc<Inode>>,
    pub(super) journal: RefCell<Journal>,
    /// The real path of each share, and its path here.
    pub(super) shares: RefCell<Vec<(PathBuf, PathBuf)>>,
    last_number: Cell<u64>,
    mirrored: RefCell<BTreeMap<u64, Weak<Inode>>>,
}

/// One line of a directory's listing.
pub(crate) struct Listed {
    pub(crate) name: Name,
    pub(crate) number: u64,
    pub(crate) format: u32,
}

impl FileSystem {
    pub(super) fn over(root: Rc<Inode>) -> Self {
        Self {
            root,
            disks: Vec::new(),
            memories: Vec::new(),
            journal: RefCell::default(),
            shares: RefCell::default(),
            last_number: Cell::new(1),
            mirrored: RefCell::default(),
        }
    }

    /// A number that nothing else on this node has had.
    pub(crate) fn next_number(&self) -> u64 {
        self.last_number.update(|last| last + 1);
        self.last_number.get()
    }

    /// An inode with no name yet.
    pub(crate) fn create(
        &self,
        volume: Volume,
        kind: Kind,
        permissions: u32,
        now: u64,
    ) -> Rc<Inode> {
        let inode = Inode::new(self.next_number(), volume, kind, permissions, now);
        inode.links.set(0);
        inode
    }

    pub(crate) fn child(&self, parent: &Rc<Inode>, name: &[u8]) -> Result<Rc<Inode>, Errno> {
        let directory = parent.directory()?;
        let known = directory.entries.borrow().get(name).cloned();
        let found = known.or_else(|| match &directory.source {
            Source::Machine(real) => machine::look_up(parent, real, name),
            _ => None,
        });
        found.ok_or(Errno::ENOENT)
    }

    /// In order of name.
    pub(crate) fn list(&self, parent: &Inode) -> Result<Vec<Listed>, Errno> {
        let directory = parent.directory()?;
        let mut all = BTreeMap::new();
        if let Source::Machine(real) = &directory.source {
            for (name, format) in machine::list(real) {
                let number = machine::number(&parent.path_of(&name));
                all.insert(name, (number, format));
            }
        }
        let entries = directory.entries.borrow();
        all.extend(
            entries
                .iter()
                .map(|(name, inode)| (name.clone(), (inode.number, inode.format()))),
        );
        Ok(all
            .into_iter()
            .map(|(name, (number, format))| Listed {
                name,
                number,
                format,
            })
            .collect())
    }

    /// A real file with the bytes of `inode`, for a program to map or run.
    pub(crate) fn real_file(&self, inode: &Rc<Inode>, for_writing: bool) -> std::io::Result<File> {
        match &inode.kind {
            Kind::MachineFile { path, .. } => File::open(path),
            Kind::File(content) => {
                let mut mirrored = self.mirrored.borrow_mut();
                if mirrored
                    .insert(inode.number, Rc::downgrade(inode))
                    .is_none()
                    && mirrored.len().is_power_of_two()
                {
                    mirrored.retain(|_, inode| inode.strong_count() > 0);
                }
                content
                    .borrow_mut()
                    .mirror(inode.number, for_writing)?
                    .try_clone()
            }
            _ => Err(Errno::ENODEV.into()),
        }
    }

    /// The path by which programs know the machine's file `real`.
    pub(crate) fn seen_at(&self, real: &Path) -> PathBuf {
        let shares = self.shares.borrow();
        let moved = shares
            .iter()
            .rev()
            .find_map(|(from, to)| Some(to.iter().chain(real.strip_prefix(from).ok()?).collect()));
        moved.unwrap_or_else(|| real.to_owned())
    }

    /// The file whose mirror has this name among a real process's mappings.
    pub(crate) fn mirrored(&self, mapping_name: &str) -> Option<Rc<Inode>> {
        let (_, rest) = mapping_name.split_once(content::MIRROR_PREFIX)?;
        let number = rest.split(' ').next()?.parse().ok()?;
        self.mirrored.borrow().get(&number)?.upgrade()
    }
}

/// A path as the timeline shows it: relative, if it is in the directory where a program starts.
pub(crate) fn shown(path: &[u8]) -> String {
    let path = String::from_utf8_lossy(path);
    let relative = path
        .strip_prefix(crate::paths::DISK)
        .and_then(|rest| rest.strip_prefix('/'));
    relative.unwrap_or(&path).to_owned()
}
