//! Puts a file's events in the order in which they happened.
//!
//! Invariant: where a JSON file's times and positions disagree, the user chooses between them.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::error::ReadError;
use super::event::{Event, Fields, Kind};
use super::records;

/// What orders the events of a JSON history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Their place in the file, whatever their times say.
    Position,
    /// Their `time`, which must come from one clock.
    Time,
}

impl FromStr for Order {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.trim().to_lowercase().as_str() {
            "position" => Ok(Self::Position),
            "time" => Ok(Self::Time),
            _ => Err("the order is either time or position"),
        }
    }
}

/// Calls `visit` with each client's event and its line.
pub(super) fn for_each(
    text: &str,
    order: Option<Order>,
    mut visit: impl FnMut(usize, Event) -> Result<(), String>,
) -> Result<(), ReadError> {
    let (mut latest, mut timed) = (None, Vec::new());
    records::for_each(text, |line, mut fields: Fields| {
        if fields.is_aside() {
            return Ok(());
        }
        let time = fields
            .time
            .take()
            .filter(|_| order != Some(Order::Position));
        let time = time.transpose().map_err(|time| {
            format!("the time {time} is neither a number nor an RFC 3339 date and time; to ignore times, use --order position")
        })?;
        let event = fields.into_event()?;
        if order == Some(Order::Time) {
            let cause = "--order time needs JSON with a `time` on every event; in Jepsen's formats, order is position";
            timed.push((time.ok_or(cause)?, 0, line, event));
            return Ok(());
        }
        if let Some(time) = time
            && let Some((before, line_before)) = latest.replace((time, line))
            && time < before
        {
            return Err(format!(
                "time runs backwards from line {line_before}; use --order time if one clock gave \
                 every time, or --order position if the file is in the true order"
            ));
        }
        visit(line, event)
    })?;

    // Equal times do not say which came first, so invocations go before completions and the
    // operations overlap. Each process keeps its own order.
    timed.sort_by_key(|&(time, ..)| time);
    for tied in timed.chunk_by_mut(|first, second| first.0 == second.0) {
        let mut completions = BTreeMap::new();
        for (_, rank, _, event) in tied {
            let completed = completions.entry(event.process.clone()).or_insert(0);
            let completes = usize::from(event.kind != Kind::Invoke);
            *rank = 2 * *completed + completes;
            *completed += completes;
        }
    }
    timed.sort_by_key(|&(time, rank, ..)| (time, rank));
    timed.into_iter().try_for_each(|(_, _, line, event)| {
        visit(line, event).map_err(|cause| ReadError::new(line, cause))
    })
}
