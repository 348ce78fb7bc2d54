//! The thread that turns the fault on and, whatever else happens, off.
//!
//! It shares nothing with scraping, the record or the display, so none of them can hold up a stop.
//! It stops when told to, when the end time passes, when its owner is dropped or stuck, and when its
//! own code panics. The stop is sent only if a start may have taken effect, and once if it succeeds.

use super::event::Event;
use super::remote::{Failure, Remote};
use crate::protocol::{LEASE, Start};
use http::StatusCode;
use simdrill_drills::internal::Input;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc::Sender};
use std::{io, thread, time::Duration};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// The state machine's watchdog normally goes first; then this one; then the injector's.
const WATCHDOG_GRACE: Duration = Duration::from_millis(250);
const TIME_LIMIT_GRACE: Duration = Duration::from_secs(1);
const RETRY_PAUSE_MIN: Duration = Duration::from_millis(100);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(1);

/// Each of these would otherwise end or freeze the runner with the fault on.
const SIGNALS: [(i32, &str); 6] = [
    (libc::SIGINT, "SIGINT"),
    (libc::SIGTERM, "SIGTERM"),
    (libc::SIGHUP, "SIGHUP"),
    (libc::SIGQUIT, "SIGQUIT"),
    (libc::SIGTSTP, "SIGTSTP"),
    (libc::SIGXFSZ, "SIGXFSZ"),
];

#[derive(Debug)]
pub(super) struct Supervisor {
    halter: Halter,
    pulse: Arc<Notify>,
    thread: Option<thread::JoinHandle<bool>>,
}

/// Stops the injection first-hand, and tells the state machine why.
#[derive(Debug, Clone)]
pub(super) struct Halter {
    orders: UnboundedSender<Order>,
    events: Sender<Event>,
}

#[derive(Debug)]
pub(super) enum Order {
    Inject {
        ratio: f64,
    },
    /// Make sure that the injector still has the injection.
    Verify,
    Stop,
    Exit,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) remote: Remote,
    pub(super) fault: String,
    pub(super) tenant: String,
    pub(super) seed: u64,
    pub(super) start_by: Instant,
    pub(super) unguarded_max: Duration,
    pub(super) end: Instant,
    pub(super) renew_every: Duration,
    pub(super) stop_within: Duration,
}

struct Duty {
    plan: Plan,
    orders: UnboundedReceiver<Order>,
    events: Sender<Event>,
    pulse: Arc<Notify>,
    may_be_on: bool,
    /// When the lease was last renewed, if the injector keeps one.
    renewed: Option<Instant>,
    /// The injector restarted since the start, so only its word shows that the fault is still on.
    in_doubt: bool,
    exiting: bool,
}

impl Supervisor {
    pub(super) fn start(plan: Plan, events: Sender<Event>, on_signals: bool) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let (orders, received) = unbounded_channel();
        let halter = Halter {
            orders,
            events: events.clone(),
        };
        for (number, name) in SIGNALS.into_iter().filter(|_| on_signals) {
            let _inside = runtime.enter();
            let (mut arrivals, halter) = (signal(SignalKind::from_raw(number))?, halter.clone());
            runtime.spawn(async move {
                while arrivals.recv().await.is_some() {
                    halter.halt(Input::Signal(name.to_owned()));
                }
            });
        }
        let pulse = Arc::new(Notify::new());
        let mut duty = Duty {
            plan,
            orders: received,
            events,
            pulse: Arc::clone(&pulse),
            in_doubt: false,
            may_be_on: false,
            renewed: None,
            exiting: false,
        };
        let thread = thread::Builder::new()
            .name("supervisor".into())
            .spawn(move || {
                match catch_unwind(AssertUnwindSafe(|| runtime.block_on(duty.inject()))) {
                    Ok(Ok(())) => {}
                    Ok(Err(input)) => duty.report(input),
                    Err(_) => duty.report(Input::Error("the supervisor panicked".into())),
                }
                runtime.block_on(duty.stop_and_wait());
                // A name lookup that hangs must not keep the process.
                runtime.shutdown_background();
                !duty.may_be_on
            })?;
        Ok(Self {
            halter,
            pulse,
            thread: Some(thread),
        })
    }

    pub(super) fn halter(&self) -> Halter {
        self.halter.clone()
    }

    /// Says that the guards are still being checked. Without it, the injection ends.
    pub(super) fn pulse(&self) {
        self.pulse.notify_one();
    }

    pub(super) fn order(&self, order: Order) {
        let _ = self.halter.orders.send(order);
    }

    /// Stops the injection if nothing has yet, and says whether it is known to be off.
    pub(super) fn finish(&mut self) -> bool {
        self.order(Order::Exit);
        self.thread
            .take()
            .is_some_and(|thread| thread.join().unwrap_or(false))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Halter {
    pub(super) fn halt(&self, why: Input) {
        let _ = self.events.send(Event::Halted(Instant::now(), why));
        let _ = self.orders.send(Order::Stop);
    }
}

impl Duty {
    /// Returns when the injection must end; with an error if the machine does not know yet.
    async fn inject(&mut self) -> Result<(), Input> {
        loop {
            let (plan, renewed) = (&self.plan, &mut self.renewed);
            let order = tokio::select! {
                biased;
                order = self.orders.recv() => order.unwrap_or(Order::Exit),
                () = sleep_until(plan.end + WATCHDOG_GRACE) => Order::Stop,
                lost = keep_alive(plan, renewed, self.in_doubt), if self.may_be_on => return Err(lost),
                stuck = unguarded(&self.pulse, plan.unguarded_max), if self.may_be_on => return Err(stuck),
            };
            match order {
                Order::Inject { ratio } => self.start(ratio).await?,
                Order::Verify => self.in_doubt = self.may_be_on,
                Order::Stop | Order::Exit => {
                    self.exiting = matches!(order, Order::Exit);
                    return Ok(());
                }
            }
        }
    }

    /// A stop waits for this, or its timeout: sent sooner, it could overtake the start.
    async fn start(&mut self, ratio: f64) -> Result<(), Input> {
        let plan = &self.plan;
        let start = Start {
            fault: plan.fault.clone(),
            ratio: percent(ratio),
            tenant: plan.tenant.clone(),
            seed: plan.seed,
            ttl_ms: Some((plan.end - Instant::now() + TIME_LIMIT_GRACE).as_millis() as u64),
        };
        let is_first = !std::mem::replace(&mut self.may_be_on, true);
        let asked = Instant::now();
        let mut reply = plan.remote.start(&start).await;
        if !is_first && matches!(reply, Err(Failure::Refused(StatusCode::CONFLICT, _))) {
            // An injector that cannot tell runs apart takes a ramp step only as a new injection.
            reply = match plan.remote.stop().await {
                Ok(()) => plan.remote.start(&start).await,
                Err(failure) => Err(failure),
            };
        }
        match reply {
            Ok(_) if is_first && Instant::now() > plan.start_by => {
                return Err(Input::Error("the injection started too late".into()));
            }
            Ok(started) => self.renewed = started.renew.then_some(asked),
            Err(Failure::Refused(_, why)) if is_first => {
                // A stop now could end the drill that caused the refusal.
                self.may_be_on = false;
                return Err(Input::StartRefused(format!(
                    "the injector refused to start: {why}"
                )));
            }
            Err(why) => return Err(Input::Error(format!("the start was not confirmed: {why}"))),
        }
        let _ = self.events.send(Event::Started {
            at: Instant::now(),
            ratio,
            is_first,
            has_lease: self.renewed.is_some(),
        });
        Ok(())
    }

    async fn stop_and_wait(&mut self) {
        let limit = Instant::now() + self.plan.stop_within;
        let mut pause = RETRY_PAUSE_MIN;
        let stopped = loop {
            let attempt = if self.may_be_on {
                self.plan.remote.stop_and_confirm().await
            } else {
                Ok(())
            };
            let Err(why) = attempt else { break Ok(()) };
            if Instant::now() >= limit {
                break Err(why.to_string());
            }
            let _ = self.events.send(Event::StopRetried(why.to_string()));
            sleep_until(limit.min(Instant::now() + pause)).await;
            pause = RETRY_PAUSE_MAX.min(pause * 2);
        };
        self.may_be_on = stopped.is_err();
        let _ = self.events.send(Event::Stopped(stopped));
        // Staying keeps signals in the timeline while recovery is checked.
        while !self.exiting {
            self.exiting = matches!(self.orders.recv().await, Some(Order::Exit) | None);
        }
    }

    fn report(&self, input: Input) {
        let _ = self.events.send(Event::Halted(Instant::now(), input));
    }
}

/// Renews the lease, and returns if the injection ends by anyone else's doing. The rest of the
/// drill would then measure a service with no fault, and every hypothesis would hold.
async fn keep_alive(plan: &Plan, renewed: &mut Option<Instant>, in_doubt: bool) -> Input {
    let mut pause = if in_doubt {
        Duration::ZERO
    } else {
        plan.renew_every
    };
    loop {
        sleep(std::mem::replace(&mut pause, plan.renew_every)).await;
        let asked = Instant::now();
        match renewed {
            Some(last) => match plan.remote.renew().await {
                Ok(()) => *last = asked,
                Err(Failure::Unknown(_)) if last.elapsed() < LEASE / 2 => {}
                Err(why) => return lost(&format!("the lease was not renewed: {why}")),
            },
            None => match plan.remote.status().await.active {
                Some(false) => return lost("the injector says that it is idle"),
                None if in_doubt => return lost("the injector restarted"),
                _ => {}
            },
        }
    }
}

/// Returns if the driver is held up, as by a disk that hangs, since no guard can fire meanwhile.
async fn unguarded(pulse: &Notify, limit: Duration) -> Input {
    while timeout(limit, pulse.notified()).await.is_ok() {}
    Input::Error(format!(
        "the runner was held up, and checked no guard for {limit:?}"
    ))
}

fn lost(how: &str) -> Input {
    Input::Error(format!("the injection was lost: {how}"))
}

fn percent(ratio: f64) -> serde_json::Number {
    // Rounding keeps 7% from becoming 7.000000000000001.
    let percent = (ratio * 1e11).round() / 1e9;
    percent.to_string().parse().expect("a ratio is finite")
}
