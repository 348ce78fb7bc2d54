//! Forged states, each of which breaks one property and must be reported under its name.

use std::cell::RefCell;
use std::rc::Rc;

use simdrill::{Failure, Report, Sim, ms};
use simdrill_check::KvInput;

use crate::raft::ids::{Index, ServerId, Term};
use crate::raft::protocol::{Config, Entry, Position, Raft, Role};
use crate::raft::server::Replica;
use crate::raft::store::Command;

type Forge = fn(&mut Replica);

/// `raft-1` shows its state and crashes. Only then does `raft-2` show its own.
fn run(forges: [Forge; 2]) -> Result<Report, Failure> {
    let mut sim = Sim::new(1);
    super::add(&mut sim);
    for (id, forge) in forges.into_iter().enumerate() {
        let config = Config {
            id: ServerId(id),
            servers: 2,
            batch_max: 1,
        };
        sim.node(&format!("{:?}", config.id), async move |node| {
            node.sleep(ms(10) * id as u32).await;
            let mut replica = Replica::new(Raft::new(config, Vec::new(), node.rng(), node.now()));
            forge(&mut replica);
            node.expose(Rc::new(RefCell::new(replica)));
        });
    }
    let control = sim.control();
    sim.client("test", async move |node| {
        node.sleep(ms(5)).await;
        control.crash("raft-1");
        node.sleep(ms(10)).await;
    });
    sim.run()
}

#[track_caller]
fn assert_breaks(property: &str, detail: &str, forges: [Forge; 2]) {
    let failure = run(forges).expect_err(property).to_string();
    assert!(
        failure.contains(property) && failure.contains(detail),
        "{failure}"
    );
}

fn entry(term: Term, key: &str) -> Entry {
    let command = Rc::new(Command {
        client: 1,
        number: 1,
        input: (&KvInput::get(key)).into(),
    });
    Entry { term, command }
}

fn hold(replica: &mut Replica, entries: &[(Term, &str)]) {
    for &(term, key) in entries {
        replica.raft.log.push(entry(term, key));
        replica.raft.ballot.term = term;
    }
}

/// Holds the entries, and applies the last.
fn apply(replica: &mut Replica, entries: &[(Term, &str)]) {
    hold(replica, entries);
    let (index, (term, key)) = (entries.len() as Index, entries[entries.len() - 1]);
    (replica.raft.commit, replica.applied) = (index, Position { term, index });
    replica.unchecked.push((index, entry(term, key)));
}

fn lead(replica: &mut Replica, term: Term) {
    replica.raft.ballot.term = term;
    replica.raft.role = Role::Leader { peers: Vec::new() };
}

#[test]
fn two_leaders_may_not_share_a_term() {
    run([|a| lead(a, 1), |b| lead(b, 2)]).unwrap();
    assert_breaks(
        "one leader a term",
        "both raft-1 and raft-2 won term 1",
        [|a| lead(a, 1), |b| lead(b, 1)],
    );
}

#[test]
fn an_index_and_a_term_fix_the_command_and_all_before_it() {
    let first: Forge = |a| hold(a, &[(1, "x"), (3, "y")]);
    run([first, |b| hold(b, &[(1, "x"), (2, "z")])]).unwrap();
    assert_breaks(
        "log matching",
        "at index 1, raft-2 holds",
        [first, |b| hold(b, &[(1, "z")])],
    );
    assert_breaks(
        "log matching",
        "after term 2, but another log held",
        [first, |b| hold(b, &[(2, "z"), (3, "y")])],
    );
}

#[test]
fn a_log_may_not_end_before_what_its_server_has_committed() {
    assert_breaks(
        "log matching",
        "raft-2 has lost its committed entry 1",
        [|_| {}, |b| b.raft.commit = 1],
    );
}

#[test]
fn every_server_applies_the_same_entry_at_an_index() {
    let first: Forge = |a| apply(a, &[(1, "x")]);
    run([first, first]).unwrap();
    assert_breaks(
        "state-machine safety",
        "at index 1, raft-2 applied",
        [first, |b| apply(b, &[(2, "y")])],
    );
    assert_breaks(
        "state-machine safety",
        "raft-2 applied entry 3 after a gap",
        [first, |b| apply(b, &[(1, "x"), (1, "y"), (1, "z")])],
    );
    assert_breaks(
        "state-machine safety",
        "entry 1 of term 2, which nobody applied",
        [first, |b| b.applied = Position { term: 2, index: 1 }],
    );
}

#[test]
fn a_leader_holds_what_was_committed_before_its_term() {
    let first: Forge = |a| apply(a, &[(2, "x")]);
    // A leader of an earlier term has only not heard that it is deposed.
    run([first, |b| lead(b, 1)]).unwrap();
    assert_breaks(
        "leader completeness",
        "raft-2 leads term 3 without entry 1",
        [first, |b| lead(b, 3)],
    );
}
