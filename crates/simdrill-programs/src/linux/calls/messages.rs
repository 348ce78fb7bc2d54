//! The socket calls that send and receive with flags, addresses or descriptors.

use std::any::Any;
use std::mem::offset_of;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use nix::errno::Errno;

use super::transfer::Buffers;
use crate::linux::files::{Object, OpenFile};
use crate::linux::kernel::{Answer, Halt, Kernel};
use crate::linux::objects::Message;

const CONTROL_BYTES_MAX: u64 = 20 << 10;
/// The size of a `struct cmsghdr`, and of a `struct mmsghdr`.
const CONTROL_HEAD_BYTES: usize = 16;
const LISTED_HEADER_BYTES: u64 = 64;
const MESSAGES_MAX: u32 = 1_024;

/// `struct msghdr`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    address: u64,
    address_length: [u32; 2],
    buffers: u64,
    buffer_count: u64,
    control: u64,
    control_length: u64,
    flags: [i32; 2],
}

impl Kernel {
    pub(super) fn send_to(
        &mut self,
        descriptor: i32,
        buffers: Buffers,
        flags: i32,
        to: u64,
        length: u32,
    ) -> Answer {
        self.send_with(descriptor, buffers, flags, (to, length), Vec::new())
    }

    pub(super) fn send_message(&mut self, descriptor: i32, header: u64, flags: i32) -> Answer {
        let header: Header = self.memory().read(header)?;
        let files = self.passed_files(&header)?;
        let buffers = Buffers::Many(header.buffers, header.buffer_count);
        self.send_with(
            descriptor,
            buffers,
            flags,
            (header.address, header.address_length[0]),
            files,
        )
    }

    pub(super) fn receive_from(
        &mut self,
        descriptor: i32,
        buffers: Buffers,
        flags: i32,
        from: u64,
        length: u64,
    ) -> Answer {
        let (count, message) = self.receive_with(descriptor, buffers, flags)?;
        self.write_sized(from, length, &message.sender)?;
        Ok(reported(count, &message, flags))
    }

    pub(super) fn receive_message(&mut self, descriptor: i32, place: u64, flags: i32) -> Answer {
        let header: Header = self.memory().read(place)?;
        let (count, message) = self.receive_with(
            descriptor,
            Buffers::Many(header.buffers, header.buffer_count),
            flags,
        )?;
        self.write_sized(
            header.address,
            place + offset_of!(Header, address_length) as u64,
            &message.sender,
        )?;

        let room = (header.control_length as usize).saturating_sub(CONTROL_HEAD_BYTES) / 4;
        let closing = if flags & libc::MSG_CMSG_CLOEXEC == 0 {
            0
        } else {
            libc::O_CLOEXEC
        };
        let installed = message
            .files
            .iter()
            .take(room)
            .map_while(|file| self.install(file.clone().downcast().ok()?, closing).ok());
        let descriptors: Vec<i32> = installed.map(|descriptor| descriptor as i32).collect();
        let mut used = 0;
        if !descriptors.is_empty() {
            used = CONTROL_HEAD_BYTES + 4 * descriptors.len();
            let head = [used as i32, 0, libc::SOL_SOCKET, libc::SCM_RIGHTS];
            self.memory()
                .write_many(header.control, &[&head[..], &descriptors].concat())?;
        }
        let used = header.control_length.min(used.next_multiple_of(8) as u64);
        self.memory()
            .write(place + offset_of!(Header, control_length) as u64, &used)?;

        let cut = if message.bytes.len() as u64 > count {
            libc::MSG_TRUNC
        } else {
            0
        };
        let cut_control = if message.files.len() > descriptors.len() {
            libc::MSG_CTRUNC
        } else {
            0
        };
        self.memory().write(
            place + offset_of!(Header, flags) as u64,
            &(cut | cut_control),
        )?;
        Ok(reported(count, &message, flags))
    }

    /// `sendmmsg` and `recvmmsg`. They wait only for the first message.
    pub(super) fn each_message(
        &mut self,
        descriptor: i32,
        list: u64,
        count: u32,
        flags: i32,
        transfer: fn(&mut Self, i32, u64, i32) -> Answer,
    ) -> Answer {
        for index in 0..u64::from(count.min(MESSAGES_MAX)) {
            let header = list.wrapping_add(index * LISTED_HEADER_BYTES);
            match transfer(
                self,
                descriptor,
                header,
                if index == 0 {
                    flags
                } else {
                    flags | libc::MSG_DONTWAIT
                },
            ) {
                Ok(length) => self
                    .memory()
                    .write(header + size_of::<Header>() as u64, &(length as u32))?,
                Err(Halt::Error(_)) if index > 0 => return Ok(index),
                halted => return halted,
            }
            self.thread_mut().attempt.done = 0;
        }
        Ok(count.min(MESSAGES_MAX).into())
    }

    fn send_with(
        &mut self,
        descriptor: i32,
        buffers: Buffers,
        flags: i32,
        (to, length): (u64, u32),
        files: Vec<Rc<dyn Any>>,
    ) -> Answer {
        let file = self.socket_for(descriptor, flags)?;
        let to = (to != 0 && length > 0)
            .then(|| self.read_address(to, length))
            .transpose()?;
        self.send(
            &file,
            &self.scattered(buffers)?,
            Message {
                files,
                ..Message::default()
            },
            to.as_deref(),
            flags,
        )
    }

    fn receive_with(
        &mut self,
        descriptor: i32,
        buffers: Buffers,
        flags: i32,
    ) -> Result<(u64, Message), Halt> {
        let file = self.socket_for(descriptor, flags)?;
        if flags & libc::MSG_ERRQUEUE != 0 {
            return Err(Errno::EAGAIN.into());
        }
        self.receive(&file, &self.scattered(buffers)?, flags)
    }

    fn socket_for(&mut self, descriptor: i32, flags: i32) -> Result<Rc<OpenFile>, Halt> {
        let file = self.file(descriptor)?;
        match file.object {
            _ if flags & (libc::MSG_OOB | libc::MSG_FASTOPEN) != 0 => {
                Err(self.unsupported("urgent or fast-open TCP data", Errno::EOPNOTSUPP))
            }
            Object::Inet(..) | Object::Unix(..) | Object::Netlink(..) => Ok(file),
            _ => Err(Errno::ENOTSOCK.into()),
        }
    }

    fn passed_files(&mut self, header: &Header) -> Result<Vec<Rc<dyn Any>>, Halt> {
        if header.control_length > CONTROL_BYTES_MAX {
            return Err(Errno::ENOBUFS.into());
        }
        let words: Vec<i32> = self
            .memory()
            .read_many(header.control, header.control_length as usize / 4)?;
        let (mut files, mut rest) = (Vec::new(), &words[..]);
        while let [length, _, level, kind, ..] = *rest {
            let length = length as u32 as usize;
            let data = rest
                .get(CONTROL_HEAD_BYTES / 4..length / 4)
                .ok_or(Errno::EINVAL)?;
            match (level, kind) {
                (libc::SOL_SOCKET, libc::SCM_RIGHTS) => {
                    for &descriptor in data {
                        files.push(self.file(descriptor)? as Rc<dyn Any>);
                    }
                }
                // With it, one send would be several datagrams.
                (libc::SOL_UDP, _) => {
                    return Err(self.unsupported("UDP segmentation", Errno::EINVAL));
                }
                _ => {}
            }
            rest = rest
                .get(length.next_multiple_of(8) / 4..)
                .unwrap_or_default();
        }
        Ok(files)
    }
}

fn reported(count: u64, message: &Message, flags: i32) -> u64 {
    if flags & libc::MSG_TRUNC == 0 {
        count
    } else {
        count.max(message.bytes.len() as u64)
    }
}
