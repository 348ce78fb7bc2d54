//! Mistakes in how a server takes a message, for the unseen half of the suite of faulty variants.

use super::ids::ServerId;
use super::protocol::{Message, Outcome, Position, Raft, Role};

/// A mistake that real implementations of Raft have made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slip {
    /// A voter compares the lengths of two logs, and not the terms of their last entries.
    LongestLogWins,
    /// A leader takes a success to mean that the follower has all that the leader has by now.
    MatchIsLogLength,
    /// A heartbeat is spared the check of the term of the entry before it.
    HeartbeatSkipsCheck,
    /// Hearing from the leader clears a follower's vote, though the term is the same.
    HeartbeatClearsVote,
    /// A candidate counts votes, and not voters.
    VoteCountedTwice,
}

impl Slip {
    /// Changes the message or the server, so that the correct code then does the wrong thing.
    pub(super) fn before(self, raft: &mut Raft, message: &mut Message) {
        let (term, last) = (raft.ballot.term, raft.log.last());
        match (self, message) {
            (Self::LongestLogWins, Message::RequestVote(request)) => {
                let is_as_long = request.last.index >= last.index;
                request.last = if is_as_long {
                    last
                } else {
                    Position::default()
                };
            }
            (Self::MatchIsLogLength, Message::Appended(reply)) => {
                if let Outcome::Matches(index) = &mut reply.outcome {
                    *index = last.index;
                }
            }
            (Self::HeartbeatSkipsCheck, Message::AppendEntries(request))
                if request.entries.is_empty() =>
            {
                let previous = &mut request.previous;
                previous.term = raft.log.term_at(previous.index).unwrap_or(previous.term);
            }
            (Self::HeartbeatClearsVote, Message::AppendEntries(request))
                if request.term == term =>
            {
                raft.ballot.vote = None;
            }
            (Self::VoteCountedTwice, Message::Vote(vote)) => {
                if let Role::Candidate { votes } = &raft.role {
                    let mut all = (0..raft.config.servers).map(ServerId);
                    vote.from = all.find(|id| !votes.contains(id)).unwrap_or(vote.from);
                }
            }
            _ => {}
        }
    }
}
