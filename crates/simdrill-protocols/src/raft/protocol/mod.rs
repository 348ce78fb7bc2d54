//! One Raft server as a state machine. It has no I/O, and time is an argument.
//!
//! Feed it with `receive`, `tick` and `propose`. Then, before feeding it again:
//!
//! 1. make `take_change` durable, and call `saved`;
//! 2. send `take_messages`;
//! 3. apply the entries up to `commit`.
//!
//! That order is what keeps a server from promising anything that a crash could take back.

mod election;
mod log;
mod message;
mod replication;
mod state;

use std::time::Duration;

pub(super) use self::log::{Entry, Position, Snapshot};
pub(super) use self::message::{
    AppendEntries, Appended, InstallSnapshot, Message, Outcome, RequestVote, Vote,
};
pub(super) use self::state::{Change, Config, Raft, Role};

impl Raft {
    pub(super) fn receive(&mut self, message: Message, now: Duration) {
        if message.term() > self.ballot.term {
            self.enter_term(message.term(), now);
        }
        match message {
            Message::RequestVote(request) => self.on_request_vote(&request, now),
            Message::Vote(vote) => self.on_vote(&vote, now),
            Message::AppendEntries(request) => self.on_append_entries(request, now),
            Message::InstallSnapshot(request) => self.on_install_snapshot(request, now),
            Message::Appended(reply) => self.on_appended(&reply),
        }
    }

    /// Does nothing before `deadline`.
    pub(super) fn tick(&mut self, now: Duration) {
        if now < self.deadline {
            return;
        }
        if self.is_leader() {
            self.broadcast(now);
        } else {
            self.campaign(now);
        }
    }
}
