//! Opening files, and making, renaming and removing their names.

use std::rc::Rc;

use libc::{O_ACCMODE, O_CREAT, O_EXCL, O_NOFOLLOW, O_PATH, O_RDONLY, O_TRUNC};
use nix::errno::Errno;

use super::caller::Caller;
use crate::files::content::Content;
use crate::files::inode::{Directory, Inode, Kind, Volume};
use crate::files::journal::Entry;
use crate::files::resolve::Found;
use crate::files::tree::shown;

impl Caller<'_> {
    /// Whether `open` with these flags follows a link at the end of its path.
    pub fn open_follows(flags: i32) -> bool {
        flags & O_NOFOLLOW == 0 && flags & (O_CREAT | O_EXCL) != O_CREAT | O_EXCL
    }

    /// Creates or empties the file as the flags say, and checks that it can be opened so.
    pub fn open(&self, found: Found, flags: i32, mode: u32) -> Result<Rc<Inode>, Errno> {
        let (has, name) = (|flag| flags & flag == flag, found.entry.path());
        let inode = match found.inode {
            _ if has(libc::O_TMPFILE) => return Err(Errno::EOPNOTSUPP),
            Some(_) if has(O_CREAT | O_EXCL) => return Err(Errno::EEXIST),
            None if has(O_CREAT) => self.make_file(found, mode)?,
            _ => found.existing()?,
        };
        if has(libc::O_DIRECTORY) {
            inode.directory()?;
        }
        let writes = flags & O_ACCMODE != O_RDONLY;
        match inode.kind {
            _ if has(O_PATH) => {}
            Kind::Link { .. } => return Err(Errno::ELOOP),
            Kind::Socket(_) | Kind::Anonymous => return Err(Errno::ENXIO),
            Kind::Directory(_) if writes || has(O_CREAT) => return Err(Errno::EISDIR),
            Kind::File(_) | Kind::MachineFile { .. } if writes => {
                self.check_changeable(&inode, &name)?;
                if has(O_TRUNC) && inode.length() > 0 {
                    self.resize(&inode, &name, 0)?;
                }
            }
            _ => {}
        }
        Ok(inode)
    }

    pub fn make_file(&self, found: Found, mode: u32) -> Result<Rc<Inode>, Errno> {
        let content = Content::new(found.entry.directory.volume == Volume::Disk, b"");
        self.create(found, Kind::File(content.into()), mode)
    }

    pub fn make_directory(&self, found: Found, mode: u32) -> Result<(), Errno> {
        let kind = Kind::Directory(Directory::default());
        self.create(found, kind, mode).map(drop)
    }

    pub fn make_symlink(&self, text: Vec<u8>, found: Found) -> Result<(), Errno> {
        let link = self.create(found, Kind::Link { text, target: None }, 0)?;
        link.permissions.set(0o777);
        Ok(())
    }

    pub fn make_link(&self, inode: Rc<Inode>, found: Found) -> Result<(), Errno> {
        let Found { entry, inode: None } = found else {
            return Err(Errno::EEXIST);
        };
        if inode.is_directory() {
            return Err(Errno::EPERM);
        }
        if inode.volume != entry.directory.volume {
            return Err(Errno::EXDEV);
        }
        self.change_names(None, Some((entry, inode)))
    }

    /// Makes an inode under a name that is free.
    pub fn create(&self, found: Found, kind: Kind, mode: u32) -> Result<Rc<Inode>, Errno> {
        let Found { entry, inode: None } = found else {
            return Err(Errno::EEXIST);
        };
        let volume = entry.directory.volume;
        let inode = self.tree.create(volume, kind, mode & !self.umask, self.now);
        self.change_names(None, Some((entry, inode.clone())))?;
        Ok(inode)
    }

    /// `flags` are those of `unlinkat`.
    pub fn remove(&self, found: Found, flags: i32) -> Result<(), Errno> {
        let inode = found.existing()?;
        check_replaceable(&inode, flags & libc::AT_REMOVEDIR != 0)?;
        check_movable(&found.entry, &inode)?;
        self.change_names(Some(found.entry), None)
    }

    /// `flags` are those of `renameat2`, of which only `RENAME_NOREPLACE` is known.
    pub fn rename(&self, from: Found, to: Found, flags: u32) -> Result<(), Errno> {
        if flags & !libc::RENAME_NOREPLACE != 0 {
            return Err(Errno::EINVAL);
        }
        let inode = from.existing()?;
        if from.entry.directory.volume != to.entry.directory.volume {
            return Err(Errno::EXDEV);
        }
        check_movable(&from.entry, &inode)?;
        match &to.inode {
            Some(_) if flags != 0 => return Err(Errno::EEXIST),
            Some(replaced) if Rc::ptr_eq(replaced, &inode) => return Ok(()),
            Some(replaced) => check_movable(&to.entry, replaced)
                .and(check_replaceable(replaced, inode.is_directory()))?,
            None => {}
        }
        let mut above = std::iter::successors(Some(to.entry.directory.clone()), |directory| {
            directory.parent()
        });
        if above.any(|directory| Rc::ptr_eq(&directory, &inode)) {
            return Err(Errno::EINVAL);
        }
        self.change_names(Some(from.entry), Some((to.entry, inode)))
    }

    fn change_names(
        &self,
        removed: Option<Entry>,
        added: Option<(Entry, Rc<Inode>)>,
    ) -> Result<(), Errno> {
        let new = added.as_ref().map(|(entry, _)| entry);
        let entry = new.or(removed.as_ref()).expect("a change has a name");
        self.check_changeable(&entry.directory, &entry.path())?;
        if entry.directory.links.get() == 0 {
            return Err(Errno::ENOENT);
        }
        let text =
            || match [removed.as_ref(), new].map(|entry| entry.map(|entry| shown(&entry.path()))) {
                [Some(from), Some(to)] => format!("rename {from} to {to}"),
                [Some(name), None] => format!("remove {name}"),
                [None, name] => format!("create {}", name.unwrap_or_default()),
            };
        self.access(&entry.directory, false, text)?;
        self.tree.change_names(removed, added, self.now);
        Ok(())
    }
}

fn check_replaceable(inode: &Inode, by_directory: bool) -> Result<(), Errno> {
    match (inode.directory(), by_directory) {
        (Ok(_), false) => Err(Errno::EISDIR),
        (Err(errno), true) => Err(errno),
        (Ok(directory), true) if !directory.entries.borrow().is_empty() => Err(Errno::ENOTEMPTY),
        _ => Ok(()),
    }
}

/// A dot is no name of its own, and what is shown from another volume stays in place.
fn check_movable(entry: &Entry, inode: &Inode) -> Result<(), Errno> {
    let is_dot = entry.name == b"." || entry.name == b"..";
    if is_dot || inode.volume != entry.directory.volume {
        Err(Errno::EBUSY)
    } else {
        Ok(())
    }
}
