//! Waiting on several descriptors: `poll`, `select` and `epoll`.

use bytemuck::{Pod, Zeroable};
use libc::{EPOLLERR, EPOLLHUP, EPOLLIN, EPOLLOUT, EPOLLPRI};
use nix::errno::Errno;

use super::time::{MICROS, NANOS, split};
use crate::linux::files::Object;
use crate::linux::fs::{Device, Kind};
use crate::linux::kernel::{Answer, Kernel};
use crate::linux::objects::{Epoll, Watched};

/// The events that make a descriptor count in each of the three sets of `select`.
const SET_EVENTS: [i32; 3] = [EPOLLIN | EPOLLHUP | EPOLLERR, EPOLLOUT | EPOLLERR, EPOLLPRI];

#[derive(Clone, Copy)]
pub(super) enum Timeout {
    /// A negative one is none.
    Millis(i32),
    /// The address of a `timeval`, or null.
    Micros(u64),
    /// The address of a `timespec`, or null.
    Nanos(u64),
}

/// `struct pollfd`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Polled {
    descriptor: i32,
    interest: i16,
    events: i16,
}

/// `struct epoll_event`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Event {
    events: i32,
    data: u64,
}

impl Kernel {
    pub(super) fn poll(&mut self, address: u64, count: u64, timeout: Timeout, mask: u64) -> Answer {
        if count > self.process().descriptors.limit {
            return Err(Errno::EINVAL.into());
        }
        let deadline = self.begin_polling(timeout, mask)?;
        let mut list: Vec<Polled> = self.memory().read_many(address, count as usize)?;
        let mut files = Vec::new();
        for polled in &mut list {
            let interest = i32::from(polled.interest as u16) | EPOLLERR | EPOLLHUP;
            polled.events = match self.file(polled.descriptor) {
                Err(_) if polled.descriptor < 0 => 0,
                Err(_) => libc::POLLNVAL,
                Ok(file) => {
                    files.push((file.clone(), interest));
                    file.readiness(self.process().signals()).among(interest) as i16
                }
            };
        }
        let ready = list.iter().filter(|polled| polled.events != 0).count();
        if ready == 0 && !self.has_passed(deadline) {
            return Err(self.wait_for_files(files).at_most(deadline).into());
        }
        self.memory().write_many(address, &list)?;
        self.end_polling(timeout, deadline, ready)
    }

    /// `mask` is the address of a pair, the first of which is the address of a mask.
    pub(super) fn select(
        &mut self,
        count: i32,
        addresses: [u64; 3],
        timeout: Timeout,
        mask: u64,
    ) -> Answer {
        let count = u64::try_from(count)
            .map_err(|_| Errno::EINVAL)?
            .min(self.process().descriptors.limit) as usize;
        let mask = self.memory().read_optional(mask)?.unwrap_or(0);
        let deadline = self.begin_polling(timeout, mask)?;
        let (mut files, mut sets, mut ready) = (Vec::new(), Vec::new(), 0);
        for (address, interest) in addresses
            .into_iter()
            .zip(SET_EVENTS)
            .filter(|(address, _)| *address != 0)
        {
            let asked: Vec<u64> = self.memory().read_many(address, count.div_ceil(64))?;
            let mut found = vec![0_u64; asked.len()];
            for descriptor in
                (0..count).filter(|descriptor| asked[descriptor / 64] >> (descriptor % 64) & 1 == 1)
            {
                let file = self.file(descriptor as i32)?;
                if file.readiness(self.process().signals()).among(interest) != 0 {
                    found[descriptor / 64] |= 1 << (descriptor % 64);
                    ready += 1;
                }
                files.push((file, interest));
            }
            sets.push((address, found));
        }
        if ready == 0 && !self.has_passed(deadline) {
            if self.interruption().is_some() {
                self.end_polling(timeout, deadline, 0)?;
            }
            return Err(self.wait_for_files(files).at_most(deadline).into());
        }
        for (address, found) in sets {
            self.memory().write_many(address, &found)?;
        }
        self.end_polling(timeout, deadline, ready)
    }

    pub(super) fn create_epoll(&mut self, flags: i32) -> Answer {
        self.install_unnamed(
            "eventpoll",
            Kind::Anonymous,
            Object::Epoll(Epoll::default()),
            flags,
        )
    }

    pub(super) fn control_epoll(
        &mut self,
        set: i32,
        operation: i32,
        descriptor: i32,
        event: u64,
    ) -> Answer {
        let (set, file) = (self.file(set)?, self.file(descriptor)?);
        let is_output = matches!(
            file.inode.kind,
            Kind::Device(Device::Output | Device::Errors)
        );
        if matches!(file.object, Object::Stored(_)) && !is_output {
            return Err(Errno::EPERM.into());
        }
        let Object::Epoll(epoll) = &set.object else {
            return Err(Errno::EINVAL.into());
        };
        let event = if operation == libc::EPOLL_CTL_DEL {
            Event::zeroed()
        } else {
            self.memory().read(event)?
        };
        epoll.control(operation, descriptor, file, event.events, event.data)?;
        Ok(0)
    }

    pub(super) fn wait_epoll(
        &mut self,
        set: i32,
        address: u64,
        count_max: i32,
        timeout: Timeout,
        mask: u64,
    ) -> Answer {
        let set = self.file(set)?;
        let (Object::Epoll(epoll), 1..) = (&set.object, count_max) else {
            return Err(Errno::EINVAL.into());
        };
        let deadline = self.begin_polling(timeout, mask)?;
        let ready = epoll.report(self.process().signals(), count_max as usize);
        if ready.is_empty() && !self.has_passed(deadline) {
            return Err(self
                .wait_for_files(vec![(set, EPOLLIN)])
                .at_most(deadline)
                .into());
        }
        let events: Vec<_> = ready
            .into_iter()
            .map(|(events, data)| Event { events, data })
            .collect();
        self.memory().write_many(address, &events)?;
        Ok(events.len() as u64)
    }

    /// Gives the deadline.
    fn begin_polling(&mut self, timeout: Timeout, mask: u64) -> Result<Option<u64>, Errno> {
        let nanos = match timeout {
            Timeout::Millis(millis) => u64::try_from(millis).ok().map(|millis| millis * 1_000_000),
            Timeout::Micros(address) => {
                // Linux takes any number of microseconds here.
                let time = self.memory().read_optional::<[i64; 2]>(address)?;
                let micros = time.map(|[seconds, micros]| {
                    u64::try_from(seconds.saturating_mul(1_000_000).saturating_add(micros))
                });
                micros
                    .transpose()
                    .map_err(|_| Errno::EINVAL)?
                    .map(|micros| micros.saturating_mul(MICROS))
            }
            Timeout::Nanos(address) => self.read_time(address, NANOS)?,
        };
        self.borrow_mask(mask)?;
        Ok(self.deadline_after(nanos))
    }

    /// Tells the caller how much of its timeout is left, unless that is in read-only memory.
    fn end_polling(&mut self, timeout: Timeout, deadline: Option<u64>, ready: usize) -> Answer {
        let left = deadline.unwrap_or(0).saturating_sub(self.now);
        let _ = match timeout {
            Timeout::Millis(_) => Ok(()),
            Timeout::Micros(address) => self.memory().write_optional(address, &split(left, MICROS)),
            Timeout::Nanos(address) => self.memory().write_optional(address, &split(left, NANOS)),
        };
        Ok(ready as u64)
    }
}
