//! Reading and writing the bytes of files, and changing their lengths.

use std::cell::Cell;
use std::rc::Rc;

use nix::errno::Errno;
use simdrill::driver::{self, DiskAccess, DiskTrouble};
use simdrill_support::counted;

use super::caller::Caller;
use super::syncs::Syncing;
use crate::files::inode::Inode;
use crate::files::tree::shown;

const FILE_LENGTH_MAX: u64 = 1 << 44;
/// Files are kept in memory.
const FILE_BYTES_MAX: u64 = 1 << 30;

/// What a write needs to know of its open file.
pub struct Writer<'a> {
    pub inode: &'a Rc<Inode>,
    pub name: &'a [u8],
    pub flags: i32,
    pub position: &'a Cell<u64>,
}

pub struct Written {
    pub count: u64,
    /// For a file that was opened with `O_SYNC` or `O_DSYNC`.
    pub sync: Option<Syncing>,
}

impl Caller<'_> {
    /// Reads a regular file of the node's own.
    pub fn read(
        &self,
        inode: &Inode,
        name: &[u8],
        offset: u64,
        count: usize,
    ) -> Result<Vec<u8>, Errno> {
        let content = inode.content().ok_or(Errno::EISDIR)?;
        if (self.take_time(inode)).is_some_and(|trouble| trouble.failure.is_some()) {
            self.note(Some(Errno::EIO), || format!("read {}", shown(name)))?;
        }
        content.borrow().read(offset, count)
    }

    /// If the file is on the disk, the thread waits for the time that this gives, and then writes.
    pub fn begin_write(&self, inode: &Inode) -> Option<DiskTrouble> {
        self.begin(inode, DiskAccess::Write)
    }

    /// Writes to a regular file at `offset` or, without one, at its position, which then moves.
    pub fn write(
        &self,
        file: &Writer<'_>,
        offset: Option<u64>,
        bytes: &[u8],
        trouble: Option<DiskTrouble>,
    ) -> Result<Written, Errno> {
        let (inode, asked) = (file.inode, bytes.len() as u64);
        let content = inode.content().ok_or(Errno::EINVAL)?;
        let start = if file.flags & libc::O_APPEND != 0 {
            inode.length()
        } else {
            offset.unwrap_or(file.position.get())
        };
        if start.saturating_add(asked) > FILE_LENGTH_MAX
            || content.borrow().bytes.stored_bytes() >= FILE_BYTES_MAX
        {
            return Err(Errno::EFBIG);
        }
        let room = content.borrow().bytes.room(start, asked);
        let (count, error) = match trouble {
            // What fits is a short write, and the next one fails.
            Some(_) if room < asked && driver::finds_no_room(self.node) => {
                (room, (room == 0).then_some(Errno::ENOSPC))
            }
            Some(trouble) => (trouble.bytes_written(asked), self.error(trouble, false)),
            None => (asked, None),
        };
        let destination = trouble.map(|trouble| trouble.destination);
        if count > 0 {
            let (bytes, to) = (&bytes[..count as usize], destination.unwrap_or_default());
            content.borrow_mut().write(start, bytes, to)?;
            inode.modified.set(self.now);
        }
        if let Some(destination) = destination {
            self.note(error, || {
                let (size, name) = (counted(asked, "byte"), shown(file.name));
                format!("write {size} at {start} of {name}{}", destination.remark())
            })?;
        }
        if offset.is_none() {
            file.position.set(start + count);
        }
        let part = (file.flags & libc::O_DSYNC != 0).then(|| (inode.clone(), start..start + count));
        let sync = part.and_then(|part| self.begin_range_sync([part], shown(file.name)));
        Ok(Written { count, sync })
    }

    /// Padding is a hole, which takes no room.
    pub fn resize(&self, inode: &Inode, name: &[u8], length: u64) -> Result<(), Errno> {
        self.check_changeable(inode, name)?;
        let content = inode.content().ok_or(if inode.is_directory() {
            Errno::EISDIR
        } else {
            Errno::EINVAL
        })?;
        match length {
            ..=FILE_LENGTH_MAX => {}
            _ if (length as i64) < 0 => return Err(Errno::EINVAL),
            _ => return Err(Errno::EFBIG),
        }
        self.access(inode, false, || {
            format!("truncate {} to {length}", shown(name))
        })?;
        inode.modified.set(self.now);
        content.borrow_mut().resize(length)
    }

    /// As `fallocate`.
    pub fn allocate(
        &self,
        inode: &Inode,
        name: &[u8],
        mode: i32,
        [offset, count]: [u64; 2],
    ) -> Result<(), Errno> {
        let (content, end) = (inode.content(), offset.saturating_add(count));
        let mut content = match mode {
            _ if (offset as i64) < 0 || count as i64 <= 0 => return Err(Errno::EINVAL),
            _ if end > FILE_LENGTH_MAX => return Err(Errno::EFBIG),
            0 | libc::FALLOC_FL_KEEP_SIZE => content.ok_or(Errno::ENODEV)?.borrow_mut(),
            _ => return Err(Errno::EOPNOTSUPP),
        };
        self.access(inode, content.bytes.room(offset, count) < count, || {
            let size = counted(count, "byte");
            format!("set aside {size} at {offset} of {}", shown(name))
        })?;
        content.bytes.reserve(offset..end);
        if mode == 0 && end > content.bytes.length() {
            inode.modified.set(self.now);
            content.resize(end)?;
        }
        Ok(())
    }
}
