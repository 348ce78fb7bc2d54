//! Runs that cannot end: loops that never let time advance, and who waits for what.

use std::collections::{BTreeMap, BTreeSet};

use super::agenda::Scheduler;
use super::records::{TaskKind, Waiting};
use crate::kernel::executor::{TaskId, Waiter};

/// An instant may hold this many events, and `STEPS_PER_NODE` more for each node.
const STEPS_IN_INSTANT_MAX: u64 = 1_000_000;
const STEPS_PER_NODE: u64 = 100;
/// More calls than this in one poll mean a loop that never awaits.
const CALLS_IN_POLL_MAX: u32 = 2_000_000;

/// Gives a node's name.
type Names<'a> = &'a dyn Fn(u32) -> String;

impl<Reply: Default> Scheduler<Reply> {
    /// Counts an event. The error is how many this instant may hold, which it has now passed.
    pub(crate) fn count_step(&mut self) -> Result<(), u64> {
        self.events += 1;
        if self.instant.0 != self.now() {
            self.instant = (self.now(), self.events);
        } else if self.events - self.instant.1 > STEPS_IN_INSTANT_MAX {
            std::hint::cold_path();
            let limit = STEPS_IN_INSTANT_MAX + STEPS_PER_NODE * self.lanes.len() as u64;
            if self.events - self.instant.1 > limit {
                return Err(limit);
            }
        }
        Ok(())
    }

    /// Counts a call on a handle, and says whether a node is spinning on such calls.
    pub(crate) fn count_call(&mut self) -> bool {
        self.current.calls += 1;
        self.current.calls > CALLS_IN_POLL_MAX && {
            std::hint::cold_path();
            self.current.calls = 0;
            // Between runs, the test may ask as often as it likes.
            self.current.node.is_some()
        }
    }

    pub(crate) fn latest_task_name(&self, names: Names<'_>) -> String {
        let task = self.current.task.filter(|&id| self.is_alive(id));
        match (
            task.and_then(|id| self.pending.tasks.at(id.slot())),
            self.current.node,
        ) {
            (Some((_, task)), _) => task_name(&names(task.node), task.kind),
            (None, Some(node)) => format!("a task of {}", names(node)),
            (None, None) => "the test".to_owned(),
        }
    }

    /// Each task's node, and a sentence on what the task waits for.
    pub(crate) fn waiters(&self, names: Names<'_>) -> Vec<(u32, String)> {
        let named: BTreeMap<u32, u32> = (self.pending.waits.iter())
            .filter_map(|(slot, wait)| match wait.waiter {
                Waiter::Task(task) if self.is_alive(task) => Some((task.slot(), slot)),
                _ => None,
            })
            .collect();
        // A driver always waits for everything, so the boot function speaks for it.
        let (drivers, tasks): (Vec<_>, Vec<_>) = (self.pending.tasks.iter())
            .partition(|(_, task)| matches!(task.kind, TaskKind::Driver));
        let driven: BTreeSet<u32> = drivers.iter().map(|(_, task)| task.node).collect();
        let told: BTreeMap<u32, String> = (self.probes.iter())
            .filter_map(|probe| probe.upgrade()?.awaited())
            .collect();
        let sentences = tasks.into_iter().map(|(id, task)| {
            let waiting =
                (named.get(&id.slot())).map_or(task.waiting, |&slot| Waiting::Wait(slot as usize));
            let what = match waiting {
                _ if self.is_paused(task.node) => "its node to resume",
                Waiting::Wait(slot) => match self.pending.waits[slot as u32].call {
                    Some(call) => &format!(
                        "a reply to {} #{} from {}",
                        call.method.name,
                        call.number,
                        names(call.peer)
                    ),
                    None => "a timer",
                },
                Waiting::Inbox(method) => &format!("a {} message", method.name),
                Waiting::Task(place) => {
                    &format!("the task spawned at {}:{}", place.file(), place.line())
                }
                Waiting::DeadHandle => {
                    "the handle of a crashed node, or a call that has already ended"
                }
                Waiting::Unknown if let Some(told) = told.get(&task.node) => told,
                Waiting::Unknown if driven.contains(&task.node) => {
                    "something in its runtime, such as a socket, a channel or a lock"
                }
                Waiting::Unknown => "something outside the simulator, such as a channel or a lock",
            };
            let who = task_name(&names(task.node), task.kind);
            (task.node, format!("{who} waits for {what}"))
        });
        sentences.collect()
    }

    fn is_alive(&self, task: TaskId) -> bool {
        (self.pending.tasks.at(task.slot())).is_some_and(|(live, _)| live == task)
    }
}

fn task_name(node: &str, kind: TaskKind) -> String {
    match kind {
        TaskKind::Boot => node.to_owned(),
        TaskKind::Driver => format!("the runtime of {node}"),
        TaskKind::Handler(method) => format!("the {} handler of {node}", method.name),
        TaskKind::Spawned(place) => {
            format!(
                "the task of {node} spawned at {}:{}",
                place.file(),
                place.line()
            )
        }
    }
}
