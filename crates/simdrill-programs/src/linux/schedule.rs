//! Picks a thread, makes its call, and runs it to its next one.

use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use simdrill::driver;
use xxhash_rust::xxh3::xxh3_64;

use super::calls;
use super::kernel::{
    Answer, Attempt, Awaited, Halt, Kernel, Signal, State, Tid, UPTIME_AT_START, Wait,
};
use super::trace::{Lost, Stop};

const CALL_NANOS: u64 = 1_000;
/// After this many idle calls in a row a thread is polling, and naps after each. The nap doubles
/// with every `IDLE_CALLS_A_DOUBLING` more, to about a millisecond.
const IDLE_CALLS_FREE: u32 = 200;
const IDLE_CALLS_A_DOUBLING: u32 = 20;
const DOUBLINGS_MAX: u32 = 10;
/// A thread that spins naps too, from this long at first. It is given up after about 16 seconds.
const SPIN_NAP_NANOS: u64 = 16_000;
const SPINS_MAX: u32 = 1_000;
/// A wall clock that moves by more than this between two turns has jumped.
const JUMP_NANOS_MIN: u64 = 1_000_000;
const WAITS_SHOWN_MAX: usize = 4;

/// Why the node cannot go on.
pub(crate) enum Breakdown {
    Lost(Lost),
    /// With the name of the thread.
    Computing(String),
}

impl From<Lost> for Breakdown {
    fn from(lost: Lost) -> Self {
        Self::Lost(lost)
    }
}

impl Kernel {
    pub(crate) fn read_clocks(&mut self) {
        self.now = UPTIME_AT_START.saturating_add(self.node.now().as_nanos() as u64);
        let wall = self
            .node
            .wall_clock()
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let offset = (wall.as_nanos() as i64).wrapping_sub(self.now as i64);
        if offset.abs_diff(self.wall_offset) > JUMP_NANOS_MIN {
            // Each works out its deadline again, in case that is a wall time.
            self.threads.values_mut().for_each(|thread| thread.rouse());
        }
        self.wall_offset = offset;
    }

    /// Lets one thread take one turn, if any can.
    pub(crate) fn take_turn(&mut self) -> Result<(), Breakdown> {
        if self.now < self.busy_until {
            return Ok(());
        }
        self.fire_timers();
        self.bury();
        self.end_waits();
        let ready: Vec<Tid> = self
            .turn_times()
            .filter(|(_, at)| *at <= self.now)
            .map(|(tid, _)| tid)
            .collect();
        match ready[..] {
            [] => Ok(()),
            [only] => self.step(only),
            _ => self.step(*self.order.choose(&ready)),
        }
    }

    /// When there may next be something to do, by the node's clock.
    pub(crate) fn next_turn(&mut self) -> Option<Duration> {
        if self.has_news {
            self.end_waits();
        }
        let timers = self
            .processes
            .values()
            .flat_map(|process| process.timers.values());
        let timers = timers.filter_map(|each| each.timer.due.get());
        let timer_files = self
            .timer_files
            .iter()
            .filter_map(|timer| timer.upgrade()?.next_news());
        let next = self
            .turn_times()
            .map(|(_, at)| at)
            .chain(timers)
            .chain(timer_files)
            .min()?;
        Some(Duration::from_nanos(
            next.max(self.busy_until).max(self.now) - UPTIME_AT_START,
        ))
    }

    /// Whether any thread can run, or waits only for the disk.
    pub(crate) fn is_at_work(&self) -> bool {
        let mut working = self.threads.values().filter(|thread| match &thread.state {
            State::Waiting(wait) => wait
                .deadline
                .is_some_and(|deadline| deadline <= self.now || wait.is_firm),
            _ => true,
        });
        working.any(|thread| !self.processes[&thread.pid].is_stopped)
    }

    /// The calls at which the first few threads stand.
    pub(crate) fn describe_waits(&self) -> Option<String> {
        let mut waits: Vec<_> = (self.threads.iter().take(WAITS_SHOWN_MAX))
            .map(|(tid, thread)| {
                let name = String::from_utf8_lossy(&thread.name);
                match thread.state {
                    State::Returning => format!("thread {tid} ({name}), which is at work"),
                    _ => format!(
                        "{} in thread {tid} ({name})",
                        calls::name(thread.registers.orig_rax)
                    ),
                }
            })
            .collect();
        if self.threads.len() > waits.len() {
            waits.push(format!("{} more", self.threads.len() - waits.len()));
        }
        (!waits.is_empty()).then(|| waits.join(", and for "))
    }

    /// The earliest that each thread can run, if nothing else happens.
    fn turn_times(&self) -> impl Iterator<Item = (Tid, u64)> {
        let any_stopped = self.processes.values().any(|process| process.is_stopped);
        self.threads
            .iter()
            .filter_map(move |(&tid, thread)| match &thread.state {
                _ if any_stopped && self.processes[&thread.pid].is_stopped => None,
                State::Waiting(wait) => Some((tid, wait.deadline?)),
                _ => Some((tid, thread.not_before)),
            })
    }

    fn end_waits(&mut self) {
        if !std::mem::take(&mut self.has_news) {
            return;
        }
        let is_over = |state: &State<Self>| matches!(state, State::Waiting(Wait { on: Awaited::Condition(is_met), .. }) if is_met(self));
        let over: Vec<Tid> = self
            .threads
            .iter()
            .filter(|(_, thread)| is_over(&thread.state))
            .map(|(tid, _)| *tid)
            .collect();
        for tid in over {
            if let Some(State::Waiting(wait)) =
                self.threads.get_mut(&tid).map(|thread| &mut thread.state)
            {
                (wait.on, wait.deadline) = (Awaited::Nothing, Some(0));
            }
        }
    }

    fn fire_timers(&mut self) {
        self.timer_files.retain(|timer| {
            timer
                .upgrade()
                .inspect(|timer| self.has_news |= timer.fire(self.now))
                .is_some()
        });
        let mut fired = Vec::new();
        for (&pid, process) in &self.processes {
            let due = process
                .timers
                .values()
                .filter(|each| each.timer.fire(self.now));
            fired.extend(due.filter_map(|each| Some((pid, each.thread, each.signal?))));
        }
        for (pid, thread, signal) in fired {
            self.post(pid, thread, signal);
        }
    }

    fn step(&mut self, tid: Tid) -> Result<(), Breakdown> {
        self.current = tid;
        self.busy_until = self.now + CALL_NANOS;
        self.process_mut().cpu_nanos += CALL_NANOS;
        let thread = self.thread_mut();
        let (number, arguments) = (thread.registers.orig_rax, thread.arguments());
        let answer = match std::mem::replace(&mut thread.state, State::Returning) {
            State::Returning => None,
            State::Finishing(sequel)
            | State::Waiting(Wait {
                sequel: Some(sequel),
                ..
            }) => Some(sequel(self)),
            State::Calling | State::Waiting(_) => Some(calls::make(self, number, arguments)),
        };
        if let Some(answer) = answer {
            self.conclude(number, arguments, answer)?;
        }
        self.bury();
        if self.can_run() {
            self.deliver_signals()?;
            self.bury();
        }
        if self.can_run() {
            self.resume()?;
        }
        Ok(())
    }

    fn can_run(&self) -> bool {
        self.threads.get(&self.current).is_some_and(|thread| {
            matches!(thread.state, State::Returning)
                && thread.not_before <= self.now
                && !self.process().is_stopped
        })
    }

    fn conclude(&mut self, number: u64, arguments: [u64; 6], answer: Answer) -> Result<(), Lost> {
        let result = match answer {
            Ok(value) => Some(value as i64),
            Err(Halt::Error(errno)) => Some(-(errno as i64)),
            Err(Halt::Lost(lost)) => return Err(lost),
            Err(Halt::NoReturn) => None,
            Err(Halt::Wait(wait)) => match self.interruption().filter(|_| !wait.is_firm) {
                None => {
                    let thread = self.thread_mut();
                    (thread.state, thread.idle_calls) = (State::Waiting(wait), 0);
                    return Ok(());
                }
                Some(_) if self.thread().attempt.done > 0 => {
                    Some(self.thread().attempt.done as i64)
                }
                Some(action) if action.restarts(wait.restarts) => {
                    let registers = &mut self.thread_mut().registers;
                    (registers.rip, registers.rax) = (registers.rip - 2, number);
                    None
                }
                Some(_) => Some(-(Errno::EINTR as i64)),
            },
        };
        let (tid, mut attempt) = (self.current, Attempt::default());
        if let Some(thread) = self.threads.get_mut(&tid) {
            attempt = std::mem::take(&mut thread.attempt);
            thread.last_call = number;
            if let Some(result) = result {
                thread.registers.rax = result as u64;
                // An interrupted call keeps its own mask until the handler has been entered.
                if result != -(Errno::EINTR as i64) {
                    thread.mask = thread.saved_mask.take().unwrap_or(thread.mask);
                }
            }
            self.note_idleness(result.is_some_and(|result| calls::is_idle(number, result)));
        }
        let has_failed = result.is_some_and(|result| (-4_095..0).contains(&result));
        driver::note_call(&self.node, || calls::known_name(number), has_failed);
        let shown = result.map_or(0, |result| calls::portable_result(number, result));
        let words = [tid as u64, number, shown as u64, attempt.digest];
        driver::step(&self.node, xxh3_64(bytemuck::cast_slice(&words)), || {
            format!(
                "thread {tid}: {}",
                calls::describe(number, arguments, result, attempt.digest)
            )
        });
        Ok(())
    }

    fn note_idleness(&mut self, is_idle: bool) {
        let now = self.now;
        let thread = self.thread_mut();
        thread.idle_calls = if is_idle {
            thread.idle_calls.saturating_add(1)
        } else {
            0
        };
        if let Some(excess) = thread.idle_calls.checked_sub(IDLE_CALLS_FREE) {
            let nap = CALL_NANOS << (excess / IDLE_CALLS_A_DOUBLING).min(DOUBLINGS_MAX);
            thread.not_before = thread.not_before.max(now + nap);
        }
    }

    fn resume(&mut self) -> Result<(), Breakdown> {
        self.page.set(self.now, self.wall_offset);
        let limit = self.site.program.compute_limit;
        let thread = self.thread_mut();
        let spin = thread.spin.take();
        let stop =
            thread
                .tracee
                .run(&mut thread.registers, spin.map(|(period, _)| period), limit)?;
        let spins = spin.map_or(0, |(_, spins)| spins + 1);
        let clock = self.page.monotonic().max(self.now);
        self.busy_until = clock.saturating_add(CALL_NANOS);
        match stop {
            Stop::Call => self.thread_mut().state = State::Calling,
            Stop::Spinning { period } if spins < SPINS_MAX => {
                let thread = self.thread_mut();
                thread.spin = Some((period, spins));
                thread.not_before = clock + (SPIN_NAP_NANOS << (spins / 2).min(DOUBLINGS_MAX));
            }
            Stop::Spinning { .. } | Stop::Computing => {
                let name = String::from_utf8_lossy(&self.thread().name);
                return Err(Breakdown::Computing(format!("{} ({name})", self.current)));
            }
            Stop::Fault {
                signal: libc::SIGSEGV,
                code: libc::SI_KERNEL,
                ..
            } if self.answer_rdtsc(clock) => {
                self.note_idleness(true);
            }
            Stop::Fault {
                signal,
                code,
                address,
            } => self.force(Signal::fault(signal, code, address)),
        }
        self.bury();
        Ok(())
    }

    /// Whether the thread is at `rdtsc` or `rdtscp`, which it then finds counting nanoseconds.
    fn answer_rdtsc(&mut self, clock: u64) -> bool {
        let memory = self.memory();
        let registers = &mut self.thread_mut().registers;
        match memory.read::<[u8; 2]>(registers.rip) {
            Ok([0x0f, 0x31]) => registers.rip += 2,
            Ok([0x0f, 0x01]) if memory.read(registers.rip + 2) == Ok(0xf9_u8) => {
                (registers.rip, registers.rcx) = (registers.rip + 3, 0);
            }
            _ => return false,
        }
        (registers.rax, registers.rdx) = (clock & 0xffff_ffff, clock >> 32);
        true
    }
}
