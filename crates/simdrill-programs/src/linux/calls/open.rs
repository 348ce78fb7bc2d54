//! Opening files, and reading directories.

use std::fs::File;
use std::rc::Rc;

use libc::{
    O_ACCMODE, O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK, O_PATH, O_RDONLY, O_TRUNC, O_WRONLY,
};
use nix::errno::Errno;

use super::metadata::Target;
use crate::linux::files::{Object, Stored};
use crate::linux::fs::{Content, Inode, Kind, Listed, Source, Volume};
use crate::linux::kernel::{Answer, Kernel, Wait};
use crate::linux::objects::{Channel, PipeEnd};

/// The flags that act only while a file is being opened.
const OPENING_FLAGS: i32 = O_CREAT | O_EXCL | O_TRUNC | libc::O_NOCTTY;
/// The fields of a `struct linux_dirent64` before its name.
const ENTRY_HEAD_BYTES: usize = 19;

impl Kernel {
    pub(super) fn open(&mut self, at: i32, path: u64, flags: i32, mode: u32) -> Answer {
        let has = |flag| flags & flag == flag;
        if has(libc::O_TMPFILE) {
            return Err(Errno::EOPNOTSUPP.into());
        }
        let found = self.find_at(at, path, !has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL))?;
        let name = found.entry.path();
        let inode = match found.inode.clone() {
            Some(_) if has(O_CREAT | O_EXCL) => return Err(Errno::EEXIST.into()),
            None if has(O_CREAT) => {
                let content = Content::new(found.entry.directory.volume == Volume::Disk, b"");
                self.create(found, Kind::File(content.into()), mode)?
            }
            _ => found.existing()?,
        };
        if has(libc::O_DIRECTORY) {
            inode.directory()?;
        }
        let writes = flags & O_ACCMODE != O_RDONLY;
        let mut stored = Stored::default();
        match &inode.kind {
            _ if has(O_PATH) => {}
            Kind::Link { .. } => return Err(Errno::ELOOP.into()),
            Kind::Socket(_) | Kind::Anonymous => return Err(Errno::ENXIO.into()),
            Kind::Directory(_) if writes || has(O_CREAT) => return Err(Errno::EISDIR.into()),
            Kind::Pipe(channel) => return self.open_pipe(&inode, channel, name, flags),
            Kind::Directory(_) | Kind::Device(_) => {}
            Kind::File(_) | Kind::MachineFile { .. }
                if writes && inode.volume == Volume::System =>
            {
                return Err(self.read_only(&name));
            }
            Kind::File(_) if has(O_TRUNC) && writes && inode.len() > 0 => {
                self.resize(&inode, &name, 0)?
            }
            Kind::File(_) => {}
            Kind::MachineFile { path, .. } => stored.real = Some(File::open(path)?),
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
        let mut bytes = Vec::new();
        for entry in listing.iter().skip(stored.position.get() as usize) {
            let length = (ENTRY_HEAD_BYTES + entry.name.len() + 1).next_multiple_of(8);
            let end = bytes.len() + length;
            if end > size as usize {
                if bytes.is_empty() {
                    return Err(Errno::EINVAL.into());
                }
                break;
            }
            stored.position.update(|position| position + 1);
            bytes.extend(bytemuck::bytes_of(&[entry.number, stored.position.get()]));
            bytes.extend((length as u16).to_le_bytes());
            bytes.push((entry.format >> 12) as u8);
            bytes.extend(&entry.name);
            bytes.resize(end, 0);
        }
        self.memory().write_many(place, &bytes)?;
        Ok(bytes.len() as u64)
    }

    pub(super) fn working_directory(&mut self, place: u64, size: u64) -> Answer {
        let directory = &self.process().heritage.directory;
        if directory.links.get() == 0 {
            return Err(Errno::ENOENT.into());
        }
        let path = [&directory.path_of(b"")[..], b"\0"].concat();
        if path.len() as u64 > size {
            return Err(Errno::ERANGE.into());
        }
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
        let dots = [
            (".", inode.number),
            (
                "..",
                inode.parent().map_or(inode.number, |parent| parent.number),
            ),
        ];
        let dots = dots.map(|(name, number)| Listed {
            name: name.into(),
            number,
            format: libc::S_IFDIR,
        });
        Ok(dots.into_iter().chain(entries).collect())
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
