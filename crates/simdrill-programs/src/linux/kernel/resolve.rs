//! From a path to its inode.

use std::rc::Rc;

use nix::errno::Errno;

use super::state::Kernel;
use crate::linux::fs::{Entry, Inode, Kind, Source};

const LINKS_MAX: u32 = 40;
const NAME_BYTES_MAX: usize = 255;
const PATH_BYTES_MAX: usize = 4_095;

/// The last name of a path, and what has that name, if anything.
pub(crate) struct Found {
    pub(crate) entry: Entry,
    pub(crate) inode: Option<Rc<Inode>>,
}

impl Found {
    pub(crate) fn existing(&self) -> nix::Result<Rc<Inode>> {
        self.inode.clone().ok_or(Errno::ENOENT)
    }
}

impl Kernel {
    pub(crate) fn read_path(&self, address: u64) -> nix::Result<Vec<u8>> {
        self.memory().read_text(address, PATH_BYTES_MAX)
    }

    /// Looks up the path at `address`, which if relative starts from the descriptor `at`.
    pub(crate) fn find_at(&self, at: i32, address: u64, follows: bool) -> nix::Result<Found> {
        self.find_path(at, &self.read_path(address)?, follows)
    }

    pub(crate) fn find_path(&self, at: i32, path: &[u8], follows: bool) -> nix::Result<Found> {
        let start = if path.starts_with(b"/") {
            self.fs().root.clone()
        } else {
            self.inode_of(at)?
        };
        self.walk(&start, path, follows, &mut 0)
    }

    /// For the calls that take `AT_EMPTY_PATH` and `AT_SYMLINK_NOFOLLOW`.
    pub(crate) fn inode_at(&self, at: i32, address: u64, flags: i32) -> nix::Result<Rc<Inode>> {
        let allows_empty = flags & libc::AT_EMPTY_PATH != 0;
        let path = if allows_empty && address == 0 {
            Vec::new()
        } else {
            self.read_path(address)?
        };
        if allows_empty && path.is_empty() {
            return self.inode_of(at);
        }
        self.find_path(at, &path, flags & libc::AT_SYMLINK_NOFOLLOW == 0)?
            .existing()
    }

    pub(super) fn resolve_from(
        &self,
        start: &Rc<Inode>,
        path: &[u8],
        follows: bool,
    ) -> nix::Result<Rc<Inode>> {
        self.walk(start, path, follows, &mut 0)?.existing()
    }

    pub(super) fn canonical_path(&self, start: &Rc<Inode>, path: &[u8]) -> Option<Vec<u8>> {
        Some(self.walk(start, path, true, &mut 0).ok()?.entry.path())
    }

    fn inode_of(&self, descriptor: i32) -> nix::Result<Rc<Inode>> {
        match descriptor {
            libc::AT_FDCWD => Ok(self.process().heritage.directory.clone()),
            _ => Ok(self.file(descriptor)?.inode.clone()),
        }
    }

    fn walk(
        &self,
        start: &Rc<Inode>,
        path: &[u8],
        follows: bool,
        links: &mut u32,
    ) -> nix::Result<Found> {
        let top = match path.first() {
            None => return Err(Errno::ENOENT),
            Some(b'/') => self.fs().root.clone(),
            Some(_) => start.clone(),
        };
        let mut found = Found {
            entry: Entry {
                directory: top.clone(),
                name: b".".into(),
            },
            inode: Some(top),
        };
        let mut names = path
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty())
            .peekable();
        while let Some(name) = names.next() {
            let directory = found.existing()?;
            found = Found {
                inode: self.look_up(&directory, name)?,
                entry: Entry {
                    directory,
                    name: name.to_vec(),
                },
            };
            let Some(Kind::Link { text, target }) = found.inode.as_ref().map(|inode| &inode.kind)
            else {
                continue;
            };
            if follows || names.peek().is_some() || path.ends_with(b"/") {
                *links += 1;
                if *links > LINKS_MAX {
                    return Err(Errno::ELOOP);
                }
                let named = self.walk(&found.entry.directory, text, true, links);
                found = match target.clone() {
                    Some(target) => Found {
                        entry: named.map_or(found.entry, |named| named.entry),
                        inode: Some(target),
                    },
                    None => named?,
                };
            }
        }
        if let Some(inode) = found.inode.as_ref().filter(|_| path.ends_with(b"/")) {
            inode.directory()?;
        }
        Ok(found)
    }

    fn look_up(&self, parent: &Rc<Inode>, name: &[u8]) -> nix::Result<Option<Rc<Inode>>> {
        Ok(match (&parent.directory()?.source, name) {
            _ if name.len() > NAME_BYTES_MAX => return Err(Errno::ENAMETOOLONG),
            (_, b".") => Some(parent.clone()),
            (Source::Processes(path), b"..") => {
                let above = &path.as_bytes()[..=path.rfind('/').unwrap_or(0)];
                Some(self.resolve_from(parent, above, true)?)
            }
            (_, b"..") => Some(parent.parent().unwrap_or_else(|| parent.clone())),
            (Source::Processes(path), _) => {
                self.proc_entry(&format!("{path}/{}", String::from_utf8_lossy(name)))
            }
            _ => self.fs().child(parent, name).ok(),
        })
    }
}
