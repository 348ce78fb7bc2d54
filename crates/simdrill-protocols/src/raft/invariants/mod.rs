//! The safety properties of the paper's Figure 3, checked after every step.
//!
//! Each check keeps a record of the whole run, so it also catches a server that contradicts one
//! that has since crashed. Each looks only at the server that has just run.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use simdrill::Sim;

use super::ids::{Index, Term};
use super::protocol::{Entry, Position};
use super::server::{Replica, SharedReplica};
use super::store::Command;

pub(super) fn add(sim: &mut Sim) {
    let mut leaders = Leaders::default();
    watch(sim, "one leader a term", move |name, replica| {
        leaders.check(name, replica)
    });
    let mut logs = Logs::default();
    watch(sim, "log matching", move |name, replica| {
        logs.check(name, replica)
    });
    let committed = Rc::new(RefCell::new(Committed::default()));
    let record = committed.clone();
    watch(sim, "state-machine safety", move |name, replica| {
        record.borrow_mut().check_applied(name, replica)
    });
    watch(sim, "leader completeness", move |name, replica| {
        committed.borrow().check_leader(name, replica)
    });
}

fn watch(
    sim: &mut Sim,
    property: &str,
    mut check: impl FnMut(&str, &mut Replica) -> Result<(), String> + 'static,
) {
    sim.invariant(property, move |exposed| {
        match exposed.last_ran::<SharedReplica>() {
            Some((name, replica)) => check(name, &mut replica.borrow_mut()),
            None => Ok(()),
        }
    });
}

#[derive(Default)]
struct Leaders(BTreeMap<Term, String>);

impl Leaders {
    fn check(&mut self, name: &str, replica: &Replica) -> Result<(), String> {
        let term = replica.raft.ballot.term;
        if replica.raft.is_leader() {
            let first = self.0.entry(term).or_insert_with(|| name.to_owned());
            if first != name {
                return Err(format!("both {first} and {name} won term {term}"));
            }
        }
        Ok(())
    }
}

/// If an index and a term always come with the same command and the same term before them, then
/// by induction two logs that share an entry share all before it.
#[derive(Default)]
struct Logs {
    /// For each index from 1, every entry seen there, with the term before it.
    seen: Vec<Vec<(Entry, Term)>>,
    /// By server, what its log held at the last look.
    looks: Vec<Look>,
}

#[derive(Default)]
struct Look {
    /// Up to here it was committed, and so final.
    commit: Index,
    /// A log changes only at its end, so while it ends in this very allocation nothing is new.
    last: Option<Rc<Command>>,
}

impl Logs {
    fn check(&mut self, name: &str, replica: &Replica) -> Result<(), String> {
        let (raft, log) = (&replica.raft, &replica.raft.log);
        if log.term_at(raft.commit).is_none() {
            return Err(format!(
                "{name} has lost its committed entry {}",
                raft.commit
            ));
        }
        self.looks.resize_with(raft.config.servers, Look::default);
        let look = &mut self.looks[raft.config.id.0];
        let start = std::mem::replace(&mut look.commit, raft.commit).clamp(log.base(), raft.commit);
        let last = log.after(log.base()).last().map(|entry| &entry.command);
        if last.map(Rc::as_ptr) == look.last.as_ref().map(Rc::as_ptr) {
            return Ok(());
        }
        look.last = last.cloned();
        let mut before = log.term_at(start).expect("it lies from base to commit");
        for (slot, entry) in (start as usize..).zip(log.after(start)) {
            if self.seen.len() <= slot {
                self.seen.resize(slot + 1, Vec::new());
            }
            let seen = &mut self.seen[slot];
            match seen.iter().find(|(other, _)| other.term == entry.term) {
                None => seen.push((entry.clone(), before)),
                Some((other, other_before)) if (other, *other_before) != (entry, before) => {
                    return Err(format!(
                        "at index {}, {name} holds {entry:?} after term {before}, \
                         but another log held {other:?} after term {other_before}",
                        slot + 1
                    ));
                }
                Some(_) => {}
            }
            before = entry.term;
        }
        Ok(())
    }
}

/// For each index from 1, the entry that was first applied there.
#[derive(Default)]
struct Committed(Vec<Application>);

struct Application {
    entry: Entry,
    server: String,
    /// The server's term. The entry was committed in that term or an earlier one.
    term: Term,
}

impl Committed {
    fn check_applied(&mut self, name: &str, replica: &mut Replica) -> Result<(), String> {
        for (index, entry) in replica.unchecked.drain(..) {
            match self.0.get(index as usize - 1) {
                Some(first) if first.entry == entry => {}
                Some(first) => {
                    return Err(format!(
                        "at index {index}, {name} applied {entry:?}, but {} applied {:?}",
                        first.server, first.entry
                    ));
                }
                None if index as usize == self.0.len() + 1 => self.0.push(Application {
                    entry,
                    server: name.to_owned(),
                    term: replica.raft.ballot.term,
                }),
                None => return Err(format!("{name} applied entry {index} after a gap")),
            }
        }
        // A snapshot moves a server on without applying anything.
        let Position { term, index } = replica.applied;
        let first = self.0.get((index as usize).wrapping_sub(1));
        if index > 0 && first.is_none_or(|first| first.entry.term != term) {
            return Err(format!(
                "{name} loaded a snapshot up to entry {index} of term {term}, which nobody applied"
            ));
        }
        Ok(())
    }

    /// Given log matching, a leader that holds the last such entry holds them all.
    fn check_leader(&self, name: &str, replica: &Replica) -> Result<(), String> {
        let raft = &replica.raft;
        let term = raft.ballot.term;
        if raft.is_leader()
            && let Some(slot) = self.0.iter().rposition(|first| first.term <= term)
        {
            let (index, first) = (slot as Index + 1, &self.0[slot]);
            let position = Position {
                term: first.entry.term,
                index,
            };
            if !raft.log.holds(position) {
                return Err(format!(
                    "{name} leads term {term} without entry {index}, {:?}, which {} applied in term {}",
                    first.entry, first.server, first.term
                ));
            }
        }
        Ok(())
    }
}
