//! The main loop. It is synchronous: take the next event, then run the users' code that it calls for.

use std::cell::RefMut;
use std::rc::Rc;
use std::task::Context;

use super::delivery::Delivery;
use super::message::Message;
use super::rpc::Served;
use super::state::{Current, Event, Phase, State};
use super::task::{TaskKind, Waiter, Waiting};
use super::{World, ambient};
use crate::kernel::actor::{Actor, act_as};
use crate::kernel::executor::TaskId;
use crate::kernel::queue::{Entry, Key};
use crate::kernel::time::NEVER;
use crate::kernel::unwind;
use crate::trace::recorder::Cause;

/// What ends a run early.
pub(crate) enum Goal<'a> {
    None,
    ClientsDone,
    Condition(&'a mut dyn FnMut() -> bool),
}

/// Why the loop stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Done,
    /// No event is due up to the given time.
    OutOfEvents,
    Failed,
}

/// The loop passes its borrow along, and gives it up only around users' code.
type Borrow<'a> = RefMut<'a, State>;

impl World {
    /// Runs events up to and including the time `until`, or until the goal is reached.
    pub(crate) fn run(self: &Rc<Self>, until: u64, goal: Goal<'_>) -> Stop {
        self.guarded(|| self.main_loop(until.min(NEVER - 1), goal))
            .unwrap_or(Stop::Failed)
    }

    /// Checks the invariants between runs, since time may have passed with no step taken.
    pub(crate) fn check_invariants_at_rest(self: &Rc<Self>) {
        self.guarded(|| self.check_invariants(None));
    }

    #[inline(never)]
    fn main_loop(&self, until: u64, mut goal: Goal<'_>) -> Stop {
        let mut woken = Vec::new();
        loop {
            let mut state = self.state.borrow_mut();
            if !state.probes.is_empty() {
                state = self.probe(state);
            }
            if state.unsettled || state.tasks.any_woken() {
                drop(state);
                if !self.settle(&mut woken) {
                    return Stop::Failed;
                }
                continue;
            }
            match &mut goal {
                Goal::ClientsDone if state.clients_running == 0 => return Stop::Done,
                Goal::Condition(is_met) => {
                    drop(state);
                    if is_met() {
                        return Stop::Done;
                    }
                    state = self.state.borrow_mut();
                    // The condition may have injected a fault or woken a task.
                    if state.unsettled || state.tasks.any_woken() {
                        continue;
                    }
                }
                _ => {}
            }
            let Some(entry) = state.pop(until) else {
                return Stop::OutOfEvents;
            };
            state.count_step();
            state.trace.cause = Cause::default();
            match entry.event {
                Event::Message(slot) => self.receive(state, slot, entry.key, true),
                Event::Wait(slot) => self.elapse(state, slot, entry.key, true),
                event => self.dispatch_other(state, entry.key, event),
            }
        }
    }

    #[inline(never)]
    fn probe<'a>(&'a self, state: Borrow<'a>) -> Borrow<'a> {
        drop(state);
        for probe in &self.state.borrow().probes {
            probe.upgrade().inspect(|probe| probe());
        }
        self.state.borrow_mut()
    }

    /// Changes the state for a `Control`. Between runs, a crash is carried out at once.
    pub(super) fn change<T>(self: &Rc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.borrow_mut());
        if !self.in_loop.get() && self.state.borrow().phase == Phase::Running {
            self.guarded(|| self.settle(&mut Vec::new()));
        }
        result
    }

    /// Drops every task, handler and invariant, which also breaks their cycles with the world.
    pub(crate) fn close(self: &Rc<Self>) -> Option<unwind::Panic> {
        let _actor = act_as(|| Actor::Remains);
        let owned = self.state.borrow_mut().close();
        let first = owned.into_iter().fold(None, |first, owned| {
            first.or(unwind::catch(|| drop(owned)).err())
        });
        drop(self.shared.take());
        first.or(unwind::catch(|| self.watch.clear()).err())
    }

    /// Runs users' code with its panics turned into the run's failure.
    fn guarded<T>(self: &Rc<Self>, body: impl FnOnce() -> T) -> Option<T> {
        let _actor = act_as(|| Actor::Check);
        self.in_loop.set(true);
        let result = ambient::enter(self, || unwind::catch(body));
        self.in_loop.set(false);
        let mut state = self.state.borrow_mut();
        let result = result.map_err(|panic| state.fail_by_panic(&panic)).ok();
        state.current = Current::default();
        state.trace.cause = Cause::default();
        result
    }

    /// Finishes what the last step left: crashes, triggered faults and wake-ups. False on failure.
    #[inline(never)]
    fn settle(&self, woken: &mut Vec<TaskId>) -> bool {
        let mut state = self.state.borrow_mut();
        if state.problem.is_some() {
            return false;
        }
        if std::mem::take(&mut state.unsettled) {
            state.start_awaiting_episodes();
            let crashed = std::mem::take(&mut state.remains);
            let (any_crashed, last_ran) = (!crashed.is_empty(), state.current.node);
            drop(state);
            for (node, remains) in crashed {
                let _actor = act_as(|| Actor::Remains);
                self.state.borrow_mut().current.node = Some(node);
                // One by one, so that a panic in one destructor cannot meet a panic in the next.
                for owned in remains {
                    if let Err(panic) = unwind::catch(|| drop(owned)) {
                        self.state.borrow_mut().fail_by_panic(&panic);
                    }
                }
                self.watch.clear_node(node);
            }
            if any_crashed {
                self.check_invariants(last_ran);
            }
            state = self.state.borrow_mut();
        }
        state.tasks.take_woken(woken);
        woken.drain(..).for_each(|task| state.schedule(task));
        true
    }

    /// Carries out any event but a new message or timer, which the main loop has in line.
    #[inline(never)]
    fn dispatch_other(&self, mut state: Borrow<'_>, key: Key, event: Event) {
        // What comes from a backlog has already arrived, and must not join the backlog again.
        let Some(Entry { key, event }) = (match event {
            Event::Backlog(node) => state.next_in_backlog(node),
            _ => Some(Entry { key, event }),
        }) else {
            return;
        };
        match event {
            Event::Message(slot) => self.receive(state, slot, key, false),
            Event::Wait(slot) => self.elapse(state, slot, key, false),
            Event::Task(slot) => {
                let Some((task, node)) = state.tasks.at(slot).map(|(id, task)| (id, task.node))
                else {
                    return;
                };
                if state.nodes[node as usize].pause_episodes > 0 {
                    return state.defer(node, key, event);
                }
                self.poll(state, node, task);
            }
            Event::EpisodeStart(index) => state.try_start(index, None),
            Event::EpisodeEnd(index) => state.end_episode(index),
            Event::Backlog(_) => unreachable!("a backlog holds only tasks, waits and messages"),
        }
    }

    #[inline(always)]
    fn elapse(&self, mut state: Borrow<'_>, slot: u32, key: Key, is_new: bool) {
        let node = state.waits[slot].node;
        if is_new && state.is_behind(node) {
            return state.defer(node, key, Event::Wait(slot));
        }
        match state.elapse(slot) {
            Waiter::Task(task) => self.poll(state, node, task),
            waiter => Self::wake(state, waiter),
        }
    }

    #[inline(always)]
    fn receive(&self, mut state: Borrow<'_>, slot: u32, key: Key, is_new: bool) {
        let message = state.unpark(slot);
        if is_new && !state.reaches_node(&message) {
            return;
        }
        let to = message.envelope.to;
        if let Some((state, task)) = self.arrive(state, message, key, is_new) {
            self.poll(state, to, task);
        }
    }

    /// Hands a message to its node, and gives the task that should run at once, if any.
    #[inline(always)]
    fn arrive<'a>(
        &'a self,
        mut state: Borrow<'a>,
        message: Box<Message>,
        key: Key,
        is_new: bool,
    ) -> Option<(Borrow<'a>, TaskId)> {
        let (to, method) = (message.envelope.to, message.envelope.method);
        let is_behind = is_new && state.is_behind(to);
        if is_behind || state.nodes[to as usize].unpolled_boot.is_some() {
            let boot = state.postpone(message, key, is_behind)?;
            return Some((state, boot));
        }
        let (handler, message) = match state.deliver(message, key.at) {
            Delivery::Wake(Waiter::Task(task)) => return Some((state, task)),
            Delivery::Wake(waiter) => {
                Self::wake(state, waiter);
                return None;
            }
            Delivery::Serve(handler, message) => (handler, message),
        };
        let actor = act_as(|| state.nodes[to as usize].actor(false));
        drop(state);
        let served = handler(message);
        drop((handler, actor));
        let mut state = self.state.borrow_mut();
        match served {
            // Polled at once, so that handlers start in the order of arrival.
            Served::By(body) => {
                let task = state.add_task(to, TaskKind::Handler(method), body);
                Some((state, task))
            }
            // With nothing else at this instant, the queue would hand the task straight back.
            Served::Queued(Waiter::Task(task)) if state.queue.is_alone() && !state.unsettled => {
                state.nodes[to as usize].events += 1;
                state.count_step();
                Some((state, task))
            }
            Served::Queued(waiter) => {
                Self::wake(state, waiter);
                None
            }
        }
    }

    #[inline(never)]
    fn wake(mut state: Borrow<'_>, waiter: Waiter) {
        match waiter {
            Waiter::Nobody => {}
            Waiter::Task(task) => state.schedule(task),
            Waiter::Waker(waker) => {
                drop(state);
                waker.wake();
            }
        }
    }

    /// Runs a task for an event of `node`. That event had a random place in its instant, so the
    /// node's own task need not queue for another. Another node's task does.
    #[inline(always)]
    fn poll(&self, mut borrow: Borrow<'_>, node: u32, id: TaskId) {
        let state = &mut *borrow;
        let Some((mut body, waker, task)) = state.tasks.check_out(id, |task| task.node == node)
        else {
            return Self::wake(borrow, Waiter::Task(id));
        };
        (task.queued, task.waiting) = (0, Waiting::Unknown);
        task.cause = state.trace.cause.or(task.cause);
        state.trace.cause = task.cause;
        state.current = Current {
            node: Some(node),
            task: Some(id),
            waker: waker.data().addr(),
            calls: 0,
        };
        if let TaskKind::Boot = task.kind {
            state.nodes[node as usize].unpolled_boot = None;
        }
        let is_task = !matches!(task.kind, TaskKind::Boot | TaskKind::Driver);
        let actor = act_as(|| state.nodes[node as usize].actor(is_task));
        drop(borrow);

        if body
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
        {
            let removed = self.state.borrow_mut().tasks.check_in(id, body, waker);
            drop(removed);
        } else {
            drop(body);
            let mut state = self.state.borrow_mut();
            if state
                .tasks
                .finish(id, waker)
                .is_some_and(|task| matches!(task.kind, TaskKind::Boot))
            {
                state.boot_returned(node);
            }
        }
        drop(actor);
        self.check_invariants(Some(node));
    }
}
