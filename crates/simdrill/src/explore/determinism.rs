//! Finds where two runs of one seed part.

use super::trial::{Detail, Outcome, Subject};
use crate::fault::script::Script;
use crate::report::Failure;
use crate::trace::FailureKind;
use crate::trace::event::Event;
use crate::trace::problem::Problem;
use crate::trace::recorder::CHECKPOINT_EVENTS;
use crate::trace::text::lines;

/// Two orders of a small map agree half of the time, so one pair of runs may show nothing.
const ATTEMPTS_MAX: usize = 32;
const ATTEMPTS_WITH_PROGRAMS_MAX: usize = 4;

const USUAL_CAUSES: &str = "\
  iterating a HashMap or HashSet (use BTreeMap or BTreeSet)
  a real clock, Instant::now or SystemTime::now (use node.now or node.wall_clock)
  an unseeded generator, such as rand::rng or a uuid (use node.rng)
  a static or thread-local that outlives the run (keep state inside the test)";

const USUAL_CAUSES_IN_PROGRAMS: &str = "\
  the rdrand instruction, which cannot be trapped
  a file of this machine that changed between the runs
  memory that is read before it is written";

/// How many more runs to make in search of one that differs from `first`.
pub(super) fn attempts(first: &Outcome) -> usize {
    match first.summary.has_programs() {
        true => ATTEMPTS_WITH_PROGRAMS_MAX,
        false => ATTEMPTS_MAX,
    }
}

/// The problem to count for a seed whose two runs differed.
pub(super) fn mismatch(first: &Outcome, second: &Outcome) -> Problem {
    let ending = |outcome: &Outcome| match &outcome.problem {
        Some(problem) => problem
            .message
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned(),
        None => format!("passed with digest {:016x}", outcome.summary.digest),
    };
    let message = format!(
        "one seed gave two different runs\n  first:   {}\n  second:  {}",
        ending(first),
        ending(second)
    );
    Problem::new(FailureKind::Nondeterministic, "", message)
}

/// Records the seed until two runs differ, and shows the first event in which they do.
pub(super) fn explain(
    subject: Subject<'_>,
    seed: u64,
    script: &Script,
    mut problem: Problem,
) -> Failure {
    let (mut first, second) = runs_that_part(subject, seed, script);
    match second
        .as_ref()
        .map(|second| (second, parting(&first, second)))
    {
        Some((second, Some(id))) => {
            let (run, event) = [&first, second]
                .into_iter()
                .find_map(|run| Some((run, event(run, id)?)))
                .expect("one run has it");
            problem.node = event
                .node
                .filter(|&node| (node as usize) < first.names.len());
            let node = event
                .node
                .map_or("a fault", |node| &run.names[node as usize]);
            let (left, right) = (line(&first, id), line(second, id));
            problem.message = format!(
                "one seed gave two different runs, which part at {node}:\n  first:   {left}\n  second:  {right}"
            );
            first.events.retain(|event| event.id <= id);
        }
        Some((_, None)) => problem.message += "\nthey part where the timeline has no line",
        None => {
            problem.message += "\nrecorded runs all agree, so state is left from an earlier run, or the difference is rare"
        }
    }
    let causes = subject.runner.and_then(|runner| runner.usual_leaks());
    let causes = causes.or(first
        .summary
        .has_programs()
        .then_some(USUAL_CAUSES_IN_PROGRAMS));
    problem.message += "\n\nusual causes:";
    for cause in causes.unwrap_or(USUAL_CAUSES).lines() {
        problem.message += &format!("\n  {}", cause.trim_start());
    }
    Failure::new(first.into_report(), problem)
}

/// A recorded run and, if one turns up, another that differs.
fn runs_that_part(subject: Subject<'_>, seed: u64, script: &Script) -> (Outcome, Option<Outcome>) {
    let pair = |detail| {
        let record = || subject.run(seed, script.clone(), detail);
        let first = record();
        let second = (0..attempts(&first))
            .map(|_| record())
            .find(|second| !second.is_same_run(&first));
        (first, second)
    };
    match pair(Detail::TimelineBefore(u64::MAX)) {
        // Only the latest events are kept, so a long run is recorded again up to where it parts.
        (first, Some(second)) if first_id(&first).max(first_id(&second)) > 0 => {
            let checkpoints = first.checkpoints.iter().zip(&second.checkpoints);
            let agreed = checkpoints.take_while(|(a, b)| a == b).count() as u64;
            drop((first, second));
            pair(Detail::TimelineBefore((agreed + 1) * CHECKPOINT_EVENTS))
        }
        runs => runs,
    }
}

/// The id of the first event that differs, unless that is not among those kept.
fn parting(first: &Outcome, second: &Outcome) -> Option<u64> {
    let start = first_id(first).max(first_id(second));
    let marks =
        |id| [first, second].map(|run| event(run, id).map(|event| (event.at, event.digest)));
    (start..)
        .take_while(|&id| marks(id) != [None, None])
        .find(|&id| marks(id)[0] != marks(id)[1])
        .filter(|&id| id == 0 || id > start)
}

fn first_id(run: &Outcome) -> u64 {
    run.events.first().map_or(0, |event| event.id)
}

fn event(run: &Outcome, id: u64) -> Option<&Event> {
    run.events.get(id.checked_sub(first_id(run))? as usize)
}

fn line(run: &Outcome, id: u64) -> String {
    let event: Vec<&Event> = event(run, id).into_iter().collect();
    lines(&run.names, &event)
        .next()
        .unwrap_or_else(|| "(the run has ended)".to_owned())
}
