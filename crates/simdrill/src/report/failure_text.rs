//! A failure as text: what, where, the faults that cause it, its story or else its last events, the next command.

use std::fmt;

use super::failure::{Details, Failure, ListedFault, Shrunk};
use crate::trace::FailureKind;
use crate::trace::Timeline;
use crate::trace::event::Event;
use crate::trace::text::{clipped, counted, lines, one_line};

/// A timeline up to this long is shown whole.
const EVENTS_WHOLE_MAX: usize = 40;
const EVENTS_SHOWN: usize = 20;
const EVENTS_BEFORE_FAULT: usize = 4;
const FAULTS_SHOWN_MAX: usize = 20;

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details {
            report,
            problem,
            title,
            standing,
            shrunk,
            story,
            links,
            ..
        } = &*self.0;
        let verb = if problem.is_inconclusive() {
            "was inconclusive"
        } else {
            "failed"
        };
        write!(
            f,
            "{} {verb} at seed {}",
            one_line(title.as_deref().unwrap_or("the run")),
            self.seed()
        )?;
        if let Some(standing) = standing {
            write!(f, " ({standing})")?;
        }
        writeln!(f, "\n")?;
        for line in problem.message.lines() {
            writeln!(f, "{}", format!("  {}", one_line(line)).trim_end())?;
        }
        if let Some(backtrace) = &report.summary.remarks.backtrace {
            writeln!(f, "\n  backtrace:")?;
            (backtrace.lines()).try_for_each(|line| writeln!(f, "  {}", one_line(line)))?;
        }
        for warning in report.warnings() {
            writeln!(f, "\n  warning: {}", one_line(warning))?;
        }
        if let Some(shrunk) = shrunk {
            write_faults(f, shrunk)?;
        }
        story.iter().try_for_each(|story| write!(f, "{story}"))?;
        if story.as_ref().is_none_or(|story| story.steps.is_empty())
            && let Some(timeline) = report
                .timeline
                .as_deref()
                .filter(|timeline| !timeline.is_empty())
        {
            writeln!(f)?;
            write_excerpt(f, timeline, shrunk.as_ref(), self.kind())?;
        }
        let how = match self.0.needs_replay {
            true => "run the finding's replay, since the seed alone has other faults".to_owned(),
            false => format!("run the same code with Sim::new({})", self.seed()),
        };
        let default = [("reproduce".to_owned(), how)];
        let links = if links.is_empty() {
            &default[..]
        } else {
            links
        };
        links.iter().try_for_each(|(label, target)| {
            write!(f, "\n  {:<11} {}", format!("{label}:"), one_line(target))
        })
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn write_faults(f: &mut fmt::Formatter<'_>, shrunk: &Shrunk) -> fmt::Result {
    let before = counted(shrunk.faults_before as u64, "fault");
    let caveat = if shrunk.is_minimal || shrunk.was_cut_short {
        ""
    } else {
        ", where the budget ran out"
    };
    match shrunk.faults.len() {
        0 if shrunk.faults_before == 0 => {}
        0 => writeln!(f, "\n  shrunk from {before} to none: it fails without them")?,
        after => write_list(
            f,
            &format!("shrunk from {before} to {after}{caveat}"),
            &shrunk.faults,
        )?,
    }
    if !shrunk.reductions.is_empty() {
        writeln!(f, "\n  in a run with:")?;
        for line in &shrunk.reductions {
            writeln!(f, "    {}", clipped(one_line(line)))?;
        }
    }
    if shrunk.was_cut_short {
        writeln!(
            f,
            "\n  shrinking was cut short, so another sweep may arrive at another result"
        )?;
    }
    if shrunk.kept.is_empty() {
        Ok(())
    } else {
        write_list(f, "kept as written", &shrunk.kept)
    }
}

fn write_list(f: &mut fmt::Formatter<'_>, heading: &str, faults: &[ListedFault]) -> fmt::Result {
    writeln!(f, "\n  {heading}:")?;
    faults
        .iter()
        .take(FAULTS_SHOWN_MAX)
        .try_for_each(|fault| writeln!(f, "    {}", clipped(one_line(&fault.text))))?;
    match faults.len().saturating_sub(FAULTS_SHOWN_MAX) {
        0 => Ok(()),
        more => writeln!(f, "    and {more} more"),
    }
}

/// The stretch where the run went wrong, and each listed fault's own event.
fn write_excerpt(
    f: &mut fmt::Formatter<'_>,
    timeline: &Timeline,
    shrunk: Option<&Shrunk>,
    kind: FailureKind,
) -> fmt::Result {
    let faults = shrunk
        .iter()
        .flat_map(|shrunk| shrunk.faults.iter().chain(&shrunk.kept));
    let marked: Vec<u64> = faults
        .take(FAULTS_SHOWN_MAX)
        .filter_map(|fault| fault.event)
        .collect();
    let last_fault = timeline
        .events
        .iter()
        .rposition(|event| marked.contains(&event.id));
    let stretch = match last_fault {
        _ if timeline.len() <= EVENTS_WHOLE_MAX => 0..timeline.len(),
        // A check is made when the run ends, which may be long after the harm was done.
        Some(position) if kind == FailureKind::Check => {
            position.saturating_sub(EVENTS_BEFORE_FAULT)..position + EVENTS_SHOWN
        }
        _ => timeline.len() - EVENTS_SHOWN..timeline.len(),
    };
    let shown = (0..)
        .zip(&timeline.events)
        .filter(|(position, event)| stretch.contains(position) || marked.contains(&event.id));
    let shown: Vec<&Event> = shown.map(|(_, event)| event).collect();
    let mut next_id = 0;
    for (event, line) in shown.iter().zip(lines(&timeline.names, &shown)) {
        if event.id > next_id {
            writeln!(f, "   ... {} ...", counted(event.id - next_id, "event"))?;
        }
        next_id = event.id + 1;
        writeln!(f, "   {}", clipped(line))?;
    }
    match timeline
        .events
        .last()
        .map_or(0, |last| last.id + 1 - next_id)
    {
        0 => Ok(()),
        later => writeln!(f, "   ... {} ...", counted(later, "event")),
    }
}
