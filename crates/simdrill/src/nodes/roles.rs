//! Who holds each role, and which role chaos aims at.
//!
//! The rarest role is the one that servers have taken least often. That is a leader, whatever the
//! protocol calls one, even while a deposed one lingers or every other server is a candidate.

use std::collections::BTreeMap;

/// A vacant role is forgotten once the run is this many times as old as when it was given up, so
/// that chaos does not wait for good on a role that only start-up uses.
const AGE_FACTOR_MAX: u64 = 4;

#[derive(Default)]
pub(crate) struct Roles {
    published: u64,
    /// By node.
    held: BTreeMap<u32, Held>,
    /// The roles of servers, in order of first use.
    records: Vec<Record>,
}

struct Held {
    role: String,
    /// The number of its publication.
    published: u64,
    is_server: bool,
}

#[derive(Default)]
struct Record {
    name: String,
    times_taken: u64,
    holders: u32,
    given_up_at: u64,
}

impl Roles {
    /// The latest live publisher of a role.
    pub(crate) fn holder(&self, role: &str) -> Option<u32> {
        self.latest(|held| held.role == role)
    }

    /// Whether the rarest role is another node's, or is vacant for now, as in an election.
    pub(crate) fn is_rarest_elsewhere(&self, node: u32, now: u64) -> bool {
        self.rarest(|record| record.holders > 0 || record.given_up_at >= now / AGE_FACTOR_MAX)
            .is_some_and(|role| self.server_with(role) != Some(node))
    }

    /// The server that holds the rarest of the roles that are held now.
    pub(super) fn rarest_holder(&self) -> Option<u32> {
        self.server_with(self.rarest(|record| record.holders > 0)?)
    }

    pub(super) fn of(&self, node: u32) -> Option<&str> {
        Some(&self.held.get(&node)?.role)
    }

    /// False if that changes nothing.
    pub(super) fn assign(
        &mut self,
        node: u32,
        is_server: bool,
        role: Option<&str>,
        now: u64,
    ) -> bool {
        if self.of(node) == role {
            return false;
        }
        self.published += 1;
        if let Some(before) = self.held.remove(&node).filter(|_| is_server) {
            let record = self.record(&before.role);
            (record.holders, record.given_up_at) = (record.holders.strict_sub(1), now);
        }
        let Some(role) = role else { return true };
        if is_server {
            let record = self.record(role);
            record.holders += 1;
            record.times_taken += 1;
        }
        let (role, published) = (role.to_owned(), self.published);
        self.held.insert(
            node,
            Held {
                role,
                published,
                is_server,
            },
        );
        true
    }

    fn server_with(&self, role: &str) -> Option<u32> {
        self.latest(|held| held.is_server && held.role == role)
    }

    fn latest(&self, is_wanted: impl Fn(&Held) -> bool) -> Option<u32> {
        let holders = self.held.iter().filter(|(_, held)| is_wanted(held));
        Some(*holders.max_by_key(|(_, held)| held.published)?.0)
    }

    /// Of equally rare roles the newest, since a leader comes after a candidate.
    fn rarest(&self, is_wanted: impl Fn(&Record) -> bool) -> Option<&str> {
        let records = self.records.iter().rev().filter(|record| is_wanted(record));
        Some(&records.min_by_key(|record| record.times_taken)?.name)
    }

    fn record(&mut self, role: &str) -> &mut Record {
        let position = self.records.iter().position(|record| record.name == role);
        let position = position.unwrap_or_else(|| {
            self.records.push(Record {
                name: role.to_owned(),
                ..Record::default()
            });
            self.records.len() - 1
        });
        &mut self.records[position]
    }
}
