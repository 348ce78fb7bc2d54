//! Sending signals and acting on them. A thread meets one only where it is stopped.

use libc::SIGCONT;

use super::process::{Pid, Tid};
use super::signal::{Action, Effect, Signal, bit};
use super::state::Kernel;
use crate::linux::trace::Lost;

/// From this one on, signals queue up instead of merging.
const FIRST_REAL_TIME: i32 = 32;
const PENDING_MAX: usize = 4_096;

impl Kernel {
    /// Sends a signal to a process, or to one of its threads.
    pub(crate) fn post(&mut self, pid: Pid, only: Option<Tid>, mut signal: Signal) {
        let Some(process) = self
            .processes
            .get_mut(&pid)
            .filter(|process| process.status.is_none())
        else {
            return;
        };
        process.is_stopped &= signal.number != SIGCONT;
        let mut candidates = self
            .threads
            .iter()
            .filter(|(tid, thread)| thread.pid == pid && only.is_none_or(|only| only == **tid));
        signal.chosen = candidates
            .find(|(_, thread)| !signal.is_in(thread.mask))
            .map(|(tid, _)| *tid);
        match process.action(signal.number).effect(signal.number) {
            Effect::Nothing if signal.chosen.is_some() => return,
            Effect::End if signal.chosen.is_some() => {
                return self.doomed.push((pid, signal.number));
            }
            Effect::Stop if signal.chosen.is_some() => return process.is_stopped = true,
            _ => {}
        }
        if let Some(thread) = signal.chosen.and_then(|tid| self.threads.get_mut(&tid)) {
            thread.rouse();
        }
        process.signals_received += 1;
        let queue = match only.map(|tid| self.threads.get_mut(&tid)) {
            Some(Some(thread)) => &mut thread.pending,
            Some(None) => return,
            None => &mut process.pending,
        };
        let merges = signal.number < FIRST_REAL_TIME
            || signal.code == libc::SI_TIMER
            || queue.len() >= PENDING_MAX;
        if !(merges && queue.iter().any(|queued| queued.number == signal.number)) {
            queue.push(signal);
        }
        self.has_news = true;
    }

    /// Gives the present thread a signal that it has caused. Blocking or ignoring one is fatal.
    pub(crate) fn force(&mut self, signal: Signal) {
        let is_handled =
            self.process().action(signal.number).effect(signal.number) == Effect::Handler;
        if is_handled && !signal.is_in(self.thread().mask) {
            self.thread_mut().pending.insert(0, signal);
        } else {
            self.doomed.push((self.pid(), signal.number));
        }
    }

    /// Wakes another thread for each signal whose chosen thread has since blocked it or ended.
    pub(crate) fn redirect_signals(&mut self, pid: Pid) {
        let Some(process) = self.processes.get_mut(&pid) else {
            return;
        };
        for signal in &mut process.pending {
            let mut willing = self
                .threads
                .iter_mut()
                .filter(|(_, thread)| thread.pid == pid && !signal.is_in(thread.mask));
            signal.chosen = willing.next().map(|(tid, thread)| {
                thread.rouse();
                *tid
            });
        }
    }

    /// Takes a pending signal of `mask` from the present thread or its process, blocked or not.
    pub(crate) fn take_signal(&mut self, mask: u64) -> Option<Signal> {
        let take = |queue: &mut Vec<Signal>| {
            let wanted = queue
                .iter()
                .enumerate()
                .filter(|(_, signal)| signal.is_in(mask));
            let (position, _) = wanted.min_by_key(|(_, signal)| signal.number)?;
            Some(queue.remove(position))
        };
        take(&mut self.thread_mut().pending).or_else(|| take(&mut self.process_mut().pending))
    }

    /// The action for the signal that would interrupt the present thread, if there is one.
    pub(crate) fn interruption(&self) -> Option<Action> {
        let action = |signal: &Signal| {
            Some(self.process().action(signal.number))
                .filter(|action| !action.discards(signal.number))
        };
        self.deliverable().find_map(action)
    }

    /// Acts on every signal that the present thread can take, before it runs on.
    pub(crate) fn deliver_signals(&mut self) -> Result<(), Lost> {
        while let Some(number) = { self.deliverable().next().map(|signal| signal.number) } {
            let signal = self.take_signal(bit(number)).expect("it is pending");
            let action = self.process().action(number);
            match action.effect(number) {
                Effect::Nothing => {}
                Effect::Stop => self.process_mut().is_stopped = true,
                Effect::End => self.doomed.push((self.pid(), number)),
                Effect::Handler => self.enter_handler(signal, action)?,
            }
        }
        let thread = self.thread_mut();
        thread.mask = thread.saved_mask.take().unwrap_or(thread.mask);
        Ok(())
    }

    fn deliverable(&self) -> impl Iterator<Item = &Signal> {
        let thread = self.thread();
        let is_anothers = |signal: &Signal| {
            let chosen = signal
                .chosen
                .filter(|&tid| tid != self.current)
                .and_then(|tid| self.threads.get(&tid));
            chosen.is_some_and(|other| !signal.is_in(other.mask))
        };
        let shared = self
            .process()
            .pending
            .iter()
            .filter(move |signal| !is_anothers(signal));
        thread
            .pending
            .iter()
            .chain(shared)
            .filter(|signal| !signal.is_in(thread.mask))
    }
}
