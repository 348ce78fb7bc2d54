//! Drives one incarnation of a program's node: its network, its kernel, and what its exit means.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use simdrill::driver::{self, NodeDriver};
use simdrill::{FailureKind, Node, secs};
use simdrill_host::{Interface, Names};

use super::command::Command;
use super::kernel::{Kernel, describe_ending};
use super::objects::Network;
use super::schedule::Breakdown;
use super::site::Site;
use super::trace::{LaunchError, Lost, Pinned};

const RESTART_DELAY: Duration = secs(1);
const FALSE_STARTS_MAX: u32 = 5;
/// The statuses of an orderly end after SIGTERM. Shells and Java turn the signal into the code 143.
const STOPPED: [i32; 3] = [0, libc::SIGTERM, (128 + libc::SIGTERM) << 8];
/// How long the end of a run waits for a server to act.
const LINGER: Duration = secs(10);

/// Dropping it kills the programs and sends nothing, as a crash must.
struct Supervisor {
    kernel: Kernel,
    interface: Rc<Interface>,
    command: Command,
    /// By the node's clock.
    start_at: Option<Duration>,
    started_at: Duration,
    ready_by: Option<Duration>,
    /// Set once a client's first process has exited.
    finish_by: Option<Duration>,
    /// How often a supervised server has exited at once. None once it has run.
    false_starts: Option<u32>,
    stop: Stop,
    /// Asks for a turn.
    waker: Waker,
    exit: Rc<Exit>,
    ends: LooseEnds,
    _pinned: Option<Rc<Pinned>>,
}

/// What must finish before the run is judged, so that a server cannot fail unseen just after it.
#[derive(Default)]
struct LooseEnds {
    /// Whether the programs have been at work ever since they started, or since something arrived.
    is_reacting: bool,
    is_asked: Cell<bool>,
    given_up_at: Option<Duration>,
    are_left: bool,
}

#[derive(PartialEq, Eq)]
enum Stop {
    Unasked,
    Asked,
    Signalled,
}

/// Tells a client's boot, or a server that was asked to stop, that its program has exited.
#[derive(Default)]
struct Exit {
    has_come: Cell<bool>,
    waiter: Cell<Option<Waker>>,
}

struct Driver(Rc<RefCell<Supervisor>>);

/// It returns when a client has exited, and at once for a server.
pub(crate) async fn boot(site: Rc<Site>, node: Node) {
    let Some(command) = site.prepare(&node) else {
        return;
    };
    if site.program.is_client {
        site.cluster.ready().await;
    }
    // Each file of the machine that a program has open is a descriptor here, and the limit is often 1,024.
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
    let names = Names::of(&site.control);
    let (interface, host) = Interface::new(&node, &names);
    let network = Network::new(host, names, site.address);
    let lent = network.clone();
    interface.lend(move |call| call(&mut lent.host.borrow_mut()));
    let kernel = match Kernel::new(&node, &site, &network) {
        Ok(kernel) => kernel,
        Err(error) => return site.refuse(&format!("cannot make memory to share with it: {error}")),
    };
    let exit = Rc::<Exit>::default();
    let supervisor = Rc::new(RefCell::new(Supervisor {
        kernel,
        interface,
        command,
        start_at: Some(node.now()),
        started_at: node.now(),
        finish_by: None,
        false_starts: Some(0),
        ready_by: site
            .program
            .ready_port
            .map(|_| node.now().saturating_add(site.program.ready_limit)),
        stop: Stop::Unasked,
        waker: Waker::noop().clone(),
        exit: exit.clone(),
        ends: LooseEnds::default(),
        _pinned: Pinned::this_thread(),
    }));
    let killed = Rc::downgrade(&supervisor);
    driver::on_kill(&node, move || {
        killed
            .upgrade()
            .iter()
            .for_each(|supervisor| supervisor.borrow_mut().kill())
    });
    let stopped = Rc::downgrade(&supervisor);
    driver::drive(&node, Driver(supervisor));
    if site.program.is_client {
        return exit.wait().await;
    }
    node.on_stop(async move {
        if let Some(supervisor) = stopped.upgrade() {
            supervisor.borrow_mut().stop = Stop::Asked;
            supervisor.borrow().waker.wake_by_ref();
        }
        exit.wait().await;
    });
}

impl Exit {
    fn announce(&self) {
        self.has_come.set(true);
        self.waiter.take().into_iter().for_each(Waker::wake);
    }

    async fn wait(&self) {
        poll_fn(|context| {
            self.waiter.set(Some(context.waker().clone()));
            if self.has_come.get() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

impl NodeDriver for Driver {
    fn run_until_idle(&mut self, context: &mut Context<'_>) -> Option<Duration> {
        self.0.borrow_mut().take_turn(context)
    }

    fn is_runnable(&self) -> bool {
        false
    }

    fn has_loose_ends(&self) -> bool {
        let ends = &self.0.borrow().ends;
        ends.is_asked.set(true);
        ends.are_left
    }

    fn awaited(&self) -> Option<String> {
        self.0.borrow().kernel.describe_waits()
    }
}

impl Supervisor {
    fn take_turn(&mut self, context: &mut Context<'_>) -> Option<Duration> {
        let now = self.kernel.node.now();
        self.kernel.save_cores_if_due();
        self.kernel.read_clocks();
        self.waker.clone_from(context.waker());
        self.interface
            .receive(&mut self.kernel.network.host.borrow_mut(), now, context);
        let has_arrived = self.kernel.network.take_events();
        self.kernel.has_news |= has_arrived;
        self.ends.is_reacting |= has_arrived;
        if self.stop == Stop::Asked {
            self.signal();
        }
        if self.start_at.take_if(|at| *at <= now).is_some() {
            self.ends.is_reacting = true;
            self.started_at = now;
            self.start();
        }
        if let Err(breakdown) = self.kernel.take_turn() {
            self.break_down(breakdown);
        }
        if let Some(status) = self.kernel.ending.take() {
            self.end(status, now);
        }
        self.check_finished(now);
        self.check_ready(now);
        self.transmit(context);
        let next_turn = self.kernel.next_turn();
        self.note_loose_ends(now);
        let retransmission = self.kernel.network.host.borrow().poll_timeout();
        [
            next_turn,
            retransmission,
            self.start_at,
            self.ready_by,
            self.finish_by,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn note_loose_ends(&mut self, now: Duration) {
        let ends = &mut self.ends;
        if ends.is_asked.get() {
            ends.given_up_at.get_or_insert(now + LINGER);
        }
        ends.is_reacting =
            ends.is_reacting && (self.interface.has_looped() || self.kernel.is_at_work());
        ends.are_left = ends.is_reacting && ends.given_up_at.is_none_or(|at| now < at);
    }

    fn transmit(&mut self, context: &Context<'_>) {
        let Kernel {
            node,
            network,
            has_news,
            ..
        } = &mut self.kernel;
        self.interface
            .transmit(&mut network.host.borrow_mut(), node.now(), context);
        *has_news |= network.take_events();
    }

    fn start(&mut self) {
        let site = self.kernel.site.clone();
        site.output.note_start();
        let names = &self.kernel.network.names;
        let hosts = names
            .all()
            .into_iter()
            .filter_map(|name| Some(format!("{} {name}\n", names.address(&name)?)));
        site.fs.put_hosts(&format!(
            "127.0.0.1 localhost\n{}",
            hosts.collect::<String>()
        ));

        let Command {
            path,
            arguments,
            environment,
        } = self.command.clone();
        let Err(error) = self
            .kernel
            .start(path.as_os_str().as_bytes(), arguments, environment)
        else {
            return;
        };
        self.kernel.end_all();
        let path = path.display();
        site.refuse(&match error {
            LaunchError::Exec(Errno::ENOENT) => {
                format!("there is no {path}, or no interpreter that it names")
            }
            LaunchError::Exec(Errno::EACCES) => {
                format!("{path} is not a file that may be read and run")
            }
            LaunchError::Exec(Errno::ENOEXEC) => {
                format!("{path} is neither an x86-64 executable nor a script that starts with #!")
            }
            LaunchError::Exec(errno) => format!("{path}: {}", errno.desc()),
            LaunchError::Forbidden(step) => format!("this machine does not let simdrill {step}"),
        });
    }

    fn signal(&mut self) {
        (self.stop, self.start_at, self.ready_by) = (Stop::Signalled, None, None);
        match self.kernel.has_processes() {
            true => self.kernel.ask_to_stop(),
            false => self.exit.announce(),
        }
    }

    fn end(&mut self, status: i32, now: Duration) {
        let (site, node) = (self.kernel.site.clone(), self.kernel.node.clone());
        let how = describe_ending(status);
        if site.program.is_client && status == 0 {
            self.finish_by = Some(now + LINGER);
            return;
        }
        let leaves_children = self.kernel.has_processes();
        self.stop_all(&how);
        if self.stop == Stop::Signalled {
            let what = format!("{how} when it was asked to stop");
            match (STOPPED.contains(&status), site.program.restarts) {
                (true, _) => {}
                (false, true) => self.kernel.warn(format!("{} {what}", node.name())),
                (false, false) => site.fail(FailureKind::Program, &how, &what),
            }
            return self.exit.announce();
        }
        if leaves_children && status == 0 {
            let what = format!(
                "{how} and left processes behind, as a daemon does; make it stay in the foreground"
            );
            return site.fail(FailureKind::Program, &how, &what);
        }
        if !site.program.restarts {
            return site.fail(FailureKind::Program, &how, &how);
        }
        // Faults may keep a sound server from starting for a while, so this counts only until it first has.
        let has_listened = site.program.ready_port.is_some() && !site.cluster.awaits(node.name());
        let has_run =
            has_listened || now - self.started_at >= RESTART_DELAY || node.incarnation() > 0;
        self.false_starts = self
            .false_starts
            .filter(|_| !has_run)
            .map(|count| count + 1);
        if self.false_starts == Some(FALSE_STARTS_MAX) {
            return site.fail(
                FailureKind::Program,
                &how,
                &format!("{how} at once, each of the {FALSE_STARTS_MAX} times that it was started"),
            );
        }
        self.kernel
            .warn(format!("{} {how}, and was started again", node.name()));
        self.start_at = Some(now + RESTART_DELAY);
    }

    /// A client is done when the processes that it left behind are too.
    fn check_finished(&mut self, now: Duration) {
        let has_processes = self.kernel.has_processes();
        if self
            .finish_by
            .take_if(|by| !has_processes || *by <= now)
            .is_none()
        {
            return;
        }
        self.stop_all(&describe_ending(0));
        if has_processes {
            let what = format!(
                "exited, and left processes that still ran {LINGER:?} later; make it wait for them, or end them"
            );
            return self
                .kernel
                .site
                .fail(FailureKind::Inconclusive, "left processes", &what);
        }
        self.exit.announce();
    }

    fn stop_all(&mut self, how: &str) {
        self.kernel.end_all();
        let Kernel { site, node, .. } = &self.kernel;
        site.finish_lines(node);
        node.log(how);
        node.clear_role();
    }

    fn check_ready(&mut self, now: Duration) {
        let site = &self.kernel.site;
        self.ready_by
            .take_if(|_| !site.cluster.awaits(self.kernel.node.name()));
        if let (Some(port), Some(_)) = (
            site.program.ready_port,
            self.ready_by.take_if(|by| *by <= now),
        ) {
            let what = format!(
                "did not listen on port {port} within {:?}",
                site.program.ready_limit
            );
            site.fail(FailureKind::Program, "not ready", &what);
        }
    }

    fn break_down(&mut self, breakdown: Breakdown) {
        self.kernel.end_all();
        let site = &self.kernel.site;
        let (how, what) = match breakdown {
            Breakdown::Computing(thread) => (
                "computing",
                format!(
                    "computed on and on in thread {thread}, with no system call; the limit is {:?} of real time",
                    site.program.compute_limit
                ),
            ),
            Breakdown::Lost(Lost(errno)) => (
                "lost",
                format!(
                    "slipped from simdrill's control ({}); it may have been killed from outside, or the machine may be short of memory, processes or descriptors",
                    errno.desc()
                ),
            ),
        };
        site.fail(FailureKind::Inconclusive, how, &what);
    }

    /// Ends the programs while the node can still tell its peers.
    fn kill(&mut self) {
        self.kernel.end_all();
        self.kernel.site.finish_lines(&self.kernel.node);
        self.interface.hang_up();
    }
}
