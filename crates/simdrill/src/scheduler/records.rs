//! What the scheduler notes of each event, node, task and wait.

use std::collections::VecDeque;
use std::panic::Location;

use super::clock::Clock;
use crate::kernel::executor::{TaskId, Waiter};
use crate::kernel::queue::{Entry, Key};
use crate::kernel::request::Method;
use crate::trace::recorder::Cause;

/// Each variant holds an index into the table of that name.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Task(u32),
    Wait(u32),
    Message(u32),
    /// A resumed node takes up the next thing that waited for it.
    Backlog(u32),
    EpisodeStart(u32),
    EpisodeEnd(u32),
    /// A sync of this node's is half way through.
    MidSync(u32),
    /// A timer of the machine that stands in for a node.
    Machine(u32),
    /// The grace of a node that was asked to stop may be over.
    GraceEnd(u32),
}

impl Default for Event {
    fn default() -> Self {
        Event::Task(0)
    }
}

/// One node, as the scheduler sees it.
#[derive(Default)]
pub(super) struct Lane {
    pub(super) hash: u64,
    pub(super) order_key: u64,
    /// How many events this node has queued.
    pub(super) events: u64,
    pub(super) clock: Clock,
    pub(super) pauses: u32,
    /// What came due while the node was paused, oldest first.
    pub(super) backlog: VecDeque<Entry<Event>>,
    pub(super) unpolled_boot: Option<TaskId>,
}

#[derive(Default)]
pub(super) struct TaskInfo {
    pub(super) node: u32,
    pub(super) kind: TaskKind,
    /// The node's event number at the task's birth, which fixes the order of dropping.
    pub(super) serial: u64,
    /// The order of its entry in the queue, or 0 if it has none.
    pub(super) queued: u64,
    pub(super) waiting: Waiting,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum TaskKind {
    #[default]
    Boot,
    Handler(&'static Method),
    Spawned(&'static Location<'static>),
    /// Another runtime, with all its tasks.
    Driver,
}

/// What a task last waited on, for the report of a stall. A wait that names its task is not noted.
#[derive(Clone, Copy, Default)]
pub(crate) enum Waiting {
    #[default]
    Unknown,
    /// As wide as the others, so that a note is written and copied in the same two halves.
    Wait(usize),
    Inbox(&'static Method),
    Task(&'static Location<'static>),
    DeadHandle,
}

/// In a free slot it is not pending, and has no waiter and no reply.
#[derive(Default)]
pub(super) struct Wait<Reply> {
    pub(super) node: u32,
    pub(super) is_pending: bool,
    pub(super) key: Key,
    /// By the node's own clock.
    pub(super) deadline: u64,
    pub(super) call: Option<Awaited>,
    /// The request, as the cause of a missed deadline.
    pub(super) cause: Cause,
    pub(super) waiter: Waiter,
    pub(super) reply: Reply,
}

/// Why a wait has its deadline. All but a sleep are expected to end before it.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Sleep,
    Timeout,
    Call(Awaited),
}

/// The call whose reply is awaited.
#[derive(Clone, Copy)]
pub(crate) struct Awaited {
    pub(crate) number: u64,
    pub(crate) peer: u32,
    pub(crate) method: &'static Method,
}

/// A quick test, made before each event, that is false unless its probe may find work.
pub(crate) type Hint = Box<dyn Fn() -> bool>;

/// Another runtime in a node, which the scheduler cannot see into.
pub(crate) trait Probe {
    fn wake_if_runnable(&self);
    fn has_loose_ends(&self) -> bool;
    /// Its node, and what it waits for, if it can tell.
    fn awaited(&self) -> Option<(u32, String)>;
}

/// An unbroken run of sleeps that were due at once.
#[derive(Default)]
pub(super) struct Spin {
    pub(super) sleeps: u32,
    /// When the last of them ends, in true time.
    pub(super) until: u64,
}

/// What is running now.
#[derive(Default)]
pub(super) struct Current {
    pub(super) node: Option<u32>,
    /// The task that is being polled, or was last.
    pub(super) task: Option<TaskId>,
    /// The address behind the task's own waker, to tell it from a combinator's.
    pub(super) waker: usize,
    /// Calls on handles since the poll began.
    pub(super) calls: u32,
    /// The task's own note is written once, when the poll is over.
    pub(super) waiting: Waiting,
}
