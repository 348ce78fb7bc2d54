//! Futexes, on which every lock and condition variable is built. Waiters wake in order of arrival.

use nix::errno::Errno;

use super::time::NANOS;
use crate::linux::kernel::{Answer, Awaited, FutexKey, Kernel, State, Tid, Wait};
use crate::linux::trace;

impl Kernel {
    pub(super) fn futex(
        &mut self,
        [address, operation, value, fourth, other, third]: [u64; 6],
    ) -> Answer {
        let (operation, value, third) = (operation as i32, value as u32, third as u32);
        if address % 4 != 0 {
            return Err(Errno::EINVAL.into());
        }
        let may_be_shared = operation & libc::FUTEX_PRIVATE_FLAG == 0;
        let key = self.futex_key(address, may_be_shared);
        match operation & libc::FUTEX_CMD_MASK {
            libc::FUTEX_WAIT => {
                let deadline = self.deadline_after(self.read_time(fourth, NANOS)?);
                self.wait_on_futex(address, value, key, u32::MAX, deadline)
            }
            libc::FUTEX_WAIT_BITSET => {
                let is_wall = operation & libc::FUTEX_CLOCK_REALTIME != 0;
                let deadline = self
                    .read_time(fourth, NANOS)?
                    .map(|time| self.monotonic_at(time, is_wall));
                self.wait_on_futex(address, value, key, third, deadline)
            }
            // Linux wakes one waiter even when it is asked for none.
            libc::FUTEX_WAKE => Ok(self.wake_futex(key, u32::MAX, value.max(1))),
            libc::FUTEX_WAKE_BITSET => Ok(self.wake_futex(key, third, value.max(1))),
            libc::FUTEX_CMP_REQUEUE if self.memory().read::<u32>(address)? != third => {
                Err(Errno::EAGAIN.into())
            }
            libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE => {
                let woken = self.wake_futex(key, u32::MAX, value);
                let target = self.futex_key(other, may_be_shared);
                let moved = self.futex_waiters(key, u32::MAX, fourth as u32);
                for tid in &moved {
                    if let Some(State::Waiting(Wait {
                        on: Awaited::Futex { key, .. },
                        ..
                    })) = self.threads.get_mut(tid).map(|thread| &mut thread.state)
                    {
                        *key = target;
                    }
                }
                Ok(woken + moved.len() as u64)
            }
            command => Err(self.unsupported(&format!("futex operation {command}"), Errno::ENOSYS)),
        }
    }

    pub(crate) fn futex_key(&self, address: u64, may_be_shared: bool) -> FutexKey {
        let mappings = if may_be_shared {
            trace::mappings(self.memory())
        } else {
            Vec::new()
        };
        match mappings
            .iter()
            .find(|mapping| mapping.is_shared() && (mapping.start..mapping.end).contains(&address))
        {
            Some(mapping) => FutexKey::Shared {
                real_inode: mapping.inode,
                offset: mapping.offset + address - mapping.start,
            },
            None => FutexKey::Private {
                memory: self.process().memory,
                address,
            },
        }
    }

    pub(crate) fn wake_futex(&mut self, key: FutexKey, bits: u32, count_max: u32) -> u64 {
        let woken = self.futex_waiters(key, bits, count_max);
        for tid in &woken {
            self.threads.get_mut(tid).expect("it waits").state =
                State::Finishing(Box::new(|_| Ok(0)));
        }
        woken.len() as u64
    }

    fn wait_on_futex(
        &mut self,
        address: u64,
        expected: u32,
        key: FutexKey,
        bits: u32,
        deadline: Option<u64>,
    ) -> Answer {
        if self.memory().read::<u32>(address)? != expected {
            return Err(Errno::EAGAIN.into());
        }
        if self.has_passed(deadline) {
            return Err(Errno::ETIMEDOUT.into());
        }
        Err(Wait::on(Awaited::Futex {
            key,
            bits,
            ticket: self.now,
        })
        .at_most(deadline)
        .restarting()
        .into())
    }

    fn futex_waiters(&self, wanted: FutexKey, wanted_bits: u32, count_max: u32) -> Vec<Tid> {
        let waiters = self
            .threads
            .iter()
            .filter_map(|(&tid, thread)| match thread.state {
                State::Waiting(Wait {
                    on: Awaited::Futex { key, bits, ticket },
                    ..
                }) if key == wanted && bits & wanted_bits != 0 => Some((ticket, tid)),
                _ => None,
            });
        let mut waiters: Vec<_> = waiters.collect();
        waiters.sort_unstable();
        waiters
            .into_iter()
            .take(count_max as usize)
            .map(|(_, tid)| tid)
            .collect()
    }
}
