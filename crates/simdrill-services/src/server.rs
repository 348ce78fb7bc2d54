//! One incarnation of a service, and a request's way through it: the injector, the queue, its own
//! work, then its calls. A crash loses the queue, the breakers' memory and the retry budgets.

use std::rc::Rc;

use simdrill::{Node, Rng};
use simdrill_drills::internal::Fault;

use crate::caller::Caller;
use crate::cluster::{Cluster, Observer, Span};
use crate::pool::Pool;
use crate::work::{Answer, Work};

pub(crate) struct Server {
    pub(crate) node: Node,
    pub(crate) pool: Pool,
    index: usize,
    times: Rng,
    callers: Vec<Caller>,
}

impl Server {
    pub(crate) fn new<O: Observer>(cluster: &Cluster<O>, index: usize, node: &Node) -> Self {
        let service = &cluster.system.services[index];
        let calls = (service.calls.iter()).zip(cluster.system.first_call_subject(index)..);
        let server = Self {
            pool: Pool::new(service.workers, service.queue),
            index,
            times: node.rng().fork("service time"),
            callers: calls
                .map(|(call, subject)| Caller::new(call, subject, node))
                .collect(),
            node: node.clone(),
        };
        let injector = cluster.injector.as_ref();
        (server.pool).set_stalled(injector.is_some_and(|injector| injector.stalls(index)));
        server
    }

    pub(crate) async fn handle<O: Observer>(&self, mut span: Span<O>, work: Work) -> Answer {
        span.meet_injector(self.index, work.tenant);
        let cluster = &span.cluster;
        if let Some(Fault::Delay(delay)) = span.fault {
            self.node.sleep(delay).await;
        }
        let answer = match span.fault {
            Some(Fault::Error(_) | Fault::Reset | Fault::Blackhole) => Answer::Error,
            _ => self.queue_and_work(cluster, &work).await,
        };
        let answer = match span.fault {
            None | Some(Fault::Delay(_) | Fault::Outage | Fault::Error(_) | Fault::Reset) => answer,
            Some(Fault::CutBody) => Answer::Error,
            Some(Fault::Blackhole | Fault::LoseReply) => self.swallow(cluster, &work).await,
            Some(Fault::SlowBody(delay)) => {
                self.node.sleep(delay).await;
                answer
            }
            Some(other) => panic!("the simulated services cannot inject `{other}`"),
        };
        // Work that is done after its caller has gone is no success: it must not count as goodput.
        let is_wasted = answer == Answer::Ok && work.has_expired(cluster.now());
        let answer = if is_wasted {
            Answer::DeadlineExceeded
        } else {
            answer
        };
        span.end(answer.into());
        answer
    }

    /// Holds a request until its caller gives up or, if it never would, until the fault is off.
    async fn swallow<O: Observer>(&self, cluster: &Cluster<O>, work: &Work) -> Answer {
        if let Some(expires) = work.expires {
            self.node.sleep(expires.saturating_sub(cluster.now())).await;
            return Answer::DeadlineExceeded;
        }
        if let Some(injector) = &cluster.injector {
            injector.until_off().await;
        }
        Answer::Error
    }

    async fn queue_and_work<O: Observer>(&self, cluster: &Rc<Cluster<O>>, work: &Work) -> Answer {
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

    async fn work<O: Observer>(&self, cluster: &Rc<Cluster<O>>, work: &Work) -> Answer {
        let service = &cluster.system.services[self.index];
        if service.drop_expired && work.has_expired(cluster.now()) {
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
