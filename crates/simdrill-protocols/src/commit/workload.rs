//! Adds the nodes to a simulation, with what must hold of them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Exposed, Sim, Verdict, ms, secs};

use super::config::{COORDINATOR, Config};
use super::facts::News;
use super::messages::Begin;
use super::participant::Participant;
use super::{coordinator, participant};

const PAUSE_MAX: Duration = ms(300);
const CLIENT_TIMEOUT: Duration = ms(500);
/// How long the participants have to learn every outcome, once the work and the faults are over.
const GRACE: Duration = secs(30);

impl Config {
    /// Adds the nodes and the checks. A run in which no client is answered is inconclusive.
    ///
    /// Shrinking may lower the numbers of participants and clients, and the duration.
    pub fn install(mut self, sim: &mut Sim) {
        self.participants = sim.size("participants", self.participants.min(1)..=self.participants);
        self.clients = sim.size("clients", self.clients.min(1)..=self.clients);
        self.duration = sim.duration("work", self.duration.min(ms(1))..=self.duration);
        sim.node(COORDINATOR, async move |node| {
            coordinator::boot(node, self).await
        });
        for name in self.participant_names() {
            sim.node(&name, async move |node| participant::boot(node, self).await);
        }
        let is_answered = Rc::new(Cell::new(false));
        for number in 1..=self.clients {
            let is_answered = is_answered.clone();
            sim.client(&format!("client-{number}"), async move |node| {
                // Even a short run goes on until a transaction has ended.
                while node.now() < self.duration || !is_answered.get() && node.now() < GRACE {
                    node.sleep(node.rng().between(ms(1), PAUSE_MAX)).await;
                    if node.call(COORDINATOR, &Begin, CLIENT_TIMEOUT).await.is_ok() {
                        is_answered.set(true);
                    }
                }
            });
        }

        let mut outcomes = BTreeMap::new();
        sim.invariant("one outcome", move |exposed| {
            let Some((name, news)) = exposed.last_ran::<News>() else {
                return Ok(());
            };
            for (transaction, outcome) in news.0.take() {
                let (first, other) = outcomes
                    .entry(transaction)
                    .or_insert_with(|| (outcome, name.to_owned()));
                if *first != outcome {
                    return Err(format!(
                        "{transaction:?} is {first:?} at {other}, but {outcome:?} at {name}"
                    ));
                }
            }
            Ok(())
        });
        sim.eventually("no doubt", GRACE, move |exposed| self.has_no_doubt(exposed));
        sim.check("answered", move || match is_answered.get() {
            true => Verdict::Holds,
            false => Verdict::Unknown("no client was answered".to_owned()),
        });
    }

    fn has_no_doubt(&self, exposed: &Exposed<'_>) -> Result<(), String> {
        let mut running = exposed.all::<Rc<Participant>>();
        if (running.clone().count() as u64) < self.participants {
            return Err("a participant is down".to_owned());
        }
        running.try_for_each(|(name, participant)| match participant.doubts().first() {
            Some(transaction) => Err(format!("{name} is in doubt about {transaction:?}")),
            None => Ok(()),
        })
    }
}
