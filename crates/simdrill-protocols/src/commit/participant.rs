//! A participant. Once it has voted yes it is in doubt, and only another's word can end that.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Node, ms};

use super::config::{Bug, COORDINATOR, Config};
use super::facts::{self, Fact, News};
use super::messages::{Ask, Decide, Outcome, Prepare, Transaction};

/// How long a participant in doubt waits before it asks, and between its questions.
const PATIENCE: Duration = ms(200);
/// How long it waits for an answer.
const TIMEOUT: Duration = ms(300);
/// The share of transactions that it refuses, as a conflict would make it.
const REFUSED: f64 = 0.05;

pub(super) struct Participant {
    node: Node,
    config: Config,
    facts: RefCell<BTreeMap<Transaction, Fact>>,
    /// While a fact is being written, nothing else is done or said about its transaction.
    writing: RefCell<BTreeSet<Transaction>>,
    news: News,
}

pub(super) async fn boot(node: Node, config: Config) {
    let known = facts::recover(&node).await;
    let participant = Rc::new(Participant {
        node: node.clone(),
        config,
        facts: RefCell::new(known.into_iter().collect()),
        writing: RefCell::default(),
        news: News::default(),
    });
    node.expose(participant.news.clone());
    node.expose(participant.clone());
    if config.bug != Some(Bug::DoubtNotResumed) {
        for transaction in participant.doubts() {
            node.sometimes("commit: a participant restarted in doubt");
            node.spawn(participant.clone().resolve(transaction));
        }
    }
    let [voter, learner, peer] = [(); 3].map(|()| participant.clone());
    node.serve(async move |Prepare(transaction)| voter.vote(transaction).await);
    node.serve(async move |Decide(transaction, outcome)| learner.learn(transaction, outcome).await);
    node.serve(async move |Ask(transaction)| peer.answer(transaction).await);
}

impl Participant {
    /// The transactions for which it has voted yes, and knows no outcome.
    pub(super) fn doubts(&self) -> Vec<Transaction> {
        let facts = self.facts.borrow();
        let doubts = facts.iter().filter(|&(_, &fact)| fact == Fact::Promised);
        doubts.map(|(&transaction, _)| transaction).collect()
    }

    async fn vote(self: &Rc<Self>, transaction: Transaction) -> bool {
        if self.is_new(transaction) {
            let is_refused = self.node.rng().chance(REFUSED);
            self.record(
                transaction,
                if is_refused {
                    Fact::Aborted
                } else {
                    Fact::Promised
                },
            )
            .await;
            self.node.spawn(self.clone().resolve(transaction));
        }
        matches!(
            self.fact(transaction),
            Some(Fact::Promised | Fact::Committed)
        )
    }

    async fn learn(&self, transaction: Transaction, outcome: Outcome) {
        let is_open = self.fact(transaction).and_then(Fact::outcome).is_none();
        if is_open && !self.writing.borrow().contains(&transaction) {
            self.record(transaction, Fact::of(outcome)).await;
        }
    }

    /// With no vote yet, it can end a peer's doubt by refusing the transaction in advance.
    async fn answer(&self, transaction: Transaction) -> Option<Outcome> {
        if self.is_new(transaction) {
            self.node
                .sometimes("commit: a transaction was refused in advance");
            match self.config.bug {
                Some(Bug::RefusalNotDurable) => self.note(transaction, Fact::Aborted),
                _ => self.record(transaction, Fact::Aborted).await,
            }
        }
        self.fact(transaction)?.outcome()
    }

    async fn resolve(self: Rc<Self>, transaction: Transaction) {
        loop {
            self.node.sleep(PATIENCE).await;
            if self.fact(transaction) != Some(Fact::Promised) {
                return;
            }
            if let Some(outcome) = self.ask(transaction).await {
                self.learn(transaction, outcome).await;
            }
        }
    }

    async fn ask(&self, transaction: Transaction) -> Option<Outcome> {
        let (node, question) = (&self.node, Ask(transaction));
        if let Ok(outcome) = node.call(COORDINATOR, &question, TIMEOUT).await {
            return outcome;
        }
        let peers = self
            .config
            .participant_names()
            .filter(|name| name != node.name());
        match node
            .call_all(peers, &question, TIMEOUT)
            .quorum(1, Option::is_some)
            .await
        {
            Ok(replies) => {
                node.sometimes("commit: a peer knew the outcome");
                replies[0].1
            }
            Err(_) => (self.config.bug == Some(Bug::AbortsInDoubt)).then_some(Outcome::Aborted),
        }
    }

    async fn record(&self, transaction: Transaction, fact: Fact) {
        self.writing.borrow_mut().insert(transaction);
        facts::record(&self.node, transaction, fact).await;
        self.writing.borrow_mut().remove(&transaction);
        self.note(transaction, fact);
    }

    fn note(&self, transaction: Transaction, fact: Fact) {
        self.facts.borrow_mut().insert(transaction, fact);
        (self.news.0.borrow_mut()).extend(fact.outcome().map(|outcome| (transaction, outcome)));
    }

    fn fact(&self, transaction: Transaction) -> Option<Fact> {
        self.facts.borrow().get(&transaction).copied()
    }

    fn is_new(&self, transaction: Transaction) -> bool {
        self.fact(transaction).is_none() && !self.writing.borrow().contains(&transaction)
    }
}
