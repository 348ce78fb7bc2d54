//! Making, renaming and removing the names of files.

use nix::errno::Errno;

use crate::linux::fs::Kind;
use crate::linux::kernel::{Answer, Kernel};
use crate::linux::objects::Channel;

impl Kernel {
    pub(super) fn make_directory(&mut self, at: i32, path: u64, mode: u32) -> Answer {
        let found = self.find_at(at, path, false)?;
        self.on_files(|caller| caller.make_directory(found, mode).and(Ok(0)))
    }

    pub(super) fn make_node(&mut self, at: i32, path: u64, mode: u32) -> Answer {
        let found = self.find_at(at, path, false)?;
        let made = self.on_files(|caller| match mode & libc::S_IFMT {
            libc::S_IFIFO => caller.create(found, Kind::Pipe(Channel::pipe()), mode),
            0 | libc::S_IFREG => caller.make_file(found, mode),
            _ => Err(Errno::EPERM),
        });
        made.and(Ok(0))
    }

    pub(super) fn make_symlink(&mut self, text: u64, at: i32, path: u64) -> Answer {
        let (text, found) = (self.read_path(text)?, self.find_at(at, path, false)?);
        self.on_files(|caller| caller.make_symlink(text, found).and(Ok(0)))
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
        let found = self.find_at(at, new, false)?;
        self.on_files(|caller| caller.make_link(inode, found).and(Ok(0)))
    }

    pub(super) fn remove(&mut self, at: i32, path: u64, flags: i32) -> Answer {
        let found = self.find_at(at, path, false)?;
        self.on_files(|caller| caller.remove(found, flags).and(Ok(0)))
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
        let from = self.find_at(old_at, old, false)?;
        let to = self.find_at(at, new, false)?;
        self.on_files(|caller| caller.rename(from, to, flags).and(Ok(0)))
    }

    pub(super) fn read_link(&mut self, at: i32, path: u64, place: u64, size: u64) -> Answer {
        let inode = self.inode_at(at, path, libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH)?;
        let text = inode.link_text()?;
        let text = &text[..text.len().min(size as usize)];
        self.memory().write_many(place, text)?;
        Ok(text.len() as u64)
    }
}
