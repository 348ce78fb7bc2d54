//! The coordinator. It records only commits: what it neither knows nor is working on has aborted.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Node, secs};

use super::config::{Bug, Config};
use super::facts::{self, Fact, News};
use super::messages::{Ask, Begin, Decide, Outcome, Prepare, Transaction};

/// How long it waits for the votes.
const TIMEOUT: Duration = secs(2);

struct Coordinator {
    node: Node,
    config: Config,
    last: Cell<Transaction>,
    undecided: RefCell<BTreeSet<Transaction>>,
    committed: RefCell<BTreeSet<Transaction>>,
    news: News,
}

pub(super) async fn boot(node: Node, config: Config) {
    let known = facts::recover(&node).await;
    let life = known.last().map_or(1, |(Transaction(life, _), _)| life + 1);
    facts::record(&node, Transaction(life, 0), Fact::Promised).await;
    let committed = known
        .into_iter()
        .filter(|&(_, fact)| fact == Fact::Committed);
    let coordinator = Rc::new(Coordinator {
        node: node.clone(),
        config,
        last: Cell::new(Transaction(life, 0)),
        undecided: RefCell::default(),
        committed: RefCell::new(committed.map(|(transaction, _)| transaction).collect()),
        news: News::default(),
    });
    node.expose(coordinator.news.clone());
    let asked = coordinator.clone();
    node.serve(async move |Ask(transaction)| asked.outcome(transaction));
    node.serve(async move |Begin| coordinator.run().await);
}

impl Coordinator {
    async fn run(&self) -> Outcome {
        self.last
            .update(|Transaction(life, number)| Transaction(life, number + 1));
        let (node, transaction) = (&self.node, self.last.get());
        self.undecided.borrow_mut().insert(transaction);
        let mut votes = node.call_all(
            self.config.participant_names(),
            &Prepare(transaction),
            TIMEOUT,
        );
        let outcome = match votes
            .quorum(self.config.participants as usize, |&yes| yes)
            .await
        {
            Ok(_) => {
                self.commit(transaction).await;
                Outcome::Committed
            }
            Err(_) => Outcome::Aborted,
        };
        self.undecided.borrow_mut().remove(&transaction);
        self.news.0.borrow_mut().push((transaction, outcome));
        for participant in self.config.participant_names() {
            node.send(&participant, &Decide(transaction, outcome));
        }
        outcome
    }

    async fn commit(&self, transaction: Transaction) {
        if self.config.bug == Some(Bug::AbortPresumedEarly) {
            self.undecided.borrow_mut().remove(&transaction);
        }
        let node = self.node.clone();
        let write = async move { facts::record(&node, transaction, Fact::Committed).await };
        match self.config.bug {
            Some(Bug::CommitBeforeSync) => drop(self.node.spawn(write)),
            _ => write.await,
        }
        self.committed.borrow_mut().insert(transaction);
        self.node.sometimes("commit: a transaction committed");
    }

    fn outcome(&self, transaction: Transaction) -> Option<Outcome> {
        if self.committed.borrow().contains(&transaction) {
            return Some(Outcome::Committed);
        }
        (!self.undecided.borrow().contains(&transaction)).then_some(Outcome::Aborted)
    }
}
