//! From a path to its inode.

use std::rc::Rc;

use simdrill_host::files::Found;

use super::state::Kernel;
use crate::linux::fs::Inode;

const PATH_BYTES_MAX: usize = 4_095;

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
        self.walk(&start, path, follows)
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
        self.walk(start, path, follows)?.existing()
    }

    pub(super) fn canonical_path(&self, start: &Rc<Inode>, path: &[u8]) -> Option<Vec<u8>> {
        Some(self.walk(start, path, true).ok()?.entry.path())
    }

    fn inode_of(&self, descriptor: i32) -> nix::Result<Rc<Inode>> {
        match descriptor {
            libc::AT_FDCWD => Ok(self.process().heritage.directory.clone()),
            _ => Ok(self.file(descriptor)?.inode.clone()),
        }
    }

    fn walk(&self, start: &Rc<Inode>, path: &[u8], follows: bool) -> nix::Result<Found> {
        self.fs()
            .find(start, path, follows, &|path| self.proc_entry(path))
    }
}
