//! Opening files, and reading directories.

use std::fs::File;
use std::rc::Rc;

use libc::{O_ACCMODE, O_CREAT, O_EXCL, O_NONBLOCK, O_PATH, O_RDONLY, O_TRUNC, O_WRONLY};
use nix::errno::Errno;
use simdrill_host::files::Caller;

use super::metadata::Target;
use crate::linux::files::{Object, Stored};
use crate::linux::fs::{Inode, Kind, Listed, Source};
use crate::linux::kernel::{Answer, Kernel, Wait};
use crate::linux::objects::{Channel, PipeEnd};

/// The flags that act only while a file is being opened.
const OPENING_FLAGS: i32 = O_CREAT | O_EXCL | O_TRUNC | libc::O_NOCTTY;

impl Kernel {
    pub(super) fn open(&mut self, at: i32, path: u64, flags: i32, mode: u32) -> Answer {
        let found = self.find_at(at, path, Caller::open_follows(flags))?;
        let name = found.entry.path();
        let inode = self.on_files(|caller| caller.open(found, flags, mode))?;
        let mut stored = Stored::default();
        match &inode.kind {
            _ if flags & O_PATH != 0 => {}
            Kind::Pipe(channel) => {
                let channel = channel.clone().downcast().expect("a pipe is a channel");
                return self.open_pipe(&inode, &channel, name, flags);
            }
            Kind::MachineFile { path, .. } => stored.real = Some(File::open(path)?),
            _ => {}
        }
        self.install(
            self.open_file(inode, name, flags & !OPENING_FLAGS, Object::Stored(stored)),
            flags,
        )
    }

    pub(super) fn read_directory(&mut self, descriptor: i32, place: u64, size: u32) -> Answer {
        let file = self.file(descriptor)?;
        let Object::Stored(stored) = &file.object else {
            return Err(Errno::ENOTDIR.into());
        };
        let mut listing = stored.listing.borrow_mut();
        if stored.position.get() == 0 {
            *listing = self.listing(&file.inode)?;
        }
        let bytes = Listed::pack(&listing, &stored.position, size as usize)?;
        self.memory().write_many(place, &bytes)?;
        Ok(bytes.len() as u64)
    }

    pub(super) fn working_directory(&mut self, place: u64, size: u64) -> Answer {
        let path = self.process().heritage.directory.path_with_zero(size)?;
        self.memory().write_many(place, &path)?;
        Ok(path.len() as u64)
    }

    pub(super) fn change_directory(&mut self, target: Target) -> Answer {
        let inode = self.target(target)?;
        inode.directory()?;
        self.process_mut().heritage.directory = inode;
        Ok(0)
    }

    fn listing(&self, inode: &Rc<Inode>) -> Result<Vec<Listed>, Errno> {
        let entries = match &inode.directory()?.source {
            Source::Processes(path) => self.proc_listing(path),
            _ => self.fs().list(inode)?,
        };
        Ok(Listed::with_dots(inode, entries))
    }

    /// One end of a named pipe waits until the other has been opened.
    fn open_pipe(
        &mut self,
        inode: &Rc<Inode>,
        channel: &Rc<Channel>,
        name: Vec<u8>,
        flags: i32,
    ) -> Answer {
        let (reads, writes) = (flags & O_ACCMODE != O_WRONLY, flags & O_ACCMODE != O_RDONLY);
        if flags & O_NONBLOCK != 0 && !reads && channel.readers.get() == 0 {
            return Err(Errno::ENXIO.into());
        }
        let end = Object::Pipe(PipeEnd::open(channel, reads, writes));
        let file = self.open_file(inode.clone(), name, flags & !OPENING_FLAGS, end);
        let is_unnamed = inode.links.get() == 0;
        if flags & O_NONBLOCK != 0
            || is_unnamed
            || channel.readers.get() > 0 && channel.writers.get() > 0
        {
            return self.install(file, flags);
        }
        let (channel, other) = (channel.clone(), usize::from(reads));
        let openings = channel.openings.get()[other];
        let wait = Wait::until(move |_| channel.openings.get()[other] > openings);
        Err(wait
            .restarting()
            .then(move |kernel| kernel.install(file, flags))
            .into())
    }
}
