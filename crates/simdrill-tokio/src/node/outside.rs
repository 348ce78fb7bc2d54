//! A tokio node's code that the simulator runs, and not the runtime: native tasks, handlers, and
//! the destructors of what they own. It has the runtime at hand all the same.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::pending;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Waker};

use simdrill::driver::Actor;
use tokio::runtime::{Builder, Handle};

use super::runtime::Runtime;
use crate::net::stack::Stack;
use crate::thread::run_local;

/// What one incarnation lends to its native tasks.
pub(super) struct Loan {
    runtime: Handle,
    stack: Stack,
    #[cfg(sealed)]
    process: Option<Rc<crate::os::Process>>,
    /// A native task has run, and may have set a timer of which the driver has not heard.
    pub(super) was_used: Rc<Cell<bool>>,
}

/// tokio's guard borrows its handle, and a suspended future can hold both.
type Entered = Pin<Box<dyn Future<Output = ()>>>;

run_local! {
    static ACTOR: Cell<Actor> = Cell::new(Actor::Test);
    static LOANS: RefCell<BTreeMap<Actor, Weak<Loan>>> = RefCell::new(BTreeMap::new());
    static ENTERED: RefCell<Option<Entered>> = RefCell::new(None);
}

impl Loan {
    /// For the node that is booting, until it is dropped.
    pub(super) fn new(runtime: &dyn Runtime, stack: Stack) -> Rc<Self> {
        let loan = Rc::new(Self {
            runtime: runtime.handle(),
            stack,
            #[cfg(sealed)]
            process: runtime.process(),
            was_used: Rc::default(),
        });
        if let Actor::Node(name, boot) = ACTOR.get() {
            LOANS.with_borrow_mut(|loans| {
                loans.retain(|_, loan| loan.strong_count() > 0);
                loans.insert(Actor::Task(name, boot), Rc::downgrade(&loan));
            });
        }
        loan
    }
}

pub(crate) fn switch(actor: Actor) {
    // These two interrupt code that may hold guards of its own, and guards must nest.
    if matches!(actor, Actor::Log | Actor::Filter) || ACTOR.replace(actor) == actor {
        return;
    }
    drop(ENTERED.take());
    let (runtime, loan) = match actor {
        Actor::Remains(..) => (ended_runtime(), None),
        Actor::Task(..) => match LOANS.with_borrow(|loans| loans.get(&actor)?.upgrade()) {
            Some(loan) => {
                loan.was_used.set(true);
                (loan.runtime.clone(), Some(loan))
            }
            None => return,
        },
        _ => return,
    };
    let mut entered: Entered = Box::pin(async move {
        let _guards = (
            runtime.enter(),
            loan.as_ref().map(|loan| loan.stack.enter()),
        );
        #[cfg(sealed)]
        let _process = loan
            .as_ref()
            .and_then(|loan| Some(loan.process.as_ref()?.enter()));
        pending().await
    });
    let _ = entered
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()));
    ENTERED.set(Some(entered));
}

pub(super) fn is_in_remains() -> bool {
    matches!(ACTOR.get(), Actor::Remains(..))
}

/// What is spawned on it is dropped at once, as in a process that is ending.
fn ended_runtime() -> Handle {
    let runtime = Builder::new_current_thread().enable_time().build();
    let runtime = runtime.expect("a runtime without I/O asks nothing of the system");
    let handle = runtime.handle().clone();
    runtime.shutdown_background();
    handle
}
