//! An open file, directory or device of the node's own.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;

use libc::{O_ACCMODE, O_PATH, O_RDONLY, O_WRONLY};
use simdrill::driver;
use simdrill_host::files::{Device, Inode, Kind, Listed, Writer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::view::{View, wait_for_disk};
use crate::os::{Descriptor, Errno, waiting};

pub(crate) struct Stored {
    pub(crate) view: Rc<View>,
    pub(crate) inode: Rc<Inode>,
    /// Its path when it was opened.
    pub(crate) name: Vec<u8>,
    pub(crate) position: Cell<u64>,
    /// What `readdir` gave last, which must stay where it is until the next.
    pub(crate) entry: Cell<libc::dirent64>,
    number: u64,
    flags: Cell<c_int>,
    /// A directory as it was when the reading of it began.
    listing: RefCell<Vec<Listed>>,
}

impl Stored {
    pub(crate) fn new(view: Rc<View>, inode: Rc<Inode>, name: Vec<u8>, flags: c_int) -> Self {
        Self {
            number: view.tree.next_number(),
            view,
            inode,
            name,
            position: Cell::new(0),
            // SAFETY: it holds only integers.
            entry: Cell::new(unsafe { std::mem::zeroed() }),
            flags: flags.into(),
            listing: RefCell::default(),
        }
    }

    /// Refuses a file that was opened with this access mode, or only as a path.
    pub(crate) fn refuse_mode(&self, mode: c_int) -> Result<(), Errno> {
        let flags = self.flags.get();
        let is_refused = flags & O_PATH != 0 || flags & O_ACCMODE == mode;
        if is_refused {
            Err(Errno(libc::EBADF))
        } else {
            Ok(())
        }
    }

    /// Without an offset it reads at the position, which then moves.
    pub(crate) fn read_at(&self, buffer: &mut [u8], offset: Option<u64>) -> Result<usize, Errno> {
        self.refuse_mode(O_WRONLY)?;
        match self.inode.kind {
            Kind::Device(Device::Zero) => buffer.fill(0),
            // SAFETY: the buffer has that length. On a sealed thread this draws from the seed.
            Kind::Device(Device::Random) => unsafe {
                libc::getrandom(buffer.as_mut_ptr().cast(), buffer.len(), 0);
            },
            Kind::Device(_) => return Ok(0),
            _ => {
                return self.view.call(|caller| {
                    let start = offset.unwrap_or(self.position.get());
                    let bytes = caller.read(&self.inode, &self.name, start, buffer.len())?;
                    buffer[..bytes.len()].copy_from_slice(&bytes);
                    if offset.is_none() {
                        self.position.set(start + bytes.len() as u64);
                    }
                    Ok(bytes.len())
                });
            }
        }
        Ok(buffer.len())
    }

    /// The offset is as for [`Self::read_at`].
    pub(crate) fn write_at(&self, bytes: &[u8], offset: Option<u64>) -> Result<usize, Errno> {
        self.refuse_mode(O_RDONLY)?;
        if bytes.is_empty() || self.inode.content().is_none() {
            return Ok(bytes.len());
        }
        let (view, inode) = (&self.view, &self.inode);
        driver::digest_disk_access(&view.node, xxh3_64_with_seed(bytes, inode.number));
        let trouble = view.call(|caller| Ok(caller.begin_write(inode)))?;
        wait_for_disk(trouble.map_or(0, |trouble| trouble.time))?;
        let writer = Writer {
            inode,
            name: &self.name,
            flags: self.flags.get(),
            position: &self.position,
        };
        let written = view.call(|caller| caller.write(&writer, offset, bytes, trouble))?;
        view.finish_sync(written.sync)?;
        Ok(written.count as usize)
    }

    pub(crate) fn sync(&self) -> Result<(), Errno> {
        self.refuse_mode(O_ACCMODE)?;
        let sync = (self.view).call(|caller| caller.begin_sync(&self.inode, &self.name))?;
        self.view.finish_sync(sync)
    }

    /// The next entries of a directory, as `getdents64` packs them. With `is_single`, only one.
    pub(crate) fn list(&self, size: usize, is_single: bool) -> Result<Vec<u8>, Errno> {
        let (mut listing, next) = (self.listing.borrow_mut(), self.position.get() as usize);
        if next == 0 {
            *listing = Listed::with_dots(&self.inode, self.inode.directory()?.list());
        }
        let end = if is_single {
            next.saturating_add(1)
        } else {
            usize::MAX
        };
        Ok(Listed::pack(
            &listing[..end.min(listing.len())],
            &self.position,
            size,
        )?)
    }

    /// As `flock`.
    pub(crate) fn lock(&self, operation: c_int) -> Result<(), Errno> {
        let View {
            locks,
            lock_waiters,
            ..
        } = &*self.view;
        let number = self.inode.number;
        let wanted =
            (locks.borrow_mut().entry(number).or_default()).begin_whole(self.number, operation)?;
        lock_waiters.wake();
        let Some(wanted) = wanted else { return Ok(()) };
        let taken = waiting::wait_for(None, |waker| {
            let locks = &locks.borrow()[&number];
            if locks.obstacle(&wanted).is_none() {
                locks.take(wanted.clone());
                return Some(Ok(()));
            }
            lock_waiters.add(waker);
            (operation & libc::LOCK_NB != 0).then_some(Err(Errno(libc::EAGAIN)))
        });
        taken?.expect("there is no deadline")
    }
}

impl Descriptor for Stored {
    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        self.read_at(buffer, None)
    }

    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        self.write_at(bytes, None)
    }

    fn note_flags(&self, flags: c_int) {
        self.flags.set(flags);
    }

    /// A lock on a range holds only against other processes, and a node has none.
    unsafe fn fcntl(&self, command: c_int, argument: usize) -> Result<c_int, Errno> {
        match command {
            libc::F_SETLK | libc::F_SETLKW => {}
            // SAFETY: this command takes the address of a lock.
            libc::F_GETLK => unsafe {
                (*(argument as *mut libc::flock)).l_type = libc::F_UNLCK as _
            },
            _ => return Err(Errno(libc::EINVAL)),
        }
        Ok(0)
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        if self.view.locks.borrow().contains_key(&self.inode.number) {
            let _ = self.lock(libc::LOCK_UN);
        }
    }
}
