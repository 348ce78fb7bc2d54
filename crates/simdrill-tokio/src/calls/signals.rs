//! A node's signal handlers. The real process hears only of those for faults, and only SIGTERM is sent.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::task::Poll;

use libc::{SIG_DFL, SIG_IGN, SIGTERM, sighandler_t, siginfo_t};

use crate::os::{self, Errno, Process, Watchers};

/// The processor raises these for real. std's handler ends the process by restoring the default
/// action, and would otherwise meet the same fault for ever.
const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

#[derive(Default)]
struct Signals {
    actions: RefCell<BTreeMap<c_int, libc::sigaction>>,
    /// Whether its main function has returned since SIGTERM came.
    has_returned: Cell<bool>,
    waiters: Watchers,
}

os::system_calls! {
    fn sigaction(number: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
        // SAFETY: the caller passes null or an action, and null or a place for one.
        Some(owner_of(number)?.and_then(|process| unsafe {
            let before = replace(&process, number, new.as_ref().copied())?;
            if !old.is_null() {
                old.write(before);
            }
            Ok(0)
        }))
    }
    fn signal(number: c_int, handler: sighandler_t) -> isize {
        let action = libc::sigaction { sa_sigaction: handler, ..default_action() };
        let before = owner_of(number)?.and_then(|process| replace(&process, number, Some(action)));
        Some(before.map(|before| before.sa_sigaction as isize))
    }
}

/// A node that has been asked to stop exits now. Any other lives on in its tasks.
pub(crate) fn note_main_returned(process: &Process) {
    let signals = process.part(Signals::default);
    signals.has_returned.set(true);
    signals.waiters.wake();
}

fn owner_of(number: c_int) -> Option<Result<Rc<Process>, Errno>> {
    (!FAULTS.contains(&number)).then(os::caller)?
}

fn replace(
    process: &Rc<Process>,
    number: c_int,
    new: Option<libc::sigaction>,
) -> Result<libc::sigaction, Errno> {
    let is_fixed = [libc::SIGKILL, libc::SIGSTOP].contains(&number);
    if !(1..=libc::SIGRTMAX()).contains(&number) || is_fixed && new.is_some() {
        return Err(Errno(libc::EINVAL));
    }
    let signals = process.part(Signals::default);
    let mut actions = signals.actions.borrow_mut();
    let action = actions.entry(number).or_insert_with(default_action);
    let before = std::mem::replace(action, new.unwrap_or(*action));
    if number == SIGTERM && new.is_some() {
        (process.node()).on_stop(terminate(Rc::downgrade(process), signals.clone(), *action));
    }
    Ok(before)
}

async fn terminate(process: Weak<Process>, signals: Rc<Signals>, action: libc::sigaction) {
    match (action.sa_sigaction, process.upgrade()) {
        (SIG_DFL, _) | (_, None) => return,
        (SIG_IGN, _) => {}
        // Linux may run a handler on any thread, so no sound one minds a thread of its own.
        (_, Some(process)) => {
            (process.spawn(move || handle(&action))).expect("the system has room for a thread")
        }
    }
    signals.has_returned.set(false);
    poll_fn(|context| {
        signals.waiters.add(context.waker());
        if signals.has_returned.get() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
}

fn handle(action: &libc::sigaction) {
    type Plain = extern "C" fn(c_int);
    type Informed = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: both structures are plain data, and the node gave this address as a handler, whose
    // signature its flags say.
    unsafe {
        let (mut info, mut context): (siginfo_t, libc::ucontext_t) = std::mem::zeroed();
        info.si_signo = SIGTERM;
        match action.sa_flags & libc::SA_SIGINFO {
            0 => std::mem::transmute::<usize, Plain>(action.sa_sigaction)(SIGTERM),
            _ => std::mem::transmute::<usize, Informed>(action.sa_sigaction)(
                SIGTERM,
                &raw mut info,
                (&raw mut context).cast(),
            ),
        }
    }
}

fn default_action() -> libc::sigaction {
    // SAFETY: it is plain data, and a handler of zero is `SIG_DFL`.
    unsafe { std::mem::zeroed() }
}
