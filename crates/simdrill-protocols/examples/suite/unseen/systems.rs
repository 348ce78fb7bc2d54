//! Each mistake of the unseen half, and the system that makes it. A test shows each in a written schedule.

use std::time::Duration;

use simdrill::{Sim, secs};
use simdrill_protocols::internal::{RaftSlip, StoreSlip, raft_with_slip, store_with_slip};
use simdrill_protocols::{commit, kv, raft};

#[derive(Clone, Copy)]
pub(crate) enum Mistake {
    /// With so many servers.
    Raft(RaftSlip, usize),
    Store(StoreSlip),
    Commit(commit::Bug),
}

pub(crate) const MISTAKES: &[(&str, Mistake)] = {
    use Mistake::{Commit, Raft, Store};
    &[
        ("longest-log-wins", Raft(RaftSlip::LongestLogWins, 3)),
        ("match-is-log-length", Raft(RaftSlip::MatchIsLogLength, 3)),
        (
            "heartbeat-skips-check",
            Raft(RaftSlip::HeartbeatSkipsCheck, 3),
        ),
        (
            "heartbeat-clears-vote",
            Raft(RaftSlip::HeartbeatClearsVote, 3),
        ),
        ("vote-counted-twice", Raft(RaftSlip::VoteCountedTwice, 5)),
        ("checked-before-turn", Store(StoreSlip::CheckedBeforeTurn)),
        (
            "only-latest-recognised",
            Store(StoreSlip::OnlyLatestRecognised),
        ),
        ("readable-before-sync", Store(StoreSlip::ReadableBeforeSync)),
        ("aborts-in-doubt", Commit(commit::Bug::AbortsInDoubt)),
        ("doubt-not-resumed", Commit(commit::Bug::DoubtNotResumed)),
        (
            "abort-presumed-early",
            Commit(commit::Bug::AbortPresumedEarly),
        ),
        ("commit-before-sync", Commit(commit::Bug::CommitBeforeSync)),
        (
            "refusal-not-durable",
            Commit(commit::Bug::RefusalNotDurable),
        ),
    ]
};

impl Mistake {
    /// Adds the system, with the mistake or without, and says by when faults must be over.
    pub(crate) fn install(self, sim: &mut Sim, is_broken: bool) -> Duration {
        match self {
            Self::Raft(slip, servers) => {
                let workload = raft::Workload::new(servers, 4, secs(12));
                raft_with_slip(workload, is_broken.then_some(slip)).install(sim);
                secs(9)
            }
            Self::Store(slip) => {
                let config = store_with_slip(kv::Config::default(), is_broken.then_some(slip));
                kv::Cluster::start(sim, config);
                secs(2)
            }
            Self::Commit(bug) => {
                let mut config = commit::Config::default();
                config.bug = is_broken.then_some(bug);
                config.install(sim);
                secs(4)
            }
        }
    }
}
