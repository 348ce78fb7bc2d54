//! Leader election: sections 5.2 and 5.4.1 of the paper.
//!
//! A server votes once a term, and only for a log at least as up-to-date as its own.

use std::collections::BTreeSet;
use std::time::Duration;

use super::message::{Message, RequestVote, Vote};
use super::state::{Ballot, Peer, Raft, Role};
use crate::raft::ids::ServerId;

impl Raft {
    pub(super) fn campaign(&mut self, now: Duration) {
        let (from, term, last) = (self.config.id, self.ballot.term + 1, self.log.last());
        self.ballot = Ballot {
            term,
            vote: Some(from),
        };
        self.role = Role::Candidate {
            votes: BTreeSet::new(),
        };
        self.put_off_election(now);
        for to in self.others() {
            let request = RequestVote { from, term, last };
            self.outbox.push((to, Message::RequestVote(request)));
        }
        self.count_vote(from, now);
    }

    pub(super) fn on_request_vote(&mut self, request: &RequestVote, now: Duration) {
        let granted = request.term == self.ballot.term
            && self.ballot.vote.is_none_or(|vote| vote == request.from)
            && request.last >= self.log.last();
        if granted {
            self.ballot.vote = Some(request.from);
            self.put_off_election(now);
        }
        let vote = Vote {
            from: self.config.id,
            term: self.ballot.term,
            granted,
        };
        self.outbox.push((request.from, Message::Vote(vote)));
    }

    pub(super) fn on_vote(&mut self, vote: &Vote, now: Duration) {
        if vote.granted && vote.term == self.ballot.term {
            self.count_vote(vote.from, now);
        }
    }

    fn count_vote(&mut self, voter: ServerId, now: Duration) {
        let Role::Candidate { votes } = &mut self.role else {
            return;
        };
        votes.insert(voter);
        if votes.len() >= self.majority() {
            let peer = Peer {
                next: self.log.last().index + 1,
                sent: 0,
                matched: 0,
            };
            self.role = Role::Leader {
                peers: vec![peer; self.config.servers],
            };
            self.broadcast(now);
        }
    }
}
