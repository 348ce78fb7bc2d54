//! The bytes of files, and the time and faults that the disk adds.
//!
//! A change shows at once, and the thread then waits out the disk's time. Only a sync takes effect
//! at its end, so a crash during one finds it undone.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use nix::errno::Errno;
use simdrill::driver::{self, DiskAccess, DiskTrouble};
use simdrill_support::counted;

use super::metadata::Target;
use crate::linux::files::{OpenFile, Stored};
use crate::linux::fs::{Device, Inode, Kind, Volume, shown};
use crate::linux::kernel::{Answer, Awaited, Halt, Kernel, Wait};

const FILE_LENGTH_MAX: u64 = 1 << 44;
/// Files are kept in memory.
const FILE_BYTES_MAX: u64 = 1 << 30;
const DEVICE_READ_BYTES_MAX: usize = 32 << 20;

impl Kernel {
    pub(super) fn read_stored(
        &mut self,
        file: &OpenFile,
        stored: &Stored,
        offset: u64,
        count: usize,
    ) -> Result<Vec<u8>, Halt> {
        let inode = &file.inode;
        Ok(match (&inode.kind, &stored.real) {
            (_, Some(real)) => {
                let mut bytes =
                    vec![0; inode.len().saturating_sub(offset).min(count as u64) as usize];
                real.read_exact_at(&mut bytes, offset)?;
                bytes
            }
            (Kind::File(content), _) => {
                if self
                    .trouble(inode, DiskAccess::Other)
                    .is_some_and(|trouble| trouble.failure.is_some())
                {
                    driver::note_disk_access(&self.node, || {
                        format!("read {}: {}", shown(&file.name), Errno::EIO.desc())
                    });
                    return Err(Errno::EIO.into());
                }
                content.borrow().read(offset, count)?
            }
            (Kind::Device(Device::Zero), _) => vec![0; count.min(DEVICE_READ_BYTES_MAX)],
            (Kind::Device(Device::Random), _) => {
                self.random_bytes(count.min(DEVICE_READ_BYTES_MAX))
            }
            (Kind::Device(_), _) => Vec::new(),
            _ => return Err(Errno::EISDIR.into()),
        })
    }

    /// Writes at `offset` or, without one, at the file's position, which then moves.
    pub(super) fn write_stored(
        &mut self,
        file: &OpenFile,
        stored: &Stored,
        offset: Option<u64>,
        mut bytes: Vec<u8>,
    ) -> Answer {
        let inode = &file.inode;
        let Some(content) = inode.content().filter(|_| !bytes.is_empty()) else {
            if let Kind::Device(device) = inode.kind {
                self.site.hear(&self.node, device, &bytes);
            }
            return Ok(bytes.len() as u64);
        };
        let (length, asked) = (inode.len(), bytes.len() as u64);
        let start = if file.has_flag(libc::O_APPEND) {
            length
        } else {
            offset.unwrap_or(stored.position.get())
        };
        if start.saturating_add(asked) > FILE_LENGTH_MAX
            || content.borrow().bytes.stored_bytes() >= FILE_BYTES_MAX
        {
            return Err(self.unsupported("a file of more than 1 GiB", Errno::EFBIG));
        }
        let trouble = self.trouble(inode, DiskAccess::Write);
        let room = content.borrow().bytes.room(start, asked);
        let (written, error) = match trouble {
            // What fits is a short write, and the next one fails.
            Some(_) if room < asked && driver::finds_no_room(&self.node) => {
                (room, (room == 0).then_some(Errno::ENOSPC))
            }
            Some(trouble) => (
                trouble.bytes_written(asked),
                trouble.failure.map(|_| Errno::EIO),
            ),
            None => (asked, None),
        };
        let destination = trouble
            .map(|trouble| trouble.destination)
            .unwrap_or_default();
        bytes.truncate(written as usize);
        if written > 0 {
            content.borrow_mut().write(start, &bytes, destination)?;
            inode.modified.set(self.wall_now());
        }
        self.note_access(inode, error, || {
            format!(
                "write {} at {start} of {}",
                counted(asked, "byte"),
                shown(&file.name)
            )
        })?;
        if offset.is_none() {
            stored.position.set(start + written);
        }
        if file.has_flag(libc::O_DSYNC) {
            return self.sync(
                vec![(inode.clone(), Some(start..start + written))],
                None,
                shown(&file.name),
                written,
            );
        }
        Ok(written)
    }

    pub(super) fn truncate(&mut self, target: Target, length: u64) -> Answer {
        if matches!(target, Target::Descriptor(descriptor) if !self.file(descriptor)?.is_writable())
            || (length as i64) < 0
        {
            return Err(Errno::EINVAL.into());
        }
        let inode = self.changeable(target)?;
        self.resize(&inode, &self.target_name(target)?, length)
            .and(Ok(0))
    }

    pub(super) fn allocate(
        &mut self,
        descriptor: i32,
        mode: i32,
        offset: u64,
        length: u64,
    ) -> Answer {
        let file = self.file(descriptor)?;
        let end = offset.saturating_add(length);
        match mode {
            _ if !file.is_writable() => Err(Errno::EBADF.into()),
            _ if offset as i64 <= -1 || length as i64 <= 0 => Err(Errno::EINVAL.into()),
            0 if end > file.inode.len() => self.resize(&file.inode, &file.name, end).and(Ok(0)),
            0 | libc::FALLOC_FL_KEEP_SIZE => Ok(0),
            _ => Err(Errno::EOPNOTSUPP.into()),
        }
    }

    pub(super) fn resize(&mut self, inode: &Inode, name: &[u8], length: u64) -> Result<(), Halt> {
        let content = inode.content().ok_or(if inode.is_directory() {
            Errno::EISDIR
        } else {
            Errno::EINVAL
        })?;
        if length > FILE_LENGTH_MAX {
            return Err(Errno::EFBIG.into());
        }
        self.access_disk(inode, false, || {
            format!("truncate {} to {length}", shown(name))
        })?;
        inode.modified.set(self.wall_now());
        Ok(content.borrow_mut().resize(length)?)
    }

    pub(super) fn sync_file(&mut self, descriptor: i32) -> Answer {
        let file = self.file(descriptor)?;
        match file.inode.kind {
            _ if file.has_flag(libc::O_PATH) => Err(Errno::EBADF.into()),
            Kind::Directory(_) if file.inode.volume == Volume::Disk => {
                let names = self.fs().sync_point(Some(&file.inode));
                self.sync(
                    Vec::new(),
                    Some(names),
                    format!("the directory {}", shown(&file.inode.path_of(b""))),
                    0,
                )
            }
            Kind::File(_) => {
                self.sync(vec![(file.inode.clone(), None)], None, shown(&file.name), 0)
            }
            Kind::Directory(_) | Kind::MachineFile { .. } | Kind::Device(Device::History) => Ok(0),
            _ => Err(Errno::EINVAL.into()),
        }
    }

    pub(super) fn sync_all(&mut self) -> Answer {
        let files = self
            .fs()
            .on_disk()
            .into_iter()
            .map(|(_, inode)| (inode, None))
            .collect();
        self.sync(
            files,
            Some(self.fs().sync_point(None)),
            "the whole disk".to_owned(),
            0,
        )
    }

    /// Makes durable the files, or a range of each, and the changes to names up to a point. The
    /// call then gives `result`.
    pub(super) fn sync(
        &mut self,
        files: Vec<(Rc<Inode>, Option<Range<u64>>)>,
        names: Option<u64>,
        what: String,
        result: u64,
    ) -> Answer {
        let begun = files
            .into_iter()
            .filter(|(inode, _)| inode.volume == Volume::Disk)
            .filter_map(|(inode, range)| {
                let point = inode.content()?.borrow_mut().begin_sync(range);
                Some((inode, point))
            });
        let begun: Vec<_> = begun.collect();
        if begun.is_empty() && names.is_none() {
            return Ok(result);
        }
        let trouble = driver::begin_disk_access(&self.node, DiskAccess::Sync);
        let end = self
            .now
            .max(self.thread().not_before)
            .saturating_add(trouble.time);
        let wait = Wait::on(Awaited::Nothing).at_most(Some(end)).firmly();
        Err(Halt::Wait(wait.then(move |kernel| {
            let disk = kernel.fs().disks[0].clone();
            kernel.note_access(&disk, trouble.failure.map(|_| Errno::EIO), || {
                format!("sync {what}")
            })?;
            for (inode, point) in begun {
                inode
                    .content()
                    .expect("it had content")
                    .borrow_mut()
                    .bytes
                    .finish_sync(&point);
            }
            names.inspect(|&point| kernel.fs().finish_sync(point));
            if driver::reach_sync(&kernel.node) {
                // A fault awaits this sync, and strikes before the program goes on.
                kernel.thread_mut().not_before = kernel.now + 1;
            }
            Ok(result)
        })))
    }

    /// Puts a change that is all or nothing to the disk, if `inode` is there, and says whether it may go ahead.
    pub(super) fn access_disk(
        &mut self,
        inode: &Inode,
        needs_room: bool,
        text: impl FnOnce() -> String,
    ) -> Result<(), Errno> {
        let error = match self.trouble(inode, DiskAccess::Other) {
            Some(_) if needs_room && driver::finds_no_room(&self.node) => Some(Errno::ENOSPC),
            Some(DiskTrouble {
                failure: Some(_), ..
            }) => Some(Errno::EIO),
            _ => None,
        };
        self.note_access(inode, error, text)
    }

    fn trouble(&mut self, inode: &Inode, access: DiskAccess) -> Option<DiskTrouble> {
        let trouble = (inode.volume == Volume::Disk)
            .then(|| driver::begin_disk_access(&self.node, access))?;
        self.thread_mut().not_before = self.now.saturating_add(trouble.time);
        Some(trouble)
    }

    fn note_access(
        &self,
        inode: &Inode,
        error: Option<Errno>,
        text: impl FnOnce() -> String,
    ) -> Result<(), Errno> {
        if inode.volume == Volume::Disk {
            driver::note_disk_access(&self.node, || {
                text()
                    + &error
                        .map(|errno| format!(": {}", errno.desc()))
                        .unwrap_or_default()
            });
        }
        error.map_or(Ok(()), Err)
    }
}
