//! What a server knows, and the small steps that elections and replication share.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use simdrill::{Rng, ms};

use super::log::{Log, LogChange};
use super::message::Message;
use crate::raft::ids::{Index, ServerId, Term};

const ELECTION_TIMEOUT_MIN: Duration = ms(400);
const ELECTION_TIMEOUT_MAX: Duration = ms(800);

pub(crate) struct Raft {
    pub(crate) config: Config,
    // These two outlive a crash.
    pub(crate) ballot: Ballot,
    pub(crate) log: Log,

    pub(crate) role: Role,
    pub(crate) commit: Index,
    /// Of the next heartbeat for a leader, and of the next election for the others.
    pub(crate) deadline: Duration,
    ballot_saved: Ballot,
    pub(super) outbox: Vec<(ServerId, Message)>,
    rng: Rng,
}

#[derive(Clone, Copy)]
pub(crate) struct Config {
    pub(crate) id: ServerId,
    pub(crate) servers: usize,
    /// The most entries in one message.
    pub(crate) batch_max: usize,
}

/// The current term, and who got this server's vote in it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub(crate) term: Term,
    pub(crate) vote: Option<ServerId>,
}

pub(crate) enum Role {
    Follower { leader: Option<ServerId> },
    Candidate { votes: BTreeSet<ServerId> },
    Leader { peers: Vec<Peer> },
}

/// What a leader knows of one server's log, its own included.
#[derive(Clone, Copy)]
pub(crate) struct Peer {
    /// The first entry to send.
    pub(super) next: Index,
    /// The last entry of the latest message to it.
    pub(super) sent: Index,
    /// The last entry known to be on its disk.
    pub(super) matched: Index,
}

/// What must be durable before any message leaves.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change<'a> {
    pub(crate) ballot: Ballot,
    pub(crate) log: Option<LogChange<'a>>,
}

impl Raft {
    /// A follower, with the changes that earlier lives saved.
    pub(crate) fn new(config: Config, saved: Vec<Change<'_>>, rng: Rng, now: Duration) -> Self {
        let (mut ballot, mut log) = (Ballot::default(), Log::default());
        for change in saved {
            ballot = change.ballot;
            if let Some(change) = change.log {
                log.redo(change);
            }
        }
        let mut raft = Self {
            config,
            ballot,
            commit: log.base(),
            log,
            role: Role::Follower { leader: None },
            deadline: now,
            ballot_saved: ballot,
            outbox: Vec::new(),
            rng,
        };
        raft.put_off_election(now);
        raft
    }

    #[inline]
    pub(crate) fn take_change(&mut self) -> Option<Change<'_>> {
        let ballot = self.ballot;
        let is_new = std::mem::replace(&mut self.ballot_saved, ballot) != ballot;
        (is_new || self.log.has_change()).then(|| Change {
            ballot,
            log: self.log.take_change(),
        })
    }

    /// Hands each message that is ready to `send`, oldest first.
    pub(crate) fn take_messages(&mut self, mut send: impl FnMut(ServerId, &Message)) {
        for (to, message) in &self.outbox {
            send(*to, message);
        }
        self.outbox.clear();
    }

    pub(crate) fn is_leader(&self) -> bool {
        matches!(self.role, Role::Leader { .. })
    }

    /// The leader of the current term, if this server knows it.
    pub(crate) fn leader(&self) -> Option<ServerId> {
        match self.role {
            Role::Follower { leader } => leader,
            Role::Candidate { .. } => None,
            Role::Leader { .. } => Some(self.config.id),
        }
    }

    pub(super) fn enter_term(&mut self, term: Term, now: Duration) {
        // Only a leader lacks a running election timer. If the others reset theirs, a candidate
        // that cannot win could keep them from ever standing.
        if self.is_leader() {
            self.put_off_election(now);
        }
        self.ballot = Ballot { term, vote: None };
        self.role = Role::Follower { leader: None };
    }

    pub(super) fn put_off_election(&mut self, now: Duration) {
        self.deadline = now + self.rng.between(ELECTION_TIMEOUT_MIN, ELECTION_TIMEOUT_MAX);
    }

    pub(super) fn majority(&self) -> usize {
        self.config.servers / 2 + 1
    }

    pub(super) fn others(&self) -> impl Iterator<Item = ServerId> + use<> {
        let Config { id, servers, .. } = self.config;
        (0..servers).map(ServerId).filter(move |&other| other != id)
    }
}

impl Role {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Follower { .. } => "follower",
            Self::Candidate { .. } => "candidate",
            Self::Leader { .. } => "leader",
        }
    }
}
