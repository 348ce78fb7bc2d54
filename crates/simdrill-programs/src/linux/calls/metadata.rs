//! Asking about files, and changing their modes and times. A file has one time for all three.

use std::rc::Rc;

use nix::errno::Errno;
use simdrill_host::files::BLOCK_BYTES;

use super::time::{NANOS, joined};
use crate::linux::facts::USER_ID;
use crate::linux::fs::{Inode, Kind, Volume};
use crate::linux::kernel::{Answer, Halt, Kernel};

const VOLUME_BLOCKS: u64 = (256 << 30) / BLOCK_BYTES;

#[derive(Clone, Copy)]
pub(super) enum Target {
    Descriptor(i32),
    /// A directory's descriptor, the address of a path, and `AT_` flags.
    At(i32, u64, i32),
}

impl Kernel {
    pub(super) fn target(&self, target: Target) -> Result<Rc<Inode>, Errno> {
        match target {
            Target::Descriptor(descriptor) => Ok(self.file(descriptor)?.inode.clone()),
            Target::At(at, path, flags) => self.inode_at(at, path, flags),
        }
    }

    /// For the timeline.
    pub(super) fn target_name(&self, target: Target) -> Result<Vec<u8>, Errno> {
        match target {
            Target::Descriptor(descriptor) => Ok(self.file(descriptor)?.name.clone()),
            Target::At(at, 0, _) => self.target_name(Target::Descriptor(at)),
            Target::At(_, path, _) => self.read_path(path),
        }
    }

    pub(super) fn stat(&mut self, target: Target, place: u64) -> Answer {
        let inode = self.target(target)?;
        let Facts {
            mode,
            links,
            owner,
            blocks,
            time: [seconds, nanos],
        } = Facts::of(&inode);
        let (device, length) = (inode.volume as u64, inode.length());
        let head = [
            device,
            inode.number,
            links,
            pair(mode, owner),
            owner,
            0,
            length,
            BLOCK_BYTES,
            blocks,
        ];
        self.reply(
            place,
            &[
                head,
                [seconds, nanos, seconds, nanos, seconds, nanos, 0, 0, 0],
            ],
        )
    }

    pub(super) fn stat_extended(&mut self, target: Target, place: u64) -> Answer {
        let inode = self.target(target)?;
        let Facts {
            mode,
            links,
            owner,
            blocks,
            time,
        } = Facts::of(&inode);
        let known = pair(libc::STATX_BASIC_STATS.into(), BLOCK_BYTES);
        let head = [
            known,
            0,
            pair(links, owner),
            pair(owner, mode),
            inode.number,
            inode.length(),
            blocks,
            0,
        ];
        let devices = [0, pair(0, inode.volume as u64), 0, 0, 0, 0, 0, 0];
        self.reply(place, &[head, bytemuck::cast([time; 4]), devices, [0; 8]])
    }

    pub(super) fn stat_volume(&mut self, target: Target, place: u64) -> Answer {
        let kind = match self.target(target)?.volume {
            Volume::Memory => libc::TMPFS_MAGIC,
            Volume::Disk | Volume::System => libc::EXT4_SUPER_MAGIC,
        };
        let (all, free, name_max) = (VOLUME_BLOCKS, VOLUME_BLOCKS / 10 * 9, 255);
        self.reply(
            place,
            &[
                kind as u64,
                BLOCK_BYTES,
                all,
                free,
                free,
                all,
                free,
                0,
                name_max,
                BLOCK_BYTES,
                0,
                0,
                0,
                0,
                0,
            ],
        )
    }

    pub(super) fn check_access(&mut self, target: Target, mode: i32) -> Answer {
        let inode = self.target(target)?;
        let is_readable = matches!(&inode.kind, Kind::MachineFile { path, .. } if std::fs::File::open(path).is_ok());
        inode.check_access(mode, if is_readable { libc::R_OK } else { 0 })?;
        Ok(0)
    }

    pub(super) fn set_permissions(&mut self, target: Target, mode: u32) -> Answer {
        self.changeable(target)?.permissions.set(mode & 0o7777);
        Ok(0)
    }

    pub(super) fn set_owner(&mut self, target: Target, ids: [u64; 2]) -> Answer {
        self.changeable(target)?;
        super::identity::keep_user(&ids)
    }

    /// `unit` is that of the times' second fields. Those of `utime` have none.
    pub(super) fn set_times(&mut self, target: Target, times: u64, unit: Option<u64>) -> Answer {
        let inode = self.changeable(target)?;
        let time = match unit {
            _ if times == 0 => self.wall_now(),
            None => joined([self.memory().read(times.wrapping_add(8))?, 0], NANOS)?,
            Some(unit) => match self.memory().read::<[i64; 2]>(times.wrapping_add(16))? {
                [_, libc::UTIME_NOW] => self.wall_now(),
                [_, libc::UTIME_OMIT] => return Ok(0),
                time => joined(bytemuck::cast(time), unit)?,
            },
        };
        inode.modified.set(time);
        Ok(0)
    }

    fn changeable(&mut self, target: Target) -> Result<Rc<Inode>, Halt> {
        let inode = self.target(target)?;
        let name = self.target_name(target)?;
        self.on_files(|caller| caller.check_changeable(&inode, &name))?;
        Ok(inode)
    }
}

/// As whole words, for packing.
struct Facts {
    mode: u64,
    links: u64,
    owner: u64,
    blocks: u64,
    time: [u64; 2],
}

impl Facts {
    fn of(inode: &Inode) -> Self {
        let facts = inode.facts();
        Self {
            mode: facts.mode.into(),
            links: facts.links.into(),
            owner: if inode.volume == Volume::System {
                0
            } else {
                USER_ID.into()
            },
            blocks: facts.blocks,
            time: facts.time,
        }
    }
}

/// Two 32-bit fields.
fn pair(first: u64, second: u64) -> u64 {
    first | second << 32
}
