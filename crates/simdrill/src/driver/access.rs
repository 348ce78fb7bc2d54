//! What a driver may ask of the run, and tell it.

use std::any::Any;
use std::backtrace::Backtrace;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use crate::fault::Fault;
use crate::handles::{Control, Inbox, Node};
use crate::kernel::actor;
use crate::kernel::request::Request;
use crate::kernel::unwind::Panic;
use crate::nodes::{Attached, Machine};
use crate::trace::FailureKind;
use crate::trace::digest::Tag;
use crate::trace::event::What;
use crate::trace::sign::Sign;
use crate::world::ambient;

/// The living node whose code is running on this thread, if any.
pub fn current_node() -> Option<Node> {
    let (world, index, incarnation) = ambient::running()?;
    Some(Node::new(world, index, incarnation))
}

/// Whether this replays a run in which a runtime's tasks had their own order, and not the seed's.
pub fn keeps_task_order(control: &Control) -> bool {
    control.0.keeps_task_order
}

/// Whether this incarnation is alive. It does not count as a call of the node's.
#[inline]
pub fn is_living(node: &Node) -> bool {
    let state = node.world().state.borrow();
    state.nodes.living(node.index()) == Some(node.incarnation())
}

/// What to call first on a thread of `node` that has thread-locals of its own, but never runs side
/// by side with this one. The simulator then knows its node, actors and logs there too.
pub fn bequeath(node: &Node) -> impl FnOnce() + use<> {
    let (world, follower) = (node.world().clone(), actor::follower());
    move || {
        if let Some(switch) = follower {
            actor::follow_actors(switch);
        }
        ambient::adopt(world);
        #[cfg(feature = "tracing")]
        std::mem::forget(crate::world::tracing_bridge::subscribe());
    }
}

/// The monotonic and wall clocks of the running node, or true time between runs. An invariant gets
/// those of the node that ran last. It never panics, and gives nothing inside the simulator's own code.
pub fn clocks(control: &Control) -> Option<(Duration, SystemTime)> {
    let state = control.0.state.try_borrow().ok()?;
    let node = state.scheduler.running_node();
    let monotonic = node.map_or(state.now(), |node| state.scheduler.local_now(node));
    let wall = SystemTime::UNIX_EPOCH + Duration::from_nanos(state.wall_clock(node));
    Some((Duration::from_nanos(monotonic), wall))
}

/// The run's one value of this type, through which drivers meet. It is dropped after the nodes.
pub fn shared<T: Default + 'static>(control: &Control) -> Rc<T> {
    control.0.shared()
}

/// `fault`, with its start counted from `origin` and not from the start of the run.
pub fn counted_from(origin: Duration, fault: Fault) -> Fault {
    let at = Duration::from_nanos(fault.spec.at.unwrap_or(0));
    fault.at(origin.saturating_add(at))
}

/// Fails the run. Two failures of one kind and `site` count as the same when shrinking.
pub fn fail(control: &Control, kind: FailureKind, site: &str, message: String) {
    control.0.state.borrow_mut().fail(kind, site, message);
}

/// Fails the run with a panic that the other runtime caught. `site` is its `file:line`.
pub fn fail_by_panic(control: &Control, site: String, message: String, backtrace: Backtrace) {
    let backtrace = Some(Rc::new(backtrace));
    let panic = Panic {
        message,
        site,
        backtrace,
    };
    control.0.state.borrow_mut().fail_by_panic(&panic);
}

/// Puts one step of a node, such as a system call, in the digest. There are too many for a
/// timeline, so `text` is shown only where two runs of one seed are compared.
pub fn step(node: &Node, word: u64, text: impl FnOnce() -> String) {
    let mut state = node.world().state.borrow_mut();
    let (now, hash) = (state.now(), state.nodes.name(node.index()).hash);
    state.trace.digest.event(now, Tag::Step, [hash, word]);
    state.trace.remarks.steps += 1;
    if state.trace.end.is_some() {
        state.record(node.index(), || What::Log(text()));
    }
}

/// What the test's decoder for the first of `ports` that has one makes of `bytes`.
pub fn decode(ports: [u16; 2], bytes: &[u8]) -> Option<String> {
    ambient::world()?.watch.lenses.decode(ports, bytes)
}

/// Tells a search of a line that a program printed.
pub fn note_line(node: &Node, line: &str) {
    let mut state = node.world().state.borrow_mut();
    state.note(node.index(), Sign::Printed(line));
}

/// Tells a search of a system call.
pub fn note_call(node: &Node, name: impl FnOnce() -> &'static str, has_failed: bool) {
    let mut state = node.world().state.borrow_mut();
    if state.trace.novelty.is_some() {
        state.note(node.index(), Sign::Call(name(), has_failed));
    }
}

/// Says something that the report must name even if the run passes. Each text counts once.
pub fn warn(node: &Node, text: &str) {
    let mut state = node.world().state.borrow_mut();
    if state.trace.remarks.warnings.insert(text.to_owned()) {
        state.record(node.index(), || What::Log(format!("warning: {text}")));
    }
}

/// The same, of no one node. It has no line in the timeline.
pub fn warn_of_run(control: &Control, text: String) {
    let remarks = &mut control.0.state.borrow_mut().trace.remarks;
    remarks.warnings.insert(text);
}

/// Calls `breakpoint` where the run fails other than by a panic. It must not call the simulator.
pub fn on_failure(control: &Control, breakpoint: fn()) {
    control.0.state.borrow_mut().trace.breakpoint = Some(breakpoint);
}

/// Shows `inspect` each value that a node exposes. It must not call the simulator.
pub fn on_expose(control: &Control, inspect: fn(&dyn Any)) {
    control.0.watch.inspector.set(Some(inspect));
}

/// Notes an executable that the run rests on, so that a replay can say when it has changed.
pub fn depends_on(control: &Control, path: &str, hash: u64) {
    let remarks = &mut control.0.state.borrow_mut().trace.remarks;
    remarks.executables.insert(path.to_owned(), hash);
}

/// Has a file of this name saved with a failure. `contents` is called only for a recorded run, and
/// must not call the simulator.
pub fn attach_to_failure(control: &Control, name: &str, contents: impl Fn() -> Vec<u8> + 'static) {
    let attachments = &mut control.0.state.borrow_mut().trace.attachments;
    attachments.insert(name.to_owned(), Box::new(contents));
}

/// Calls `last_words` if this incarnation is killed, but not if it crashes. The node's handle can
/// then still send, and its tasks have not yet been dropped.
pub fn on_kill(node: &Node, last_words: impl FnOnce() + 'static) {
    let set = |mut state: crate::world::Borrow<'_>| {
        state
            .nodes
            .set_last_words(node.index(), Box::new(last_words))
    };
    drop(node.living().and_then(set));
}

/// Gives a living node its machine, and hands back the one that a kill left, if any.
pub fn attach_machine(node: &Node, machine: Rc<dyn Machine>) -> Option<Rc<dyn Machine>> {
    let attached = Attached {
        machine,
        incarnation: node.incarnation(),
        alarm: None,
        holds_news: false,
    };
    let earlier = node.living()?.nodes.machine(node.index()).replace(attached);
    Some(earlier?.machine)
}

/// Makes the timeline say that the message last taken from `inbox` found no socket.
pub fn note_closed_port<M: Request>(inbox: &Inbox<M>) {
    inbox.note_closed_port();
}
