//! Mappings of files, and shared memory. Anonymous memory is the real kernel's alone.

use std::os::fd::AsRawFd;
use std::rc::Rc;

use nix::errno::Errno;
use syscalls::Sysno;

use crate::linux::facts::USER_ID;
use crate::linux::files::{Object, Stored};
use crate::linux::fs::{Content, Device, Inode, Kind, Volume};
use crate::linux::kernel::{Answer, Halt, Kernel, Segment};
use crate::linux::trace::{self, Lost, PAGE_BYTES, SCRATCH_ADDRESS};

impl Kernel {
    pub(super) fn map_file(
        &mut self,
        [address, length, access, flags, descriptor, offset]: [u64; 6],
    ) -> Answer {
        let file = self.file(descriptor as i32)?;
        let is_shared = flags as i32 & libc::MAP_SHARED != 0;
        if !file.is_readable()
            || is_shared && access as i32 & libc::PROT_WRITE != 0 && !file.is_writable()
        {
            return Err(Errno::EACCES.into());
        }
        if let Kind::Device(Device::Zero) = file.inode.kind {
            return self.pass(
                Sysno::mmap,
                &[
                    address,
                    length,
                    access,
                    flags | libc::MAP_ANONYMOUS as u64,
                    u64::MAX,
                    0,
                ],
            );
        }
        // Watching a mapping for stores costs a pass over the file at each sync, so one that
        // starts out read-only has to stay so.
        let for_writing = is_shared && file.is_writable() && access as i32 != libc::PROT_READ;
        self.map(
            &file.inode,
            for_writing,
            [address, length, access, flags, 0, offset],
        )
    }

    pub(super) fn sync_mapping(&mut self, address: u64, length: u64, flags: i32) -> Answer {
        // The real call checks the arguments, and with this flag does nothing more.
        self.pass(Sysno::msync, &[address, length, libc::MS_ASYNC as u64])?;
        let end = address.wrapping_add(length);
        let mappings = if flags & libc::MS_SYNC == 0 {
            Vec::new()
        } else {
            trace::mappings(self.memory())
        };
        let touched = mappings
            .iter()
            .filter(|mapping| mapping.is_shared() && mapping.start < end && address < mapping.end);
        let parts = touched.filter_map(|mapping| {
            let [from, to] = [address.max(mapping.start), end.min(mapping.end)]
                .map(|at| at - mapping.start + mapping.offset);
            Some((
                self.fs().mirrored(&mapping.name)?,
                from..to.next_multiple_of(PAGE_BYTES),
            ))
        });
        let parts: Vec<_> = parts.collect();
        let sync =
            self.on_files(|caller| Ok(caller.begin_range_sync(parts, "a mapping".into())))?;
        self.await_sync(sync, 0)
    }

    /// The real kernel gets only advice whose effect is the same in every run and on every machine.
    pub(super) fn advise(&mut self, address: u64, length: u64, advice: i32) -> Answer {
        use libc::*;
        let advice = match advice {
            // Linux would take the pages at a moment of its own choosing.
            MADV_FREE => MADV_DONTNEED,
            MADV_DONTFORK | MADV_DOFORK | MADV_WIPEONFORK | MADV_KEEPONFORK => advice,
            // These are hints, so only the range is checked.
            MADV_NORMAL..=MADV_WILLNEED | MADV_MERGEABLE..=MADV_DODUMP => MADV_NORMAL,
            // It would change a file behind the disk's back.
            MADV_REMOVE => return Err(self.unsupported("MADV_REMOVE", Errno::EOPNOTSUPP)),
            _ => return Err(Errno::EINVAL.into()),
        };
        self.pass(Sysno::madvise, &[address, length, advice as u64])
    }

    /// Which pages the real kernel has in memory differs from run to run, so all are said to be.
    pub(super) fn resident_pages(&mut self, address: u64, length: u64, place: u64) -> Answer {
        self.pass(Sysno::mincore, &[address, length, place])?;
        self.memory()
            .write_many(place, &vec![1_u8; length.div_ceil(PAGE_BYTES) as usize])?;
        Ok(0)
    }

    pub(super) fn create_memory_file(&mut self, name: u64, flags: u32) -> Answer {
        let name = [b"/memfd:", &self.read_path(name)?[..]].concat();
        let file = self.open_file(
            self.memory_file(),
            name,
            libc::O_RDWR,
            Object::Stored(Stored::default()),
        );
        self.install(
            file,
            if flags & libc::MFD_CLOEXEC == 0 {
                0
            } else {
                libc::O_CLOEXEC
            },
        )
    }

    pub(super) fn get_segment(&mut self, key: i32, size: u64, flags: i32) -> Answer {
        let found = self
            .segments
            .iter()
            .find(|(_, segment)| key != libc::IPC_PRIVATE && segment.key == key);
        match found {
            Some(_) if flags & libc::IPC_CREAT != 0 && flags & libc::IPC_EXCL != 0 => {
                Err(Errno::EEXIST.into())
            }
            Some((id, _)) => Ok(*id as u64),
            None if key != libc::IPC_PRIVATE && flags & libc::IPC_CREAT == 0 => {
                Err(Errno::ENOENT.into())
            }
            None if size == 0 || flags & libc::SHM_HUGETLB != 0 => Err(Errno::EINVAL.into()),
            None => {
                let inode = self.memory_file();
                inode
                    .content()
                    .expect("it is a file")
                    .borrow_mut()
                    .resize(size)?;
                let id = inode.number as i32;
                self.segments.insert(id, Segment { key, inode });
                Ok(id as u64)
            }
        }
    }

    pub(super) fn attach_segment(&mut self, id: i32, address: u64, flags: i32) -> Answer {
        let inode = self.segments.get(&id).ok_or(Errno::EINVAL)?.inode.clone();
        let for_writing = flags & libc::SHM_RDONLY == 0;
        let access = libc::PROT_READ | if for_writing { libc::PROT_WRITE } else { 0 };
        let flags = libc::MAP_SHARED
            | if address == 0 {
                0
            } else {
                libc::MAP_FIXED_NOREPLACE
            };
        self.map(
            &inode,
            for_writing,
            [address, inode.length(), access as u64, flags as u64, 0, 0],
        )
    }

    pub(super) fn detach_segment(&mut self, address: u64) -> Answer {
        let mappings = trace::mappings(self.memory());
        let found = mappings
            .iter()
            .find(|mapping| mapping.start == address)
            .and_then(|mapping| self.fs().mirrored(&mapping.name));
        self.pass(
            Sysno::munmap,
            &[address, found.ok_or(Errno::EINVAL)?.length()],
        )
    }

    pub(super) fn control_segment(&mut self, id: i32, command: i32, place: u64) -> Answer {
        let segment = self.segments.get_mut(&id).ok_or(Errno::EINVAL)?;
        match command {
            libc::IPC_RMID => segment.key = libc::IPC_PRIVATE,
            libc::IPC_STAT => {
                let (key, inode) = (segment.key as u32, segment.inode.clone());
                let memories: std::collections::BTreeMap<_, _> = self
                    .threads
                    .values()
                    .map(|thread| (thread.pid, thread.tracee.memory()))
                    .collect();
                let mapped = memories
                    .into_values()
                    .flat_map(trace::mappings)
                    .filter_map(|mapping| self.fs().mirrored(&mapping.name));
                let attached = mapped.filter(|other| Rc::ptr_eq(other, &inode)).count() as u64;
                self.memory().write(
                    place,
                    &[
                        key, USER_ID, USER_ID, USER_ID, USER_ID, 0o600, 0, 0, 0, 0, 0, 0,
                    ],
                )?;
                self.memory()
                    .write(place + 48, &[inode.length(), 0, 0, 0, 0, attached, 0, 0])?;
            }
            _ => return Err(self.unsupported(&format!("shmctl command {command}"), Errno::EINVAL)),
        }
        Ok(0)
    }

    fn memory_file(&self) -> Rc<Inode> {
        self.fs().create(
            Volume::Memory,
            Kind::File(Content::new(false, b"").into()),
            0o777,
            self.wall_now(),
        )
    }

    /// Has the thread open the real file, map it and close it.
    fn map(&mut self, inode: &Rc<Inode>, for_writing: bool, mut arguments: [u64; 6]) -> Answer {
        let real = self.fs().real_file(inode, for_writing)?;
        let path = format!("/proc/{}/fd/{}\0", std::process::id(), real.as_raw_fd());
        self.memory().write_many(SCRATCH_ADDRESS, path.as_bytes())?;
        let mode = if for_writing {
            libc::O_RDWR
        } else {
            libc::O_RDONLY
        };
        arguments[4] = match self.pass(Sysno::open, &[SCRATCH_ADDRESS, mode as u64]) {
            Err(Halt::Error(errno)) => return Err(Lost(errno).into()),
            opened => opened?,
        };
        let mapped = self.pass(Sysno::mmap, &arguments);
        self.pass(Sysno::close, &arguments[4..5])?;
        mapped
    }
}
