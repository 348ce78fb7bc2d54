//! Judging a run. A pass must mean something, so a run that was never put to the test does not get one.

use std::sync::Arc;

use super::build::{EndCheck, Extent, Judged, Sim, Verdict};
use crate::kernel::actor::{Actor, act_as};
use crate::kernel::unwind;
use crate::report::summary::Summary;
use crate::report::{Failure, Report};
use crate::trace::FailureKind;
use crate::trace::Recording;
use crate::trace::problem::Problem;
use crate::world::Phase;

impl Sim {
    /// Judges the run so far, after [`run_for`](Self::run_for) or [`run_until`](Self::run_until).
    ///
    /// It makes the [checks](Self::check), and is inconclusive if a fault that you wrote never took
    /// effect. A sweep calls it for you. So does dropping the simulation, which panics if the
    /// verdict is one that nobody has seen and is not a pass, or if it has a client and never ran.
    ///
    /// ```
    /// use simdrill::{FailureKind, Fault, Sim, secs};
    ///
    /// let mut sim = Sim::new(1);
    /// sim.node("a", async |node| node.set_role("follower"));
    /// sim.inject(Fault::crash("@leader"));
    /// sim.run_for(secs(10))?;
    /// assert_eq!(sim.finish().unwrap_err().kind(), FailureKind::Inconclusive);
    /// # Ok::<(), simdrill::Failure>(())
    /// ```
    pub fn finish(&mut self) -> Result<Report, Failure> {
        let problem = self.judge();
        let report = self.report(self.recording != Recording::Off);
        match problem {
            None => Ok(report),
            Some(problem) => Err(Failure::new(report, problem)),
        }
    }

    pub(crate) fn judge(&mut self) -> Option<Problem> {
        let mut state = self.world().state.borrow_mut();
        if state.phase() == Phase::Building {
            state.fail(
                FailureKind::Misuse,
                "never run",
                "the simulation was never run".to_owned(),
            );
        }
        state.fail_if_unserved();
        drop(state);
        let doubt = match &self.judged {
            Judged::At(extent, doubt) if *extent == self.extent() => doubt.clone(),
            _ if self.problem().is_some() => None,
            _ => self.make_checks(),
        };
        let problem = self.problem();
        self.judged = if problem.is_some() {
            Judged::Failed
        } else {
            Judged::At(self.extent(), doubt.clone())
        };
        problem.or(doubt)
    }

    pub(super) fn failure(&mut self) -> Result<(), Failure> {
        if self.problem().is_some() {
            self.finish().map(drop)
        } else {
            Ok(())
        }
    }

    pub(crate) fn report(&self, with_timeline: bool) -> Report {
        let state = self.world().state.borrow();
        let names = || {
            (0..state.nodes.len())
                .map(|node| state.nodes.name(node).text.to_string())
                .collect()
        };
        let summary = Summary {
            seed: self.seed(),
            digest: state.trace.digest.finish(),
            now: state.now(),
            events: state.scheduler.events(),
            tally: state.network.tally(),
            labels: state.trace.labels.clone(),
        };
        Report {
            summary,
            timeline: (with_timeline && state.trace.is_on())
                .then(|| Arc::new(state.trace.timeline(names()))),
        }
    }

    /// Ends the simulation, and gives the problem if a destructor panicked.
    pub(crate) fn close(&mut self) -> Option<Problem> {
        self.judged = Judged::Failed;
        let panic = self.world().close()?;
        self.world().state.borrow_mut().fail_by_panic(&panic);
        self.problem()
    }

    /// Fails the run on a violation. Otherwise gives the reasons to doubt it, if there are any.
    fn make_checks(&mut self) -> Option<Problem> {
        let world = self.control.0.clone();
        world.check_invariants_at_rest();
        let _actor = act_as(|| Actor::Check);
        let mut doubts = Vec::new();
        for EndCheck { name, check } in &mut self.checks {
            match unwind::catch(check) {
                Ok(Verdict::Holds) => {}
                Ok(Verdict::Unknown(why)) => {
                    doubts.push(format!("check {name:?} could not decide: {why}"))
                }
                Ok(Verdict::Violated(why)) => world.state.borrow_mut().fail(
                    FailureKind::Check,
                    name,
                    format!("check {name:?} failed: {why}"),
                ),
                Err(panic) => world.state.borrow_mut().fail_by_panic(&panic),
            }
        }
        doubts.extend(world.state.borrow().faults.idle_faults());
        doubts.extend(world.state.borrow().faults.idle_chaos());
        let state = world.state.borrow();
        let unstarted = (0..state.nodes.len()).find(|&node| {
            state.nodes.is_client(node) && state.scheduler.unpolled_boot(node).is_some()
        });
        doubts.extend(
            unstarted
                .map(|node| format!("the client {} never started", state.nodes.name(node).text)),
        );
        doubts.extend(world.watch.unexposed_types());
        (!doubts.is_empty()).then(|| Problem::new(FailureKind::Inconclusive, "", doubts.join("\n")))
    }

    fn problem(&self) -> Option<Problem> {
        self.world().state.borrow().problem().cloned()
    }

    fn extent(&self) -> Extent {
        let state = self.world().state.borrow();
        let checks = self.checks.len() + self.world().watch.len();
        let added = state.nodes.len() as usize + state.faults.len() + checks;
        (state.now(), state.scheduler.events(), added)
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        let is_failed = matches!(self.judged, Judged::Failed) || std::thread::panicking();
        let is_seen = match &self.judged {
            Judged::At(extent, _) => *extent == self.extent() && self.problem().is_none(),
            // With a client that nobody ran, the test has forgotten `run`.
            _ => {
                let state = self.world().state.borrow();
                state.phase() != Phase::Running && state.nodes.clients_running() == 0
            }
        };
        let unseen = if is_failed || is_seen {
            None
        } else {
            self.judge()
        };
        let report = unseen.is_some().then(|| self.report(true));
        let in_destructor = self.close().filter(|_| !is_failed);
        if let Some(problem) = unseen.or(in_destructor) {
            panic!(
                "{}",
                Failure::new(report.unwrap_or_else(|| self.report(true)), problem)
            );
        }
    }
}
