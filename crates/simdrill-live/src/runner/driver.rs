//! Drives the drill's state machine in real time: events in, commands out, the record appended.
//!
//! The record reaches the disk before a fault is turned on, but a stop never waits for it.

use super::event::{Event, Update};
use super::supervisor::{Order, Supervisor};
use super::target::Target;
use crate::client::Url;
use crate::scrape::Page;
use http::{Request, header::CONTENT_TYPE};
use simdrill_drills::internal::{Command, Input, Journal, Machine, Phase, StoppedBy};
use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::{task::JoinHandle, time::Instant};

const STATUS_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Driver<'a> {
    pub(super) machine: &'a mut Machine,
    pub(super) target: Target,
    pub(super) supervisor: Supervisor,
    pub(super) runtime: &'a Runtime,
    pub(super) zero: Instant,
    pub(super) events: Receiver<Event>,
    pub(super) journal: Option<&'a mut Journal>,
    pub(super) observer: Option<&'a mut dyn FnMut(Update<'_>)>,
    pub(super) state: State,
}

#[derive(Default)]
pub(super) struct State {
    inputs: VecDeque<Input>,
    /// How the stop went, kept until the machine asks: `for` may end the injection long before.
    stopped: Option<Result<(), String>>,
    /// The pages whose last scrape failed, so that the timeline tells of each gap once.
    failing: BTreeSet<Url>,
    warnings_shown: usize,
    alerts: Vec<JoinHandle<Result<(), String>>>,
}

/// What is known only once the machine is done.
pub(super) struct Aftermath {
    pub(super) warnings: Vec<String>,
    pub(super) manual_stop: Option<String>,
}

impl Driver<'_> {
    pub(super) fn run(mut self) -> Aftermath {
        if catch_unwind(AssertUnwindSafe(|| self.drive())).is_err() {
            self.supervisor.order(Order::Stop);
            // The observer may be what panicked. A second panic ends the drill with no verdicts.
            self.observer = None;
            self.state
                .inputs
                .push_front(Input::Error("the runner panicked".into()));
            let _ = catch_unwind(AssertUnwindSafe(|| self.drive()));
        }
        let mut is_off = self.supervisor.finish();
        if let Some(failure) = self.machine.record().rollback.failure.clone() {
            self.alert(
                "rollback_failed",
                &format!("the rollback failed: {failure}"),
            );
            // The injector may have said yes to a stop that it did not carry out.
            is_off =
                is_off && self.runtime.block_on(self.target.remote.status()).active == Some(false);
        }
        let sent = self
            .state
            .alerts
            .into_iter()
            .filter_map(|alert| self.runtime.block_on(alert).ok());
        let warnings = sent
            .filter_map(Result::err)
            .map(|why| format!("the webhook was not alerted: {why}"));
        Aftermath {
            warnings: warnings.collect(),
            manual_stop: (!is_off).then_some(self.target.manual_stop),
        }
    }

    fn drive(&mut self) {
        while let Some(wake_at) = self.machine.wake_at() {
            self.supervisor.pulse();
            let wait = wake_at
                .saturating_sub(self.zero.elapsed())
                .min(STATUS_EVERY);
            let wait = if self.state.inputs.is_empty() {
                wait
            } else {
                Duration::ZERO
            };
            // All that has arrived goes in first, so that a late snapshot does not look missed.
            let first = self.events.recv_timeout(wait).ok();
            for event in first
                .into_iter()
                .chain(self.events.try_iter())
                .collect::<Vec<_>>()
            {
                self.receive(event);
            }
            if self.machine.phase() == Phase::Rollback {
                self.state
                    .inputs
                    .extend(self.state.stopped.take().map(|stopped| match stopped {
                        Ok(()) => Input::InjectionOff,
                        Err(why) => Input::StopFailed(why),
                    }));
            }
            let input = self.state.inputs.pop_front().unwrap_or(Input::Tick);
            self.step(self.zero.elapsed(), input);
            let status = self.status();
            self.show(Update::Status(&status));
        }
    }

    fn receive(&mut self, event: Event) {
        let input = match event {
            Event::Halted(at, input) => return self.step(at - self.zero, input),
            Event::Scraped { url, at, page } => return self.scraped(url, at, page),
            Event::Started {
                at,
                ratio,
                is_first,
                has_lease,
            } => {
                self.target.reader.ratio_confirmed(ratio, at - self.zero);
                if is_first {
                    self.started(at - self.zero, has_lease);
                }
                return;
            }
            Event::Checked { check, at, passed } => {
                return self.target.reader.checked(&check, at, passed);
            }
            Event::Stopped(stopped) => return self.state.stopped = Some(stopped),
            Event::StopRetried(why) if self.machine.phase() == Phase::Rollback => {
                Input::Note(format!("the stop failed and will be sent again: {why}"))
            }
            // The fault has outlasted its `for`, so this is no longer the drill that was planned.
            Event::StopRetried(why) => Input::Error(format!("the stop failed: {why}")),
        };
        self.state.inputs.push_back(input);
    }

    fn started(&mut self, at: Duration, has_lease: bool) {
        let drill = self.machine.drill();
        let late = at.saturating_sub(drill.baseline);
        let text = format!(
            "the injector confirmed the start after {} ms",
            late.as_millis()
        );
        self.state
            .inputs
            .push_back(match late > drill.injection_length() / 20 {
                true => Input::Warning(format!(
                    "{text}; the verdicts include that time with no fault"
                )),
                false => Input::Note(text),
            });
        if !has_lease {
            self.state.inputs.push_back(Input::Warning(format!(
                "the injector keeps no lease, so the fault may stay on if this runner is killed; then stop it with: {}",
                self.target.manual_stop
            )));
        }
    }

    fn scraped(&mut self, url: Url, at: Duration, page: Result<Page, String>) {
        if self.machine.wake_at().is_none() {
            return;
        }
        let inputs = &mut self.state.inputs;
        let mut reading = match page {
            Ok(page) => self.target.reader.read(&url, at, page),
            Err(why) => {
                let reading = self.target.reader.scrape_failed(&url, at);
                reading.report_to(self.machine.measurements());
                let note = format!("cannot read {url}, which leaves a gap: {why}");
                return inputs.extend(self.state.failing.insert(url).then_some(Input::Note(note)));
            }
        };
        if self.state.failing.remove(&url) {
            inputs.push_back(Input::Note(format!("{url} can be read again")));
        }
        if reading.injector_restarted {
            self.supervisor.order(Order::Verify);
        }
        let drill = self.machine.drill();
        let is_injecting = self.machine.phase() == Phase::Inject
            && at <= drill.baseline + drill.injection_length();
        let mut inputs = std::mem::take(&mut reading.inputs);
        if reading.underdosed && is_injecting {
            inputs.push(Input::Error(
                "the injection was lost or bypassed: under half as many requests got the fault as \
                 the ratio asks for"
                    .into(),
            ));
        }
        reading.report_to(self.machine.measurements());
        // These go in at once, and at the page's time, so that no tick can overtake them.
        for input in inputs {
            self.step(at, input);
        }
    }

    fn step(&mut self, now: Duration, input: Input) {
        // Any step may end the baseline, and this is the last that refusing costs nothing.
        let ends_baseline =
            self.machine.phase() == Phase::Baseline && now >= self.machine.drill().baseline;
        let refusals = ends_baseline.then(|| self.target.reader.refusals());
        let refusals = refusals.filter(|refusals| !refusals.is_empty());
        let commands = self
            .machine
            .step(now, refusals.map_or(input, Input::Refuse));
        if commands
            .iter()
            .any(|command| !matches!(command, Command::Inject { .. }))
        {
            self.supervisor.order(Order::Stop);
        }
        let record = self.machine.record();
        if commands.contains(&Command::RollBack) && record.stopped_by == Some(StoppedBy::Guard) {
            let reason = record.stop_reason.clone().unwrap_or_default();
            self.alert("guard", &format!("a guard stopped the drill: {reason}"));
        }
        let entries = self.machine.new_entries().to_vec();
        if let Some(Err(error)) = self
            .journal
            .as_mut()
            .map(|journal| journal.append(&entries))
        {
            self.journal = None;
            self.supervisor.order(Order::Stop);
            self.state
                .inputs
                .push_front(Input::Error(format!("cannot write the record: {error}")));
        }
        for command in commands {
            match command {
                Command::Inject { ratio } => {
                    self.target.reader.ratio_asked();
                    // After any stop, the supervisor ignores this.
                    self.supervisor.order(Order::Inject { ratio });
                }
                // Their stop was ordered above.
                Command::EndInjection | Command::RollBack => {}
                other => self.state.inputs.push_front(Input::Error(format!(
                    "this runner cannot carry out {other:?}"
                ))),
            }
        }
        for entry in &entries {
            self.show(Update::Event(entry));
        }
        while let Some(warning) = self
            .machine
            .record()
            .warnings
            .get(self.state.warnings_shown)
        {
            self.state.warnings_shown += 1;
            let warning = self.target.remote.printable(warning);
            self.show(Update::Warning(&warning));
        }
    }

    fn alert(&mut self, event: &str, reason: &str) {
        let drill = self.machine.drill();
        let text = format!("{}: {reason}", drill.id);
        if let Some(url) = self.target.webhook.clone() {
            let body = serde_json::json!({
                // Chat tools read this field, and would take `<!channel>` in a name for a command.
                "text": text.replace('<', "\u{2039}"),
                "event": event,
                "drill": drill.id,
                "reason": reason,
                "operator": drill.operator,
            });
            let client = self.target.client.clone();
            self.state.alerts.push(self.runtime.spawn(async move {
                let head = Request::post(url.uri()).header(CONTENT_TYPE, "application/json");
                // The URL is often the secret, so no error names it.
                let status = client.send(head, body.to_string().into()).await?.status;
                status.is_success().then_some(()).ok_or(status.to_string())
            }));
        }
        let text = self.target.remote.printable(&text);
        self.show(Update::Alert(&text));
    }

    fn status(&self) -> String {
        let (drill, now) = (self.machine.drill(), self.zero.elapsed());
        let (elapsed, length) = match now.checked_sub(drill.baseline) {
            None => (now, drill.baseline),
            Some(elapsed) => (elapsed, drill.duration.unwrap_or_default()),
        };
        let mut status = format!(
            "{} {}s of {}s",
            self.machine.phase(),
            elapsed.as_secs(),
            length.as_secs_f64()
        );
        for guard in &self.machine.record().guards {
            if let (Some(value), Some(limit)) = (guard.reading(), guard.limit) {
                let limit = guard.unit.show(limit);
                status += &format!(" | {} {value} (limit {limit})", guard.metric);
            }
        }
        status
    }

    fn show(&mut self, update: Update<'_>) {
        if let Some(observer) = &mut self.observer {
            observer(update);
        }
    }
}
