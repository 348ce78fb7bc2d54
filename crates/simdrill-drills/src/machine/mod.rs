//! The drill's state machine: time and observations in, commands out.
//!
//! Invariants: nothing is injected unless preflight and the baseline passed. Once anything has
//! been, [`Command::RollBack`] is given exactly once, on every path, and no injection follows it.

mod baseline;
mod caveats;
mod recovery;
mod snapshot;
mod verdict;

use std::time::{Duration, SystemTime};

use crate::format;
use crate::measure::Measurements;
use crate::plan::{Drill, Mode};
use crate::preflight::Preflight;
use crate::record::{Header, PhaseSpan, Record, Status, StoppedBy};
use crate::timeline::{Entry, Phase};
use crate::topology::Probe;
use baseline::Baseline;

/// Runs one drill. It has no clock and no I/O, so the same machine serves virtual and real time.
///
/// # Writing a runner
///
/// Time is a [`Duration`] from the moment the baseline begins. Injection starts at
/// [`Drill::baseline`].
///
/// 1. Build it with [`Machine::new`], which runs preflight. To keep a record on disk, create a
///    [`Journal`](crate::internal::Journal) from [`Machine::record`], and after each step append
///    [`Machine::new_entries`] to it, before injecting anything.
/// 2. Feed [`Machine::measurements`] from time zero until the machine is done. Traffic must go on
///    through the rollback, which is judged on it.
///    - Simulated: ask for a [`watch`](Measurements::watch) on each service and call, and report
///      each request of a watched service and each attempt of a watched call with
///      [`arrive`](Measurements::arrive) and [`finish`](Measurements::finish). Also report
///      [`breaker_opened`](Measurements::breaker_opened),
///      [`check_ended`](Measurements::check_ended), [`set_queue`](Measurements::set_queue) and
///      [`set_injected`](Measurements::set_injected).
///    - Live: scrape about ten times a snapshot period. Each time, call
///      [`add_slice`](Measurements::add_slice) for each of [`Drill::probes`], and
///      [`set_injected`](Measurements::set_injected). If a scrape fails, report nothing: the
///      machine finds gaps and missed snapshots by itself.
/// 3. Call [`Machine::step`] with [`Input::Tick`] whenever [`Machine::wake_at`] comes, and with any
///    other [`Input`] as it happens. Carry out the [`Command`]s, in order. Extra ticks are harmless.
/// 4. When [`Machine::wake_at`] is `None` the drill is over, which for a refused drill is at once.
///    Take [`Machine::into_record`].
///
/// A simulated runner acts out [`Drill::rehearsal`] itself: it sends [`Input::KillSwitch`] at the
/// scripted time, and answers [`Command::RollBack`] late or never.
#[derive(Debug)]
pub struct Machine {
    drill: Drill,
    probes: Vec<Probe>,
    setup: Setup,
    state: State,
    now: Duration,
    measurements: Measurements,
    baseline: Baseline,
    snapshot_last: Duration,
    snapshot_next: Duration,
    snapshots_missed: u32,
    ramp: Ramp,
    /// When each step of the ramp really began.
    steps_began: Vec<Duration>,
    stopped_at: Option<Duration>,
    record: Record,
    entries_taken: usize,
}

/// How a drill is run.
#[derive(Clone, Debug)]
pub struct Setup {
    mode: Mode,
    began: Option<SystemTime>,
    dry_run: bool,
}

/// Something that happened.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Input {
    /// Time passed.
    Tick,
    /// Someone pulled the kill switch.
    KillSwitch,
    /// The runner got the signal with this name.
    Signal(String),
    /// The runner cannot go on safely. The drill stops, and cannot pass.
    Error(String),
    /// The runner's own checks found these problems. Before injection they refuse the drill;
    /// later they are an [`Input::Error`]. An empty list is ignored.
    Refuse(Vec<String>),
    /// The injector refused the first [`Command::Inject`], so this drill provably injected
    /// nothing. It ends as refused, with no rollback, which could end somebody else's drill.
    StartRefused(String),
    /// The injection is confirmed to be off. Send it after [`Command::RollBack`], even if the
    /// injection had already ended. Without it the rollback fails when its time is up.
    InjectionOff,
    /// The runner has given up turning the injection off, for this reason.
    StopFailed(String),
    /// Something for the report's warnings.
    Warning(String),
    /// Something for the timeline.
    Note(String),
}

/// Something that the runner must do. A runner that meets a kind it does not know must send
/// [`Input::Error`], never pass over it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Command {
    /// Turn the fault on for this fraction of the tenant's attempts, or change the fraction.
    Inject {
        /// From 0 to 1.
        ratio: f64,
    },
    /// Turn the fault off, because its `for` has run out. The drill goes on.
    EndInjection,
    /// Turn the fault off if it is on, and then send [`Input::InjectionOff`].
    RollBack,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Baseline,
    Injecting,
    Observing,
    RollingBack { off_at: Option<Duration> },
    Done,
}

#[derive(Clone, Copy, Debug, Default)]
struct Ramp {
    step: usize,
    affected_before: u64,
    /// A snapshot has shown this step taking effect.
    shown: bool,
}

impl Setup {
    /// A run in virtual time, which starts when its plan says.
    pub fn simulated() -> Self {
        Self {
            mode: Mode::Simulated,
            began: None,
            dry_run: false,
        }
    }

    /// A run against the real service, whose baseline begins at the wall-clock time `now`.
    pub fn live(now: SystemTime) -> Self {
        Self {
            mode: Mode::Live,
            began: Some(now),
            dry_run: false,
        }
    }

    /// A dry run ends with the baseline, which the guards' limits need, and injects nothing.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }
}

impl Machine {
    /// Runs preflight and, unless it refuses, begins the baseline at time zero.
    pub fn new(mut drill: Drill, setup: Setup) -> Self {
        if let Some(began) = setup.began {
            drill.start = began.checked_add(drill.baseline);
        }
        let preflight = Preflight::of(&drill, setup.mode);
        let header = Header::new(&drill, setup.mode, preflight.blast_radius);
        let mut machine = Self {
            probes: drill.probes(),
            setup: setup.clone(),
            state: State::Baseline,
            now: Duration::ZERO,
            measurements: Measurements::new(&drill, setup.mode),
            baseline: Baseline::default(),
            snapshot_last: Duration::ZERO,
            snapshot_next: drill.snapshot_every.min(drill.baseline),
            snapshots_missed: 0,
            ramp: Ramp::default(),
            steps_began: Vec::new(),
            stopped_at: None,
            record: Record::begin(header, &drill),
            entries_taken: 0,
            drill,
        };
        machine.log(
            Phase::Preflight,
            format!("blast radius: {}", preflight.blast_radius),
        );
        let switch = machine.record.header.kill_switch.clone();
        if let Some(place) = switch.filter(|place| place.host.is_some()) {
            machine.log(Phase::Preflight, format!("kill switch: create {place}"));
        }
        machine.record.warnings = preflight.warnings;
        if preflight.refusals.is_empty() {
            machine.enter(Phase::Baseline);
            machine.log(
                Phase::Baseline,
                format!("measuring for {}", format::duration(machine.drill.baseline)),
            );
        } else {
            machine.refuse(preflight.refusals);
        }
        machine
    }

    /// Takes one input at `now`, does all that is due by then, and says what the runner must do.
    #[must_use = "a command that is dropped may leave the fault on"]
    pub fn step(&mut self, now: Duration, input: Input) -> Vec<Command> {
        self.now = self.now.max(now);
        let mut commands = Vec::new();
        // The input goes first, so that a stop at the very end of the baseline injects nothing.
        self.take(input, &mut commands);
        if self.state == State::Baseline {
            self.advance_baseline(&mut commands);
        }
        if self.is_running() {
            self.advance_drill(&mut commands);
        }
        if let State::RollingBack { off_at } = self.state {
            self.advance_rollback(off_at);
        }
        commands
    }

    /// When the machine next needs a tick; `None` once it is done. Any step may change it.
    pub fn wake_at(&self) -> Option<Duration> {
        let limit = match self.state {
            State::Done => return None,
            State::Baseline => self.drill.baseline,
            State::Injecting => self.next_step_at().unwrap_or(self.injection_end()),
            State::Observing => self.end(),
            State::RollingBack { .. } => self.rollback_deadline(),
        };
        Some(limit.min(self.snapshot_next))
    }

    /// Where observations go.
    pub fn measurements(&mut self) -> &mut Measurements {
        &mut self.measurements
    }

    /// The plan.
    pub fn drill(&self) -> &Drill {
        &self.drill
    }

    /// The current phase; [`Phase::Review`] once it is done.
    pub fn phase(&self) -> Phase {
        match self.state {
            State::Baseline => Phase::Baseline,
            State::Injecting => Phase::Inject,
            State::Observing => Phase::Observe,
            State::RollingBack { .. } => Phase::Rollback,
            State::Done => Phase::Review,
        }
    }

    /// The record so far. Its status is [`Status::Interrupted`] until the machine is done.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The timeline entries added since the last call.
    pub fn new_entries(&mut self) -> &[Entry] {
        let entries = self.record.timeline.entries();
        &entries[std::mem::replace(&mut self.entries_taken, entries.len())..]
    }

    /// The result.
    pub fn into_record(self) -> Record {
        self.record
    }

    fn take(&mut self, input: Input, commands: &mut Vec<Command>) {
        match input {
            Input::Tick => {}
            Input::Note(note) => self.log(self.phase(), note),
            Input::Warning(warning) => self.record.warnings.push(warning),
            Input::KillSwitch => self.stop(
                StoppedBy::KillSwitch,
                "the kill switch was pulled".to_owned(),
                commands,
            ),
            Input::Signal(name) => self.stop(StoppedBy::Signal, format!("got {name}"), commands),
            Input::Refuse(problems) if problems.is_empty() => {}
            Input::Refuse(problems) if self.state == State::Baseline => self.refuse(problems),
            Input::Refuse(problems) if self.record.status == Status::Refused => {
                self.refuse(problems)
            }
            Input::Refuse(problems) => self.take(Input::Error(problems.join("; ")), commands),
            Input::Error(error) if self.state == State::Baseline => self.refuse(vec![error]),
            Input::Error(error) => {
                self.record.errors.push(error.clone());
                self.stop(StoppedBy::Error, format!("error: {error}"), commands);
            }
            Input::StartRefused(reason) if self.ramp.step == 0 && self.state != State::Done => {
                self.stopped_at = None;
                (self.record.stopped_by, self.record.stop_reason) = (None, None);
                (self.record.injected, self.record.rollback) = Default::default();
                self.refuse(vec![reason]);
            }
            Input::StartRefused(reason) => self.take(Input::Error(reason), commands),
            Input::InjectionOff => self.confirm_off(),
            Input::StopFailed(reason) => match self.state {
                State::RollingBack { .. } => {
                    self.fail_rollback(format!("the stop failed: {reason}"))
                }
                _ => self.take(Input::Error(format!("the stop failed: {reason}")), commands),
            },
        }
    }

    fn advance_baseline(&mut self, commands: &mut Vec<Command>) {
        if self.now >= self.snapshot_next {
            self.sample_series();
            self.snapshot_next = self.snapshot_next.min(self.drill.baseline);
        }
        if self.now < self.drill.baseline {
            return;
        }
        let mut refusals = self.close_baseline();
        if self.now >= self.injection_end() {
            refusals
                .push("the runner was held up past the planned end of the injection".to_owned());
        }
        if !refusals.is_empty() {
            self.refuse(refusals);
        } else if self.setup.dry_run {
            self.finish(Status::Ready);
        } else {
            self.state = State::Injecting;
            self.snapshot_next = self.drill.baseline + self.drill.snapshot_every;
            self.steps_began.push(self.now);
            self.enter(Phase::Inject);
            self.log(Phase::Inject, self.drill.injection.to_string());
            commands.push(Command::Inject {
                ratio: self.drill.injection.ratios[0],
            });
        }
    }

    fn advance_drill(&mut self, commands: &mut Vec<Command>) {
        // The last stretch is guarded too, even if it is shorter than a period.
        if self.now >= self.snapshot_next.min(self.end()) {
            if let Some(reason) = self.snapshot() {
                return self.stop(StoppedBy::Guard, reason, commands);
            }
            self.ramp.shown = self.measurements.affected() > self.ramp.affected_before;
        }
        if self.now >= self.end() {
            self.stop(
                StoppedBy::Watchdog,
                "the watchdog reached the end time".to_owned(),
                commands,
            );
        } else if self.state == State::Injecting && self.now >= self.injection_end() {
            self.state = State::Observing;
            self.enter(Phase::Observe);
            self.log(Phase::Inject, "the injection ends as planned");
            commands.push(Command::EndInjection);
        } else if self.state == State::Injecting
            && self.next_step_at().is_some_and(|at| self.now >= at)
        {
            let (step, affected_before) = (self.ramp.step + 1, self.measurements.affected());
            self.ramp = Ramp {
                step,
                affected_before,
                shown: false,
            };
            self.steps_began.push(self.now);
            let ratio = self.drill.injection.ratios[step];
            self.log(Phase::Inject, format!("ramp to {}", format::share(ratio)));
            commands.push(Command::Inject { ratio });
        }
    }

    /// The only place that asks for a rollback, and it leaves the states that can reach it.
    fn stop(&mut self, by: StoppedBy, reason: String, commands: &mut Vec<Command>) {
        if !self.is_running() && self.state != State::Baseline {
            return self.log(
                self.phase(),
                format!("{reason}; the drill had already stopped"),
            );
        }
        self.record.stopped_by = Some(by);
        self.record.stop_reason = Some(reason.clone());
        if self.state == State::Baseline {
            self.log(
                Phase::Baseline,
                format!("stop: {reason}; nothing was injected"),
            );
            return self.finish(Status::Stopped);
        }
        self.state = State::RollingBack { off_at: None };
        self.stopped_at = Some(self.now);
        self.record.injected = self.measurements.affected();
        self.record.rollback.count += 1;
        self.record.rollback.started_s = Some(self.seconds());
        self.enter(Phase::Rollback);
        self.log(Phase::Rollback, format!("stop: {reason}"));
        commands.push(Command::RollBack);
    }

    fn refuse(&mut self, problems: Vec<String>) {
        for problem in &problems {
            self.log(Phase::Preflight, format!("refused: {problem}"));
        }
        self.record.refusals.extend(problems);
        self.finish(Status::Refused);
    }

    fn finish(&mut self, status: Status) {
        self.state = State::Done;
        self.record.status = status;
        self.record.affected = self.measurements.affected();
        let at = self.seconds();
        if let Some(span) = self.record.phases.last_mut() {
            span.to = at;
        }
        let began = self
            .drill
            .start
            .and_then(|start| start.checked_sub(self.drill.baseline));
        self.record.end = began
            .and_then(|began| began.checked_add(self.now))
            .map(format::instant);
        if let Some(stopped_at) = self.stopped_at {
            let drilled = self.drill.baseline..stopped_at;
            self.record.requests = self.measurements.requests(&self.drill.entry(), drilled);
            self.judge(stopped_at);
        }
    }

    fn is_running(&self) -> bool {
        matches!(self.state, State::Injecting | State::Observing)
    }

    fn next_step_at(&self) -> Option<Duration> {
        let next = self.ramp.step + 1;
        let ready = self.ramp.shown && next < self.drill.injection.ratios.len();
        ready.then(|| self.drill.baseline + self.drill.step_start(next))
    }

    fn injection_end(&self) -> Duration {
        self.drill.baseline + self.drill.injection_length()
    }

    fn end(&self) -> Duration {
        self.drill.baseline + self.drill.length()
    }

    /// Now, in seconds from the start of injection.
    fn seconds(&self) -> f64 {
        (self.now.as_nanos() as i128 - self.drill.baseline.as_nanos() as i128) as f64 / 1e9
    }

    fn enter(&mut self, phase: Phase) {
        let at = self.seconds();
        if let Some(span) = self.record.phases.last_mut() {
            span.to = at;
        }
        self.record.phases.push(PhaseSpan {
            phase,
            from: at,
            to: at,
        });
    }

    fn log(&mut self, phase: Phase, detail: impl Into<String>) {
        self.record.timeline.push(self.seconds(), phase, detail);
    }
}
