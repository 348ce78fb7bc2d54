//! Stops a thread that spins with no system call, at a point that is the same in every run.
//!
//! Such a thread waits for another, which cannot run until it stops. A real timer notices it, at a
//! moment that differs between runs. But if a round of its loop leaves registers and memory as they
//! were, the number of rounds leaves no trace, and only the place in the loop must be agreed on.
//! A loop that counts its rounds is not stopped here.

use std::fs::File;
use std::os::unix::fs::FileExt;

use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::WaitStatus;
use xxhash_rust::xxh3::Xxh3;

use super::layout::PAGE_BYTES;
use super::maps::mappings;
use super::tracee::{Lost, Registers, Stop, Tracee};

/// The arithmetic flags and the direction. The others show how the thread was last stopped.
const PROGRAM_FLAGS: u64 = 0xcd5;
/// The bits of a `pagemap` entry for a page in memory, and for one in swap.
const HAS_CONTENTS: u64 = 3 << 62;
const PAGES_A_READ: u64 = 4_096;

type Place = [u64; 18];

/// Why a search for a loop has ended early.
enum Interrupted {
    Stop(Stop),
    Lost(Lost),
}

impl<E: Into<Lost>> From<E> for Interrupted {
    fn from(error: E) -> Self {
        Self::Lost(error.into())
    }
}

impl Tracee {
    /// Looks for a loop of up to `steps_max` instructions. Nothing if the thread is to run on.
    pub(super) fn find_spin(self, steps_max: usize) -> Result<Option<Stop>, Lost> {
        settle(self.search(steps_max))
    }

    /// Gives a thread that was stopped in a loop one more round. Nothing if it has left the loop.
    pub(super) fn spin_once(
        self,
        registers: &Registers,
        period: usize,
    ) -> Result<Option<Stop>, Lost> {
        let round = self.round(place(registers), period);
        settle(round.map(|round| round.map(|_| Stop::Spinning { period })))
    }

    fn search(self, steps_max: usize) -> Result<Option<Stop>, Interrupted> {
        let start = self.step()?;
        if self.round(start, steps_max)?.is_none() {
            return Ok(None);
        }
        let before = self.fingerprint()?;
        let Some(round) = self.round(start, steps_max)? else {
            return Ok(None);
        };
        let mut places: Vec<(Place, usize)> = round.into_iter().zip(1..).collect();
        places.sort_unstable();
        // A place that a round passes twice could stand for two states of memory.
        let lowest = places
            .chunk_by(|a, b| a.0 == b.0)
            .find(|same| same.len() == 1);
        let (Some([(_, steps)]), true) = (lowest, self.fingerprint()? == before) else {
            return Ok(None);
        };
        for _ in 0..*steps {
            self.step()?;
        }
        Ok(Some(Stop::Spinning {
            period: places.len(),
        }))
    }

    /// The place after each instruction, until the thread is back at `start`.
    fn round(self, start: Place, steps_max: usize) -> Result<Option<Vec<Place>>, Interrupted> {
        let mut places = Vec::new();
        while places.len() < steps_max {
            places.push(self.step()?);
            if places.last() == Some(&start) {
                return Ok(Some(places));
            }
        }
        Ok(None)
    }

    fn step(self) -> Result<Place, Interrupted> {
        loop {
            ptrace::step(self.thread, None)?;
            let stop = match self.await_stop(self.heard())? {
                WaitStatus::PtraceEvent(..) => Some(Stop::Call),
                WaitStatus::Stopped(_, Signal::SIGPROF) => None,
                _ => self.fault()?,
            };
            match stop {
                // A breakpoint of the program's own has the code `SI_KERNEL`.
                Some(Stop::Fault {
                    signal: libc::SIGTRAP,
                    code: libc::TRAP_TRACE | libc::TRAP_BRKPT,
                    ..
                }) => {
                    return Ok(place(&ptrace::getregs(self.thread)?));
                }
                Some(stop) => return Err(Interrupted::Stop(stop)),
                None => {}
            }
        }
    }

    /// A hash of the vector registers and of all memory that the thread could have written.
    fn fingerprint(self) -> Result<u64, Lost> {
        let mut hasher = Xxh3::new();
        hasher.update(&self.vector_state()?);
        let table = File::open(format!("/proc/{}/pagemap", self.process))
            .map_err(|_| Lost(nix::Error::last()))?;
        let mut bytes = Vec::new();
        for mapping in mappings(self.memory())
            .iter()
            .filter(|mapping| mapping.access.starts_with("rw"))
        {
            let end = mapping.end / PAGE_BYTES;
            for mut page in (mapping.start / PAGE_BYTES..end).step_by(PAGES_A_READ as usize) {
                let mut entries = vec![0_u64; PAGES_A_READ.min(end - page) as usize];
                table
                    .read_exact_at(bytemuck::cast_slice_mut(&mut entries), 8 * page)
                    .map_err(|_| Lost(nix::Error::last()))?;
                for run in
                    entries.chunk_by(|a, b| (a & HAS_CONTENTS == 0) == (b & HAS_CONTENTS == 0))
                {
                    if run[0] & HAS_CONTENTS != 0 {
                        bytes.resize(run.len() * PAGE_BYTES as usize, 0);
                        self.memory().fill(page * PAGE_BYTES, &mut bytes)?;
                        hasher.update(&bytes);
                    }
                    page += run.len() as u64;
                }
            }
        }
        Ok(hasher.digest())
    }
}

fn settle(result: Result<Option<Stop>, Interrupted>) -> Result<Option<Stop>, Lost> {
    result.or_else(|interrupted| match interrupted {
        Interrupted::Stop(stop) => Ok(Some(stop)),
        Interrupted::Lost(lost) => Err(lost),
    })
}

fn place(registers: &Registers) -> Place {
    let Registers {
        rip,
        rsp,
        rbp,
        rax,
        rbx,
        rcx,
        rdx,
        rsi,
        rdi,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        eflags,
        ..
    } = *registers;
    [
        rip,
        rsp,
        rbp,
        rax,
        rbx,
        rcx,
        rdx,
        rsi,
        rdi,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        eflags & PROGRAM_FLAGS,
    ]
}
