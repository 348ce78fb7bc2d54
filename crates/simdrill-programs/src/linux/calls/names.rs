//! Making, renaming and removing the names of files.

use std::rc::Rc;

use nix::errno::Errno;

use crate::linux::fs::{Content, Directory, Entry, Inode, Kind, Volume, shown};
use crate::linux::kernel::{Answer, Found, Halt, Kernel};
use crate::linux::objects::Channel;

impl Kernel {
    pub(super) fn make_directory(&mut self, at: i32, path: u64, mode: u32) -> Answer {
        self.create(
            self.find_at(at, path, false)?,
            Kind::Directory(Directory::default()),
            mode,
        )
        .and(Ok(0))
    }

    pub(super) fn make_node(&mut self, at: i32, path: u64, mode: u32) -> Answer {
        let found = self.find_at(at, path, false)?;
        let kind = match mode & libc::S_IFMT {
            libc::S_IFIFO => Kind::Pipe(Channel::pipe()),
            0 | libc::S_IFREG => {
                Kind::File(Content::new(found.entry.directory.volume == Volume::Disk, b"").into())
            }
            _ => return Err(Errno::EPERM.into()),
        };
        self.create(found, kind, mode).and(Ok(0))
    }

    pub(super) fn make_symlink(&mut self, text: u64, at: i32, path: u64) -> Answer {
        let kind = Kind::Link {
            text: self.read_path(text)?,
            target: None,
        };
        self.create(self.find_at(at, path, false)?, kind, 0)?
            .permissions
            .set(0o777);
        Ok(0)
    }

    pub(super) fn make_link(
        &mut self,
        old_at: i32,
        old: u64,
        at: i32,
        new: u64,
        flags: i32,
    ) -> Answer {
        let inode = self
            .find_at(old_at, old, flags & libc::AT_SYMLINK_FOLLOW != 0)?
            .existing()?;
        let Found { entry, inode: None } = self.find_at(at, new, false)? else {
            return Err(Errno::EEXIST.into());
        };
        if inode.is_directory() {
            return Err(Errno::EPERM.into());
        }
        if inode.volume != entry.directory.volume {
            return Err(Errno::EXDEV.into());
        }
        self.change_names(None, Some((entry, inode))).and(Ok(0))
    }

    pub(super) fn remove(&mut self, at: i32, path: u64, flags: i32) -> Answer {
        let found = self.find_at(at, path, false)?;
        let inode = found.existing()?;
        check_replaceable(&inode, flags & libc::AT_REMOVEDIR != 0)?;
        check_movable(&found.entry, &inode)?;
        self.change_names(Some(found.entry), None).and(Ok(0))
    }

    pub(super) fn rename(
        &mut self,
        old_at: i32,
        old: u64,
        at: i32,
        new: u64,
        flags: u32,
    ) -> Answer {
        if flags & !libc::RENAME_NOREPLACE != 0 {
            return Err(self.unsupported("an exchange of two names", Errno::EINVAL));
        }
        let (from, to) = (
            self.find_at(old_at, old, false)?,
            self.find_at(at, new, false)?,
        );
        let inode = from.existing()?;
        if from.entry.directory.volume != to.entry.directory.volume {
            return Err(Errno::EXDEV.into());
        }
        check_movable(&from.entry, &inode)?;
        match &to.inode {
            Some(_) if flags != 0 => return Err(Errno::EEXIST.into()),
            Some(replaced) if Rc::ptr_eq(replaced, &inode) => return Ok(0),
            Some(replaced) => check_movable(&to.entry, replaced)
                .and(check_replaceable(replaced, inode.is_directory()))?,
            None => {}
        }
        let mut above = std::iter::successors(Some(to.entry.directory.clone()), |directory| {
            directory.parent()
        });
        if above.any(|directory| Rc::ptr_eq(&directory, &inode)) {
            return Err(Errno::EINVAL.into());
        }
        self.change_names(Some(from.entry), Some((to.entry, inode)))
            .and(Ok(0))
    }

    pub(super) fn read_link(&mut self, at: i32, path: u64, place: u64, size: u64) -> Answer {
        let inode = self.inode_at(at, path, libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH)?;
        let Kind::Link { text, .. } = &inode.kind else {
            return Err(Errno::EINVAL.into());
        };
        let text = &text[..text.len().min(size as usize)];
        self.memory().write_many(place, text)?;
        Ok(text.len() as u64)
    }

    /// Makes an inode under a name that is free.
    pub(super) fn create(
        &mut self,
        found: Found,
        kind: Kind,
        mode: u32,
    ) -> Result<Rc<Inode>, Halt> {
        let Found { entry, inode: None } = found else {
            return Err(Errno::EEXIST.into());
        };
        let permissions = mode & !self.process().heritage.umask;
        let inode = self
            .fs()
            .create(entry.directory.volume, kind, permissions, self.wall_now());
        self.change_names(None, Some((entry, inode.clone())))?;
        Ok(inode)
    }

    pub(super) fn read_only(&mut self, path: &[u8]) -> Halt {
        let path = String::from_utf8_lossy(path);
        self.say_once(format!(
            "cannot change {path}: the machine's files are read-only"
        ));
        Errno::EROFS.into()
    }

    fn change_names(
        &mut self,
        removed: Option<Entry>,
        added: Option<(Entry, Rc<Inode>)>,
    ) -> Result<(), Halt> {
        let new = added.as_ref().map(|(entry, _)| entry);
        let entry = new.or(removed.as_ref()).expect("a change has a name");
        if entry.directory.volume == Volume::System {
            return Err(self.read_only(&entry.path()));
        }
        if entry.directory.links.get() == 0 {
            return Err(Errno::ENOENT.into());
        }
        let text =
            || match [removed.as_ref(), new].map(|entry| entry.map(|entry| shown(&entry.path()))) {
                [Some(from), Some(to)] => format!("rename {from} to {to}"),
                [Some(name), None] => format!("remove {name}"),
                [None, name] => format!("create {}", name.unwrap_or_default()),
            };
        self.access_disk(&entry.directory, false, text)?;
        self.fs().change_names(removed, added, self.wall_now());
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
