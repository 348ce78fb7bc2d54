//! From a path to its inode.

use std::rc::Rc;

use nix::errno::Errno;

use super::inode::{Inode, Kind, Source};
use super::journal::Entry;
use super::tree::Tree;

const LINKS_MAX: u32 = 40;
const NAME_BYTES_MAX: usize = 255;

/// Makes up what has a path under /proc.
type Processes<'a> = &'a dyn Fn(&str) -> Option<Rc<Inode>>;

/// The last name of a path, and what has that name, if anything.
pub struct Found {
    pub entry: Entry,
    pub inode: Option<Rc<Inode>>,
}

impl Found {
    pub fn existing(&self) -> nix::Result<Rc<Inode>> {
        self.inode.clone().ok_or(Errno::ENOENT)
    }
}

impl Tree {
    /// Looks up `path`, from `start` if it is relative. `follows` is about a link at its end.
    pub fn find(
        &self,
        start: &Rc<Inode>,
        path: &[u8],
        follows: bool,
        processes: Processes<'_>,
    ) -> nix::Result<Found> {
        self.walk(start, path, follows, processes, &mut 0)
    }

    fn walk(
        &self,
        start: &Rc<Inode>,
        path: &[u8],
        follows: bool,
        processes: Processes<'_>,
        links: &mut u32,
    ) -> nix::Result<Found> {
        let top = match path.first() {
            None => return Err(Errno::ENOENT),
            Some(b'/') => self.root.clone(),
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
                inode: self.look_up(&directory, name, processes)?,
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
                let named = self.walk(&found.entry.directory, text, true, processes, links);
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

    fn look_up(
        &self,
        parent: &Rc<Inode>,
        name: &[u8],
        processes: Processes<'_>,
    ) -> nix::Result<Option<Rc<Inode>>> {
        Ok(match (&parent.directory()?.source, name) {
            _ if name.len() > NAME_BYTES_MAX => return Err(Errno::ENAMETOOLONG),
            (_, b".") => Some(parent.clone()),
            (Source::Processes(path), b"..") => {
                let above = &path.as_bytes()[..=path.rfind('/').unwrap_or(0)];
                Some(self.find(parent, above, true, processes)?.existing()?)
            }
            (_, b"..") => Some(parent.parent().unwrap_or_else(|| parent.clone())),
            (Source::Processes(path), _) => {
                processes(&format!("{path}/{}", String::from_utf8_lossy(name)))
            }
            _ => self.child(parent, name).ok(),
        })
    }
}
