//! Tasks are added, made ready, handed out to be polled, and removed.

use std::rc::Weak;
use std::task::{Context, Waker};

use super::agenda::Scheduler;
use super::records::{Current, Event, Hint, Probe, TaskInfo, TaskKind, Waiting};
use crate::kernel::executor::{Body, TaskId, Waiter};
use crate::kernel::request::Method;
use crate::trace::recorder::Cause;

impl<Reply: Default> Scheduler<Reply> {
    #[inline(always)]
    pub(crate) fn add_task(
        &mut self,
        node: u32,
        kind: TaskKind,
        body: Body,
        cause: Cause,
    ) -> TaskId {
        let lane = &mut self.lanes[node as usize];
        lane.events += 1;
        let (id, task) = self.pending.tasks.insert(body);
        *task = TaskInfo {
            node,
            kind,
            serial: lane.events,
            queued: 0,
            waiting: Waiting::Unknown,
            cause,
        };
        if let TaskKind::Boot = kind {
            assert!(lane.unpolled_boot.is_none(), "a node boots while booting");
            lane.unpolled_boot = Some(id);
        }
        id
    }

    /// Adds the task of a handler, and makes it the running one.
    #[inline(always)]
    pub(crate) fn begin_handler(
        &mut self,
        node: u32,
        method: &'static Method,
        cause: Cause,
    ) -> (TaskId, Waker) {
        let lane = &mut self.lanes[node as usize];
        lane.events += 1;
        let (id, waker, task) = self.pending.tasks.insert_checked_out();
        (task.node, task.kind) = (node, TaskKind::Handler(method));
        (task.serial, task.queued, task.cause) = (lane.events, 0, cause);
        self.current.begin(node, id, &waker);
        (id, waker)
    }

    /// Makes a task ready to run at this instant.
    pub(crate) fn schedule(&mut self, id: TaskId, cause: Cause) {
        let task = self.pending.tasks.info(id).filter(|task| task.queued == 0);
        let Some(node) = task.map(|task| task.node) else {
            return;
        };
        let key = self.next_key(node, self.now());
        self.queue.push(key, Event::Task(id.slot()));
        if let Some(task) = self.pending.tasks.info(id) {
            (task.queued, task.cause) = (key.order, cause.or(task.cause));
        }
    }

    /// Whether the running event is the only one of its instant.
    pub(crate) fn is_alone(&self) -> bool {
        self.queue.is_alone()
    }

    /// Counts the event of a task that runs at once, since the queue would hand it straight back.
    pub(crate) fn skip_queue(&mut self, node: u32) {
        self.lanes[node as usize].events += 1;
    }

    pub(crate) fn kind_of(&mut self, id: TaskId) -> TaskKind {
        self.pending.tasks.info(id).expect("the task is live").kind
    }

    pub(crate) fn any_woken(&self) -> bool {
        self.pending.tasks.any_woken()
    }

    /// Queues the tasks that were woken through a `Waker`. `scratch` is empty before and after.
    pub(crate) fn schedule_woken(&mut self, scratch: &mut Vec<TaskId>, cause: Cause) {
        self.pending.tasks.take_woken(scratch);
        scratch.drain(..).for_each(|id| self.schedule(id, cause));
    }

    /// The task in a slot, and its node.
    pub(crate) fn task_at(&self, slot: u32) -> Option<(TaskId, u32)> {
        let (id, task) = self.pending.tasks.at(slot)?;
        Some((id, task.node))
    }

    /// Makes a task the running one, if it is live and belongs to `node`. With no `cause` of its
    /// own, the step takes the task's last.
    #[inline(always)]
    pub(crate) fn check_out(
        &mut self,
        node: u32,
        id: TaskId,
        cause: &mut Cause,
    ) -> Option<(Body, Waker)> {
        let (body, waker, task) = self.pending.tasks.check_out(id, |task| task.node == node)?;
        *cause = cause.or(task.cause);
        (task.queued, task.cause) = (0, *cause);
        self.current.begin(node, id, &waker);
        let boot = &mut self.lanes[node as usize].unpolled_boot;
        if *boot == Some(id) {
            (*boot, self.has_polled) = (None, true);
        }
        Some((body, waker))
    }

    /// Puts a polled task back. If it was removed meanwhile, its body is handed back to be dropped.
    #[inline(always)]
    pub(crate) fn check_in(&mut self, id: TaskId, body: Body, waker: Waker) -> Option<Body> {
        match self.pending.tasks.check_in(id, body, waker) {
            Ok(task) => task.waiting = self.current.waiting,
            Err(body) => return Some(body),
        }
        None
    }

    /// Frees a task that has ended, and says whether it was a live node's boot function.
    #[inline(always)]
    pub(crate) fn finish(&mut self, id: TaskId, waker: Waker) -> bool {
        let task = self.pending.tasks.finish(id, waker);
        task.is_some_and(|task| matches!(task.kind, TaskKind::Boot))
    }

    pub(crate) fn remove_task(&mut self, id: TaskId) -> Option<Body> {
        self.pending.tasks.remove(id)
    }

    /// Removes the tasks of one node, or of all. Each comes with its node, oldest first, to be dropped.
    pub(crate) fn remove_tasks(&mut self, node: Option<u32>) -> impl Iterator<Item = (u32, Body)> {
        if let Some(node) = node {
            self.lanes[node as usize].unpolled_boot = None;
        }
        let mut doomed: Vec<_> = (self.pending.tasks.iter())
            .filter(|(_, task)| node.is_none_or(|node| task.node == node))
            .map(|(id, task)| (task.node, task.serial, id))
            .collect();
        doomed.sort_unstable_by_key(|&(node, serial, _)| (node, serial));
        doomed
            .into_iter()
            .filter_map(|(node, _, id)| Some((node, self.remove_task(id)?)))
    }

    /// The node whose code is running, or ran last in this stretch of the loop.
    pub(crate) fn running_node(&self) -> Option<u32> {
        self.current.node
    }

    /// For a node's code that runs outside its tasks: handlers being made, and destructors.
    pub(crate) fn enter_node(&mut self, node: u32) {
        self.current.node = Some(node);
    }

    pub(crate) fn leave(&mut self) {
        self.current = Current::default();
    }

    #[inline(always)]
    pub(crate) fn note_waiting(&mut self, waiting: Waiting) {
        self.current.waiting = waiting;
    }

    /// Makes `place` say whom to wake for `context`.
    #[inline(always)]
    pub(crate) fn register(&self, place: &mut Waiter, context: &Context<'_>) {
        self.current.register(place, context);
    }

    /// Whether a task has been spawned or woken, and has not run since.
    pub(crate) fn has_ready_task(&self) -> bool {
        self.any_woken() || self.pending.tasks.iter().any(|(_, task)| task.queued != 0)
    }

    pub(crate) fn has_handler_running(&self) -> bool {
        (self.pending.tasks.iter()).any(|(_, task)| matches!(task.kind, TaskKind::Handler(_)))
    }

    pub(crate) fn has_loose_ends(&self) -> bool {
        let mut probes = self.probes.iter().filter_map(Weak::upgrade);
        probes.any(|probe| probe.has_loose_ends())
    }

    pub(crate) fn add_probe(&mut self, hint: Option<Hint>, probe: Weak<dyn Probe>) {
        self.probes.retain(|probe| probe.strong_count() > 0);
        self.hinted.retain(|(_, probe)| probe.strong_count() > 0);
        self.hinted.extend(hint.map(|hint| (hint, probe.clone())));
        self.probes.push(probe);
    }

    pub(crate) fn has_probes(&self) -> bool {
        !self.hinted.is_empty()
    }

    /// Wakes the drivers of other runtimes that have become runnable.
    pub(crate) fn probe(&self) {
        for (_, probe) in self.hinted.iter().filter(|(hint, _)| hint()) {
            probe.upgrade().inspect(|probe| probe.wake_if_runnable());
        }
    }
}

impl Current {
    #[inline(always)]
    fn begin(&mut self, node: u32, task: TaskId, waker: &Waker) {
        (self.node, self.task, self.waker) = (Some(node), Some(task), waker.data().addr());
        (self.calls, self.waiting) = (0, Waiting::Unknown);
    }

    /// Names the running task and says so, unless a combinator lent its own waker.
    #[inline(always)]
    pub(super) fn register(&self, place: &mut Waiter, context: &Context<'_>) -> bool {
        match (self.task, &place) {
            (Some(task), Waiter::Nobody | Waiter::Task(_))
                if context.waker().data().addr() == self.waker =>
            {
                *place = Waiter::Task(task);
                true
            }
            _ => self.register_with_wakers(place, context.waker()),
        }
    }

    /// Out of line, since to clone or drop a waker is a call, for which the caller would save registers.
    #[cold]
    #[inline(never)]
    fn register_with_wakers(&self, place: &mut Waiter, waker: &Waker) -> bool {
        let task = self.task.filter(|_| waker.data().addr() == self.waker);
        *place = task.map_or_else(|| Waiter::Waker(waker.clone()), Waiter::Task);
        task.is_some()
    }
}
