//! The bytes of files and devices, and waiting for the disk.

use std::os::unix::fs::FileExt;
use std::rc::Rc;

use nix::errno::Errno;
use simdrill::driver::DiskTrouble;
use simdrill_host::files::{Caller, Syncing, Writer};

use super::metadata::Target;
use crate::linux::files::{Object, OpenFile, Stored};
use crate::linux::fs::{Device, Kind};
use crate::linux::kernel::{Answer, Awaited, Halt, Kernel, Wait};

const DEVICE_READ_BYTES_MAX: usize = 32 << 20;

impl Kernel {
    /// Makes a call on the node's files, after which the thread waits for the time that it took.
    pub(super) fn on_files<T>(
        &mut self,
        call: impl FnOnce(&Caller<'_>) -> Result<T, Errno>,
    ) -> Result<T, Halt> {
        let caller = Caller {
            tree: self.fs(),
            node: &self.node,
            now: self.wall_now(),
            umask: self.process().heritage.umask,
            time_taken: 0.into(),
        };
        let (result, time) = (call(&caller), caller.time_taken.get());
        if time > 0 {
            self.thread_mut().not_before = self.after(time);
        }
        result.map_err(|errno| match errno {
            Errno::EFBIG => self.unsupported("a file of more than 1 GiB", errno),
            // As an I/O error, it is the supervisor's if that is short of memory.
            _ => std::io::Error::from(errno).into(),
        })
    }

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
                    vec![0; inode.length().saturating_sub(offset).min(count as u64) as usize];
                real.read_exact_at(&mut bytes, offset)?;
                bytes
            }
            (Kind::Device(Device::Zero), _) => vec![0; count.min(DEVICE_READ_BYTES_MAX)],
            (Kind::Device(Device::Random), _) => {
                self.random_bytes(count.min(DEVICE_READ_BYTES_MAX))
            }
            (Kind::Device(_), _) => Vec::new(),
            _ => self.on_files(|caller| caller.read(inode, &file.name, offset, count))?,
        })
    }

    /// Writes at `offset` or, without one, at the file's position, which then moves.
    pub(super) fn write_stored(
        &mut self,
        file: &Rc<OpenFile>,
        offset: Option<u64>,
        bytes: Vec<u8>,
    ) -> Answer {
        let Some(trouble) = self.begin_write(file, &bytes)? else {
            return self.finish_write(file, offset, &bytes, None);
        };
        let file = file.clone();
        self.wait_for_disk(trouble.time, move |kernel| {
            kernel.finish_write(&file, offset, &bytes, Some(trouble))
        })
    }

    /// Writes at the file's position, and waits for the disk only after the call.
    pub(super) fn write_at_once(&mut self, file: &OpenFile, bytes: &[u8]) -> Answer {
        let trouble = self.begin_write(file, bytes)?;
        self.thread_mut().not_before = self.after(trouble.map_or(0, |trouble| trouble.time));
        self.finish_write(file, None, bytes, trouble)
    }

    pub(super) fn truncate(&mut self, target: Target, length: u64) -> Answer {
        if matches!(target, Target::Descriptor(descriptor) if !self.file(descriptor)?.is_writable())
        {
            return Err(Errno::EINVAL.into());
        }
        let (inode, name) = (self.target(target)?, self.target_name(target)?);
        self.on_files(|caller| caller.resize(&inode, &name, length).and(Ok(0)))
    }

    pub(super) fn allocate(
        &mut self,
        descriptor: i32,
        mode: i32,
        offset: u64,
        length: u64,
    ) -> Answer {
        let file = self.file(descriptor)?;
        if !file.is_writable() {
            return Err(Errno::EBADF.into());
        }
        self.on_files(|caller| caller.allocate(&file.inode, &file.name, mode, [offset, length]))?;
        Ok(0)
    }

    pub(super) fn sync_file(&mut self, descriptor: i32) -> Answer {
        let file = self.file(descriptor)?;
        if file.has_flag(libc::O_PATH) {
            return Err(Errno::EBADF.into());
        }
        let sync = self.on_files(|caller| caller.begin_sync(&file.inode, &file.name))?;
        self.await_sync(sync, 0)
    }

    pub(super) fn sync_all(&mut self) -> Answer {
        let sync = self.on_files(|caller| Ok(caller.begin_whole_sync()))?;
        self.await_sync(sync, 0)
    }

    /// Sees a sync to its end, if there is one. The call then gives `result`.
    pub(super) fn await_sync(&mut self, sync: Option<Syncing>, result: u64) -> Answer {
        let Some(sync) = sync else {
            return Ok(result);
        };
        self.wait_for_disk(sync.time(), move |kernel| {
            if kernel.on_files(|caller| caller.finish_sync(&sync))? {
                kernel.thread_mut().not_before = kernel.now + 1;
            }
            Ok(result)
        })
    }

    fn begin_write(&mut self, file: &OpenFile, bytes: &[u8]) -> Result<Option<DiskTrouble>, Halt> {
        if bytes.is_empty() {
            return Ok(None);
        }
        self.on_files(|caller| Ok(caller.begin_write(&file.inode)))
    }

    fn finish_write(
        &mut self,
        file: &OpenFile,
        offset: Option<u64>,
        bytes: &[u8],
        trouble: Option<DiskTrouble>,
    ) -> Answer {
        match (&file.inode.kind, &file.object) {
            (Kind::File(_), Object::Stored(stored)) if !bytes.is_empty() => {
                let writer = Writer {
                    inode: &file.inode,
                    name: &file.name,
                    flags: file.flags.get(),
                    position: &stored.position,
                };
                let done = self.on_files(|caller| caller.write(&writer, offset, bytes, trouble))?;
                return self.await_sync(done.sync, done.count);
            }
            (Kind::Device(device), _) => self.site.hear(&self.node, *device, bytes),
            _ => {}
        }
        Ok(bytes.len() as u64)
    }

    fn wait_for_disk(
        &self,
        time: u64,
        sequel: impl FnOnce(&mut Kernel) -> Answer + 'static,
    ) -> Answer {
        let wait = Wait::on(Awaited::Nothing).at_most(Some(self.after(time)));
        Err(wait.firmly().then(sequel).into())
    }

    /// When `time` has passed, on top of what the thread owes already.
    fn after(&self, time: u64) -> u64 {
        self.now.max(self.thread().not_before).saturating_add(time)
    }
}
