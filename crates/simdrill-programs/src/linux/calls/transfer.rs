//! Reading and writing any descriptor, and waiting where that would block.

use std::rc::Rc;

use libc::{EPOLLERR, EPOLLHUP, EPOLLIN, EPOLLOUT};
use nix::errno::Errno;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::linux::files::{Object, OpenFile};
use crate::linux::kernel::{Answer, Halt, Kernel, Signal};
use crate::linux::objects::Message;
use crate::linux::trace::Memory;

const BUFFERS_MAX: u64 = 1_024;
/// A longer read or write of a file is cut short, as Linux does at 2 GiB.
const FILE_TRANSFER_BYTES_MAX: usize = 1 << 30;
/// More than any datagram, or any socket's buffer.
const STREAM_TRANSFER_BYTES_MAX: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) enum Buffers {
    /// An address and a length.
    One(u64, u64),
    /// The address of a list of those, and their count.
    Many(u64, u64),
}

/// A caller's buffers, as one run of bytes.
pub(super) struct Scattered {
    memory: Memory,
    pieces: Vec<[u64; 2]>,
    pub(super) length: usize,
}

impl Scattered {
    fn gather(&self, skipped: usize, count_max: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; (self.length - skipped).min(count_max)];
        for (address, range) in self.places(skipped, bytes.len()) {
            self.memory.fill(address, &mut bytes[range])?;
        }
        Ok(bytes)
    }

    fn scatter(&self, skipped: usize, bytes: &[u8]) -> Result<(), Errno> {
        self.places(skipped, bytes.len())
            .try_for_each(|(address, range)| self.memory.write_many(address, &bytes[range]))
    }

    /// Where each part is of the `count` bytes that follow the `skipped` ones.
    fn places(
        &self,
        mut skipped: usize,
        count: usize,
    ) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
        let mut placed = 0;
        self.pieces.iter().map(move |&[address, length]| {
            let inside = skipped.min(length as usize);
            let start = placed;
            placed = count.min(placed + length as usize - inside);
            skipped -= inside;
            (address.wrapping_add(inside as u64), start..placed)
        })
    }
}

impl Kernel {
    pub(super) fn scattered(&self, buffers: Buffers) -> Result<Scattered, Errno> {
        let memory = self.memory();
        let pieces = match buffers {
            Buffers::One(address, length) => vec![[address, length]],
            Buffers::Many(list, count @ ..=BUFFERS_MAX) => {
                memory.read_many(list, count as usize)?
            }
            Buffers::Many(..) => return Err(Errno::EINVAL),
        };
        let length = pieces
            .iter()
            .try_fold(0_i64, |sum, [_, length]| sum.checked_add_unsigned(*length));
        Ok(Scattered {
            memory,
            pieces,
            length: length.ok_or(Errno::EINVAL)? as usize,
        })
    }

    pub(super) fn read(
        &mut self,
        descriptor: i32,
        buffers: Buffers,
        offset: Option<u64>,
    ) -> Answer {
        let (file, buffers) = (
            self.file_for(descriptor, OpenFile::is_readable, offset)?,
            self.scattered(buffers)?,
        );
        let Object::Stored(stored) = &file.object else {
            return Ok(if buffers.length == 0 {
                0
            } else {
                self.receive(&file, &buffers, 0)?.0
            });
        };
        let count = buffers.length.min(FILE_TRANSFER_BYTES_MAX);
        let bytes = self.read_stored(
            &file,
            stored,
            offset.unwrap_or(stored.position.get()),
            count,
        )?;
        buffers.scatter(0, &bytes)?;
        if offset.is_none() {
            stored
                .position
                .update(|position| position + bytes.len() as u64);
        }
        Ok(bytes.len() as u64)
    }

    pub(super) fn write(
        &mut self,
        descriptor: i32,
        buffers: Buffers,
        offset: Option<u64>,
    ) -> Answer {
        let (file, buffers) = (
            self.file_for(descriptor, OpenFile::is_writable, offset)?,
            self.scattered(buffers)?,
        );
        let Object::Stored(_) = &file.object else {
            return self.send(&file, &buffers, Message::default(), None, 0);
        };
        let bytes = buffers.gather(0, FILE_TRANSFER_BYTES_MAX)?;
        self.digest(&bytes);
        self.write_stored(&file, offset, bytes)
    }

    pub(super) fn send_file(
        &mut self,
        to: i32,
        from: i32,
        offset_place: u64,
        count: u64,
    ) -> Answer {
        let (target, source) = (
            self.file_for(to, OpenFile::is_writable, None)?,
            self.file_for(from, OpenFile::is_readable, None)?,
        );
        let Object::Stored(stored) = &source.object else {
            return Err(Errno::EINVAL.into());
        };
        if target.has_flag(libc::O_APPEND | libc::O_DSYNC) {
            return Err(Errno::EINVAL.into());
        }
        let offset = self
            .memory()
            .read_optional(offset_place)?
            .unwrap_or(stored.position.get());
        let bytes = self.read_stored(
            &source,
            stored,
            offset,
            STREAM_TRANSFER_BYTES_MAX.min(count as usize),
        )?;
        self.digest(&bytes);
        let sent = match &target.object {
            Object::Stored(_) => self.write_at_once(&target, &bytes),
            _ => self.try_send(
                &target,
                Message {
                    bytes,
                    ..Message::default()
                },
                None,
            ),
        };
        let sent = sent.map_err(|halt| self.hindrance(&target, halt, EPOLLOUT, 0))?;
        match offset_place {
            0 => stored.position.set(offset + sent),
            place => self.memory().write(place, &(offset + sent))?,
        }
        Ok(sent)
    }

    pub(super) fn seek(&mut self, descriptor: i32, offset: i64, whence: i32) -> Answer {
        let file = self.file(descriptor)?;
        let Object::Stored(stored) = &file.object else {
            return Err(Errno::ESPIPE.into());
        };
        Ok(file.inode.seek(&stored.position, offset, whence)?)
    }

    /// Gives how many bytes were copied, and the last message, whole.
    pub(super) fn receive(
        &mut self,
        file: &Rc<OpenFile>,
        buffers: &Scattered,
        flags: i32,
    ) -> Result<(u64, Message), Halt> {
        let peeks = flags & libc::MSG_PEEK != 0;
        let wants_all = flags & libc::MSG_WAITALL != 0 && !peeks && is_stream(file);
        loop {
            let done = self.thread().attempt.done as usize;
            let message = match self.try_receive(file, buffers.length - done, peeks) {
                Ok(message) => message,
                Err(halt) => {
                    return self
                        .partly(file, halt, EPOLLIN, flags)
                        .map(|done| (done, Message::default()));
                }
            };
            let fitting = &message.bytes[..message.bytes.len().min(buffers.length - done)];
            buffers.scatter(done, fitting)?;
            let done = done + fitting.len();
            if !wants_all
                || fitting.is_empty()
                || done == buffers.length
                || !message.files.is_empty()
            {
                return Ok((done as u64, message));
            }
            self.thread_mut().attempt.done = done as u64;
        }
    }

    /// Sends the buffers with the descriptors of `message`. A stream takes them all, unless it may not block.
    pub(super) fn send(
        &mut self,
        file: &Rc<OpenFile>,
        buffers: &Scattered,
        message: Message,
        to: Option<&[u8]>,
        flags: i32,
    ) -> Answer {
        loop {
            let done = self.thread().attempt.done;
            let bytes = buffers.gather(done as usize, STREAM_TRANSFER_BYTES_MAX)?;
            self.digest(&bytes);
            let files = if done == 0 {
                message.files.clone()
            } else {
                Vec::new()
            };
            let done = match self.try_send(
                file,
                Message {
                    bytes,
                    files,
                    ..Message::default()
                },
                to,
            ) {
                Ok(sent) => done + sent,
                Err(halt) => return self.partly(file, halt, EPOLLOUT, flags),
            };
            if done == buffers.length as u64 || !is_stream(file) {
                return Ok(done);
            }
            self.thread_mut().attempt.done = done;
        }
    }

    /// Turns `EAGAIN` into a wait for `event`, if the call may block, and `EPIPE` into its signal.
    pub(super) fn hindrance(
        &mut self,
        file: &Rc<OpenFile>,
        halt: Halt,
        event: i32,
        flags: i32,
    ) -> Halt {
        match halt {
            Halt::Error(Errno::EAGAIN)
                if !file.has_flag(libc::O_NONBLOCK) && flags & libc::MSG_DONTWAIT == 0 =>
            {
                let deadline = self.deadline_after(super::options::timeout(file, event));
                if !self.has_passed(deadline) {
                    let wait =
                        self.wait_for_files(vec![(file.clone(), event | EPOLLERR | EPOLLHUP)]);
                    return wait.at_most(deadline).restarting().into();
                }
            }
            Halt::Error(Errno::EPIPE) if flags & libc::MSG_NOSIGNAL == 0 => {
                let pid = self.pid();
                self.post(
                    pid,
                    Some(self.current),
                    Signal::from_process(libc::SIGPIPE, libc::SI_USER, pid, 0),
                );
            }
            _ => {}
        }
        halt
    }

    /// A call that has moved some bytes reports those, and leaves its error for the next.
    fn partly(&mut self, file: &Rc<OpenFile>, halt: Halt, event: i32, flags: i32) -> Answer {
        match (
            self.hindrance(file, halt, event, flags),
            self.thread().attempt.done,
        ) {
            (Halt::Error(_), done @ 1..) => Ok(done),
            (halt, _) => Err(halt),
        }
    }

    fn try_receive(&mut self, file: &OpenFile, count: usize, peeks: bool) -> Result<Message, Halt> {
        let bytes = match &file.object {
            Object::Pipe(end) => return Ok(end.channel.receive_stream(count, false)?),
            Object::Unix(socket, _) => return Ok(socket.receive(count, peeks)?),
            Object::Netlink(answers, _) => return Ok(answers.receive_whole(peeks)?),
            Object::Inet(socket) => return super::sockets::receive(socket, count, peeks),
            Object::Signals(mask) => self.read_signals(mask.get(), count)?,
            Object::Counter(counter) if count >= 8 => counter.read()?.to_le_bytes().into(),
            Object::Timer(timer) if count >= 8 => match timer.unread.take() {
                0 => return Err(Errno::EAGAIN.into()),
                expiries => expiries.to_le_bytes().into(),
            },
            _ => return Err(Errno::EINVAL.into()),
        };
        Ok(Message {
            bytes,
            ..Message::default()
        })
    }

    fn try_send(&mut self, file: &OpenFile, message: Message, to: Option<&[u8]>) -> Answer {
        let sent = match (&file.object, message.bytes.first_chunk()) {
            (Object::Pipe(_), _) if message.bytes.is_empty() => 0,
            (Object::Pipe(end), _) => end.channel.send(message, libc::PIPE_BUF)?,
            (Object::Unix(socket, _), _) => {
                let target = to
                    .filter(|_| socket.kind == libc::SOCK_DGRAM)
                    .map(|to| self.unix_socket_at(to));
                socket.send(message, target.transpose()?.as_deref())?
            }
            (Object::Inet(socket), _) => {
                let to = to.map(|to| self.destination(to)).transpose()?;
                socket.host().send(socket.id, &message.bytes, to)?
            }
            (Object::Netlink(answers, _), _) => self.answer_netlink(answers, &message.bytes)?,
            (Object::Counter(counter), Some(added)) => {
                counter.write(u64::from_le_bytes(*added)).map(|()| 8)?
            }
            _ => return Err(Errno::EINVAL.into()),
        };
        Ok(sent as u64)
    }

    fn file_for(
        &self,
        descriptor: i32,
        is_allowed: fn(&OpenFile) -> bool,
        offset: Option<u64>,
    ) -> Result<Rc<OpenFile>, Errno> {
        let file = self.file(descriptor)?;
        match offset {
            Some(_) if !matches!(file.object, Object::Stored(_)) => Err(Errno::ESPIPE),
            Some(offset) if (offset as i64) < 0 => Err(Errno::EINVAL),
            _ if is_allowed(&file) => Ok(file),
            _ => Err(Errno::EBADF),
        }
    }

    fn digest(&mut self, bytes: &[u8]) {
        let digest = &mut self.thread_mut().attempt.digest;
        *digest = xxh3_64_with_seed(bytes, *digest);
    }
}

fn is_stream(file: &OpenFile) -> bool {
    matches!(file.object, Object::Pipe(_)) || super::options::kind(file) == Some(libc::SOCK_STREAM)
}
