//! Files, directories and their kin, whether the node's own or the machine's.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::time::Duration;

use nix::errno::Errno;

use super::content::Content;
use super::locks::Locks;

pub const BLOCK_BYTES: u64 = 4_096;

pub type Name = Vec<u8>;
pub(super) type Entries = RefCell<BTreeMap<Name, Rc<Inode>>>;

pub struct Inode {
    pub number: u64,
    pub volume: Volume,
    pub kind: Kind,
    pub permissions: Cell<u32>,
    pub links: Cell<u32>,
    /// In nanoseconds of wall time.
    pub modified: Cell<u64>,
    pub locks: Locks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Volume {
    /// The machine's files, and those that describe the node. They are read-only.
    System = 1,
    Disk,
    /// It is lost in a crash.
    Memory,
}

pub enum Kind {
    Directory(Directory),
    File(RefCell<Content>),
    MachineFile {
        path: PathBuf,
        length: u64,
    },
    /// One under /proc leads straight to its `target`, which may have no name.
    Link {
        text: Vec<u8>,
        target: Option<Rc<Inode>>,
    },
    Device(Device),
    /// With the front end's own object, as is a socket that is bound here.
    Pipe(Rc<dyn Any>),
    Socket(Option<Weak<dyn Any>>),
    /// Behind an epoll, event, timer or signal descriptor.
    Anonymous,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Random,
    Output,
    Errors,
    History,
}

#[derive(Default)]
pub struct Directory {
    pub entries: Entries,
    /// The entries that a crash is sure to leave.
    pub(super) durable: Entries,
    /// Its parent, and its name there.
    pub(super) place: RefCell<(Weak<Inode>, Name)>,
    pub source: Source,
}

/// Where a directory finds the names that are not among its entries.
#[derive(Default)]
pub enum Source {
    #[default]
    Nowhere,
    Machine(PathBuf),
    /// A path under /proc.
    Processes(String),
}

/// What `stat` says beside an inode's number and length.
pub struct Facts {
    pub mode: u32,
    pub links: u32,
    /// Of 512 bytes.
    pub blocks: u64,
    /// Seconds and nanoseconds. A file has one time for all three.
    pub time: [u64; 2],
}

impl Inode {
    pub fn new(
        number: u64,
        volume: Volume,
        kind: Kind,
        permissions: u32,
        modified: u64,
    ) -> Rc<Self> {
        Rc::new(Self {
            number,
            volume,
            kind,
            permissions: Cell::new(permissions & 0o7777),
            links: Cell::new(1),
            modified: Cell::new(modified),
            locks: Locks::default(),
        })
    }

    pub fn directory(&self) -> Result<&Directory, Errno> {
        match &self.kind {
            Kind::Directory(directory) => Ok(directory),
            _ => Err(Errno::ENOTDIR),
        }
    }

    pub fn is_directory(&self) -> bool {
        self.directory().is_ok()
    }

    pub fn content(&self) -> Option<&RefCell<Content>> {
        match &self.kind {
            Kind::File(content) => Some(content),
            _ => None,
        }
    }

    pub fn length(&self) -> u64 {
        match &self.kind {
            Kind::File(content) => content.borrow().bytes.length(),
            Kind::MachineFile { length, .. } => *length,
            Kind::Link { text, .. } => text.len() as u64,
            Kind::Directory(_) => 4_096,
            _ => 0,
        }
    }

    pub fn facts(&self) -> Facts {
        let modified = Duration::from_nanos(self.modified.get());
        Facts {
            mode: self.format() | self.permissions.get(),
            links: self.links.get(),
            blocks: self.length().next_multiple_of(BLOCK_BYTES) / 512,
            time: [modified.as_secs(), modified.subsec_nanos().into()],
        }
    }

    /// As `access`. `granted` is what the front end knows to be allowed besides.
    pub fn check_access(&self, mode: i32, granted: i32) -> Result<(), Errno> {
        let is_fixed = self.volume == Volume::System && !matches!(self.kind, Kind::Device(_));
        if mode & libc::W_OK != 0 && is_fixed {
            return Err(Errno::EROFS);
        }
        let permissions = self.permissions.get() as i32;
        let runs = if permissions & 0o111 == 0 {
            0
        } else {
            libc::X_OK
        };
        match mode & !(granted | runs | permissions >> if is_fixed { 0 } else { 6 }) & 7 {
            0 => Ok(()),
            _ => Err(Errno::EACCES),
        }
    }

    /// Moves the position of an open file, as `lseek` does.
    pub fn seek(&self, position: &Cell<u64>, offset: i64, whence: i32) -> Result<u64, Errno> {
        let length = self.length() as i64;
        let sought = match whence {
            libc::SEEK_SET => Some(offset),
            libc::SEEK_CUR => offset.checked_add(position.get() as i64),
            libc::SEEK_END => offset.checked_add(length),
            libc::SEEK_DATA | libc::SEEK_HOLE if offset >= length => return Err(Errno::ENXIO),
            libc::SEEK_DATA => Some(offset),
            libc::SEEK_HOLE => Some(length),
            _ => None,
        };
        let sought = sought.and_then(|sought| sought.try_into().ok());
        position.set(sought.ok_or(Errno::EINVAL)?);
        Ok(position.get())
    }

    /// What `getcwd` gives in `size` bytes, if this is the working directory.
    pub fn path_with_zero(&self, size: u64) -> Result<Vec<u8>, Errno> {
        let path = [&self.path_of(b"")[..], b"\0"].concat();
        match self.links.get() {
            0 => Err(Errno::ENOENT),
            _ if path.len() as u64 > size => Err(Errno::ERANGE),
            _ => Ok(path),
        }
    }

    pub fn link_text(&self) -> Result<&[u8], Errno> {
        match &self.kind {
            Kind::Link { text, .. } => Ok(text),
            _ => Err(Errno::EINVAL),
        }
    }

    /// The `S_IF` bits.
    pub fn format(&self) -> u32 {
        match self.kind {
            Kind::Directory(_) => libc::S_IFDIR,
            Kind::File(_) | Kind::MachineFile { .. } => libc::S_IFREG,
            Kind::Link { .. } => libc::S_IFLNK,
            // Some programs take any character device for a terminal, and print in colour.
            Kind::Device(Device::Output | Device::Errors) => libc::S_IFIFO,
            Kind::Device(_) => libc::S_IFCHR,
            Kind::Pipe(_) => libc::S_IFIFO,
            Kind::Socket(_) => libc::S_IFSOCK,
            Kind::Anonymous => 0,
        }
    }

    /// The parent of a directory, unless it is the root or has been removed.
    pub fn parent(&self) -> Option<Rc<Inode>> {
        self.directory().ok()?.place.borrow().0.upgrade()
    }

    /// The path of the entry `name` in this directory. With an empty name, it is the directory's own.
    pub fn path_of(&self, name: &[u8]) -> Vec<u8> {
        let mut path = match (self.directory(), self.parent()) {
            (
                Ok(Directory {
                    source: Source::Processes(path),
                    ..
                }),
                _,
            ) => path.clone().into_bytes(),
            (Ok(directory), Some(parent)) => parent.path_of(&directory.place.borrow().1),
            _ => b"/".to_vec(),
        };
        if path.len() > 1 && !name.is_empty() {
            path.push(b'/');
        }
        path.extend(name);
        path
    }

    /// Puts `child` in this directory, with no record for a crash to undo.
    pub fn attach(self: &Rc<Self>, name: &[u8], child: &Rc<Inode>) {
        if let Ok(directory) = child.directory() {
            directory
                .place
                .replace((Rc::downgrade(self), name.to_vec()));
        }
        let directory = self.directory().expect("only a directory has entries");
        directory
            .entries
            .borrow_mut()
            .insert(name.to_vec(), child.clone());
    }
}
