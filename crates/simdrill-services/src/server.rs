//! One incarnation of a service, and a request's way through it: the injector, the queue, its own
//! work, then its calls. A crash loses the queue, the breakers' memory and the retry budgets.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use simdrill::{Node, Request, Rng};
use simdrill_drills::internal::{Fault, Outcome};

use crate::caller::Caller;
use crate::cluster::{Cluster, Observer, Span};
use crate::pool::Pool;

pub(crate) struct Server {
    pub(crate) node: Node,
    pub(crate) pool: Pool,
    index: usize,
    times: Rng,
    callers: Vec<Caller>,
}

/// The one method that every service serves.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) tenant: usize,
    /// When its caller gives up.
    pub(crate) expires: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Answer {
    Ok,
    Error,
    DeadlineExceeded,
    Rejected,
}

impl Request for Work {
    const NAME: &str = "Work";
    type Reply = Answer;
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Ok => Self::Ok,
            Answer::Error => Self::Error,
            Answer::DeadlineExceeded => Self::DeadlineExceeded,
            Answer::Rejected => Self::Rejected,
        }
    }
}

/// A service's boot function. It never returns, so that a crash drops what it holds.
pub(crate) async fn run<O: Observer>(cluster: &Rc<Cluster<O>>, index: usize, node: Node) {
    let service = &cluster.system.services[index];
    let calls = service
        .calls
        .iter()
        .zip(cluster.system.first_call_subject(index)..);
    let server = Rc::new(Server {
        pool: Pool::new(service.workers, service.queue),
        index,
        times: node.rng().fork("service time"),
        callers: calls
            .map(|(call, subject)| Caller::new(call, subject, &node))
            .collect(),
        node: node.clone(),
    });
    server.pool.set_stalled(
        cluster
            .injector
            .as_ref()
            .is_some_and(|injector| injector.stalls(index)),
    );
    cluster.servers.borrow_mut()[index] = Some(server.clone());
    let _listed = Listed { cluster, index };
    let cluster = cluster.clone();
    node.serve(async move |work: Work| {
        server.handle(cluster.begin(index, work.tenant), work).await
    });
    std::future::pending().await
}

impl Server {
    pub(crate) async fn handle<O: Observer>(&self, mut span: Span<O>, work: Work) -> Answer {
        span.meet_injector(self.index, work.tenant);
        let cluster = &span.cluster;
        let answer = match span.fault {
            Some(Fault::Error(_)) => Answer::Error,
            Some(Fault::Blackhole) => self.swallow(cluster, work).await,
            Some(Fault::Delay(_) | Fault::Outage) | None => {
                if let Some(Fault::Delay(delay)) = span.fault {
                    self.node.sleep(delay).await;
                }
                self.queue_and_work(cluster, work).await
            }
            Some(other) => panic!("the simulated services cannot inject `{other}`"),
        };
        // Work that is done after its caller has gone is no success: it must not count as goodput.
        let is_wasted = answer == Answer::Ok && work.has_expired(cluster);
        let answer = if is_wasted {
            Answer::DeadlineExceeded
        } else {
            answer
        };
        span.end(answer.into());
        answer
    }

    /// Holds a request until its caller gives up or, if it never would, until the fault is off.
    async fn swallow<O: Observer>(&self, cluster: &Cluster<O>, work: Work) -> Answer {
        if let Some(expires) = work.expires {
            self.node.sleep(expires.saturating_sub(cluster.now())).await;
            return Answer::DeadlineExceeded;
        }
        if let Some(injector) = &cluster.injector {
            injector.until_off().await;
        }
        Answer::Error
    }

    async fn queue_and_work<O: Observer>(&self, cluster: &Rc<Cluster<O>>, work: Work) -> Answer {
        let Some(turn) = self.pool.join() else {
            return Answer::Rejected;
        };
        let report_queue = || {
            cluster
                .observer
                .borrow_mut()
                .queue_changed(self.index, self.pool.waiting())
        };
        report_queue();
        self.pool.wait_for(turn).await;
        let answer = self.work(cluster, work).await;
        self.pool.release();
        report_queue();
        answer
    }

    async fn work<O: Observer>(&self, cluster: &Rc<Cluster<O>>, work: Work) -> Answer {
        let service = &cluster.system.services[self.index];
        if service.drop_expired && work.has_expired(cluster) {
            return Answer::DeadlineExceeded;
        }
        self.node.sleep(service.time.draw(&self.times)).await;
        for caller in &self.callers {
            match caller.call(cluster, work.tenant).await {
                Answer::Ok => {}
                Answer::DeadlineExceeded => return Answer::DeadlineExceeded,
                // This service took the request in, so another's refusal is its error.
                Answer::Error | Answer::Rejected => return Answer::Error,
            }
        }
        Answer::Ok
    }
}

impl Work {
    fn has_expired<O: Observer>(self, cluster: &Cluster<O>) -> bool {
        self.expires.is_some_and(|expires| cluster.now() >= expires)
    }
}

/// Takes a service off the cluster's list when it crashes.
struct Listed<'a, O: Observer> {
    cluster: &'a Cluster<O>,
    index: usize,
}

impl<O: Observer> Drop for Listed<'_, O> {
    fn drop(&mut self) {
        self.cluster.servers.borrow_mut()[self.index] = None;
        self.cluster
            .observer
            .borrow_mut()
            .queue_changed(self.index, 0);
    }
}
