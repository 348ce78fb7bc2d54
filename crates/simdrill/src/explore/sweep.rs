//! Runs a test on many seeds and all cores.
//!
//! Seeds are handed out in order and each one that is begun is finished, so the lowest failing
//! seed is the same whatever the number of jobs. Only digests are kept, so memory stays flat.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::finding::Finding;
use super::search::Search;
use super::tally::SweepReport;
use super::trial::{Detail, Outcome, SeedRunner, Subject};
use super::{determinism, returned, shrink};
use crate::fault::script::Script;
use crate::report::Failure;
use crate::sim::Sim;
use crate::trace::FailureKind;
use crate::trace::text::{counted, grouped};

/// The first seeds, and then one in so many, are run twice even if they pass.
const TWICE_FIRST: u64 = 8;
const TWICE_EVERY: u64 = 61;
/// Of the first seeds, only so many if they run programs.
const TWICE_FIRST_WITH_PROGRAMS: u64 = 2;
/// As much as a main thread usually has, so that a test behaves alike on any number of jobs.
const STACK_BYTES: usize = 8 << 20;

/// A sweep with options. [`sweep`](crate::sweep) is the short form.
///
/// ```
/// let report = simdrill::Sweep::new(0..100).expect("heads").assert(|sim| {
///     sim.client("coin", async |node| {
///         if node.rng().chance(0.5) {
///             node.sometimes("heads");
///         }
///     });
///     sim.run()
/// });
/// assert_eq!(report.passed(), 100);
/// ```
#[derive(Clone)]
#[must_use = "a sweep does nothing until `run` or `assert`"]
pub struct Sweep {
    pub(super) first: u64,
    pub(super) count: u64,
    /// This shard's position from 0, and the number of shards.
    pub(super) shard: (u64, u64),
    pub(super) expected: Vec<String>,
    pub(super) name: Option<String>,
    jobs: Option<usize>,
    time_budget: Option<Duration>,
    pub(super) shrinking: shrink::Limits,
    stops_at_failure: bool,
    progress: Option<Arc<dyn Fn(u64, u64) + Send + Sync>>,
    pub(super) runner: Option<Arc<dyn SeedRunner>>,
    pub(super) search: Option<Search>,
}

impl Sweep {
    /// A sweep over these seeds, on all cores.
    pub fn new(seeds: Range<u64>) -> Self {
        Self {
            first: seeds.start,
            count: seeds.end.saturating_sub(seeds.start),
            shard: (0, 1),
            expected: Vec::new(),
            name: None,
            jobs: None,
            time_budget: None,
            shrinking: shrink::Limits::default(),
            stops_at_failure: false,
            progress: None,
            runner: None,
            search: None,
        }
    }

    /// Names the sweep in its report and files. The default is the name of the running test.
    ///
    /// Saved regressions go by this name, so give each its own if a test has several sweeps.
    pub fn name(mut self, name: &str) -> Self {
        self.name = Some(name.to_owned());
        self
    }

    /// Uses this many threads.
    #[track_caller]
    pub fn jobs(mut self, jobs: usize) -> Self {
        assert!(jobs > 0, "a sweep needs at least one job");
        self.jobs = Some(jobs);
        self
    }

    /// Runs only every `of`-th seed, starting with number `shard`, which counts from 1.
    #[track_caller]
    pub fn shard(mut self, shard: u64, of: u64) -> Self {
        assert!(
            (1..=of).contains(&shard),
            "shard {shard} is not among 1 to {of}"
        );
        self.shard = (shard - 1, of);
        self
    }

    /// Begins no new seed after this much real time.
    pub fn time_budget(mut self, budget: Duration) -> Self {
        self.time_budget = Some(budget);
        self
    }

    /// Does not pass unless a conclusive seed reaches this [`sometimes`](crate::Node::sometimes) label.
    pub fn expect(mut self, label: &str) -> Self {
        self.expected.push(label.to_owned());
        self
    }

    /// Lets shrinking make this many runs, with 10,000 events for each. The default is 5,000,
    /// or 20,000 if those leave more than ten faults.
    ///
    /// A program's system call counts as 8 events.
    pub fn shrink_runs(mut self, runs: u64) -> Self {
        (self.shrinking.runs, self.shrinking.is_firm) = (runs, true);
        self
    }

    /// Lets shrinking begin no new run after this much real time. By default there is no such limit.
    ///
    /// A result that it [cuts short](Finding::was_cut_short) can differ between machines, and says so.
    pub fn shrink_time(mut self, budget: Duration) -> Self {
        self.shrinking.time = Some(budget);
        self
    }

    /// Calls `report` after each run of shrinking, with the number of runs and the fewest faults so far.
    ///
    /// Without it, [`assert`](Self::assert) prints these on standard error every five seconds.
    pub fn on_shrink(mut self, report: impl Fn(u64, usize) + Send + Sync + 'static) -> Self {
        self.shrinking.progress = Some(Arc::new(move |runs, faults, _| report(runs, faults)));
        self
    }

    /// Begins no new seed once one has failed.
    pub fn stop_at_failure(mut self) -> Self {
        self.stops_at_failure = true;
        self
    }

    /// Begins no new seed once `flag` is set, as by Ctrl-C. A sweep stopped so does not pass.
    /// Set during shrinking, it cuts that short.
    pub fn stop_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.shrinking.stop = Some(flag);
        self
    }

    /// Calls `report` after each seed, with the numbers of seeds done and failed.
    pub fn on_progress(mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(report));
        self
    }

    /// Lets a [`Search`] choose the runs: as many as there are seeds, until one fails.
    ///
    /// Some are new seeds, from the first on, and the others vary the chaos of earlier runs.
    pub fn guided_by(mut self, search: Search) -> Self {
        self.search = Some(search);
        self
    }

    /// Runs every seed through `runner`.
    pub fn runner(mut self, runner: impl SeedRunner + 'static) -> Self {
        self.runner = Some(Arc::new(runner));
        self
    }

    /// Runs the sweep and shrinks its lowest failing seed. It reads and writes nothing, and a
    /// failure does not panic; in a test, use [`assert`](Self::assert).
    #[must_use = "a failure is only in the report; `assert` panics on one"]
    pub fn run<T>(&self, test: impl Fn(&mut Sim) -> Result<T, Failure> + Sync) -> SweepReport {
        self.run_subject(Subject {
            test: &|sim| returned::judge(test(sim)),
            runner: self.runner.as_deref(),
        })
    }

    pub(super) fn run_subject(&self, subject: Subject<'_>) -> SweepReport {
        if let Some(search) = &self.search {
            return self.run_guided(search, subject);
        }
        #[expect(
            clippy::disallowed_methods,
            reason = "it decides how many seeds run, not what they do"
        )]
        let shared = Shared {
            began: Instant::now(),
            next: 0.into(),
            done: 0.into(),
            failed: 0.into(),
        };
        let jobs = self.threads();
        let mut report = thread::scope(|scope| {
            let spawn = |_| {
                thread_builder()
                    .spawn_scoped(scope, || self.work(subject, &shared))
                    .ok()
            };
            // If the system refuses more threads, those that exist do all the work.
            let others: Vec<_> = (1..self.count.min(jobs as u64)).map_while(spawn).collect();
            let own = SweepReport::empty().merge(self.work(subject, &shared));
            let others = others.into_iter().map(|other| {
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            others.fold(own, SweepReport::merge)
        });
        report.expected.clone_from(&self.expected);
        report.was_stopped = self.is_stopped() && self.offset(shared.done.into_inner()).is_some();
        self.investigate(subject, &mut report, &Script::default(), |report| {
            let failing = counted(report.failed().len() as u64, "failing seed");
            (report.seeds() > 1)
                .then(|| format!("lowest of {failing} in {}", grouped(report.seeds())))
        });
        report
    }

    /// Shrinks the lowest failing seed, if there is one. `standing` says where that came in the sweep.
    pub(super) fn investigate(
        &self,
        subject: Subject<'_>,
        report: &mut SweepReport,
        script: &Script,
        standing: impl FnOnce(&SweepReport) -> Option<String>,
    ) {
        let lowest = report
            .causes()
            .into_iter()
            .find(|cause| cause.kind() != FailureKind::Inconclusive);
        report.finding = lowest.map(|cause| {
            let mut finding = Finding::investigate(
                subject,
                cause.lowest_seed(),
                script,
                cause.problem.clone(),
                &self.shrinking,
            );
            finding.failure.0.title.clone_from(&self.name);
            finding.failure.0.standing = standing(report);
            finding.failure.0.needs_replay = script.chaos.is_some();
            finding
        });
    }

    pub(super) fn threads(&self) -> usize {
        (self.jobs).unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from))
    }

    pub(super) fn report_progress(&self, done: u64, failed: u64) {
        if let Some(progress) = &self.progress {
            progress(done, failed);
        }
    }

    fn work(&self, subject: Subject<'_>, shared: &Shared) -> SweepReport {
        let mut report = SweepReport::empty();
        while !self.should_stop(shared)
            && let Some(offset) = self.offset(shared.next.fetch_add(1, Relaxed))
        {
            let (seed, script) = (self.first + offset, Script::default());
            let outcome = run_case(subject, seed, &script, Detail::Digest, offset);
            if outcome.failure().is_some() {
                shared.failed.fetch_add(1, Relaxed);
            }
            report.add(outcome);
            let done = shared.done.fetch_add(1, Relaxed) + 1;
            self.report_progress(done, shared.failed.load(Relaxed));
        }
        report
    }

    /// How far from the first seed this shard's seed number `turn` is, if there is one.
    fn offset(&self, turn: u64) -> Option<u64> {
        turn.checked_mul(self.shard.1)?
            .checked_add(self.shard.0)
            .filter(|&offset| offset < self.count)
    }

    fn should_stop(&self, shared: &Shared) -> bool {
        self.is_out_of_time(shared.began)
            || self.stops_at_failure && shared.failed.load(Relaxed) > 0
    }

    pub(super) fn is_out_of_time(&self, began: Instant) -> bool {
        self.is_stopped() || (self.time_budget).is_some_and(|budget| began.elapsed() >= budget)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.shrinking.is_stopped()
    }
}

struct Shared {
    began: Instant,
    next: AtomicU64,
    done: AtomicU64,
    failed: AtomicU64,
}

pub(super) fn thread_builder() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Runs the case that is `offset` from the first, and some cases a second time.
pub(super) fn run_case(
    subject: Subject<'_>,
    seed: u64,
    script: &Script,
    detail: Detail,
    offset: u64,
) -> Outcome {
    let mut outcome = subject.run(seed, script.clone(), detail);
    let failure = outcome.failure().map(|problem| problem.signature.kind());
    // Programs are too slow to repeat every failure. The one that is reported is repeated later.
    let is_repeated = match outcome.summary.has_programs() {
        true => offset < TWICE_FIRST_WITH_PROGRAMS,
        false => offset < TWICE_FIRST || failure.is_some(),
    };
    // A seed that hung has already cost its whole time limit.
    if failure != Some(FailureKind::Aborted) && (is_repeated || offset.is_multiple_of(TWICE_EVERY))
    {
        let again = subject.run(seed, script.clone(), Detail::Digest);
        if !again.is_same_run(&outcome) {
            outcome.problem = Some(determinism::mismatch(&outcome, &again));
        }
    }
    outcome
}

impl fmt::Debug for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Sweep({} from {})",
            counted(self.count, "seed"),
            self.first
        )
    }
}
