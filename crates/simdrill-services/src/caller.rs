//! One service's calls to another. Retries are outermost, then the breaker, then the deadline, so
//! the breaker sees every attempt and counts a missed deadline as a failure.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use simdrill::{Node, Rng};

use crate::breaker::Circuit;
use crate::cluster::{Cluster, Observer};
use crate::retry::Budget;
use crate::system::Call;
use crate::work::{Answer, Work};

pub(crate) struct Caller {
    node: Node,
    call: Call,
    subject: usize,
    circuit: Option<RefCell<Circuit>>,
    budget: Budget,
    jitter: Rng,
}

impl Caller {
    pub(crate) fn new(call: &Call, subject: usize, node: &Node) -> Self {
        Self {
            node: node.clone(),
            call: call.clone(),
            subject,
            circuit: call
                .breaker
                .map(|breaker| RefCell::new(Circuit::new(breaker))),
            budget: Budget::new(call.retry.budget),
            jitter: node.rng().fork("jitter").fork(&call.to),
        }
    }

    /// The answer to the last attempt.
    pub(crate) async fn call<O: Observer>(
        &self,
        cluster: &Rc<Cluster<O>>,
        tenant: usize,
    ) -> Answer {
        let retry = &self.call.retry;
        let (mut attempts, mut wait) = (0, retry.backoff);
        self.budget.earn();
        loop {
            let span = cluster.begin(self.subject, tenant);
            let answer = self.attempt(cluster, tenant).await;
            span.end(answer.into());
            attempts += 1;
            let is_last = attempts >= retry.attempts || cluster.halted.get().is_some();
            if answer == Answer::Ok || is_last || !self.budget.spend() {
                return answer;
            }
            wait = retry.wait(attempts, wait, &self.jitter);
            self.node.sleep(wait).await;
        }
    }

    async fn attempt<O: Observer>(&self, cluster: &Cluster<O>, tenant: usize) -> Answer {
        let Call { to, deadline, .. } = &self.call;
        let admitted = match &self.circuit {
            Some(circuit) => match circuit.borrow_mut().admit(self.node.now()) {
                Some(permit) => Some((circuit, permit)),
                None => return Answer::Rejected,
            },
            None => None,
        };
        let expires = deadline.map(|deadline| cluster.now().saturating_add(deadline));
        let reply = self.node.call(
            to,
            &Work { tenant, expires },
            deadline.unwrap_or(Duration::MAX),
        );
        let answer = reply.await.unwrap_or(Answer::DeadlineExceeded);
        if let Some((circuit, permit)) = admitted
            && circuit
                .borrow_mut()
                .record(self.node.now(), permit, answer != Answer::Ok)
        {
            self.node.log(format_args!("the breaker on {to} opens"));
            cluster
                .observer
                .borrow_mut()
                .breaker_opened(cluster.now(), self.subject);
        }
        answer
    }
}
