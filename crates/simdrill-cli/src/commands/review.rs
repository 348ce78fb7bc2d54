//! `simdrill review`: shows a drill's record, and adds confirmations and actions to it.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use simdrill_drills::internal::{Action, Record, ReviewError};

use crate::error::Error;
use crate::exit::Exit;
use crate::guard::Kind;
use crate::output::{self, Output};
use crate::pages;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A record's .json file, or the .jsonl of a drill that was killed
    record: PathBuf,
    /// Confirm the review in this name; it takes two different people
    #[arg(long, value_name = "NAME")]
    confirm: Vec<String>,
    /// Add an action, which lapses all confirmations; each refuted or undecided hypothesis needs one,
    /// as does a rollback that did not show recovery
    #[arg(long, value_name = "TEXT", requires_all = ["owner", "due"])]
    action: Option<String>,
    /// Who owns the action
    #[arg(long, value_name = "NAME", requires = "action")]
    owner: Option<String>,
    /// When the action is due, as YYYY-MM-DD
    #[arg(long, value_name = "DATE", requires = "action")]
    due: Option<String>,
    /// A hypothesis that the action answers (default: those that its text names, or else the first
    /// that needs one)
    #[arg(long, value_name = "ID", requires = "action")]
    hypothesis: Vec<String>,
    /// The action answers the rollback
    #[arg(long, requires = "action")]
    rollback: bool,
    /// Exit with 3 unless the review is complete
    #[arg(long)]
    check: bool,
    /// Write a copy of the HTML report as it stands now
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    record: &'a Record,
    complete: bool,
    missing: Vec<String>,
}

pub(crate) fn run(args: Args, output: &Output) -> Result<Exit, Error> {
    let is_amended = !args.confirm.is_empty() || args.action.is_some();
    let record = match is_amended {
        true => Record::amend(&args.record, |record| add(&args, record)),
        false => Record::load(&args.record),
    };
    let record = record.map_err(Error::new)?;
    let mut reports = vec![args.record.with_extension("html")];
    reports.extend(record.review.report.iter().map(PathBuf::from));
    let mut current = None;
    for path in reports {
        let Some(page) = pages::redrawn(&record, &path) else {
            continue;
        };
        if is_amended {
            output::write_file(&path, Kind::Page, page.to_html())?;
        }
        current = Some(page);
    }
    if let Some(path) = &args.html {
        let page = current.unwrap_or_else(|| pages::drill(&record, None));
        output::write_file(path, Kind::Page, page.to_html())?;
    }
    let complete = record.review.complete;
    output.result(
        &Printed {
            record: &record,
            complete,
            missing: record.review_missing(),
        },
        text(&record),
    )?;
    Ok(if args.check && !complete {
        Exit::Inconclusive
    } else {
        Exit::Passed
    })
}

fn add(args: &Args, record: &mut Record) -> Result<(), ReviewError> {
    if let (Some(text), Some(owner), Some(due)) =
        (args.action.clone(), args.owner.clone(), args.due.clone())
    {
        let mut action = Action::new(text, owner, due);
        action.hypotheses = args.hypothesis.clone();
        action.rollback = args.rollback;
        #[expect(clippy::disallowed_methods, reason = "a due date is a real one")]
        record.add_action(action, SystemTime::now())?;
    }
    args.confirm
        .iter()
        .try_for_each(|name| record.confirm(name))
}

fn text(record: &Record) -> String {
    let review = &record.review;
    let actions = review.actions.iter().map(|action| {
        let Action {
            text, owner, due, ..
        } = action;
        match action.answers() {
            what if what.is_empty() => format!("action: {text} ({owner}, due {due})"),
            what => format!("action for {what}: {text} ({owner}, due {due})"),
        }
    });
    let lapsed = (review.lapsed.iter())
        .map(|name| format!("the confirmation by {name} lapsed when the record changed"));
    let confirmations = review
        .confirmed_by
        .iter()
        .map(|name| format!("confirmed by {name}"));
    let missing = record
        .review_missing()
        .into_iter()
        .map(|missing| format!("still needs {missing}"));
    let lines = actions
        .chain(confirmations)
        .chain(lapsed)
        .chain(missing)
        .map(|line| {
            format!(
                "  {}\n",
                line.replace(simdrill_support::is_unprintable, " ")
            )
        });
    // Without an end, the timeline is all that says how far the drill got.
    let timeline = match record.status {
        simdrill_drills::internal::Status::Interrupted => format!("\n{}", record.timeline),
        _ => String::new(),
    };
    let state = if review.complete { "complete" } else { "open" };
    format!(
        "{record}{timeline}\nreview: {state}\n{}",
        lines.collect::<String>()
    )
}
