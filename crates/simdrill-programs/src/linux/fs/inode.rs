//! Files, directories and their kin, whether the node's own or the machine's.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use nix::errno::Errno;

use super::content::Content;
use super::locks::Locks;
use crate::linux::objects::{Channel, UnixSocket};

pub(crate) type Name = Vec<u8>;
pub(super) type Entries = RefCell<BTreeMap<Name, Rc<Inode>>>;

pub(crate) struct Inode {
    pub(crate) number: u64,
    pub(crate) volume: Volume,
    pub(crate) kind: Kind,
    pub(crate) permissions: Cell<u32>,
    pub(crate) links: Cell<u32>,
    /// In nanoseconds of wall time.
    pub(crate) modified: Cell<u64>,
    pub(crate) locks: Locks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Volume {
    /// The machine's files, and those that describe the node. They are read-only.
    System = 1,
    Disk,
    /// It is lost in a crash.
    Memory,
}

pub(crate) enum Kind {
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
    Pipe(Rc<Channel>),
    Socket(RefCell<Weak<UnixSocket>>),
    /// Behind an epoll, event, timer or signal descriptor.
    Anonymous,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Device {
    Null,
    Zero,
    Random,
    Output,
    Errors,
    History,
}

#[derive(Default)]
pub(crate) struct Directory {
    pub(crate) entries: Entries,
    /// The entries that a crash is sure to leave.
    pub(super) durable: Entries,
    /// Its parent, and its name there.
    pub(super) place: RefCell<(Weak<Inode>, Name)>,
    pub(crate) source: Source,
}

/// Where a directory finds the names that are not among its entries.
#[derive(Default)]
pub(crate) enum Source {
    #[default]
    Nowhere,
    Machine(PathBuf),
    /// A path under /proc.
    Processes(String),
}

impl Inode {
    pub(crate) fn new(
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

    pub(crate) fn directory(&self) -> Result<&Directory, Errno> {
        match &self.kind {
            Kind::Directory(directory) => Ok(directory),
            _ => Err(Errno::ENOTDIR),
        }
    }

    pub(crate) fn is_directory(&self) -> bool {
        self.directory().is_ok()
    }

    pub(crate) fn content(&self) -> Option<&RefCell<Content>> {
        match &self.kind {
            Kind::File(content) => Some(content),
            _ => None,
        }
    }

    pub(crate) fn len(&self) -> u64 {
        match &self.kind {
            Kind::File(content) => content.borrow().len(),
            Kind::MachineFile { length, .. } => *length,
            Kind::Link { text, .. } => text.len() as u64,
            Kind::Directory(_) => 4_096,
            _ => 0,
        }
    }

    /// The `S_IF` bits.
    pub(crate) fn format(&self) -> u32 {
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
    pub(crate) fn parent(&self) -> Option<Rc<Inode>> {
        self.directory().ok()?.place.borrow().0.upgrade()
    }

    /// The path of the entry `name` in this directory. With an empty name, it is the directory's own.
    pub(crate) fn path_of(&self, name: &[u8]) -> Vec<u8> {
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
    pub(super) fn attach(self: &Rc<Self>, name: &[u8], child: &Rc<Inode>) {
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
