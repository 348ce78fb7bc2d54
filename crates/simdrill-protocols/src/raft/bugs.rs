//! The planted bugs. Each wraps the correct code from outside, so the protocol knows of none.
//!
//! With no bug, every method of [`Planted`] does the plain, correct thing.

use std::fmt;
use std::io;
use std::time::Duration;

use simdrill::Node;
use simdrill_check::Reply;

use super::ids::Index;
use super::protocol::{Change, Message, Position, Raft};
use super::store::{Command, Operation, Store};

/// A mistake that real implementations of Raft have made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bug {
    /// The term is saved, but not the vote.
    VoteNotPersisted,
    /// A leader commits an entry of an earlier term by counting its copies.
    CommitOldTerm,
    /// A server that believes it leads answers reads from its own store.
    StaleRead,
    /// A vote is granted without comparing logs.
    NoLogCheckOnVote,
    /// A server answers while its sync is still under way.
    AckBeforeSync,
    /// A follower drops whatever lies past the entries that it was just sent.
    TruncateOnStaleAppend,
    /// A snapshot leaves out the table that recognises repeated commands.
    SnapshotDropsDedup,
}

impl Bug {
    /// Every bug.
    pub const ALL: &[Self] = &[
        Self::VoteNotPersisted,
        Self::CommitOldTerm,
        Self::StaleRead,
        Self::NoLogCheckOnVote,
        Self::AckBeforeSync,
        Self::TruncateOnStaleAppend,
        Self::SnapshotDropsDedup,
    ];

    /// The name that scenario files use, such as `stale-read`.
    pub fn name(self) -> &'static str {
        match self {
            Self::VoteNotPersisted => "vote-not-persisted",
            Self::CommitOldTerm => "commit-old-term",
            Self::StaleRead => "stale-read",
            Self::NoLogCheckOnVote => "no-log-check-on-vote",
            Self::AckBeforeSync => "ack-before-sync",
            Self::TruncateOnStaleAppend => "truncate-on-stale-append",
            Self::SnapshotDropsDedup => "snapshot-drops-dedup",
        }
    }
}

impl fmt::Display for Bug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Further mistakes, which only the suite of faulty variants plants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A candidate counts a vote that was granted in an earlier term.
    StaleVoteCounted,
    /// A leader believes a follower's answer from an earlier term.
    StaleAnswerCounted,
    /// A follower commits as far as the leader has, past the entries that are known to match.
    CommitPastMatch,
    /// A follower drops the entries that follow a snapshot that it is sent.
    SnapshotDropsTail,
    /// A snapshot's file replaces the log before it is synced.
    RenameBeforeSync,
    /// Recovery leaves a torn record in the file, and writes on behind it.
    TornTailKept,
}

/// The places at which a server lets a bug in.
#[derive(Clone, Copy)]
pub(super) struct Planted(pub(super) Option<Bug>, pub(super) Option<Flaw>);

impl Planted {
    pub(super) fn receive(self, raft: &mut Raft, mut message: Message, now: Duration) {
        let mut cut = None;
        match (self.0, &mut message) {
            (Some(Bug::NoLogCheckOnVote), Message::RequestVote(request)) => {
                request.last = raft.log.last();
            }
            (Some(Bug::TruncateOnStaleAppend), Message::AppendEntries(request))
                if request.term >= raft.ballot.term && raft.log.holds(request.previous) =>
            {
                let Position { index, .. } = request.previous;
                cut = Some(index + request.entries.len() as Index);
            }
            _ => {}
        }
        let (term, mut commit) = (raft.ballot.term, 0);
        match (self.1, &mut message) {
            (Some(Flaw::StaleVoteCounted), Message::Vote(vote)) => vote.term = vote.term.max(term),
            (Some(Flaw::StaleAnswerCounted), Message::Appended(reply)) => {
                reply.term = reply.term.max(term);
            }
            (Some(Flaw::CommitPastMatch), Message::AppendEntries(request))
                if request.term >= term && raft.log.holds(request.previous) =>
            {
                commit = request.commit;
            }
            (Some(Flaw::SnapshotDropsTail), Message::InstallSnapshot(request))
                if request.term >= term =>
            {
                cut = Some(request.snapshot.last.index);
            }
            _ => {}
        }
        raft.receive(message, now);
        raft.commit = raft.commit.max(commit.min(raft.log.last().index));
        if let Some(last) = cut {
            // Sparing what it knows to be committed keeps the server from a plain panic.
            raft.log.truncate(last.max(raft.commit) + 1);
        }
        if self.0 == Some(Bug::CommitOldTerm) {
            raft.commit = raft.commit.max(raft.replicated().unwrap_or(0));
        }
    }

    pub(super) fn has(self, flaw: Flaw) -> bool {
        self.1 == Some(flaw)
    }

    pub(super) fn tamper_with(self, mut change: Change<'_>) -> Change<'_> {
        if self.0 == Some(Bug::VoteNotPersisted) {
            change.ballot.vote = None;
        }
        change
    }

    pub(super) async fn sync(self, node: &Node, file: &'static str) -> io::Result<()> {
        let disk = node.disk();
        if self.0 == Some(Bug::AckBeforeSync) {
            node.spawn(async move { disk.sync(file).await });
            return Ok(());
        }
        disk.sync(file).await
    }

    /// The answer to a command, if it is to skip the log.
    pub(super) fn shortcut(self, store: &Store, command: &Command) -> Option<Reply<String>> {
        match (self.0, &command.input) {
            (Some(Bug::StaleRead), Operation::Get { key }) => Some(store.read(key)),
            _ => None,
        }
    }

    pub(super) fn snapshot_of(self, store: &Store) -> Store {
        let mut store = store.clone();
        if self.0 == Some(Bug::SnapshotDropsDedup) {
            store.sessions.clear();
        }
        store
    }
}
