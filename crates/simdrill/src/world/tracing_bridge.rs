//! Puts the `tracing` crate's events in the timeline of the node that is running. Spans are ignored.

use std::cell::RefCell;
use std::fmt::{self, Write};
use std::sync::LazyLock;

use tracing::dispatcher::{self, DefaultGuard, Dispatch};
use tracing::field::Field;
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber, span};

use super::ambient::running;
use crate::kernel::actor::{Acting, Actor, act_as};
use crate::trace::event::What;

/// While only one dispatcher exists, `tracing` caches for every thread what the first thread to
/// reach a call site thinks of it. The second one keeps it asking.
static DISPATCHERS: LazyLock<[Dispatch; 2]> =
    LazyLock::new(|| [Dispatch::new(Bridge), Dispatch::new(Bridge)]);

thread_local! {
    /// A macro evaluates its arguments between `enabled` and `event`, and only in a recorded run.
    static ARGUMENTS: RefCell<Vec<Acting>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn subscribe() -> DefaultGuard {
    dispatcher::set_default(&DISPATCHERS[0])
}

/// Others ask `enabled` too, with no event to follow.
fn is_from_macro(metadata: &Metadata<'_>) -> bool {
    metadata.name().starts_with("event ")
}

struct Bridge;

impl Subscriber for Bridge {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let is_enabled = metadata.is_event()
            && running().is_some_and(|(world, ..)| world.state.borrow().trace.is_on());
        if is_enabled && is_from_macro(metadata) {
            ARGUMENTS.with_borrow_mut(|open| open.push(act_as(|| Actor::Log)));
        }
        is_enabled
    }

    fn event(&self, event: &Event<'_>) {
        let _arguments =
            is_from_macro(event.metadata()).then(|| ARGUMENTS.with_borrow_mut(Vec::pop));
        let _actor = act_as(|| Actor::Log);
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            // A value that fails to format leaves a shorter line, which is better than none.
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        if let Some((world, node, _)) = running() {
            world.visit().record(node, || What::Log(line));
        }
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
