//! Taking and releasing locks on files. A deadlock among them is not detected; it just waits.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use nix::errno::Errno;

use crate::linux::files::{Object, OpenFile};
use crate::linux::fs::{Inode, Lock, Owner};
use crate::linux::kernel::{Answer, Kernel, Wait};

/// `struct flock`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Request {
    kind: i16,
    whence: i16,
    padding: i32,
    start: i64,
    length: i64,
    pid: i32,
    tail: i32,
}

impl Kernel {
    pub(super) fn lock_file(&mut self, descriptor: i32, operation: i32) -> Answer {
        let file = self.file(descriptor)?;
        match file.inode.locks.begin_whole(file.number, operation)? {
            Some(lock) => acquire(&file.inode, lock, operation & libc::LOCK_NB == 0),
            None => Ok(0),
        }
    }

    pub(super) fn lock_range(&mut self, file: &OpenFile, command: i32, place: u64) -> Answer {
        let request: Request = self.memory().read(place)?;
        let base = match (request.whence.into(), &file.object) {
            (libc::SEEK_SET, _) => 0,
            (libc::SEEK_CUR, Object::Stored(stored)) => stored.position.get(),
            (libc::SEEK_END, _) => file.inode.length(),
            _ => return Err(Errno::EINVAL.into()),
        };
        let start = base
            .checked_add_signed(request.start)
            .ok_or(Errno::EINVAL)?;
        let other = start
            .checked_add_signed(request.length)
            .ok_or(Errno::EINVAL)?;
        let range = if request.length == 0 {
            start..u64::MAX
        } else {
            start.min(other)..start.max(other)
        };
        let is_of_process = [libc::F_GETLK, libc::F_SETLK, libc::F_SETLKW].contains(&command);
        let owner = if is_of_process {
            Owner::Process(self.pid())
        } else {
            Owner::OpenFile(file.number)
        };
        let lock = Lock {
            owner,
            range,
            is_exclusive: i32::from(request.kind) == libc::F_WRLCK,
        };
        match (command, request.kind.into()) {
            (libc::F_GETLK | libc::F_OFD_GETLK, _) => {
                let free = Request {
                    kind: libc::F_UNLCK as i16,
                    ..request
                };
                self.reply(
                    place,
                    &file.inode.locks.obstacle(&lock).map_or(free, describe),
                )
            }
            (_, libc::F_UNLCK) => {
                file.inode.locks.release(owner, lock.range);
                Ok(0)
            }
            (_, libc::F_RDLCK) if !file.is_readable() => Err(Errno::EBADF.into()),
            (_, libc::F_WRLCK) if !file.is_writable() => Err(Errno::EBADF.into()),
            (_, libc::F_RDLCK | libc::F_WRLCK) => acquire(
                &file.inode,
                lock,
                [libc::F_SETLKW, libc::F_OFD_SETLKW].contains(&command),
            ),
            _ => Err(Errno::EINVAL.into()),
        }
    }
}

fn acquire(inode: &Rc<Inode>, lock: Lock, waits: bool) -> Answer {
    if inode.locks.obstacle(&lock).is_none() {
        inode.locks.take(lock);
        return Ok(0);
    }
    if !waits {
        return Err(Errno::EAGAIN.into());
    }
    let inode = inode.clone();
    Err(Wait::until(move |_| inode.locks.obstacle(&lock).is_none())
        .restarting()
        .into())
}

fn describe(
    Lock {
        owner,
        range,
        is_exclusive,
    }: Lock,
) -> Request {
    Request {
        kind: if is_exclusive {
            libc::F_WRLCK
        } else {
            libc::F_RDLCK
        } as i16,
        start: range.start as i64,
        length: if range.end == u64::MAX {
            0
        } else {
            (range.end - range.start) as i64
        },
        pid: if let Owner::Process(pid) = owner {
            pid
        } else {
            -1
        },
        ..Request::zeroed()
    }
}
