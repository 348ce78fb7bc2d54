//! The simulation and tokio's tasks, which take turns.
//!
//! In a turn the tasks run until they are idle, what they have written is sent, and the simulation
//! runs until they have news or a timer may be due. Tokio's clock is then moved to the simulation's.

use super::addresses::{Addresses, Direct, Fitting};
use super::lever::Lever;
use super::log::Log;
use super::own_node::OwnNode;
use super::relay::{self, Relay};
use super::stand::Stand;
use super::turns::Turns;
use super::workers::Workers;
use super::{example, tenants};
use crate::network::Network;
use crate::runner::Simulation;
use crate::{secrets::Secrets, token::Token, traffic::Traffic};
use simdrill::{Control, Failure, FailureKind, Fault, Report, Sim, driver};
use simdrill_drills::internal::{Drill, Input, Machine, Program, Record, StoppedBy};
use simdrill_host::Names;
use simdrill_programs::{ProgramNodes, internal::Environments};
use simdrill_services::ServiceTime;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, SystemTime};
use tokio::time::{Instant, advance};

/// No program can have these names.
const RUNNER: &str = "drill.runner";
const TRAFFIC: &str = "drill.traffic";
/// Once the simulation has failed, only the runner's timers are left to run out.
const STEP_AFTER_FAILURE: Duration = Duration::from_millis(10);
/// Longer than a program is given to finish what it is doing when the run ends.
const WIND_DOWN_MAX: Duration = Duration::from_secs(15);

/// What a drill is rehearsed on.
pub struct Scene {
    /// A simulation with the drill's seed, which has its programs and has not begun.
    pub sim: Sim,
    /// Background faults, whose times count from the start of the baseline.
    pub faults: Vec<Fault>,
    /// The service time of each program that states one.
    pub times: BTreeMap<String, ServiceTime>,
}

pub(super) struct Stage<'a> {
    turns: &'a Turns,
    networks: [Network; 2],
    log: Log,
    state: RefCell<State>,
}

struct State {
    sim: Sim,
    control: Control,
    /// When the simulation began, by tokio's clock.
    origin: Instant,
    /// When the baseline did.
    zero: Option<Instant>,
    bell: Arc<Bell>,
    own_nodes: [OwnNode; 2],
    relays: Vec<Relay>,
    workers: Vec<Workers>,
    lever: Option<Lever>,
    faults: Vec<Fault>,
    /// From the start of the baseline.
    kill_switch_at: Option<Duration>,
    /// The tenants whose requests the runner does not send.
    others: Vec<Traffic>,
    secrets: Secrets,
    /// Like all the news, it has been redacted.
    failure: Option<String>,
    news: VecDeque<Input>,
}

/// Ends the simulation's turn.
#[derive(Default)]
struct Bell(AtomicBool);

impl<'a> Stage<'a> {
    /// Fits `drill` to the simulation, and runs that until the programs are ready or one has failed.
    pub(super) fn new(
        drill: &mut Drill,
        Scene {
            mut sim,
            faults,
            times,
        }: Scene,
        token: &Token,
        turns: &'a Turns,
    ) -> Result<Self, Vec<String>> {
        let (control, mut workers, log) = (sim.control(), Vec::new(), Log::default());
        let needed = (drill.programs.iter()).filter(|program| Stand::is_needed(program, drill));
        let stands = needed.map(|program| {
            let time = times.get(&program.name).copied();
            Stand::new(program, time, drill, token, &sim, &mut workers)
        });
        let stands = stands
            .collect::<Result<Vec<_>, _>>()
            .map_err(|why| vec![why])?;
        let stand = |name: &str| {
            let stand = stands.iter().find(|stand| stand.program.name == name);
            stand.expect("the entry and the target are measured")
        };

        let (bell, names) = (Arc::<Bell>::default(), Names::of(&control));
        let waker = Waker::from(Arc::clone(&bell));
        let runner = OwnNode::add(&mut sim, RUNNER, waker.clone(), true);
        let traffic = OwnNode::add(&mut sim, TRAFFIC, waker.clone(), false);
        let relays = relay::install(drill, &stands, TRAFFIC, &names, &log, &waker);
        let mut fitting = Fitting {
            drill,
            stands: &stands,
            names: &names,
            station: &runner.station,
            addresses: Addresses::default(),
            warnings: Vec::new(),
        };
        let live = fitting.fit(
            drill
                .live
                .as_ref()
                .expect("a file with programs has a request"),
        );
        let Fitting {
            addresses,
            warnings,
            ..
        } = fitting;
        // A host's name is no secret, and messages need it.
        let filled = Environments::of(&control);
        let given = (live.environment.iter().chain(&filled)).filter(|(_, value)| {
            let is_named = |it: &Program| it.name == *value || it.nodes.contains(value);
            !drill.programs.iter().any(is_named)
        });
        let secrets = Secrets::new(&live.variables, [].into_iter()).and(given);
        drill.live = Some(live);

        let origin = Instant::now();
        let (_, wall) = driver::clocks(&control).expect("the simulator is at rest");
        let since_epoch = wall
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let entry = Direct(
            traffic.station.clone(),
            stand(&drill.topology.entry).instances[0].address,
        );
        let networks = [
            Network::Simulated(Arc::new(addresses), origin, since_epoch),
            Network::Simulated(Arc::new(entry), origin, since_epoch),
        ];
        let mut state = State {
            lever: Lever::new(stand(&drill.injection.target)),
            kill_switch_at: drill.rehearsal.kill_switch_at.map(|at| drill.baseline + at),
            others: Vec::new(),
            news: warnings.into_iter().map(Input::Warning).collect(),
            own_nodes: [runner, traffic],
            zero: None,
            failure: None,
            sim,
            control,
            origin,
            bell,
            relays,
            workers,
            faults,
            secrets,
        };
        state.others = tenants::others(drill, &networks[1])?;
        let stage = Self {
            turns,
            networks,
            log,
            state: RefCell::new(state),
        };
        stage.start_programs().map_err(|why| vec![why])?;
        Ok(stage)
    }

    /// Programs may call each other as they start, so the proxy is at work already.
    fn start_programs(&self) -> Result<(), String> {
        let cluster = self.state.borrow().sim.cluster();
        let failure = || self.state.borrow().failure.clone();
        self.run(pin!(poll_fn(|_| {
            match cluster.is_ready() || failure().is_some() {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })));
        failure().map_or(Ok(()), Err)
    }

    async fn take_turns(&self) {
        loop {
            self.turns.idle().await;
            let passed = self.state.borrow_mut().take_turn(&self.log);
            advance(passed).await;
        }
    }
}

impl State {
    /// The tasks get no more turns, so nothing must wait for their bytes to arrive.
    fn finish(&mut self) -> Result<Report, Failure> {
        for node in &self.own_nodes {
            node.station.lock().host.hang_up();
        }
        self.sim.set_time_limit(WIND_DOWN_MAX);
        self.sim.finish()
    }

    /// Says how much time has passed.
    fn take_turn(&mut self, log: &Log) -> Duration {
        if self.failure.is_some() {
            return STEP_AFTER_FAILURE;
        }
        let before = self.sim.now();
        self.own_nodes.iter().for_each(OwnNode::flush);
        self.relays.iter_mut().for_each(|relay| relay.flush(before));
        self.workers
            .iter_mut()
            .for_each(|it| it.take_arrivals(before));
        let idle = self.lever.as_mut().and_then(|it| it.follow(&self.control));
        self.news.extend(idle.map(Input::Error));

        let bell = &self.bell.0;
        let failed = self.sim.run_until(|| bell.swap(false, Relaxed)).err();
        let why = (failed.map(|failure| failure.message().to_owned())).or_else(|| log.foreign());
        self.failure = why.map(|why| self.secrets.redact(&why));
        self.news.extend(self.failure.clone().map(Input::Abandon));

        let now = self.sim.now();
        self.relays.iter_mut().for_each(|relay| relay.take_in(now));
        self.workers
            .iter_mut()
            .for_each(|it| it.release(now, &self.control));
        (self.origin + now).duration_since(Instant::now())
    }
}

impl Simulation for Stage<'_> {
    fn run(&self, work: Pin<&mut dyn Future<Output = ()>>) {
        self.turns.block_on(async {
            tokio::select! {
                biased;
                () = work => {}
                () = self.take_turns() => {}
            }
        });
    }

    fn networks(&self) -> [Network; 2] {
        self.networks.clone()
    }

    fn begin(&self, zero: Instant) {
        let state = &mut *self.state.borrow_mut();
        state.zero = Some(zero);
        for fault in state.faults.drain(..) {
            state
                .control
                .inject(driver::counted_from(zero - state.origin, fault));
        }
        for traffic in state.others.drain(..) {
            tokio::spawn(Arc::new(traffic).send());
        }
    }

    fn news(&self) -> Option<Input> {
        let state = &mut *self.state.borrow_mut();
        let elapsed = state.zero?.elapsed();
        if state.kill_switch_at.take_if(|at| *at <= elapsed).is_some() {
            return Some(Input::KillSwitch);
        }
        state.news.pop_front()
    }

    fn conclude(&self, mut machine: Machine) -> Record {
        let state = &mut *self.state.borrow_mut();
        let judged = state.finish();
        let record = machine.record();
        let failure = judged.as_ref().err().filter(|failure| {
            // A drill that ended early had no time for its later faults.
            let is_whole =
                record.stopped_by == Some(StoppedBy::Watchdog) && record.errors.is_empty();
            state.failure.is_none() && (failure.kind() != FailureKind::Inconclusive || is_whole)
        });
        let failure =
            failure.map(|failure| Input::Abandon(state.secrets.redact(failure.message())));
        for input in state.news.drain(..).chain(failure) {
            let input = match input {
                Input::Error(why) => Input::Abandon(why),
                other => other,
            };
            let commands = machine.step(Duration::ZERO, input);
            assert!(commands.is_empty(), "the drill is over");
        }
        let (drill, mut record) = (machine.drill().clone(), machine.into_record());
        let report = judged.as_ref().unwrap_or_else(|failure| failure.report());
        (record.warnings).extend(report.warnings().map(|text| state.secrets.redact(text)));
        record.digest = Some(report.digest().to_string());
        record.model = Some(simdrill::MODEL_VERSION);
        if let Some(zero) = state.zero {
            example::add(&mut record, &drill, &self.log.take(), zero, &state.secrets);
        }
        record
    }
}

impl Drop for State {
    /// A simulation panics if it is dropped with a verdict that nobody has read.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = self.finish().map_err(|failure| failure.kind());
        }
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}
