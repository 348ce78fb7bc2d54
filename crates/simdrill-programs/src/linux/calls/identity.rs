//! The user and the host, which are the same on every machine.

use nix::errno::Errno;

use super::time::SECOND;
use crate::linux::facts::{CPU_COUNT, KERNEL_RELEASE, MEMORY_BYTES, USER_ID};
use crate::linux::kernel::{Answer, Kernel, Pid};

/// `getrandom` may give fewer bytes than it is asked for.
const RANDOM_BYTES_MAX: u64 = 64 << 10;
const UTS_FIELD_BYTES: usize = 65;

/// A node has one user, so a change of ids succeeds only if it changes nothing.
pub(super) fn keep_user(ids: &[u64]) -> Answer {
    let is_same = ids
        .iter()
        .all(|&id| [USER_ID, u32::MAX].contains(&(id as u32)));
    if is_same {
        Ok(0)
    } else {
        Err(Errno::EPERM.into())
    }
}

impl Kernel {
    pub(super) fn capabilities(&mut self, place: u64) -> Answer {
        self.memory().write_optional(place, &[0_u32; 6])?;
        Ok(0)
    }

    pub(super) fn name_host(&mut self, place: u64) -> Answer {
        let fields = [
            "Linux",
            self.node.name(),
            KERNEL_RELEASE,
            "#1 SMP",
            "x86_64",
            "(none)",
        ];
        let padded = |text: &str| {
            text.bytes()
                .take(UTS_FIELD_BYTES - 1)
                .chain(std::iter::repeat(0))
                .take(UTS_FIELD_BYTES)
                .collect::<Vec<_>>()
        };
        self.memory()
            .write_many(place, &fields.map(padded).concat())?;
        Ok(0)
    }

    pub(super) fn describe_host(&mut self, place: u64) -> Answer {
        let (uptime, processes, unit) = (self.now / SECOND, self.processes.len() as u64, 1);
        self.reply(
            place,
            &[
                uptime,
                0,
                0,
                0,
                MEMORY_BYTES,
                MEMORY_BYTES / 2,
                0,
                0,
                0,
                0,
                processes,
                0,
                0,
                unit,
            ],
        )
    }

    pub(super) fn fill_randomly(&mut self, place: u64, count: u64) -> Answer {
        let bytes = self.random_bytes(count.min(RANDOM_BYTES_MAX) as usize);
        self.memory().write_many(place, &bytes)?;
        Ok(bytes.len() as u64)
    }

    /// Only the limit on descriptors is enforced.
    pub(super) fn limit(&mut self, pid: Pid, resource: u32, new: u64, old: u64) -> Answer {
        let memory = self.memory();
        let process = self.named_process(pid)?;
        let before = process
            .heritage
            .limits
            .get(&resource)
            .copied()
            .unwrap_or([libc::RLIM_INFINITY; 2]);
        match memory.read_optional::<[u64; 2]>(new)? {
            _ if resource > libc::RLIMIT_RTTIME => return Err(Errno::EINVAL.into()),
            Some([soft, hard]) if soft > hard => return Err(Errno::EINVAL.into()),
            Some([_, hard]) if hard > before[1] => return Err(Errno::EPERM.into()),
            Some(limits) => drop(process.heritage.limits.insert(resource, limits)),
            None => {}
        }
        process.descriptors.limit = process.heritage.limits[&libc::RLIMIT_NOFILE][0];
        memory.write_optional(old, &before)?;
        Ok(0)
    }

    pub(super) fn affinity(&mut self, size: u64, place: u64) -> Answer {
        if size < 8 {
            return Err(Errno::EINVAL.into());
        }
        self.reply(place, &((1_u64 << CPU_COUNT) - 1)).and(Ok(8))
    }

    pub(super) fn current_cpu(&mut self, cpu: u64, node: u64) -> Answer {
        self.memory().write_optional(cpu, &0_u32)?;
        self.memory().write_optional(node, &0_u32)?;
        Ok(0)
    }
}
