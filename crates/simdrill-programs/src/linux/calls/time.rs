//! Clocks, sleeps and timers. Most clock reads never get here, since the vDSO answers them.

use std::rc::Rc;

use nix::errno::Errno;

use crate::linux::facts::RESIDENT_BYTES;
use crate::linux::files::Object;
use crate::linux::fs::Kind;
use crate::linux::kernel::{ALARM_TIMER, Answer, Awaited, Halt, Kernel, Signal, SignalTimer, Wait};
use crate::linux::objects::Timer;

pub(super) const SECOND: u64 = 1_000_000_000;
/// The nanoseconds in the second field of a `timespec`, and of a `timeval`.
pub(super) const NANOS: u64 = 1;
pub(super) const MICROS: u64 = 1_000;
/// Linux lets a sleep run this much over, and loops of short sleeps rely on it.
const SLACK_NANOS: u64 = 50_000;
/// A thread that only sleeps, for less than that each time, is polling, and gets this much instead.
/// Go's monitor thread would otherwise make a third of all its calls.
const POLLING_SLACK_NANOS: u64 = 1_000_000;

#[derive(PartialEq, Eq)]
enum Clock {
    Wall,
    Monotonic,
    Processor,
}

pub(super) fn joined([seconds, part]: [u64; 2], unit: u64) -> Result<u64, Errno> {
    if (seconds as i64) < 0 || part >= SECOND / unit {
        return Err(Errno::EINVAL);
    }
    Ok(seconds.saturating_mul(SECOND).saturating_add(part * unit))
}

pub(super) fn split(nanos: u64, unit: u64) -> [u64; 2] {
    [nanos / SECOND, nanos % SECOND / unit]
}

fn clock(id: i32) -> Result<Clock, Errno> {
    use libc::*;
    match id {
        CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => {
            Ok(Clock::Wall)
        }
        CLOCK_MONOTONIC
        | CLOCK_MONOTONIC_RAW
        | CLOCK_MONOTONIC_COARSE
        | CLOCK_BOOTTIME
        | CLOCK_BOOTTIME_ALARM => Ok(Clock::Monotonic),
        // The negative ones name another thread or process.
        CLOCK_PROCESS_CPUTIME_ID | CLOCK_THREAD_CPUTIME_ID | ..0 => Ok(Clock::Processor),
        _ => Err(Errno::EINVAL),
    }
}

/// The alarm is kept among the POSIX timers, but is not one.
fn posix_timer(id: i32) -> Result<i32, Errno> {
    if id == ALARM_TIMER {
        Err(Errno::EINVAL)
    } else {
        Ok(id)
    }
}

impl Kernel {
    /// Nothing for a null pointer.
    pub(super) fn read_time(&self, address: u64, unit: u64) -> Result<Option<u64>, Errno> {
        self.memory()
            .read_optional(address)?
            .map(|time| joined(time, unit))
            .transpose()
    }

    pub(super) fn read_clock(&mut self, id: i32, place: u64) -> Answer {
        let time = match clock(id)? {
            Clock::Wall => self.wall_now(),
            Clock::Monotonic => self.now,
            Clock::Processor => self.process().cpu_nanos,
        };
        self.reply(place, &split(time, NANOS))
    }

    pub(super) fn clock_resolution(&mut self, id: i32, place: u64) -> Answer {
        clock(id)?;
        self.memory().write_optional(place, &split(1, NANOS))?;
        Ok(0)
    }

    pub(super) fn time_of_day(&mut self, place: u64, zone: u64) -> Answer {
        self.memory()
            .write_optional(place, &split(self.wall_now(), MICROS))?;
        self.memory().write_optional(zone, &0_u64)?;
        Ok(0)
    }

    pub(super) fn wall_seconds(&mut self, place: u64) -> Answer {
        let seconds = self.wall_now() / SECOND;
        self.memory().write_optional(place, &seconds)?;
        Ok(seconds)
    }

    pub(super) fn process_times(&mut self, place: u64) -> Answer {
        let ticks = |nanos| nanos / (SECOND / 100);
        self.memory()
            .write_optional(place, &[ticks(self.process().cpu_nanos), 0, 0, 0])?;
        Ok(ticks(self.now))
    }

    /// A `struct rusage`.
    pub(super) fn usage(&self) -> [[u64; 2]; 9] {
        let mut usage = [[0; 2]; 9];
        (usage[0], usage[2][0]) = (
            split(self.process().cpu_nanos, MICROS),
            RESIDENT_BYTES >> 10,
        );
        usage
    }

    pub(super) fn sleep(&mut self, id: i32, flags: i32, length: u64, left: u64) -> Answer {
        let is_wall = self.is_wall_clock(id)?;
        let time = self.read_time(length, NANOS)?.ok_or(Errno::EFAULT)?;
        let is_absolute = flags & libc::TIMER_ABSTIME != 0;
        let deadline = if is_absolute {
            Some(self.monotonic_at(time, is_wall))
        } else {
            self.deadline_after(Some(time))
        };
        let Some(deadline) = deadline.filter(|&deadline| deadline > self.now) else {
            return Ok(0);
        };
        if !is_absolute && self.interruption().is_some() {
            self.memory()
                .write_optional(left, &split(deadline - self.now, NANOS))?;
        }
        let is_polling =
            time < SLACK_NANOS && self.thread().last_call == self.thread().registers.orig_rax;
        let slack = if is_polling {
            POLLING_SLACK_NANOS
        } else {
            SLACK_NANOS
        };
        Err(Wait::on(Awaited::Nothing)
            .at_most(Some(deadline.saturating_add(slack)))
            .into())
    }

    pub(super) fn set_alarm(&mut self, seconds: u32) -> Answer {
        let now = self.now;
        let timer = &self.alarm().timer;
        timer.interval.set(0);
        let old = timer
            .due
            .replace((seconds > 0).then(|| now + u64::from(seconds) * SECOND));
        Ok(old.map_or(0, |due| {
            ((due.saturating_sub(now) + SECOND / 2) / SECOND).max(1)
        }))
    }

    pub(super) fn interval_timer(&mut self, which: i32, new: u64, old: u64) -> Answer {
        if which != libc::ITIMER_REAL {
            if self
                .memory()
                .read_optional(new)?
                .is_some_and(|setting: [u64; 4]| setting[2..] != [0, 0])
            {
                return Err(self.unsupported("a timer of processor time", Errno::EINVAL));
            }
            return self.exchange(&Timer::default(), 0, 0, old, MICROS);
        }
        self.alarm();
        self.exchange(
            &self.process().timers[&ALARM_TIMER].timer,
            0,
            new,
            old,
            MICROS,
        )
    }

    pub(super) fn create_timer(&mut self, clock: i32, event: u64, place: u64) -> Answer {
        let timer = Timer::new(self.is_wall_clock(clock)?);
        let id = (0..)
            .find(|id| !self.process().timers.contains_key(id))
            .ok_or(Errno::EAGAIN)?;
        let event = self.memory().read_optional(event)?;
        let [low, high, number, how, tid] =
            event.unwrap_or([id, 0, libc::SIGALRM, libc::SIGEV_SIGNAL, 0]);
        let value = u64::from(low as u32) | (high as u64) << 32;
        let signal = (how != libc::SIGEV_NONE)
            .then(|| Signal::new(number, libc::SI_TIMER, [id as u64, value]));
        if signal.is_some() && !(1..=64).contains(&number) {
            return Err(Errno::EINVAL.into());
        }
        let thread = (how == libc::SIGEV_THREAD_ID).then_some(tid);
        self.process_mut().timers.insert(
            id,
            SignalTimer {
                timer,
                signal,
                thread,
            },
        );
        self.reply(place, &id)
    }

    pub(super) fn signal_timer(&mut self, id: i32, flags: i32, new: u64, old: u64) -> Answer {
        let found = self
            .process()
            .timers
            .get(&posix_timer(id)?)
            .ok_or(Errno::EINVAL)?;
        self.exchange(&found.timer, flags, new, old, NANOS)
    }

    pub(super) fn delete_timer(&mut self, id: i32) -> Answer {
        Ok(self
            .process_mut()
            .timers
            .remove(&posix_timer(id)?)
            .map(|_| 0)
            .ok_or(Errno::EINVAL)?)
    }

    pub(super) fn create_timer_file(&mut self, clock: i32, flags: i32) -> Answer {
        let timer = Rc::new(Timer::new(self.is_wall_clock(clock)?));
        self.timer_files.push(Rc::downgrade(&timer));
        self.install_unnamed("timerfd", Kind::Anonymous, Object::Timer(timer), flags)
    }

    pub(super) fn file_timer(&mut self, descriptor: i32, flags: i32, new: u64, old: u64) -> Answer {
        match &self.file(descriptor)?.object {
            Object::Timer(timer) => self.exchange(timer, flags, new, old, NANOS),
            _ => Err(Errno::EINVAL.into()),
        }
    }

    /// Reports a timer's setting at `old` and takes a new one from `new`. Either may be null.
    fn exchange(&self, timer: &Timer, flags: i32, new: u64, old: u64, unit: u64) -> Answer {
        let setting: Option<[[u64; 2]; 2]> = self.memory().read_optional(new)?;
        let left = timer
            .due
            .get()
            .map_or(0, |due| due.saturating_sub(self.now).max(unit));
        self.memory()
            .write_optional(old, &[split(timer.interval.get(), unit), split(left, unit)])?;
        if let Some([interval, first]) = setting {
            let (interval, first) = (joined(interval, unit)?, joined(first, unit)?);
            let is_absolute = flags & libc::TIMER_ABSTIME != 0;
            let due = if is_absolute {
                self.monotonic_at(first, timer.is_wall)
            } else {
                self.now.saturating_add(first)
            };
            timer.due.set((first > 0).then_some(due));
            timer.interval.set(interval);
            timer.unread.set(0);
        }
        Ok(0)
    }

    fn alarm(&mut self) -> &mut SignalTimer {
        self.process_mut()
            .timers
            .entry(ALARM_TIMER)
            .or_insert_with(|| SignalTimer {
                timer: Timer::default(),
                signal: Some(Signal::new(libc::SIGALRM, libc::SI_KERNEL, [0; 2])),
                thread: None,
            })
    }

    /// For a clock that is to be waited on.
    fn is_wall_clock(&mut self, id: i32) -> Result<bool, Halt> {
        match clock(id)? {
            Clock::Processor => Err(self.unsupported("a timer of processor time", Errno::EINVAL)),
            clock => Ok(clock == Clock::Wall),
        }
    }
}
