//! The faults of a run as suspects: how to leave each out, and what it met and did.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::leads::Leads;
use super::record::{Record, place, sent};
use crate::explore::listing;
use crate::explore::trial::Outcome;
use crate::fault::script::{Hit, Omission, Origin, Script, Started};
use crate::fault::spec::{Action, Harm, Kind};
use crate::report::story::Line;
use crate::trace::event::{DropReason, End, Event, What};
use crate::trace::text::counted;

/// How many lines say what a crash did to disks, and how many nodes one line names.
const DAMAGE_LINES_MAX: usize = 3;
const NAMES_MAX: usize = 3;

pub(super) struct Suspect<'a> {
    pub(super) text: String,
    pub(super) at: u64,
    pub(super) event: Option<u64>,
    /// Shrinking has seen the failure go away without it.
    pub(super) is_proven: bool,
    source: Source<'a>,
}

enum Source<'a> {
    Episode(&'a Started),
    Hit(&'a Hit, Option<&'a Event>),
}

/// The likeliest first: those on a message that the failure points at, then the latest before it.
pub(super) fn suspects<'a>(
    record: &Record<'a>,
    script: &Script,
    is_minimal: bool,
    leads: &Leads<'_>,
) -> Vec<Suspect<'a>> {
    let run = record.run;
    // A rate counts as the messages that it hit, unless shrinking had to leave it as a rate.
    let keeps_rates = is_minimal && script.hits.is_none();
    let episodes = run.started.iter().filter_map(|episode| {
        let is_shrinkable = matches!(episode.applied.origin, Origin::Chaos | Origin::Shrinkable);
        let is_proven = is_minimal && is_shrinkable;
        let is_listed = is_shrinkable && episode.applied.spec.is_rate() && !keeps_rates;
        (!is_listed && (episode.applied.took_effect || is_proven)).then(|| Suspect {
            text: episode.applied.text.clone(),
            at: episode.time.start,
            event: episode
                .applied
                .event
                .or_else(|| made_by_hand(record, episode)),
            is_proven,
            source: Source::Episode(episode),
        })
    });
    let hits = listing::hits(run)
        .filter(|_| !keeps_rates)
        .map(|(hit, listed)| {
            let event = listed.event.and_then(|id| record.event(id));
            Suspect {
                text: listed.text,
                at: event.map_or(0, |event| event.at),
                event: listed.event,
                is_proven: is_minimal,
                source: Source::Hit(hit, event),
            }
        });
    let mut all = Vec::from_iter(episodes.chain(hits));
    all.sort_by_cached_key(|suspect| {
        let is_pointed_at = (suspect.message()).is_some_and(|event| leads.points_at(event));
        let is_hit = matches!(suspect.source, Source::Hit(..));
        let is_late = suspect.at > leads.moment;
        (!is_pointed_at, is_late, is_hit, Reverse(suspect.at))
    });
    all
}

impl<'a> Suspect<'a> {
    pub(super) fn without(&self, script: &Script, run: &Outcome) -> Script {
        let mut script = script.clone();
        match self.source {
            Source::Episode(episode) => script.omission = Some(Omission::Episode(episode.index)),
            Source::Hit(Hit::Message { .. }, Some(event)) if script.hits.is_none() => {
                script.omission = Some(Omission::FaultsOn(place(event)));
            }
            Source::Hit(hit, _) => {
                let hits = script.hits.get_or_insert_with(|| run.hits.clone());
                if let Some(position) = hits.iter().position(|other| other == hit) {
                    hits.remove(position);
                }
            }
        }
        script
    }

    /// The message that it is a fault on, if it is on just one.
    pub(super) fn message(&self) -> Option<&'a Event> {
        match self.source {
            Source::Hit(Hit::Message { .. }, event) => event,
            _ => None,
        }
    }

    /// The nodes that it strikes, if it is a fault on nodes.
    pub(super) fn victims(&self) -> &'a [u32] {
        match self.source {
            Source::Episode(episode) if matches!(episode.applied.spec.kind, Kind::Node(..)) => {
                &episode.nodes
            }
            _ => &[],
        }
    }

    /// The messages that an episode may have harmed, the likeliest to matter first.
    pub(super) fn met(&self, record: &Record<'a>, leads: &Leads<'_>) -> Vec<&'a Event> {
        let Source::Episode(Started {
            applied,
            nodes,
            time,
            ..
        }) = self.source
        else {
            return Vec::new();
        };
        let is_during = |at: u64| (time.start..=time.end).contains(&at);
        let met = record.messages().filter(|(event, message)| {
            let is_harmed = match (&applied.spec.kind, message.end) {
                (Kind::Messages(..), _) if !is_during(event.at) => false,
                (Kind::Messages(Action::Lose(_), _), end) => {
                    matches!(end, End::Dropped(_, DropReason::Loss))
                }
                (Kind::Messages(Action::Duplicate(..), _), _) => {
                    (record.event(event.id + 1).and_then(sent)).is_some_and(|next| next.is_copy)
                }
                (Kind::Messages(Action::Reorder(..) | Action::Hold, _), _) => message.held_back,
                (Kind::Messages(..), _) => true,
                (Kind::Node(_, harm), _) if *harm != Harm::Isolate => false,
                (Kind::Reset(..), _) => false,
                (_, end) => matches!(end, End::Dropped(at, DropReason::Partition) if is_during(at)),
            };
            is_harmed && (nodes.is_empty() || nodes.iter().any(|&node| event.involves(node)))
        });
        let mut links = BTreeSet::new();
        let ranked = met.map(|(event, message)| {
            let is_first_on_link = links.insert((event.node, message.to));
            ((!leads.points_at(event), !is_first_on_link), event)
        });
        let mut ranked = Vec::from_iter(ranked);
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, event)| event).collect()
    }

    /// What a fault that stops nodes did to their disks, and their restart.
    pub(super) fn effects(&self, record: &Record<'a>) -> Vec<Line> {
        let (Source::Episode(episode), Some(id)) = (&self.source, self.event) else {
            return Vec::new();
        };
        let (names, victims) = (&record.run.names, self.victims());
        let on_victims = || {
            let later = record.from(id).iter();
            later.filter(|event| event.node.is_some_and(|node| victims.contains(&node)))
        };
        let damage = on_victims()
            .take_while(|event| event.at == self.at && !matches!(event.what, What::Restart))
            .filter(|event| matches!(event.what, What::Disk(_)))
            .filter(|_| {
                matches!(
                    episode.applied.spec.kind,
                    Kind::Node(_, Harm::Crash | Harm::CorruptDisk)
                )
            });
        let damage = Vec::from_iter(damage.map(|event| Line::new(names, event)));
        let more = damage.len().saturating_sub(DAMAGE_LINES_MAX);
        let mut lines = Vec::from_iter(damage.into_iter().take(DAMAGE_LINES_MAX));
        if let (Some(last), 1..) = (lines.last_mut(), more) {
            last.what += &format!(" (and {more} more)");
        }
        let restarts = on_victims().filter(|event| {
            let is_restart = matches!(event.what, What::Restart);
            is_restart && episode.applied.spec.kind.stops_node() && event.at == episode.time.end
        });
        let restarts = Vec::from_iter(restarts.map(|event| Line::new(names, event)));
        if let Some(first) = restarts.first() {
            let mut line = first.clone();
            if restarts.len() > 1 {
                let all = Vec::from_iter(restarts.iter().map(|line| line.who.as_str()));
                line.who = counted(all.len() as u64, "node");
                line.what = match all.len() <= NAMES_MAX {
                    true => format!("restart: {}", all.join(", ")),
                    false => "restart".to_owned(),
                };
            }
            lines.push(line);
        }
        lines
    }
}

/// `crash` and `disconnect` show only as their effect.
fn made_by_hand(record: &Record<'_>, episode: &Started) -> Option<u64> {
    let events = &record.run.events;
    let from_start = &events[events.partition_point(|event| event.at < episode.time.start)..];
    let mut at_start = (from_start.iter()).take_while(|event| event.at == episode.time.start);
    let effect = at_start.find(|event| {
        let is_alike = match event.what {
            What::Crash => episode.applied.spec.kind.stops_node(),
            What::Link { connected, .. } => !connected && !episode.applied.spec.kind.stops_node(),
            _ => false,
        };
        is_alike && episode.nodes.iter().all(|&node| event.involves(node))
    });
    effect.map(|event| event.id)
}
