//! What a server knows for good. Each fact is the name of an empty file, so none can be torn.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use simdrill::Node;

use super::messages::{Outcome, Transaction};

/// Of several facts on one transaction, the last in this order holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact {
    /// The coordinator's life with this number has begun, or a participant has voted yes.
    Promised,
    Committed,
    Aborted,
}

const WORDS: [(Fact, &str); 3] = [
    (Fact::Promised, "promised"),
    (Fact::Committed, "committed"),
    (Fact::Aborted, "aborted"),
];

/// The outcomes that a server has acted on since the invariant last looked.
#[derive(Clone, Default)]
pub(super) struct News(pub(super) Rc<RefCell<Vec<(Transaction, Outcome)>>>);

impl Fact {
    pub(super) fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Committed => Self::Committed,
            Outcome::Aborted => Self::Aborted,
        }
    }

    pub(super) fn outcome(self) -> Option<Outcome> {
        match self {
            Self::Promised => None,
            Self::Committed => Some(Outcome::Committed),
            Self::Aborted => Some(Outcome::Aborted),
        }
    }
}

/// Returns once the fact is durable.
pub(super) async fn record(node: &Node, Transaction(life, number): Transaction, fact: Fact) {
    let (disk, name) = (
        node.disk(),
        format!("{life} {number} {}", WORDS[fact as usize].1),
    );
    or_halt(node, disk.write(&name, &[]).await).await;
    or_halt(node, disk.sync(&name).await).await;
}

/// All facts, in order.
pub(super) async fn recover(node: &Node) -> Vec<(Transaction, Fact)> {
    let names = or_halt(node, node.disk().list().await).await;
    // A kill leaves a file readable that was never synced.
    let syncs = names.iter().cloned().map(|name| {
        let disk = node.disk();
        node.spawn(async move { disk.sync(&name).await })
    });
    for sync in Vec::from_iter(syncs) {
        or_halt(node, sync.await).await;
    }
    let mut facts = Vec::from_iter(
        names
            .iter()
            .map(|name| parse(name).expect("only facts are stored")),
    );
    facts.sort_unstable();
    facts
}

fn parse(name: &str) -> Option<(Transaction, Fact)> {
    let mut parts = name.split(' ');
    let transaction = Transaction(parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let word = parts.next()?;
    Some((transaction, WORDS.iter().find(|(_, own)| *own == word)?.0))
}

/// After an error nobody knows what the disk holds, so the task goes no further.
async fn or_halt<T>(node: &Node, result: io::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => {
            node.log(format_args!("halting: {error}"));
            std::future::pending().await
        }
    }
}
