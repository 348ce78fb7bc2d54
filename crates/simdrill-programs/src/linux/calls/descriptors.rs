//! The calls that copy, close and adjust descriptors, and make pipes and counters.

use libc::{O_CLOEXEC, O_NONBLOCK};
use nix::errno::Errno;

use crate::linux::files::Object;
use crate::linux::fs::{Kind, Volume};
use crate::linux::kernel::{Answer, Kernel};
use crate::linux::objects::{Channel, EventCounter, PipeEnd};

/// The flags that `F_SETFL` changes.
const SETTABLE_FLAGS: i32 = libc::O_APPEND | O_NONBLOCK | libc::O_DIRECT | libc::O_NOATIME;
const PIPE_BYTES_MAX: u64 = 1 << 20;
/// The second byte of an `ioctl` request that is meant for a terminal, a socket, or a file system.
const FOR_TERMINAL: u32 = b'T' as u32;
const FOR_SOCKET: u32 = 0x89;
const FOR_FILE_SYSTEM: [u32; 3] = [b'f' as u32, b'X' as u32, 0x94];

impl Kernel {
    pub(super) fn close_range(&mut self, first: u32, last: u32, flags: u32) -> Answer {
        let descriptors = &mut self.process_mut().descriptors;
        for number in descriptors
            .numbers()
            .into_iter()
            .filter(|&number| (first..=last).contains(&(number as u32)))
        {
            if flags & libc::CLOSE_RANGE_CLOEXEC == 0 {
                descriptors.close(number)?;
            } else {
                descriptors.slot(number)?.closes_on_exec = true;
            }
        }
        Ok(0)
    }

    /// Only `dup3` has flags.
    pub(super) fn duplicate(&mut self, descriptor: i32, new: i32, flags: Option<i32>) -> Answer {
        let file = self.file(descriptor)?;
        if descriptor != new {
            self.process_mut()
                .descriptors
                .put(new, file, flags.unwrap_or(0) & O_CLOEXEC != 0)?;
        } else if flags.is_some() {
            return Err(Errno::EINVAL.into());
        }
        Ok(new as u64)
    }

    pub(super) fn control_descriptor(
        &mut self,
        descriptor: i32,
        command: i32,
        value: u64,
    ) -> Answer {
        use libc::*;
        let file = self.file(descriptor)?;
        let descriptors = &mut self.process_mut().descriptors;
        match (command, &file.object) {
            (F_DUPFD | F_DUPFD_CLOEXEC, _) if u64::from(value as u32) >= descriptors.limit => {
                return Err(Errno::EINVAL.into());
            }
            (F_DUPFD | F_DUPFD_CLOEXEC, _) => {
                return Ok(descriptors.add(file, value as i32, command == F_DUPFD_CLOEXEC)? as u64);
            }
            (F_GETFD, _) => return Ok(descriptors.slot(descriptor)?.closes_on_exec.into()),
            (F_SETFD, _) => {
                descriptors.slot(descriptor)?.closes_on_exec = value as i32 & FD_CLOEXEC != 0
            }
            (F_GETFL, _) => return Ok(file.flags.get() as u64),
            (F_SETFL, _) => {
                file.flags
                    .update(|flags| flags & !SETTABLE_FLAGS | value as i32 & SETTABLE_FLAGS);
                self.note_async(value as i32 & O_ASYNC != 0);
            }
            (F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW, _) => {
                return self.lock_range(&file, command, value);
            }
            (F_SETOWN | F_GETOWN, _) => {}
            (F_GETPIPE_SZ, Object::Pipe(end)) => return Ok(end.channel.capacity.get() as u64),
            (F_SETPIPE_SZ, Object::Pipe(_)) if value > PIPE_BYTES_MAX => {
                return Err(Errno::EPERM.into());
            }
            (F_SETPIPE_SZ, Object::Pipe(end)) => {
                end.channel
                    .capacity
                    .set((value as usize).next_power_of_two().max(PIPE_BUF));
                return Ok(end.channel.capacity.get() as u64);
            }
            (F_GETPIPE_SZ | F_SETPIPE_SZ, _) => return Err(Errno::EBADF.into()),
            _ => return Err(self.unsupported(&format!("fcntl command {command}"), Errno::EINVAL)),
        }
        Ok(0)
    }

    pub(super) fn control_device(&mut self, descriptor: i32, request: u32, place: u64) -> Answer {
        let file = self.file(descriptor)?;
        match u64::from(request) {
            libc::FIOCLEX => {
                self.control_descriptor(descriptor, libc::F_SETFD, libc::FD_CLOEXEC as u64)
            }
            libc::FIONCLEX => self.control_descriptor(descriptor, libc::F_SETFD, 0),
            libc::FIONBIO => {
                let flag = if self.memory().read::<i32>(place)? == 0 {
                    0
                } else {
                    O_NONBLOCK
                };
                file.flags.update(|flags| flags & !O_NONBLOCK | flag);
                Ok(0)
            }
            libc::FIOASYNC => {
                self.note_async(self.memory().read::<i32>(place)? != 0);
                Ok(0)
            }
            libc::FIONREAD => {
                let unread = match &file.object {
                    Object::Stored(stored) => {
                        file.inode.length().saturating_sub(stored.position.get()) as usize
                    }
                    Object::Pipe(end) => end.channel.queued_bytes(),
                    Object::Unix(socket, _) => socket.incoming.queued_bytes(),
                    Object::Inet(socket) => socket.host().unread(socket.id),
                    _ => return Err(Errno::ENOTTY.into()),
                };
                self.reply(place, &i32::try_from(unread).unwrap_or(i32::MAX))
            }
            _ => match request >> 8 & 0xff {
                FOR_SOCKET => self.describe_interfaces(request, place),
                kind if kind == FOR_TERMINAL || FOR_FILE_SYSTEM.contains(&kind) => {
                    Err(Errno::ENOTTY.into())
                }
                _ => Err(self.unsupported(&format!("ioctl request {request:#x}"), Errno::ENOTTY)),
            },
        }
    }

    pub(super) fn create_pipe(&mut self, place: u64, flags: i32) -> Answer {
        if flags & !(O_CLOEXEC | O_NONBLOCK) != 0 {
            return Err(self.unsupported("a pipe of packets", Errno::EINVAL));
        }
        let channel = Channel::pipe();
        let inode = self.fs().create(
            Volume::Memory,
            Kind::Pipe(channel.clone()),
            0o600,
            self.wall_now(),
        );
        let mut descriptors = [0; 2];
        for (descriptor, mode) in descriptors.iter_mut().zip([libc::O_RDONLY, libc::O_WRONLY]) {
            let end = PipeEnd::open(&channel, mode == libc::O_RDONLY, mode == libc::O_WRONLY);
            let name = format!("pipe:[{}]", inode.number).into();
            *descriptor = self.install(
                self.open_file(inode.clone(), name, mode | flags, Object::Pipe(end)),
                flags,
            )? as i32;
        }
        self.reply(place, &descriptors)
    }

    pub(super) fn create_counter(&mut self, count: u32, flags: i32) -> Answer {
        let counter = EventCounter::new(count.into(), flags & libc::EFD_SEMAPHORE != 0);
        self.install_unnamed("eventfd", Kind::Anonymous, Object::Counter(counter), flags)
    }

    /// It is not refused, since servers such as nginx ask for it and then ignore the signal.
    fn note_async(&mut self, is_asked_for: bool) {
        if is_asked_for {
            self.warn(format!(
                "{} asked for SIGIO, which is not simulated and never comes",
                self.node.name()
            ));
        }
    }
}
