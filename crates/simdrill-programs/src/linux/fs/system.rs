//! The tree with what only programs need: listings of the machine, shares and real copies.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use nix::errno::Errno;
use simdrill_host::files::{Inode, Kind, Listed, Source, Tree, layout};

use super::machine;
use super::mirror::{self, MemoryFile};

pub(crate) struct FileSystem {
    pub(crate) tree: Rc<Tree>,
    /// The real path of each share, and its path here.
    pub(super) shares: RefCell<Vec<(PathBuf, PathBuf)>>,
    mirrored: RefCell<BTreeMap<u64, Weak<Inode>>>,
}

impl Deref for FileSystem {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        &self.tree
    }
}

impl FileSystem {
    pub(super) fn bare() -> Self {
        Self {
            tree: Rc::new(Tree::new(machine::look_up)),
            shares: RefCell::default(),
            mirrored: RefCell::default(),
        }
    }

    /// In order of name.
    pub(crate) fn list(&self, parent: &Inode) -> Result<Vec<Listed>, Errno> {
        let directory = parent.directory()?;
        let mut all = BTreeMap::new();
        if let Source::Machine(real) = &directory.source {
            for (name, format) in machine::list(real) {
                let number = layout::number(&parent.path_of(&name));
                all.insert(
                    name.clone(),
                    Listed {
                        name,
                        number,
                        format,
                    },
                );
            }
        }
        all.extend((directory.list().into_iter()).map(|entry| (entry.name.clone(), entry)));
        Ok(all.into_values().collect())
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
                let mut content = content.borrow_mut();
                if content.mirror().is_none() {
                    content.set_mirror(Box::new(MemoryFile::new(inode.number)?))?;
                }
                content.is_mapped_writable |= for_writing;
                let mirror = content
                    .mirror()
                    .and_then(<dyn Any>::downcast_ref::<MemoryFile>);
                mirror.expect("it has been made").0.try_clone()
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
        let (_, rest) = mapping_name.split_once(mirror::PREFIX)?;
        let number = rest.split(' ').next()?.parse().ok()?;
        self.mirrored.borrow().get(&number)?.upgrade()
    }
}
